"""How to find and cancel orders at Bitvavo."""

from collections.abc import Iterator
from typing import Any

from ..orders.dialects import Dialect, OrderQuery, Search


class Bitvavo(Dialect):
    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """Stops are ordinary orders here, and ccxt would send `trigger` on to Bitvavo."""
        return super().searches(order.as_ordinary(order.order_id))

    def cancel(self, order: OrderQuery) -> Any:
        """A cancel needs an `operatorId`, which a bot may give with each order instead of as an option."""
        order_id, symbol, params = order.as_ordinary(order.order_id).arguments()
        operator = {name: order.params[name] for name in order.params.keys() & {"operatorId"}}
        return self.exchange.cancel_order(order_id, symbol, params | operator)


DIALECT = Bitvavo
