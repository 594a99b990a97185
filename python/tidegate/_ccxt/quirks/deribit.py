"""How to find and cancel orders by their label at Deribit, and keep its nonces from repeating."""

import secrets
from typing import Any

from ..._runtime.steps import Steps
from ..extension import Extension
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, info_of


class UniqueNonces(Extension):
    """Deribit takes a nonce only once. ccxt's is the millisecond, and the hook may send many calls in one."""

    REPLACED = ("nonce",)

    def nonce(self) -> int:
        return int(type(self.exchange).nonce(self.exchange)) * 10**6 + secrets.randbelow(10**6)


class Deribit(Dialect):
    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        exchange = self.exchange
        yield exchange.load_markets()
        market = exchange.market(order.symbol)
        # Deribit does not say under which of its two currencies a spot order is found, and these need none.
        for listing in ("fetch_open_orders", "fetch_closed_orders") if market["spot"] else ():
            listed = yield getattr(exchange, listing)(order.symbol)
            if found := _labelled(listed, order.client_id):
                return found
        params = {"currency": market["settleId"] or market["quoteId"], "label": order.client_id}
        reply = yield exchange.privateGetGetOrderStateByLabel(params)
        return _labelled(exchange.parse_orders(reply["result"], market), order.client_id)

    def cancel(self, order: OrderQuery) -> Any:
        """A stop gets another id when it triggers, but keeps its label."""
        if order.order_id and not order.is_conditional:
            return self.exchange.cancel_order(order.order_id, order.symbol)
        return self.exchange.privateGetCancelByLabel({"label": order.client_id})

    def has_triggered(self, stop: CcxtOrder) -> bool:
        return info_of(stop).get("triggered") is True


def _labelled(orders: list[CcxtOrder], label: str) -> list[CcxtOrder]:
    """The orders with this label. A stop that has triggered is shown as its order, under the stop's id."""
    found = [order for order in orders if info_of(order).get("label") == label]
    found.sort(key=lambda order: not info_of(order).get("trigger_order_id"))
    return [
        order | {"clientOrderId": label, "id": info_of(order).get("trigger_order_id") or order["id"]}
        for order in found
    ]


DIALECT = Deribit
EXTENSION = UniqueNonces
