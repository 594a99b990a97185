"""How to find and cancel a contract order at MEXC by its client id, which ccxt's methods ignore."""

from collections.abc import Mapping
from typing import Any

from ..._runtime.steps import Steps
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery

# The state of a contract order that the venue has found invalid. ccxt does not translate it.
_INVALID = "5"


class Mexc(Dialect):
    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        mode = self.exchange.handle_margin_mode_and_params("createOrder", dict(params))[0]
        return "ccxt would place a margin order as a spot one" if market["spot"] and mode else None

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        if self.is_spot(order.symbol):
            return (yield from super().search(order, method, id_param))
        yield self.exchange.load_markets()
        market = self.exchange.market(order.symbol)
        ids = {"symbol": market["id"], "external_oid": order.client_id}
        row = (yield self.exchange.contractPrivateGetOrderExternalSymbolExternalOid(ids)).get("data")
        if not row:
            return []
        return [self.exchange.parse_order(row, market) | {"clientOrderId": row.get("externalOid")}]

    def cancel(self, order: OrderQuery) -> Any:
        if order.order_id or self.is_spot(order.symbol):
            return super().cancel(order)
        ids = {"symbol": self.exchange.market_id(order.symbol), "externalOid": order.client_id}
        return self.exchange.contractPrivatePostOrderCancelWithExternal(ids)

    def status(self, order: CcxtOrder) -> str:
        return "rejected" if order.get("status") == _INVALID else super().status(order)


DIALECT = Mexc
