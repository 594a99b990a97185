"""How to place, find and cancel stops at Bitget, whose classic and unified accounts differ."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._runtime.steps import Steps
from .. import internals
from ..orders.dialects import Abilities, CcxtOrder, Dialect, OrderQuery, Search
from . import CLOCK_SLACK_MS

_PAGE_ROWS = 100
# The statuses of Bitget's stops that ccxt does not translate.
_STATUSES = {
    "pending": "open",
    "submitting": "open",
    "executing": "open",
    "success": "closed",
    "failed": "rejected",
}


class Bitget(Dialect):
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
        page = {"startTime": round(order.sent_at * 1000) - CLOCK_SLACK_MS, "limit": _PAGE_ROWS}
        if self._is_unified(order.params):
            listed = yield from self._list_unified_stops(order, method, page)
        else:
            by_id = {"planType": plan_type, "clientOrderId": order.client_id}
            params = order.routing(**page, **(by_id if self._is_classic_futures(order) else {}))
            listed = yield getattr(self.exchange, method)(order.symbol, None, None, params)
        stops = [stop for stop in listed if stop["clientOrderId"] == order.client_id]
        if not stops and len(listed) >= _PAGE_ROWS:
            raise LookupError("the list of stops is too long to search")
        return [stop | {"status": _STATUSES.get(stop["status"], stop["status"])} for stop in stops]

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


DIALECT = Bitget
