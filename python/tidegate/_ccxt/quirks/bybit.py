"""How to place, find and cancel stops at Bybit."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search, info_of


class Bybit(Dialect):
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


DIALECT = Bybit
