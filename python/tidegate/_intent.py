"""What the bot's call of ccxt says, and the request that it makes does not."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from ._steps import Steps
from ._types import Priority


class _Intent(NamedTuple):
    exchange: Any
    priority: Priority
    symbol: object


# Each method's priority, and whether its second argument is a symbol.
METHODS: dict[str, tuple[Priority, bool]] = {
    "cancel_order": ("cancel", True),
    "cancel_orders": ("cancel", True),
    "cancel_orders_for_symbols": ("cancel", False),
    "cancel_all_orders": ("cancel", False),
    "cancel_all_orders_after": ("cancel", False),
    "create_order": ("order", False),
    "create_orders": ("order", False),
    "edit_order": ("order", True),
    "edit_orders": ("order", False),
}
# ccxt makes its camel-case names on the class, so each needs a stand-in of its own.
METHODS |= {name[0] + name.title().replace("_", "")[1:]: rule for name, rule in METHODS.items()}

_present: ContextVar[_Intent | None] = ContextVar("tidegate_intent", default=None)


def noting(
    exchange: Any, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], steps: Steps[Any]
) -> Steps[Any]:
    """Runs the steps of a call of one of those methods."""
    priority, has_symbol = METHODS[method]
    symbol = args[1] if len(args) > 1 else kwargs.get("symbol")
    token = _present.set(_Intent(exchange, priority, symbol if has_symbol else None))
    try:
        return (yield from steps)
    finally:
        _present.reset(token)


def priority(exchange: Any) -> Priority | None:
    """For a host with no venue file, where nothing else tells a cancel from a read."""
    intent = _present.get()
    return intent.priority if intent is not None and intent.exchange is exchange else None


def implied_params(exchange: Any) -> dict[str, str] | None:
    """Kraken charges a cancel or an amendment to a pair that the request does not name."""
    intent = _present.get()
    if exchange.id != "kraken" or intent is None or intent.exchange is not exchange:
        return None
    # ccxt passes over a symbol that it does not need, so a wrong one must not stop a cancel.
    market = (exchange.markets or {}).get(intent.symbol) if isinstance(intent.symbol, str) else None
    return {"pair": market["id"]} if market else None
