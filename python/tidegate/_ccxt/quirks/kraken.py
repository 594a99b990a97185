"""How to find and cancel orders at Kraken's spot exchange."""

from collections.abc import Iterator
from typing import Any

from ..orders.dialects import Dialect, OrderQuery, Search


class Kraken(Dialect):
    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """One call finds an order by Kraken's own id, and costs far less than the two lists."""
        order = order.as_ordinary(order.order_id)
        if order.order_id:
            return iter([lambda: self.search(order, "fetch_order")])
        return super().searches(order)

    def cancel(self, order: OrderQuery) -> Any:
        """Stops are ordinary orders here, and ccxt would send `trigger` on to Kraken."""
        return super().cancel(order.as_ordinary(order.order_id))


DIALECT = Kraken
