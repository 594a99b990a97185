"""Finds and cancels an order through a ccxt exchange, as the exchange's venue file describes."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ..._runtime.steps import Steps
from .. import internals

if TYPE_CHECKING:
    from ..internals import Request
    from ..routing import Router

# The params by which ccxt chooses an API or an account. A look-up or a cancel repeats the placement's.
_ROUTING = (
    "type",
    "marginMode",
    "margin",
    "isIsolated",
    "portfolioMargin",
    "papi",
    "uta",
    "productType",
    "category",
    "vaultAddress",
    "subAccountAddress",
)
# The searches that ccxt offers, by their names in `exchange.has`.
_METHODS = {
    "fetchOrder": "fetch_order",
    "fetchOpenOrders": "fetch_open_orders",
    "fetchClosedOrders": "fetch_closed_orders",
    "fetchOrders": "fetch_orders",
}
# ccxt's params that make an order a stop, and the venues' own names for the types of stop.
_STOP_PARAMS = (
    "triggerPrice",
    "stopPrice",
    "stopLossPrice",
    "takeProfitPrice",
    "trailingPercent",
    "trailingAmount",
    "trailingPrice",
    "trailingDelta",
    "callbackRate",
    "callbackRatio",
)
_STOP_TYPE = re.compile(r"(?i)stop|take.?profit|^(stp|conditional|trigger|oco)$")

CcxtOrder = dict[str, Any]
# Makes one search, and returns the orders that it found.
Search = Callable[[], Steps[list[CcxtOrder]]]


@dataclass(frozen=True)
class Abilities:
    """The stops, batches and edits that one kind of market has. docs/venue-files.md describes the fields."""

    stops: Mapping[str, str] = field(default_factory=dict)
    batch_size: int = 0
    edits: bool = False
    amends: Sequence[str] = ()
    amend_trigger: str | None = None
    amend_params: Sequence[str] = ()
    # Only quirks/ clears this, for a market that does not show the order that a stop became.
    has_limit_stops: bool = True

    def trigger_param(self, order_type: str, is_reduce_only: bool) -> str | None:
        """The ccxt param that makes such a stop. A trigger order that can only reduce is a stop-loss."""
        is_stop_loss = order_type == "trigger" and is_reduce_only and order_type not in self.stops
        return self.stops.get("stop_loss" if is_stop_loss else order_type)

    def can_amend(self, figures: Sequence[str], is_stop: bool) -> bool:
        """Whether ccxt's `edit_order` changes all these figures in place."""
        has_route = self.amend_trigger is not None if is_stop else bool(self.amends)
        return has_route and {*figures} <= {*self.amends, "trigger_price"}


@dataclass(frozen=True)
class Rules:
    """What a venue file says about a ccxt exchange. The defaults are for an exchange with no file."""

    # The venues that the exchange can call, with its own first.
    venues: Sequence[str] = ()
    is_watched: bool = False
    reads_error_codes: bool = False
    client_id_fields: Sequence[str] = ()
    # For each placement route, the look-up routes that must all miss an order to prove it absent.
    found_at: Sequence[Sequence[str]] = ()
    # The rest come from `[clients.ccxt]`, which docs/venue-files.md describes.
    order_urls: Sequence[str] = ()
    # Each is a method's name, and the parameter that takes the client id.
    searches: Sequence[tuple[str, str | None]] = ()
    # The same for a stop, each with whether it asks a route that has only stops.
    stop_searches: Sequence[tuple[str, str | None, bool]] = ()
    # Whether a placement route's orders need `stop_searches`. A route that takes both kinds is left out.
    is_stop_at: Mapping[str, bool] = field(default_factory=dict)
    triggered_order_id: str | None = None
    search_by_symbol: bool = True
    costly_searches: bool = False
    add_client_id: bool = False
    id_format: str = "text"
    id_prefix: str = ""
    id_param: str = "clientOrderId"
    no_client_id_with: Sequence[str] = ()
    market_buy_needs_price: bool = True
    symbol_param: str | None = None
    # The field that takes a request's deadline, and its format.
    deadline: tuple[str, str] | None = None
    window_option: str | None = None
    stop_lifetime: float | None = None
    # The fields of `Abilities`, for "spot" and for "futures".
    abilities: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def describes_orders(self) -> bool:
        """Whether the file says which calls place orders and where they are found. Many give only limits."""
        return bool(self.found_at)

    @property
    def reads_by_post(self) -> bool:
        return any(route.startswith("POST ") for routes in self.found_at for route in routes)


