"""How to find and cancel orders at Coinbase, where no route takes a client id."""

from collections.abc import Iterator
from typing import Any

from ..._runtime.steps import Steps, run, run_async
from ..internals import Request, is_async
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search
from . import CLOCK_SLACK_MS

_LIST = "GET /api/v3/brokerage/orders/historical/batch"
# ccxt does not translate these states of an order that has not ended.
_OPEN = ("pending", "queued", "cancel_queued", "edit_queued")


class Coinbase(Dialect):
    def searches(self, order: OrderQuery) -> Iterator[Search]:
        return iter([lambda: self._search(order)])

    def look_up_route(self, request: Request) -> str | None:
        """The list is asked without a client id. By the venue's file, a miss there proves nothing."""
        return _LIST if _LIST.removeprefix("GET ") in request.url else None

    def cancel(self, order: OrderQuery) -> Any:
        runner = run_async if is_async(type(self.exchange)) else run
        return runner(self._cancel(order))

    def status(self, order: CcxtOrder) -> str:
        status = super().status(order)
        return "open" if status in _OPEN else status

    def _search(self, order: OrderQuery) -> Steps[list[CcxtOrder]]:
        if order.order_id:
            return [(yield self.exchange.fetch_order(order.order_id, order.symbol))]
        since = int(order.sent_at * 1000) - CLOCK_SLACK_MS
        recent: list[CcxtOrder] = yield self.exchange.fetch_orders(order.symbol, since, None)
        return recent

    def _cancel(self, order: OrderQuery) -> Steps[Any]:
        order_id = order.order_id
        if order_id is None:
            recent = yield from self._search(order)
            order_id = next((each["id"] for each in recent if each["clientOrderId"] == order.client_id), None)
        if order_id is None:
            raise LookupError("the order is not among the recent ones, so Coinbase's id for it is not known")
        return (yield self.exchange.cancel_order(order_id, order.symbol))


DIALECT = Coinbase
