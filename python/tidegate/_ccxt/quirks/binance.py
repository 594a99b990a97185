"""How to find and cancel orders with ccxt's classes for Binance."""

from collections.abc import Mapping
from typing import Any

from ..orders.dialects import CcxtOrder, Dialect, info_of


class Binance(Dialect):
    def sends_orders_to(self, group: str) -> bool:
        loaded = self.exchange.options.get("fetchMarkets") or ()
        kinds = loaded.get("types", ()) if isinstance(loaded, Mapping) else loaded
        kind = {"private": "spot", "fapiPrivate": "linear", "dapiPrivate": "inverse"}.get(group)
        return kind is not None and (kind in kinds or not kinds)

    def url_fits_params(self, params: Mapping[str, Any], url: str) -> bool:
        return "/api/v3/" not in url if "marginMode" in params else "/sapi/" not in url

    def stop_refusal(self, symbol: str, side: str, params: Mapping[str, Any]) -> str | None:
        """ccxt 4.5.76 sends a COIN-M stop without its client id, and has no route that could find it."""
        if self.exchange.market(symbol)["inverse"] and not hasattr(self.exchange, "dapiPrivateGetAlgoOrder"):
            return "this version of ccxt could not find such a stop again (pip install --upgrade ccxt)"
        return None

    def has_stops_id(self, found: CcxtOrder) -> bool:
        """Only futures orders have a `positionSide`, and only there does a stop become another order."""
        return "algoId" in info_of(found) or "positionSide" not in info_of(found)

    def has_triggered(self, stop: CcxtOrder) -> bool:
        """A spot stop has a `workingTime` of -1 until it triggers."""
        is_working = info_of(stop).get("isWorking") and int(info_of(stop).get("workingTime") or 0) > 0
        return bool(is_working) or super().has_triggered(stop)


DIALECT = Binance
