"""Translates between ccxt's exceptions and Tidegate's errors, in both directions."""

import json
from typing import Any

from .. import _native
from .._api.errors import Error
from .._runtime.connect_errors import never_connected
from .._runtime.dispatch import End
from .internals import Request, errors

# Any other refusal is one for rate, which a bot knows to try again later.
_CLASS_NAMES = {
    "withdrawn": "InvalidOrder",
    "outage": "ExchangeNotAvailable",
    "invalid": "BadRequest",
    "never_fits": "BadRequest",
}


def end_of(error: BaseException) -> End:
    """How a try ended whose `fetch` raised `error` before any reply. In doubt, the request may have left."""
    if isinstance(error, errors().InvalidProxySettings):
        return "not_sent"
    if never_connected(error.__cause__):
        return "unreachable"
    return "lost" if isinstance(error, errors().NetworkError) else "abandoned"


def socket_refusal(exchange: Any, error: Error) -> Exception:
    """The exception for a dial or a message that Tidegate did not send."""
    kind = getattr(errors(), _CLASS_NAMES.get(error.kind, "RateLimitExceeded"))
    raised: Exception = kind(f"{exchange.id} Tidegate did not send this: {error}")
    raised.__cause__ = error
    return raised


def refusal(request: Request, error: Error, limiter: _native.Limiter) -> Exception:
    """The exception for a request that Tidegate did not send."""
    if error.kind in _CLASS_NAMES:
        kind = getattr(errors(), _CLASS_NAMES[error.kind])
    else:
        kind = _class_of_rate_refusal(request, limiter.refusal_body(str(error)))
    raised: Exception = kind(f"{request.exchange.id} Tidegate did not send this call: {error}")
    return raised


def _class_of_rate_refusal(request: Request, body: str) -> Any:
    """What ccxt raises when the venue itself answers 429 with this body."""
    head = (429, "Too Many Requests", request.url, request.method)
    try:
        request.exchange.handle_errors(*head, {}, body, json.loads(body), request.headers, request.body)
    except Exception as raised:
        # With no venue file the body is a guess, and may be read as anything.
        if isinstance(raised, errors().DDoSProtection | errors().RateLimitExceeded):
            return type(raised)
    return errors().RateLimitExceeded
