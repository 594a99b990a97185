"""Checks the arguments of `place`, `place_batch` and `edit`, and puts them in the journal's form."""

import json
import re
from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, TypedDict

from ..._api.errors import WrongValue, check_type

Figure = Decimal | int | str
# An order's amount, price and trigger price, or those of them that are known or are to change.
Terms = tuple[str | None, str | None, str | None]
# An order as the journal has it, or as it is about to be journalled.
Journalled = Mapping[str, Any]
FIGURES = ("amount", "price", "trigger_price")
STOP_TYPES = ("stop_loss", "take_profit", "trigger")

# No venue has amounts anywhere near these powers of ten.
_LARGEST_EXPONENT = 40
# ccxt's params for a trigger price, with the type of stop that each makes.
_TRIGGER_PARAMS = {
    "stopLossPrice": "stop_loss",
    "takeProfitPrice": "take_profit",
    "triggerPrice": "trigger",
    "stopPrice": "trigger",
}
# These params make a trailing stop, a stop on the position itself, or another order that no look-up finds.
_UNTRACEABLE = re.compile(
    r"(?i)^(stop|trigger|trailing.*|tradingStop.*|callbackRat.*|(stop|trigger|stopLoss|takeProfit)Price)$"
)
# ccxt's names for what `Orders` sets itself. As params they would override it, and the journal would then say
# one thing and the venue another. The venue files add each venue's own names.
_RESERVED = re.compile(r"(?i)^((new)?client_?order_?id|reduce_?only|symbol|side|type|amount|cost|price)$")
_REQUIRED = ("operation", "symbol", "side", "type", "amount")
_OPTIONAL = ("price", "trigger_price", "params", "position", "reduce_only", "exit")


class Request(TypedDict):
    """An order as the native module takes it. Each param's value is JSON."""

    symbol: str
    side: str
    order_type: str
    amount: str
    price: str | None
    trigger_price: str | None
    params: dict[str, str]
    position: str | None
    reduce_only: bool
    is_exit: bool
    is_possible_exit: bool


def request_of(arguments: Mapping[str, Any]) -> Request:
    """The order that the arguments of `place` ask for. A stop in ccxt's style becomes one of `STOP_TYPES`."""
    check_type("an order", arguments, Mapping)
    if unknown := [name for name in arguments if name not in _REQUIRED + _OPTIONAL]:
        raise TypeError(f"an order has no argument {unknown[0]!r}")
    if missing := [name for name in _REQUIRED if name not in arguments]:
        raise TypeError(f"an order needs the argument {missing[0]!r}")
    for name in "operation", "symbol", "side", "type":
        check_type(name, arguments[name], str)
    check_type("params", arguments.get("params"), Mapping, None)
    check_type("position", arguments.get("position"), str, None)
    check_type("reduce_only", arguments.get("reduce_only", False), bool)

    order_type, params = arguments["type"].lower(), dict(arguments.get("params") or {})
    _, price, trigger_price = terms_of(None, arguments.get("price"), arguments.get("trigger_price"))
    triggers = [("trigger", trigger_price)] if trigger_price is not None else []
    for name, stop_type in _TRIGGER_PARAMS.items():
        if (figure := params.pop(name, None)) is not None:
            triggers.append((stop_type, _text(f"params[{name!r}]", figure)))
    if len(triggers) > 1:
        raise WrongValue("an order has one trigger price; place each stop as its own operation", "invalid")
    if triggers:
        stop_type, trigger_price = triggers[0]
        if order_type == "limit" and price is None:
            raise WrongValue("a limit order needs a price", "invalid")
        if order_type in ("market", "limit"):
            order_type, price = stop_type, price if order_type == "limit" else None
        elif order_type in STOP_TYPES and stop_type not in (order_type, "trigger"):
            raise WrongValue(f"the params make a {stop_type} order, not a {order_type} one", "invalid")
    elif order_type in STOP_TYPES:
        raise WrongValue(f"a {order_type} order needs a trigger_price", "invalid")
    return Request(
        symbol=arguments["symbol"],
        side=arguments["side"],
        order_type=order_type,
        amount=_text("amount", arguments["amount"]),
        price=price,
        trigger_price=trigger_price,
        params={name: _json(name, value) for name, value in params.items()},
        position=arguments.get("position"),
        reduce_only=arguments.get("reduce_only", False),
        is_exit=bool(arguments.get("exit")),
        is_possible_exit=False,
    )


def terms_of(amount: Figure | None, price: Figure | None, trigger_price: Figure | None) -> Terms:
    def text(name: str, figure: Figure | None) -> str | None:
        return None if figure is None else _text(name, figure)

    return text("amount", amount), text("price", price), text("trigger_price", trigger_price)


def ccxt_params(order: Journalled) -> dict[str, Any]:
    """The params of a request or of a journalled order, as ccxt takes them."""
    return {name: json.loads(value) for name, value in order["params"].items()}


def check_params(names: Collection[str], reserved: Collection[str]) -> None:
    for name in names:
        if _UNTRACEABLE.match(name):
            message = (
                f"{name} makes an order that could not be found again; "
                "place a stop_loss with a trigger_price, and move it with edit"
            )
            raise WrongValue(message, "invalid")
        if _RESERVED.match(name) or name.lower() in reserved:
            raise WrongValue(f"params cannot have {name}: Orders sets or forbids that itself", "invalid")


def _text(name: str, figure: Figure | float) -> str:
    if isinstance(figure, float):
        raise TypeError(
            f"{name} is a float, which cannot hold {figure} exactly; use Decimal({str(figure)!r})"
        )
    if isinstance(figure, bool) or not isinstance(figure, Figure):
        raise TypeError(f"{name} must be a Decimal, not {type(figure).__name__}")
    try:
        exact = Decimal(figure)
    except InvalidOperation:
        exact = Decimal("NaN")
    if not exact.is_finite() or abs(exact.adjusted()) > _LARGEST_EXPONENT:
        raise WrongValue(f"{name} must be a number of a sensible size, not {figure!r}", "invalid")
    return f"{exact:f}"


def _json(name: str, value: object) -> str:
    def exact(value: object) -> object:
        if isinstance(value, float | Decimal):
            return _text(f"params[{name!r}]", value)
        if isinstance(value, Mapping):
            return {key: exact(inner) for key, inner in value.items()}
        return [exact(inner) for inner in value] if isinstance(value, list | tuple) else value

    check_type("a key of params", name, str)
    return json.dumps(exact(value), sort_keys=True)
