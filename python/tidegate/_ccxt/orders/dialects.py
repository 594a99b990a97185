"""How to name, find and cancel an order through each ccxt exchange, where ccxt's unified way has a trap."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..._runtime.steps import Steps
from .. import internals

# The params of a placement that also choose where it is looked up.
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
)
_MOST_PAGES = 10
# How far before a placement a history is read from, in case the clocks disagree.
_CLOCK_SLACK_MS = 300_000

CcxtOrder = dict[str, Any]
# Makes one search, and gives the orders that it turned up.
Search = Callable[[], Steps[list[CcxtOrder]]]


@dataclass(frozen=True)
class Sought:
    """An order to find or cancel."""

    symbol: str
    client_id: str
    sent_at: float
    amount: Decimal
    params: Mapping[str, Any] = field(default_factory=dict)
    order_id: str | None = None
    is_conditional: bool = False

    def routing(self, **more: Any) -> dict[str, Any]:
        trigger = {"trigger": True} if self.is_conditional else {}
        return {name: self.params[name] for name in _ROUTING if name in self.params} | trigger | more

    def arguments(self) -> tuple[str, str, dict[str, Any]]:
        """For `fetch_order` and `cancel_order`."""
        by_client_id = {} if self.order_id else {"clientOrderId": self.client_id}
        return self.order_id or "", self.symbol, self.routing(**by_client_id)


class Incomplete(Exception):
    """A search could not go through everything, so it proves nothing."""


class Dialect:
    """For an exchange with no venue file. Its searches can find an order, but never prove it absent."""

    # The venues that an exchange of this family can reach. The first is its own, unless a venue has its id.
    venues: tuple[str, ...] = ()
    has_file = False
    reads_by_post = False
    # A search takes so much of the budget that a second one would delay the bot's own reads.
    has_costly_searches = False
    # The params with which a bot gives its own id. If there are none, ccxt makes one up by itself.
    id_params: tuple[str, ...] = ()
    # Params beside which the venue takes no client id.
    excludes_id: tuple[str, ...] = ()

    def __init__(self, exchange: Any) -> None:
        self.exchange = exchange

    def sends_orders_to(self, group: str) -> bool:
        """Whether orders can go to the URLs of this name in `exchange.urls["api"]`."""
        return group == "private" if self.has_file else group != "ws"

    def signature_seconds(self) -> float:
        """How long the exchange's own settings keep a signature valid, where that is its only expiry."""
        return 0

    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        """Why such an order could not be found again."""
        return None

    def is_its_place(self, params: Mapping[str, Any], url: str) -> bool:
        """Whether a request goes where the journalled params say. ccxt's options can change between runs."""
        return True

    def expiry_params(self, deadline: float) -> dict[str, Any]:
        return {}

    def expiry_headers(self, deadline: float) -> dict[str, str]:
        return {}

    def searches(self, order: Sought) -> Iterator[Search]:
        """Between them, in this order, they find the order if it exists."""
        exchange, has = self.exchange, self.exchange.has
        if has.get("fetchOrder"):
            yield _search(exchange.fetch_order, *order.arguments())
        lists = {"fetchOpenOrders": "fetch_open_orders", "fetchClosedOrders": "fetch_closed_orders"}
        for ability, name in (lists | {"fetchOrders": "fetch_orders"}).items():
            if has.get(ability):
                yield _search(getattr(exchange, name), order.symbol, None, None, order.routing())

    def cancel(self, order: Sought) -> Any:
        return self.exchange.cancel_order(*order.arguments())


class _ByClientId(Dialect):
    """`fetch_order` and `cancel_order` take a client id. Once it is known, the order id is surer."""

    has_file = True

    def searches(self, order: Sought) -> Iterator[Search]:
        yield _search(self.exchange.fetch_order, *order.arguments())


class _Binance(_ByClientId):
    venues = ("binance", "binance-usdm", "binance-coinm")

    def sends_orders_to(self, group: str) -> bool:
        loaded = self.exchange.options.get("fetchMarkets") or ()
        kinds = loaded.get("types", ()) if isinstance(loaded, Mapping) else loaded
        kind = {"private": "spot", "fapiPrivate": "linear", "dapiPrivate": "inverse"}.get(group)
        return kind is not None and (kind in kinds or not kinds)

    def signature_seconds(self) -> float:
        return float(self.exchange.options.get("recvWindow") or 0) / 1000

    def is_its_place(self, params: Mapping[str, Any], url: str) -> bool:
        return "/api/v3/" not in url if "marginMode" in params else "/sapi/" not in url


class _Okx(_ByClientId):
    venues = ("okx",)

    def sends_orders_to(self, group: str) -> bool:
        return group == "rest"

    def expiry_headers(self, deadline: float) -> dict[str, str]:
        return {"expTime": str(math.floor(deadline * 1000))}


