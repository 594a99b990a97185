"""How to find and cancel orders with ccxt's classes for Binance."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._runtime.steps import Steps
from ..orders.dialects import Abilities, CcxtOrder, Dialect, OrderQuery, Search, info_of


def _portfolio_flag(settings: Mapping[str, Any]) -> bool | None:
    """What ccxt's params or options say of Portfolio Margin, if anything."""
    flags = (settings.get(name) for name in ("papi", "portfolioMargin"))
    return next((flag is True for flag in flags if flag is not None), None)


class Binance(Dialect):
    def sends_orders_to(self, group: str) -> bool:
        loaded = self.exchange.options.get("fetchMarkets") or ()
        kinds = loaded.get("types", ()) if isinstance(loaded, Mapping) else loaded
        if group == "papi":
            return self._is_portfolio({})
        if group == "eapiPrivate":
            return "option" in kinds
        kind = {"private": "spot", "fapiPrivate": "linear", "dapiPrivate": "inverse"}.get(group)
        return kind is not None and (kind in kinds or not kinds)

    def implied_routing(self, params: Mapping[str, Any], route: str | None = None) -> dict[str, Any]:
        is_portfolio = self._is_portfolio(params) if route is None else "/papi/v" in route
        return {"portfolioMargin": True} if is_portfolio and _portfolio_flag(params) is None else {}

    def url_fits_params(self, params: Mapping[str, Any], url: str) -> bool:
        if "/eapi/v" in url:
            return True
        if _portfolio_flag(params) or "/papi/v" in url:
            return bool(_portfolio_flag(params)) and "/papi/v" in url
        return "/api/v3/" not in url if "marginMode" in params else "/sapi/" not in url

    def abilities(self, symbol: str, params: Mapping[str, Any]) -> Abilities:
        """Options and Portfolio Margin have less than the spot and futures files describe."""
        abilities, market = super().abilities(symbol, params), self._market(symbol)
        if market.get("option"):
            # ccxt sends a batch of options to USD-M.
            return Abilities(edits=True)
        if not self._is_portfolio(params):
            return abilities
        has_stops = market.get("linear") and hasattr(self.exchange, "papiGetUmAlgoAlgoOrder")
        return replace(abilities, batch_size=0, stops=abilities.stops if has_stops else {})

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        """On Portfolio Margin, `fetch_order` ignores `trigger`, and would miss every stop."""
        if not (order.is_conditional and self._is_portfolio(order.params)):
            yield from super().searches(order)
        elif self._market(order.symbol).get("linear"):
            yield functools.partial(self._search_portfolio_stops, order)
            yield functools.partial(self.search, order.as_ordinary(), "fetch_order")
        else:
            # A list of open stops is no look-up route, so its miss proves nothing.
            yield functools.partial(self.search, order, "fetch_open_orders")

    def _search_portfolio_stops(self, order: OrderQuery) -> Steps[list[CcxtOrder]]:
        by_id = {"algoId": order.order_id} if order.order_id else {"clientAlgoId": order.client_id}
        found = yield self.exchange.papiGetUmAlgoAlgoOrder(by_id)
        return [self.exchange.parse_order(found, self.exchange.market(order.symbol))]

    def fetch_positions(self, symbols: list[str], order: OrderQuery) -> Any:
        """By default ccxt reads the futures positions, whatever the symbols are."""
        if self._market(order.symbol).get("option"):
            return self.exchange.fetch_option_positions()
        if _portfolio_flag(order.params):
            return self.exchange.fetch_positions(symbols, {"portfolioMargin": True})
        return super().fetch_positions(symbols, order)

    def _is_portfolio(self, params: Mapping[str, Any]) -> bool:
        flag = _portfolio_flag(params)
        return bool(_portfolio_flag(self.exchange.options)) if flag is None else flag

    def _market(self, symbol: str) -> Mapping[str, Any]:
        """Empty until ccxt has loaded its markets."""
        return self.exchange.market(symbol) if self.exchange.markets else {}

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
