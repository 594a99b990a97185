"""What particular ccxt exchanges need that a venue file cannot say. No other Python module names a venue."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from .._runtime.steps import Steps
from . import internals
from .orders.dialects import CcxtOrder, Dialect, OrderQuery, Search
from .routing import Router

_MOST_PAGES = 10
# How far before a placement a history is read from, in case the clocks disagree.
_CLOCK_SLACK_MS = 300_000
# The field in which OKX's sockets give an instrument's number instead of its name.
INSTRUMENT_CODE = "instIdCode"


class _Binance(Dialect):
    def sends_orders_to(self, group: str) -> bool:
        loaded = self.exchange.options.get("fetchMarkets") or ()
        kinds = loaded.get("types", ()) if isinstance(loaded, Mapping) else loaded
        kind = {"private": "spot", "fapiPrivate": "linear", "dapiPrivate": "inverse"}.get(group)
        return kind is not None and (kind in kinds or not kinds)

    def url_fits_params(self, params: Mapping[str, Any], url: str) -> bool:
        return "/api/v3/" not in url if "marginMode" in params else "/sapi/" not in url


class _Bitget(Dialect):
    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        mode = self.exchange.handle_margin_mode_and_params("createOrder", dict(params))[0]
        return "Bitget has no look-up for a margin order" if market["spot"] and mode else None


class _Bybit(Dialect):
    def cancel(self, order: OrderQuery) -> Any:
        by_id = {self.rules.client_id_fields[0]: order.client_id}
        return self.exchange.cancel_order(None, order.symbol, order.routing(**by_id))

    def status(self, order: CcxtOrder) -> str:
        """ccxt calls an order closed when it was cancelled after a partial fill."""
        info = order.get("info")
        is_cancelled = isinstance(info, dict) and info.get("orderStatus") == "PartiallyFilledCanceled"
        return "canceled" if is_cancelled else super().status(order)


class _Kraken(Dialect):
    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """One call finds an order by Kraken's own id, and costs far less than the two lists."""
        if order.order_id:
            return iter([lambda: self.search(order, "fetch_order")])
        return super().searches(order)


class _KrakenFutures(Dialect):
    def cancel(self, order: OrderQuery) -> Any:
        return self.exchange.privatePostCancelorder({self.rules.client_id_fields[0]: order.client_id})

    def look_up_route(self, request: internals.Request) -> str | None:
        """The history cannot be filtered by client id, but `search_history` reads all that matters."""
        return "history" if request.api == ("history",) else super().look_up_route(request)

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        is_own = method == "search_history"
        return self.search_history(order) if is_own else super().search(order, method, id_param)

    def search_history(self, order: OrderQuery) -> Steps[list[CcxtOrder]]:
        """The status route forgets an order 5 seconds after it ends, and then only the history has it."""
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
                raise LookupError("the order history is too long to search")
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
    "bitget": _Bitget,
    "bybit": _Bybit,
    "kraken": _Kraken,
    "krakenfutures": _KrakenFutures,
}


def dialect_of(exchange: Any, router: Router) -> Dialect:
    names = internals.class_names(exchange) if router.rules_of(exchange).venues else []
    return next((_BY_CLASS[name] for name in names if name in _BY_CLASS), Dialect)(exchange, router)


def repeats_request_ids(exchange: Any) -> bool:
    """Whether ccxt makes a socket request's id from the time, so that two requests can get the same one."""
    return "okx" in internals.class_names(exchange)


def instrument_codes(exchange: Any) -> Iterator[tuple[str, str]]:
    """Each instrument's number on a socket, and its name over REST."""
    markets = (exchange.markets or {}).values()
    return ((str(market[INSTRUMENT_CODE]), market["id"]) for market in markets if market.get(INSTRUMENT_CODE))
