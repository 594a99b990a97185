"""How to find and cancel orders at KuCoin, whose spot stops, futures stops and unified accounts differ."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..._runtime.steps import Steps
from ..orders.dialects import Abilities, CcxtOrder, Dialect, OrderQuery, Search, info_of


class Kucoin(Dialect):
    def load_account_kind(self, params: Mapping[str, Any]) -> Steps[None]:
        """An older ccxt does not ask the venue, and goes by its `uta` option alone."""
        if hasattr(self.exchange, "is_uta_enabled"):
            yield self.exchange.is_uta_enabled()

    def abilities(self, symbol: str, params: Mapping[str, Any]) -> Abilities:
        """The venue file describes a classic account, and ccxt would send any batch to a classic route."""
        return Abilities() if self._is_unified(params) else super().abilities(symbol, params)

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        return super().searches(self._routed(order))

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        """ccxt takes a spot stop that has triggered for a cancelled one. The next search finds its order."""
        found = yield from super().search(order, method, id_param)
        return [each for each in found if info_of(each).get("status") != "TRIGGERED"]

    def triggered_order_id(self, stop: CcxtOrder) -> str | None:
        """Every stop has the id that its order will have. Only an ordinary spot order can be `active`."""
        has_triggered = info_of(stop).get("stopTriggered") or info_of(stop).get("active")
        return super().triggered_order_id(stop) if has_triggered else None

    def awaits_triggered_order(self, stop: CcxtOrder) -> bool:
        return False

    def cancel(self, order: OrderQuery) -> Any:
        return super().cancel(self._routed(order))

    def _routed(self, order: OrderQuery) -> OrderQuery:
        """Only classic spot has routes for stops. Elsewhere ccxt would send its `trigger` to the venue."""
        has_stop_routes = self.is_spot(order.symbol) and not self._is_unified(order.params)
        return order if has_stop_routes else order.as_ordinary(order.order_id)

    def _is_unified(self, params: Mapping[str, Any]) -> bool:
        return bool(params.get("uta", self.exchange.options.get("uta")))


DIALECT = Kucoin
