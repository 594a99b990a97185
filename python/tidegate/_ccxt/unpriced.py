"""A call that the hook could not price. Plain ccxt might send it, so ccxt gets its chance."""

import time
from collections.abc import Callable
from typing import Any

from .._api.errors import Error
from . import internals
from .internals import Request
from .routing import Router

_SECONDS_BETWEEN_WARNINGS = 60.0

# By exchange and class of error.
_next_warning: dict[tuple[str, type], float] = {}


class Unpriced:
    """One call of `fetch2`, and what ccxt has signed for it."""

    def __init__(
        self, exchange: Any, args: tuple[Any, ...], kwargs: dict[str, Any], cause: Exception
    ) -> None:
        self.exchange = exchange
        self._args, self._kwargs = args, kwargs
        self._kind_of_cause = type(cause)
        # Only Tidegate's own messages are sure to hold no secret.
        self._cause = str(cause) if isinstance(cause, Error) else type(cause).__name__
        self._signed_from: tuple[Any, ...] = ()
        self._signed: Any = None

    def sign(self, sign: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # A shallow copy, since some signers change what they are given, and a deep one can fail.
        self._signed_from = tuple(arg.copy() if isinstance(arg, dict) else arg for arg in args)
        self._signed = signed = sign(*args, **kwargs)
        return signed

    def as_signed(self, *sent: Any) -> Request:
        """A request that can be signed again after a wait. It raises if `sent` is not what ccxt signed."""
        if sent != tuple(self._signed[part] for part in ("url", "method", "headers", "body")):
            raise ValueError("the request has been changed since it was signed")
        config = internals.in_order(self.exchange, self._args, self._kwargs)[-1]
        return Request(self.exchange, (*self._signed_from, config), {}, is_late=True)

    def warn(self, router: Router, bot: str) -> None:
        key, now = (self.exchange.id, self._kind_of_cause), time.monotonic()
        if _next_warning.get(key, now) <= now:
            _next_warning[key] = now + _SECONDS_BETWEEN_WARNINGS
            router.warn_of_unprotected(
                bot,
                f"a call to {self.exchange.id} could not be priced ({self._cause}), so ccxt sends it "
                "UNPROTECTED: no budget counts it, no ban holds it, and the order watch does not see it.",
                "Upgrade Tidegate, and if that does not help, report this to its maintainers.",
                # The event outlasts the time to the next warning, so that it goes on while the calls do.
                2 * _SECONDS_BETWEEN_WARNINGS,
            )
