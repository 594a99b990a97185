"""What particular ccxt exchanges need that a venue file cannot say. No other Python module names a venue."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from .._runtime.steps import Steps
from . import internals
from .orders.dialects import Abilities, CcxtOrder, Dialect, OrderQuery, Search, info_of
from .routing import Router

_MOST_PAGES = 10
_BITGET_PAGE_ROWS = 100
# The statuses of Bitget's stops that ccxt does not translate.
_BITGET_STATUSES = {
    "pending": "open",
    "submitting": "open",
    "executing": "open",
    "success": "closed",
    "failed": "rejected",
}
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

    def stop_refusal(self, symbol: str, side: str, params: Mapping[str, Any]) -> str | None:
        """ccxt 4.5.76 sends a COIN-M stop without its client id, and has no route that could find it."""
        if self.exchange.market(symbol)["inverse"] and not hasattr(self.exchange, "dapiPrivateGetAlgoOrder"):
            return "this version of ccxt could not find such a stop again (pip install --upgrade ccxt)"
        return None

    def has_stops_id(self, found: CcxtOrder) -> bool:
        """Only futures orders have a `positionSide`, and only there does a stop become another order."""
        return "algoId" in info_of(found) or "positionSide" not in info_of(found)

    def has_triggered(self, stop: CcxtOrder) -> bool:
        """A spot stop has a `workingTime` of -1 until it triggers."""
        is_working = info_of(stop).get("isWorking") and int(info_of(stop).get("workingTime") or 0) > 0
        return bool(is_working) or super().has_triggered(stop)


class _Bitget(Dialect):
    # For each param that makes a classic futures stop: its `planType` in a list, and in a cancel.
    _PLAN_TYPES = (
        ("stopLossPrice", "profit_loss", "pos_loss"),
        ("takeProfitPrice", "profit_loss", "pos_profit"),
        ("trailingPercent", "track_plan", "track_plan"),
        ("callbackRatio", "track_plan", "track_plan"),
    )

    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        mode = self.exchange.handle_margin_mode_and_params("createOrder", dict(params))[0]
        return "Bitget has no look-up for a margin order" if market["spot"] and mode else None

    def stop_refusal(self, symbol: str, side: str, params: Mapping[str, Any]) -> str | None:
        if side == "buy" and self.is_spot(symbol) and not self._is_unified(params):
            return "there are no stops that buy, since ccxt would take the amount for a sum to spend"
        return None

    def load_account_kind(self, params: Mapping[str, Any]) -> Steps[None]:
        """An older ccxt does not ask the venue, and goes by its `uta` option alone."""
        if hasattr(self.exchange, "handle_uta_and_params"):
            yield self.exchange.handle_uta_and_params(dict(params), "createOrder", False)

    def replacement_id_param(self, symbol: str, params: Mapping[str, Any]) -> str | None:
        is_classic = params.get("uta", self.exchange.options.get("uta")) is False
        is_replaced = is_classic and self.is_spot(symbol) and not self.is_conditional(None, "", params)
        return "newClientOid" if is_replaced else None

    def abilities(self, symbol: str, params: Mapping[str, Any]) -> Abilities:
        """The venue file describes a classic account. Only its futures show the order that a stop became."""
        classic, is_spot = super().abilities(symbol, params), self.is_spot(symbol)
        if not self._is_unified(params):
            return replace(classic, has_limit_stops=not is_spot)
        # ccxt would send an order with `triggerPrice` as an ordinary one, which trades at once.
        stops = {"stop_loss": "stopLossPrice", "take_profit": "takeProfitPrice"}
        stops |= {"trigger": "stopLossPrice"} if is_spot else {}
        return replace(classic, stops=stops, amends=("price",), has_limit_stops=False)

    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Left to ccxt, a futures stop would close the whole position, whatever its amount."""
        if self.is_spot(symbol) or "triggerPrice" in params:
            return {}
        if self._is_unified(params):
            return {"tpslMode": "partial"}
        return {"planType": "loss_plan" if "stopLossPrice" in params else "profit_plan"}

    def is_conditional(self, route: str | None, order_type: str, params: Mapping[str, Any]) -> bool:
        """On a unified account, ccxt sends an order with any other kind of trigger as an ordinary one."""
        if route is None and self._is_unified(params):
            return any(params.get(name) is not None for name in ("stopLossPrice", "takeProfitPrice"))
        return super().is_conditional(route, order_type, params)

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """A list of classic futures stops shows one `planType`. Each is asked for, the likeliest first."""
        if not order.is_conditional:
            yield from super().searches(order)
            return
        for plan_type in dict.fromkeys(
            [self._plan_types(order)[0], "normal_plan", "profit_loss", "track_plan"]
        ):
            for method, _, _ in self.rules.stop_searches:
                yield functools.partial(self._search_stops, order, method, plan_type)
            # The searches above have made ccxt find out which kind of account this is.
            if not self._is_classic_futures(order):
                return

    def look_up_route(self, request: internals.Request) -> str | None:
        """One list of stops proves nothing, but `searches` asks for all that matter."""
        is_stop_list = request.method == "GET" and ("plan" in request.path or "strategy" in request.path)
        return request.path if is_stop_list else super().look_up_route(request)

    def cancel(self, order: OrderQuery) -> Any:
        order_id, symbol, params = order.arguments()
        if order.is_conditional and self._is_classic_futures(order):
            params["planType"] = self._plan_types(order)[1]
        return self.exchange.cancel_order(order_id, symbol, params)

    def _search_stops(self, order: OrderQuery, method: str, plan_type: str) -> Steps[list[CcxtOrder]]:
        yield self.exchange.load_markets()
        yield from self.load_account_kind(order.routing())
        # These go in the params, because ccxt would drop rows by its own arguments and so hide a full page.
        page = {"startTime": round(order.sent_at * 1000) - _CLOCK_SLACK_MS, "limit": _BITGET_PAGE_ROWS}
        if self._is_unified(order.params):
            listed = yield from self._list_unified_stops(order, method, page)
        else:
            by_id = {"planType": plan_type, "clientOrderId": order.client_id}
            params = order.routing(**page, **(by_id if self._is_classic_futures(order) else {}))
            listed = yield getattr(self.exchange, method)(order.symbol, None, None, params)
        stops = [stop for stop in listed if stop["clientOrderId"] == order.client_id]
        if not stops and len(listed) >= _BITGET_PAGE_ROWS:
            raise LookupError("the list of stops is too long to search")
        return [stop | {"status": _BITGET_STATUSES.get(stop["status"], stop["status"])} for stop in stops]

    def _list_unified_stops(
        self, order: OrderQuery, method: str, page: dict[str, int]
    ) -> Steps[list[CcxtOrder]]:
        """These lists have every symbol of a category. ccxt's methods would drop other symbols' rows."""
        exchange, market = self.exchange, self.exchange.market(order.symbol)
        params = {"category": exchange.handle_product_type_and_params(market, order.routing())[0]}
        if method == "fetch_open_orders":
            rows = (yield exchange.privateUtaGetV3TradeUnfilledStrategyOrders(params))["data"]
        else:
            rows = (yield exchange.privateUtaGetV3TradeHistoryStrategyOrders(params | page))["data"]
        rows = rows["list"] if isinstance(rows, Mapping) else rows
        return [exchange.parse_order(row, market) for row in rows or ()]

    def _is_unified(self, params: Mapping[str, Any]) -> bool:
        return bool(params.get("uta", self.exchange.options.get("uta")))

    def _is_classic_futures(self, order: OrderQuery) -> bool:
        return not self._is_unified(order.params) and not self.is_spot(order.symbol)

    def _plan_types(self, order: OrderQuery) -> tuple[str, str]:
        known = (types for name, *types in self._PLAN_TYPES if order.params.get(name) is not None)
        in_list, in_cancel = next(known, ("normal_plan", "normal_plan"))
        return in_list, order.params.get("planType", in_cancel)


