"""Charges each try of a urllib3 `Retry` that a bot has mounted on ccxt's session.

urllib3 sends again from below `requests`, where ccxt does not see it. The bot's `Retry` still decides whether
and when to do so.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .. import _native
from .._runtime import steps
from .._runtime.connect_errors import never_connected
from . import internals
from .hook import Send


class Resends:
    """Settles each try that urllib3 gives up on, and waits for another permit before the next."""

    def __init__(self, send: Send, dispatch: _native.Dispatch) -> None:
        self._send, self._dispatch = send, dispatch

    def allows_a_retry(self) -> bool:
        return not any(trace.forbids_a_retry() for trace in self._send.traces)

    def on_failed_try(self, response: Any, error: Exception | None, *, is_last: bool) -> None:
        cause = f"no reply: {type(error).__name__}"
        if response is not None:
            self._send.replied(response.status, response.headers, _body_of(response), is_last=is_last)
        elif never_connected(error):
            self._dispatch.settle("unreachable", cause)
            if is_last and self._dispatch.is_in_doubt:
                raise self._earlier_try_may_have_arrived()
        else:
            self._dispatch.settle("lost", cause)

    def before_next_try(self) -> None:
        try:
            self._dispatch.retry_with(steps.run(self._send.begin()))
            steps.run(self._send.commit(self._dispatch))
        except internals.errors().BaseError as refusal:
            if self._dispatch.is_in_doubt:
                raise self._earlier_try_may_have_arrived() from refusal
            raise

    def _earlier_try_may_have_arrived(self) -> Exception:
        """The error of the last try would say that nothing was sent."""
        request = self._send.request
        problem = "got no clear reply, and could not be sent again"
        error: Exception = internals.errors().NetworkError(f"{request.exchange.id} {request.path} {problem}")
        return error


def _body_of(response: Any) -> str:
    try:
        return str(response.read(decode_content=True).decode(errors="replace"))
    except Exception:
        # urllib3 passes over a body that it cannot drain. The status and the headers still count.
        return ""


observer: ContextVar[Resends | None] = ContextVar("tidegate_urllib3_observer", default=None)


def observe_retries(session: Any) -> bool:
    """Returns whether the session retries at all. Ask at each send: adapters can be mounted late."""
    has_retries = False
    for adapter in getattr(session, "adapters", {}).values():
        retry: Any = getattr(adapter, "max_retries", None)
        if hasattr(retry, "increment") and retry.total != 0:
            has_retries = True
            if not isinstance(retry, _Observed):
                adapter.max_retries = _rebuilt(_observed(retry.__class__), vars(retry))
    return has_retries


class _Observed:
    """Mixed into the class of the bot's `Retry`. Outside a call of the hook it changes nothing."""

    raise_on_status: bool
    new: Callable[..., Any]

    def increment(
        self,
        method: Any = None,
        url: Any = None,
        response: Any = None,
        error: Any = None,
        *rest: Any,
        **more: Any,
    ) -> Any:
        own_increment = super().increment  # type: ignore[misc]
        if (watching := observer.get()) is None:
            return own_increment(method, url, response, error, *rest, **more)
        if not watching.allows_a_retry():
            own_increment = super(_Observed, self.new(total=0)).increment  # type: ignore[misc]
        try:
            next_retry = own_increment(method, url, response, error, *rest, **more)
        except Exception:
            # Otherwise the response goes on to ccxt, where the hook sees it.
            if response is None or self.raise_on_status:
                watching.on_failed_try(response, error, is_last=True)
            raise
        watching.on_failed_try(response, error, is_last=False)
        return next_retry

    def sleep(self, response: Any = None) -> None:
        super().sleep(response)  # type: ignore[misc]
        if (watching := observer.get()) is not None:
            watching.before_next_try()

    def __reduce__(self) -> tuple[Any, ...]:
        """A class that is made at run time cannot be pickled, so a copy is of the bot's own class."""
        return _rebuilt, (type(self).__bases__[1], vars(self))


@functools.cache
def _observed(kind: type) -> type:
    return type(kind.__name__, (_Observed, kind), {})


def _rebuilt(kind: type, state: dict[str, Any]) -> Any:
    retry: Any = object.__new__(kind)
    vars(retry).update(state)
    return retry
