"""How to find and cancel orders at Gate, whose look-up by client id forgets an order that has ended."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from ..._runtime.steps import Steps
from .. import internals
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search
from . import CLOCK_SLACK_MS

# The list of finished orders is read at its greatest length only if its usual one is too short.
_PAGE_ROWS = (100, 1000)


class Gate(Dialect):
    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        is_covered = market["spot"] or market["swap"]
        return (
            None if is_covered else "Gate's delivery futures and options have no known look-up by client id"
        )

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """An order moves from the open ones to the finished ones, so they must be asked in this order."""
        yield functools.partial(self.search, order, "fetch_order")
        if order.order_id is None:
            yield functools.partial(self._search_finished, order)

    def look_up_route(self, request: internals.Request) -> str | None:
        """One page of finished orders proves nothing, but `_search_finished` reads all that matter."""
        is_finished_list = request.method == "GET" and "status=finished" in request.url
        return request.path if is_finished_list else super().look_up_route(request)

    def cancel(self, order: OrderQuery) -> Any:
        """ccxt ignores a client id here. With no id in its path, the request would look like a cancel-all."""
        return self.exchange.cancel_order(order.order_id or order.client_id, order.symbol, order.routing())

    def _search_finished(self, order: OrderQuery) -> Steps[list[CcxtOrder]]:
        since = round(order.sent_at * 1000) - CLOCK_SLACK_MS
        for rows in _PAGE_ROWS:
            # The limit goes in the params, because ccxt would drop rows by its own argument.
            listed = yield self.exchange.fetch_closed_orders(
                order.symbol, None, None, order.routing(limit=rows)
            )
            found = [each for each in listed if each["clientOrderId"] == order.client_id]
            # The newest come first, so an order that ended before the placement shows that none is left out.
            goes_far_enough = any((each["lastTradeTimestamp"] or since) < since for each in listed)
            if found or len(listed) < rows or goes_far_enough:
                return found[::-1]
        raise LookupError("the list of finished orders is too long to search")


DIALECT = Gate
