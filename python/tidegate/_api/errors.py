"""The package's exceptions, and the helpers that raise them for the native module and for bad arguments."""

from typing import Any

from .types import ErrorKind


class Error(Exception):
    """Why a call got no permit, why the journal refused an entry, or why a setting or a store is unusable.

    Branch on `kind`; the message is for people and may change. Errors of kind "invalid" and "config" are also
    `ValueError`s.

    Attributes:
        kind: What went wrong, such as "budget", "paused" or "banned".
        pool: The pool that blocked the call, if one did.
        retry_after: The seconds after which the same call is likely to pass, if waiting will help.
    """

    def __init__(
        self, message: str, kind: ErrorKind, pool: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.pool = pool
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.kind, self.pool, self.retry_after)


class WrongValue(Error, ValueError):
    """An invalid argument or setting."""


class EventConflict(Error):
    """The event is in the journal with other contents. Nothing has changed."""


class StaleEvent(Error):
    """The event is older than the newest one of its operation. Nothing has changed."""


class OrderConflict(Error):
    """The operation is in the journal with other contents. Nothing has been sent."""


_CLASSES: dict[ErrorKind, type[Error]] = {
    "invalid": WrongValue,
    "config": WrongValue,
    "event_conflict": EventConflict,
    "stale_event": StaleEvent,
    "order_conflict": OrderConflict,
}


def error_of(message: str, kind: ErrorKind, pool: str | None, retry_after: float | None) -> Error:
    """Makes the exception of the right class for an error. The native module calls this."""
    return _CLASSES.get(kind, Error)(message, kind, pool, retry_after)


def check_type(name: str, value: object, *allowed: type | None) -> None:
    """Raises a `TypeError` that names the argument, unless its value has one of the allowed types."""
    if not any(value is None if kind is None else isinstance(value, kind) for kind in allowed):
        expected = " or ".join(kind.__name__ if kind else "None" for kind in allowed)
        raise TypeError(f"{name} must be {expected}, not {type(value).__name__}")
