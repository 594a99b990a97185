"""How to find and cancel orders at HTX, where spot and contracts treat stops differently."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._runtime.steps import Steps
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search

# The param by which ccxt asks for each type of contract stop, and the params that place one. ccxt tests those
# in this order.
_STOP_TYPES = {
    "trigger": ("triggerPrice", "stopPrice", "trigger_price"),
    "stopLoss": ("stopLossPrice", "sl_trigger_price"),
    "takeProfit": ("takeProfitPrice", "tp_trigger_price"),
    "trailing": ("trailingPercent", "callback_rate"),
}
# ccxt does not translate these states of a stop that has triggered.
_STOP_STATUSES = {"effective": "closed", "failed": "rejected"}


class Htx(Dialect):
    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        return "HTX's coin-margined contracts are not supported" if market.get("inverse") else None

    def takes_client_ids(self, orders: Sequence[Mapping[str, Any]]) -> bool:
        """On spot ccxt makes an id, which credits the bot's broker. A coin-margined stop takes none."""
        return all(":USDT" in str(order.get("symbol")) for order in orders)

    def stop_params(
        self, symbol: str, side: str, client_id: str, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """ccxt would send a contract's trigger order with the type of the order that it is to become."""
        return {"type": "trigger"} if "triggerPrice" in params and not self.is_spot(symbol) else {}

    def triggered_order_id(self, stop: CcxtOrder) -> str | None:
        """HTX may write -1 for a stop that has no order yet."""
        order_id = super().triggered_order_id(stop)
        return None if order_id == "-1" else order_id

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """A contract stop is found only under its own type. If its params are lost, each type is asked."""
        if not self._is_contract_stop(order):
            return super().searches(order.as_ordinary(order.order_id))
        given = [kind for kind, names in _STOP_TYPES.items() if any(map(order.params.get, names))]
        kinds = given[:1] or ["stopLoss", "takeProfit", "trigger"]
        return (functools.partial(self._search_stops, order, kind) for kind in kinds)

    def cancel(self, order: OrderQuery) -> Any:
        return super().cancel(order if self._is_contract_stop(order) else order.as_ordinary(order.order_id))

    def _is_contract_stop(self, order: OrderQuery) -> bool:
        """A spot stop is an ordinary order."""
        return order.is_conditional and not self.is_spot(order.symbol)

    def _search_stops(self, stop: OrderQuery, kind: str) -> Steps[list[CcxtOrder]]:
        order_id, symbol, params = stop.arguments()
        found = yield self.exchange.fetch_order(order_id, symbol, params | {"trigger": False, kind: True})
        return [found | {"status": _STOP_STATUSES.get(found["status"], found["status"])}]


DIALECT = Htx
