"""Checks an order against its market, so that one that could not work is refused before it is journalled."""

import re
import sys
from decimal import Decimal
from typing import Any

from ..._api.errors import WrongValue
from ..._runtime.steps import Steps
from .. import internals
from .dialects import Abilities, Dialect
from .request import FIGURES, Journalled, Terms, ccxt_params

# Older versions send some stops to other routes, or drop the fields by which a stop is followed.
_OLDEST_FOR_STOPS = "4.5.76"


def market_of(dialect: Dialect, order: Journalled, terms: Terms) -> Steps[dict[str, Any]]:
    """The order's market. Refuses what ccxt would refuse, and figures that it would silently round."""
    exchange, symbol = dialect.exchange, order["symbol"]
    yield exchange.load_markets()
    rounders = (exchange.amount_to_precision, exchange.price_to_precision, exchange.price_to_precision)
    try:
        market: dict[str, Any] = exchange.market(symbol)
        figures = [
            (name, given, rounder(symbol, given))
            for name, given, rounder in zip(FIGURES, terms, rounders, strict=True)
            if given is not None and Decimal(given) > 0
        ]
    except internals.errors().BaseError as error:
        raise WrongValue(str(error), "invalid") from error
    if refusal := dialect.refusal(market, ccxt_params(order)):
        raise WrongValue(refusal, "invalid")
    for name, given, rounded in figures:
        if Decimal(rounded) != Decimal(given):
            message = f"the {name} {given} is finer than {symbol} allows, and would be sent as {rounded}"
            raise WrongValue(message, "invalid")
    return market


def abilities_of(dialect: Dialect, order: Journalled) -> Steps[Abilities]:
    """The stops, batches and edits that the order's market has, on this kind of account."""
    yield from dialect.load_account_kind(ccxt_params(order))
    return dialect.abilities(order["symbol"], ccxt_params(order))


def check_stop(dialect: Dialect, order: Journalled) -> Steps[None]:
    """Refuses a stop that could not be found again, or followed once it has triggered."""
    version = sys.modules["ccxt.base.exchange"].__version__
    if _numbers(version) < _numbers(_OLDEST_FOR_STOPS):
        message = f"stops need ccxt {_OLDEST_FOR_STOPS} or later, not {version} (pip install --upgrade ccxt)"
        raise WrongValue(message, "invalid")
    abilities = yield from abilities_of(dialect, order)
    where = f"{order['symbol']} on {dialect.exchange.id}"
    if abilities.trigger_param(order["order_type"], order["reduce_only"]) is None:
        known = " and ".join(abilities.stops)
        why = f"it has {known}" if known else "no venue file says how its stops are found"
        raise WrongValue(f"{where} has no {order['order_type']} orders: {why}", "invalid")
    if order["price"] is not None and not abilities.has_limit_stops:
        message = f"a stop for {where} takes no price, since its limit order could not be followed"
        raise WrongValue(message, "invalid")
    if refusal := dialect.stop_refusal(order["symbol"], order["side"], ccxt_params(order)):
        raise WrongValue(f"{where}: {refusal}", "invalid")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