class _Bybit(Dialect):
    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """A futures trigger must name its direction. It is that of a stop-loss unless the bot gives one."""
        is_needed = "triggerPrice" in params and not self.is_spot(symbol)
        return {"triggerDirection": "ascending" if side == "buy" else "descending"} if is_needed else {}

    def is_conditional(self, route: str | None, order_type: str, params: Mapping[str, Any]) -> bool:
        """One route places every kind of order, but a cancel on spot must name the kind."""
        return super().is_conditional(None, order_type, params)

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """The lists have every kind of order, unless `trigger` narrows them to one kind of stop."""
        return super().searches(order.as_ordinary(order.order_id))

    def cancel(self, order: OrderQuery) -> Any:
        params = order.as_ordinary().routing(**{self.rules.client_id_fields[0]: order.client_id})
        if order.is_conditional and self.is_spot(order.symbol):
            is_tpsl = any(order.params.get(name) is not None for name in ("stopLossPrice", "takeProfitPrice"))
            params["orderFilter"] = order.params.get("orderFilter", "tpslOrder" if is_tpsl else "StopOrder")
        return self.exchange.cancel_order(None, order.symbol, params)

    def status(self, order: CcxtOrder) -> str:
        """ccxt calls an order closed when it was cancelled after a partial fill."""
        is_cancelled = info_of(order).get("orderStatus") == "PartiallyFilledCanceled"
        return "canceled" if is_cancelled else super().status(order)


