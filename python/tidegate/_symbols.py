"""Kraken charges a cancel or an amendment to a pair that the request does not name. The bot's call does."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ._steps import Steps

# The symbol is the second argument of each.
_KRAKENS = ("cancel_order", "cancelOrder", "cancel_orders", "cancelOrders", "edit_order", "editOrder")

_named: ContextVar[tuple[Any, Any]] = ContextVar("tidegate_symbol", default=(None, None))


def methods_that_drop_it(exchange: Any) -> tuple[str, ...]:
    return _KRAKENS if exchange.id == "kraken" else ()


def noting_it(
    exchange: Any, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Steps[Any]:
    token = _named.set((exchange, args[1] if len(args) > 1 else kwargs.get("symbol")))
    try:
        return (yield method(*args, **kwargs))
    finally:
        _named.reset(token)


def implied_params(exchange: Any) -> dict[str, str] | None:
    """What to price the request in progress by, beyond what it sends."""
    whose, symbol = _named.get()
    # ccxt passes over a symbol that it does not need, so a wrong one must not stop a cancel.
    market = (exchange.markets or {}).get(symbol) if whose is exchange and isinstance(symbol, str) else None
    return {"pair": market["id"]} if market else None