@dataclass(frozen=True)
class OrderQuery:
    """An order to find or cancel."""

    symbol: str
    client_id: str
    sent_at: float
    amount: Decimal
    # The placement's params. Some venues need a stop's own, such as `stopLossPrice`, to cancel it.
    params: Mapping[str, Any] = field(default_factory=dict)
    order_id: str | None = None
    is_conditional: bool = False

    def routing(self, **more: Any) -> dict[str, Any]:
        trigger = {"trigger": True} if self.is_conditional else {}
        return {name: self.params[name] for name in _ROUTING if name in self.params} | trigger | more

    def arguments(self) -> tuple[str, str, dict[str, Any]]:
        """For `fetch_order` and `cancel_order`. The venue's own id is surer, once it is known."""
        by_client_id = {} if self.order_id else {"clientOrderId": self.client_id}
        return self.order_id or "", self.symbol, self.routing(**by_client_id)

    def as_ordinary(self, order_id: str | None = None) -> OrderQuery:
        """The query for the routes of ordinary orders. There a stop's own id may be that of another order."""
        return replace(self, is_conditional=False, order_id=order_id)


class Dialect:
    """How to find and cancel orders at one exchange. Subclasses in quirks/ add what no venue file can."""

    def __init__(self, exchange: Any, router: Router) -> None:
        self.exchange, self.router, self.rules = exchange, router, router.rules_of(exchange)

    def sends_orders_to(self, group: str) -> bool:
        """Whether orders can go to the URLs of this name in `exchange.urls["api"]`."""
        return group in self.rules.order_urls if self.rules.order_urls else group != "ws"

    def account(self, params: Mapping[str, Any]) -> str | None:
        """The key or address that names the account in which an order with these params is placed."""
        return internals.credential_of(self.exchange)

    def market_price(self, side: str, price: str | None, trigger_price: str | None) -> str | None:
        """The price to give ccxt for a market order, or for a stop that becomes one.

        With a price, ccxt sizes a market order in the quote currency, as some spot buys must be sized.
        """
        needs_it, _ = self.exchange.handle_option_and_params(
            {}, "createOrder", "createMarketBuyOrderRequiresPrice", self.rules.market_buy_needs_price
        )
        return price if needs_it and side == "buy" else None

    def signature_seconds(self) -> float:
        """For how long the exchange's own options keep a signature valid."""
        return float(self.exchange.options.get(self.rules.window_option) or 0) / 1000

    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        """Why such an order could not be found again, if it could not."""
        return None

    def stop_refusal(self, symbol: str, side: str, params: Mapping[str, Any]) -> str | None:
        """Why ccxt would get such a stop wrong, although the venue's file allows it."""
        return None

    def load_account_kind(self, params: Mapping[str, Any]) -> Steps[None]:
        """Makes ccxt find out which kind of account this is, where the kinds have different routes."""
        yield from ()

    def abilities(self, symbol: str, params: Mapping[str, Any]) -> Abilities:
        """What the venue's file allows in the symbol's market, less what ccxt lacks or only imitates."""
        kind = "spot" if self.is_spot(symbol) else "futures"
        abilities = Abilities(**self.rules.abilities.get(kind, {}) if self.rules.describes_orders else {})
        if self.exchange.has.get("createOrders") is not True:
            abilities = replace(abilities, batch_size=0)
        if self.exchange.has.get("editOrder") is not True:
            abilities = replace(abilities, amends=(), amend_trigger=None)
        return abilities

    def is_spot(self, symbol: str) -> bool:
        """Until ccxt has loaded its markets, the symbol shows this: only a contract's symbol has a colon."""
        market = (self.exchange.markets or {}).get(symbol)
        return bool(market["spot"]) if market else ":" not in symbol

    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The further params that give such a stop the right amount, direction and id."""
        return {}

    def takes_client_ids(self, orders: Sequence[Mapping[str, Any]]) -> bool:
        """Whether the hook may add client ids to one call's orders, given as ccxt's arguments by name."""
        return True

    def replacement_id_param(self, symbol: str, params: Mapping[str, Any]) -> str | None:
        """The param for the new order's client id, if `edit_order` replaces an order and would send none."""
        return None

    def create_orders(self, orders: list[dict[str, Any]], params: dict[str, Any]) -> Any:
        return self.exchange.create_orders(orders, params)

    def implied_routing(self, params: Mapping[str, Any], route: str | None = None) -> dict[str, Any]:
        """The params that name an order's API, where ccxt chose it by its options, which can change.

        `route` is the placement's, if the order has been sent.
        """
        return {}

    def url_fits_params(self, params: Mapping[str, Any], url: str) -> bool:
        """Whether a request goes where the journalled params say. ccxt's options can change between runs."""
        return True

    def expiry(self, deadline: float | None) -> tuple[dict[str, str], dict[str, str]]:
        """The params and the headers that make the venue refuse a request after `deadline`."""
        if deadline is None or self.rules.deadline is None:
            return {}, {}
        (name, form), millis = self.rules.deadline, math.floor(deadline * 1000)
        value = self.exchange.iso8601(millis) if form == "iso8601" else str(millis)
        header = name.removeprefix("header:")
        return ({name: value}, {}) if header == name else ({}, {header: value})

    def is_conditional(self, route: str | None, order_type: str, params: Mapping[str, Any]) -> bool:
        """The value for `OrderQuery.is_conditional`, by the placement's route or else by ccxt's arguments."""
        if route is not None and route in self.rules.is_stop_at:
            return self.rules.is_stop_at[route]
        return any(params.get(name) is not None for name in _STOP_PARAMS) or bool(
            _STOP_TYPE.search(order_type)
        )

    def triggered_order_id(self, stop: CcxtOrder) -> str | None:
        """The id of the ordinary order that a stop became, which finds and cancels it from then on."""
        order_id = info_of(stop).get(self.rules.triggered_order_id or "")
        return str(order_id) if order_id and order_id != "0" else None

    def has_triggered(self, stop: CcxtOrder) -> bool:
        """Whether the look-up of a stop shows that it has become an ordinary order."""
        return self.triggered_order_id(stop) is not None

    def awaits_triggered_order(self, stop: CcxtOrder) -> bool:
        """Whether the stop has the field for the order that it becomes, with nothing in it."""
        return self.rules.triggered_order_id in info_of(stop) and self.triggered_order_id(stop) is None

    def has_stops_id(self, found: CcxtOrder) -> bool:
        """Whether what a search for a stop has found has the stop's own id, and not that of its order."""
        return True

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """The searches to make, in order. If the file names none, they are all that ccxt offers."""
        if order.is_conditional and self.rules.stop_searches:
            for method, id_param, is_for_stops in self.rules.stop_searches:
                query = order if is_for_stops else order.as_ordinary()
                yield functools.partial(self.search, query, method, id_param)
            return
        offered = [(method, None) for ability, method in _METHODS.items() if self.exchange.has.get(ability)]
        for method, id_param in self.rules.searches or offered:
            yield functools.partial(self.search, order, method, id_param)

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        by_id = {id_param: order.client_id} if id_param else {}
        if method == "fetch_order":
            found = yield self.exchange.fetch_order(*order.arguments())
        elif self.rules.search_by_symbol:
            found = yield getattr(self.exchange, method)(order.symbol, None, None, order.routing(**by_id))
        else:
            found = yield getattr(self.exchange, method)(None, None, None, by_id)
        return found if isinstance(found, list) else [found]

    def look_up_route(self, request: Request) -> str | None:
        """The route's name, if the request is one whose reply can show that an order is absent."""
        return self.router.look_up_route(request)

    def fetch_positions(self, symbols: list[str], order: OrderQuery) -> Any:
        """Reads the positions that this order, and others sent with it, could reduce."""
        return self.exchange.fetch_positions(symbols)

    def cancel(self, order: OrderQuery) -> Any:
        return self.exchange.cancel_order(*order.arguments())

    def status(self, order: CcxtOrder) -> str:
        """The order's status, in ccxt's words."""
        return str(order.get("status")).lower()


def info_of(order: CcxtOrder) -> Mapping[str, Any]:
    """The order's fields as the venue sent them."""
    info = order.get("info")
    return info if isinstance(info, Mapping) else {}
