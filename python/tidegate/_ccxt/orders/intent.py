"""Tracks which ccxt method a bot is in, because that shows whether its requests serve a cancel or an exit."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from ..._native import Venues
from ..._runtime.steps import Steps
from .arguments import OrderCall

# From the most urgent to the least. A "read" is one that an exit needs.
Kind = Literal["cancel", "exit", "possible_exit", "entry", "read"]
_BY_URGENCY: tuple[Kind, ...] = ("cancel", "exit", "possible_exit", "entry", "read")


class _Intent(NamedTuple):
    exchange: Any
    kind: Kind
    symbol: object


_READS_OF_EXITS = (
    *("order", "open_order", "closed_order", "open_orders", "balance", "ticker", "order_book"),
    *("l2_order_book", "position", "positions", "positions_for_symbol", "positions_risk"),
)
# Each method's kind, unless its orders say otherwise, and whether its second argument is a symbol.
METHODS: dict[str, tuple[Kind, bool]] = {
    "cancel_order": ("cancel", True),
    "cancel_orders": ("cancel", True),
    "cancel_orders_for_symbols": ("cancel", False),
    "cancel_all_orders": ("cancel", False),
    "cancel_all_orders_after": ("cancel", False),
    "close_position": ("exit", False),
    "close_all_positions": ("exit", False),
    "create_order": ("possible_exit", False),
    "create_orders": ("possible_exit", False),
    "edit_order": ("possible_exit", True),
    "create_order_ws": ("possible_exit", False),
    "create_orders_ws": ("possible_exit", False),
    "edit_order_ws": ("possible_exit", True),
    "edit_orders": ("possible_exit", False),
    **{f"fetch_{what}": ("read", False) for what in _READS_OF_EXITS},
}
# ccxt defines its camel-case names on the class, so each has to be hooked separately.
METHODS |= {name[0] + name.title().replace("_", "")[1:]: rule for name, rule in METHODS.items()}
# The methods that can make a new order. `edit_orders` only amends.
PLACING = frozenset(
    name for name in METHODS if re.fullmatch(r"(?i)(create_?orders?|edit_?order)(_?ws)?", name)
)

_present: ContextVar[_Intent | None] = ContextVar("tidegate_intent", default=None)


def noting(
    exchange: Any, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], steps: Steps[Any]
) -> Steps[Any]:
    """Runs a call of one of the `METHODS`, and records its kind for the requests that it makes."""
    own, has_symbol = METHODS[method]
    if own == "possible_exit":
        kinds = [_kind_of_order(exchange, order) for order in OrderCall(method, args, kwargs).orders()]
        own = min(kinds, key=_BY_URGENCY.index, default=own)
    # ccxt may close a position by reading it and then placing a plain order. Both serve the exit.
    own = min(own, kind(exchange) or own, key=_BY_URGENCY.index)
    symbol = args[1] if len(args) > 1 else kwargs.get("symbol")
    token = _present.set(_Intent(exchange, own, symbol if has_symbol else None))
    try:
        return (yield from steps)
    finally:
        _present.reset(token)


def kind(exchange: Any) -> Kind | None:
    """The kind of the bot's current call. With no venue file, nothing else tells an exit from a read."""
    intent = _present.get()
    return intent.kind if intent is not None and intent.exchange is exchange else None


def is_urgent(exchange: Any) -> bool:
    return kind(exchange) in ("cancel", "exit")


def implied_params(exchange: Any, symbol_param: str | None) -> dict[str, str] | None:
    """The bot's symbol as a parameter, for a venue that charges by an instrument that the request omits."""
    intent = _present.get()
    if symbol_param is None or intent is None or intent.exchange is not exchange:
        return None
    market = _market(exchange, intent.symbol)
    return {symbol_param: market["id"]} if market else None


def _market(exchange: Any, symbol: object) -> Any:
    """The symbol's market, if it has one. ccxt ignores a symbol that it does not need, so this must too."""
    return (exchange.markets or {}).get(symbol) if isinstance(symbol, str) else None


def _kind_of_order(exchange: Any, order: Mapping[str, Any]) -> Kind:
    market = _market(exchange, order.get("symbol")) or {"spot": ":" not in str(order.get("symbol"))}
    return kind_of("hook", market, order)


def kind_of(
    caller: Literal["hook", "orders"], market: Mapping[str, Any], order: Mapping[str, Any]
) -> Literal["entry", "possible_exit", "exit"]:
    """Judges an order by its `side`, `type` and `params`, before there is a signed request to judge."""
    params = order.get("params")
    fields = [("spot", bool(market.get("spot"))), ("side", order.get("side")), ("type", order.get("type"))]
    fields += params.items() if isinstance(params, Mapping) else []
    texts = [(_plain(name), _plain(value)) for name, value in fields if value is not None]
    return Venues.kind_of_order(caller, texts)


def _plain(word: object) -> str:
    return str(word).lower().replace("_", "").replace("-", "")