class _Kraken(Dialect):
    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """One call finds an order by Kraken's own id, and costs far less than the two lists."""
        order = order.as_ordinary(order.order_id)
        if order.order_id:
            return iter([lambda: self.search(order, "fetch_order")])
        return super().searches(order)

    def cancel(self, order: OrderQuery) -> Any:
        """Stops are ordinary orders here, and ccxt would send `trigger` on to Kraken."""
        return super().cancel(order.as_ordinary(order.order_id))


class _KrakenFutures(Dialect):
    def create_orders(self, orders: list[dict[str, Any]], params: dict[str, Any]) -> Any:
        """ccxt would put the deadline inside the batch's JSON, where the venue does not look for it."""
        exchange = self.exchange
        items = [
            exchange.create_order_request(**order) | {"order": "send", "order_tag": str(number)}
            for number, order in enumerate(orders, 1)
        ]
        # Kraken's reference spells the deadline's field with a capital on this route, and SDKs do not.
        fields = params | {
            name[0].upper() + name[1:]: params[name] for name in params.keys() & {"processBefore"}
        }
        # ccxt treats the path "batchorder" specially, but not a template that is filled in with that name.
        fields |= {"route": "batchorder", "json": exchange.json({"batchOrder": items})}
        if getattr(exchange.sign, "func", None) is not _sign_batch_as_form:
            exchange.sign = functools.partial(_sign_batch_as_form, exchange.sign)
        takes_a_list = isinstance(inspect.signature(type(exchange).sign).parameters["api"].default, list)
        return exchange.request("{route}", ["private"] if takes_a_list else "private", "POST", fields)

    def cancel(self, order: OrderQuery) -> Any:
        return self.exchange.privatePostCancelorder({self.rules.client_id_fields[0]: order.client_id})

    def has_triggered(self, stop: CcxtOrder) -> bool:
        return info_of(stop).get("status") == "ENTERED_BOOK"

    def look_up_route(self, request: internals.Request) -> str | None:
        """The history cannot be filtered by client id, but `search_history` reads all that matters."""
        return "history" if request.api == ("history",) else super().look_up_route(request)

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        history = {"search_history": "historyGetOrders", "search_triggers": "historyGetTriggers"}.get(method)
        if history:
            return (yield from self.search_history(order, history))
        # ccxt leaves out the price, by which an amendment is confirmed.
        found = yield from super().search(order, method, id_param)
        return [row | {"price": info_of(row).get("order", {}).get("limitPrice")} for row in found]

    def search_history(self, order: OrderQuery, history: str) -> Steps[list[CcxtOrder]]:
        """The status route forgets an order 5 seconds after it ends, and then only a history has it."""
        params: dict[str, Any] = {"since": round(order.sent_at * 1000) - _CLOCK_SLACK_MS, "sort": "asc"}
        events: list[tuple[str, dict[str, Any]]] = []
        for _ in range(_MOST_PAGES):
            page = yield getattr(self.exchange, history)(dict(params))
            for element in page["elements"]:
                for kind, event in element["event"].items():
                    row = event.get("newOrder") or event.get("newOrderTrigger") or event.get("order") or {}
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
        endings = {
            "OrderCancelled": "canceled",
            "OrderTriggerCancelled": "canceled",
            "OrderRejected": "rejected",
        }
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


def _sign_batch_as_form(sign: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Moves a batch's fields from the URL to the body, where Kraken documents them. Both sign the same."""
    signed = sign(*args, **kwargs)
    url, _, query = signed["url"].partition("?")
    return signed | {"url": url, "body": query} if query and url.endswith("/batchorder") else signed


class _Okx(Dialect):
    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """This is the field that OKX documents for a stop's client id. ccxt sends only `clOrdId`."""
        return {"algoClOrdId": client_id}

    def triggered_order_id(self, stop: CcxtOrder) -> str | None:
        """OKX may name the order only in a list."""
        return super().triggered_order_id(stop) or next(iter(info_of(stop).get("ordIdList") or ()), None)


_BY_CLASS: dict[str, type[Dialect]] = {
    "binance": _Binance,
    "bitget": _Bitget,
    "bybit": _Bybit,
    "kraken": _Kraken,
    "krakenfutures": _KrakenFutures,
    "okx": _Okx,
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
