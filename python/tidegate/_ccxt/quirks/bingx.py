"""How to find orders at BingX, which blocks an endpoint that has given one error too often."""

import collections
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._runtime.steps import Steps
from .. import internals
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search

# BingX tolerates 20 errors of one code in this many seconds, and a look-up that misses is such an error.
_ERRORS_COUNT_FOR = 480.0
# After this many misses, look-ups are a minute apart. That makes 16 at most, and leaves 4 to the bot.
_MISSES_AT_ONCE, _GAP = 8, 60.0
# For each API key and URL, the times of the latest misses.
_misses: dict[tuple[str, str], collections.deque[float]] = collections.defaultdict(
    lambda: collections.deque(maxlen=_MISSES_AT_ONCE)
)


class BingX(Dialect):
    def refusal(self, market: Mapping[str, Any], params: Mapping[str, Any]) -> str | None:
        return "no look-up is known for BingX's coin-margined orders" if market["inverse"] else None

    def takes_client_ids(self, orders: Sequence[Mapping[str, Any]]) -> bool:
        """A bot can name a stop by BingX's own type, with none of the params that the venue's file lists."""
        return all(str(order.get("type")).lower() in ("limit", "market") for order in orders)

    def replacement_id_param(self, symbol: str, params: Mapping[str, Any]) -> str | None:
        return None if self.is_conditional(None, "", params) else "clientOrderId"

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """The lists draw no error. They can find an order, but cannot prove it absent."""
        misses, now = _misses[self.exchange.apiKey, self.exchange.urls["api"]["swap"]], time.monotonic()
        has_room = len(misses) < _MISSES_AT_ONCE or misses[0] + _ERRORS_COUNT_FOR < now
        # A stop on perpetuals does not keep its client id, so a miss would be no proof there either.
        if order.order_id or (not order.is_conditional and (has_room or misses[-1] + _GAP < now)):
            yield functools.partial(self._look_up, order.as_ordinary(order.order_id), misses)
            return
        for method in "fetch_open_orders", "fetch_canceled_and_closed_orders":
            yield functools.partial(self.search, order.as_ordinary(), method)

    def _look_up(self, order: OrderQuery, misses: collections.deque[float]) -> Steps[list[CcxtOrder]]:
        try:
            return (yield from self.search(order, "fetch_order"))
        except internals.errors().ExchangeError:
            misses.append(time.monotonic())
            raise


DIALECT = BingX