class _Bitget(_ByClientId):
    venues = ("bitget",)
    id_params = ("clientOrderId", "clientOid")

    def sends_orders_to(self, group: str) -> bool:
        return group in ("spot", "mix", "uta")

    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        mode = self.exchange.handle_margin_mode_and_params("createOrder", dict(params))[0]
        return "Bitget has no look-up for a margin order" if market["spot"] and mode else None


class _Bybit(Dialect):
    """`fetch_order` wants the venue's id, and sees only the latest orders."""

    has_file = True
    venues = ("bybit",)
    id_params = ("clientOrderId", "orderLinkId")
    # These can turn the call into a change to a position, which is no order.
    excludes_id = ("trailingAmount", "trailingStop", "tradingStopEndpoint", "takeProfitPrice", "method")

    def signature_seconds(self) -> float:
        return float(self.exchange.options.get("recvWindow") or 0) / 1000

    def searches(self, order: Sought) -> Iterator[Search]:
        for fetch in self.exchange.fetch_open_orders, self.exchange.fetch_canceled_and_closed_orders:
            yield _search(fetch, order.symbol, None, None, order.routing(orderLinkId=order.client_id))

    def cancel(self, order: Sought) -> Any:
        return self.exchange.cancel_order(None, order.symbol, order.routing(orderLinkId=order.client_id))


class _Kraken(_ByClientId):
    """`fetch_order` would take a client id for a `userref`."""

    venues = ("kraken",)
    id_params = ("clientOrderId", "cl_ord_id")
    excludes_id = ("userref", "close")
    has_costly_searches = True
    reads_by_post = True

    def expiry_params(self, deadline: float) -> dict[str, Any]:
        return {"deadline": self.exchange.iso8601(math.floor(deadline * 1000))}

    def searches(self, order: Sought) -> Iterator[Search]:
        if order.order_id:
            yield from super().searches(order)
            return
        for fetch in self.exchange.fetch_open_orders, self.exchange.fetch_closed_orders:
            yield _search(fetch, None, None, None, {"clientOrderId": order.client_id})


class _KrakenFutures(Dialect):
    """The status route forgets an order 5 seconds after it ends. Then only the history has it."""

    has_file = True
    venues = ("kraken-futures",)
    id_params = ("clientOrderId", "cliOrdId")

    def expiry_params(self, deadline: float) -> dict[str, Any]:
        return {"processBefore": self.exchange.iso8601(math.floor(deadline * 1000))}

    def searches(self, order: Sought) -> Iterator[Search]:
        yield _search(self.exchange.fetch_orders, None, None, None, {"cliOrdIds": order.client_id})
        yield lambda: self._in_history(order)

    def cancel(self, order: Sought) -> Any:
        return self.exchange.privatePostCancelorder({"cliOrdId": order.client_id})

    def _in_history(self, order: Sought) -> Steps[list[CcxtOrder]]:
        params: dict[str, Any] = {"since": round(order.sent_at * 1000) - _CLOCK_SLACK_MS, "sort": "asc"}
        events: list[tuple[str, dict[str, Any]]] = []
        for _ in range(_MOST_PAGES):
            page = yield self.exchange.historyGetOrders(dict(params))
            for element in page["elements"]:
                for kind, event in element["event"].items():
                    row = event.get("newOrder") or event.get("order") or {}
                    events += [(kind, row)] if row.get("clientId") == order.client_id else []
            params["continuation_token"] = page.get("continuationToken")
            if not params["continuation_token"]:
                break
        if not events:
            if params["continuation_token"]:
                raise Incomplete("the order history is too long to search")
            return []
        fills = (yield self.exchange.privateGetFills())["fills"]
        by_fills = sum(
            Decimal(str(fill["size"])) for fill in fills if fill.get("cliOrdId") == order.client_id
        )
        filled = max(Decimal(by_fills), *(Decimal(str(row.get("filled") or 0)) for _, row in events))
        endings = {"OrderCancelled": "canceled", "OrderRejected": "rejected"}
        ending = next((endings[kind] for kind, _ in events if kind in endings), None)
        found = {
            "id": events[-1][1].get("uid"),
            "clientOrderId": order.client_id,
            "symbol": order.symbol,
            "side": str(events[-1][1].get("direction")).lower(),
            "amount": str(order.amount),
            "filled": str(filled),
            "status": "closed" if filled >= order.amount else ending,
            "info": events[-1][1],
        }
        return [self.exchange.safe_order(found)]


_BY_CLASS: dict[str, type[Dialect]] = {
    "binance": _Binance,
    "okx": _Okx,
    "bybit": _Bybit,
    "bitget": _Bitget,
    "kraken": _Kraken,
    "krakenfutures": _KrakenFutures,
}


def dialect_of(exchange: Any) -> Dialect:
    names = (kind.__name__ for kind in internals.own_classes(type(exchange)))
    return next((_BY_CLASS[name] for name in names if name in _BY_CLASS), Dialect)(exchange)


def _search(fetch: Callable[..., Any], *args: Any) -> Search:
    def search() -> Steps[list[CcxtOrder]]:
        found = yield fetch(*args)
        return found if isinstance(found, list) else [found]

    return search
