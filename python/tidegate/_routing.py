"""Which limiter a ccxt request belongs to, and what it is charged there."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from . import _ccxt, _intent, _native
from ._ccxt import Request
from ._errors import Error
from ._limiter import Limiter
from ._native import Call, Config, Pool
from ._process import PerProcess, flush_at_exit, once
from ._store import Store

# Stands in for a `rateLimit` of zero.
_SHORTEST_RATE_LIMIT_MS = 0.01
# A path can hold an order's id.
_MOST_ENDPOINTS = 4096
_MOST_RATES = 8


@dataclass(frozen=True)
class _Endpoint:
    """What follows from a request's method and its URL up to the query."""

    origin: str
    # The venue and its own path. `venue` is None if there is no file for it.
    venue: str | None
    path: str
    # If it has been sent elsewhere: the URL that ccxt would have used, and the gateway that it may name.
    stock_url: str | None
    possible_gateway: str | None


@dataclass(slots=True)
class Way:
    """Where one request goes. The fields are those of its endpoint, with the query."""

    limiter: _native.Limiter
    call: Call
    priced: _native.Prepared
    venue: str | None
    target: str
    # What to settle at, where that is not what was held.
    final_cost: dict[str, float] | None
    possible_gateway: str | None
    stock_url: str | None


class Router:
    """This process's limiters for one store and IP. They outlive exchanges, so a new one keeps the budget."""

    def __init__(self, store: str | None, ip: str | None) -> None:
        self.store_url, self.ip = store, ip
        self._config = Config.discover()
        self._store = Store(store, config=self._config)
        self.venues = _native.Venues(self._config)
        self._limiters: dict[Any, Limiter] = {}
        self._endpoints: dict[object, _Endpoint] = {}
        self.watch = PerProcess(lambda: _native.Watch(self._store._native.get()))
        flush_at_exit(self.watch)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or pickled exchange stays attached."""
        return router_for, (self.store_url, self.ip)

    def way(self, request: Request, bot: str, max_wait: float | None) -> Way:
        address, _, query = request.url.partition("?")
        endpoint, query = self._endpoint(request, address), query and f"?{query}"
        venue, target, stock_url = endpoint.venue, endpoint.path + query, endpoint.stock_url
        if venue is not None:
            limiter, held, final_cost = self._limiter(venue, endpoint.origin), None, None
        else:
            limiter, held, final_cost = self._by_ccxt_rate(request, endpoint.origin if stock_url else None)
        call = Call(
            request.method,
            target,
            body=request.body,
            params=_intent.implied_params(request.exchange),
            headers=request.headers,
            api_key=request.api_key,
            bot=bot,
            priority=None if venue or request.is_unsigned_read() else _intent.priority(request.exchange),
            cost=held,
            timeout=max_wait,
        )
        try:
            priced = limiter.prepare_detained(call)
        except Error as error:
            raise _ccxt.refusal(request, error, limiter) from error
        stock_url = stock_url and stock_url + query
        return Way(limiter, call, priced, venue, target, final_cost, endpoint.possible_gateway, stock_url)

    def _endpoint(self, request: Request, address: str) -> _Endpoint:
        key = (type(request.exchange), request.api, request.method, address)
        if (known := self._endpoints.get(key)) is not None:
            return known
        origin, target = _split(request.url)
        venue = self.venues.at(origin, request.method, target)
        stock_url = None if venue else _stock_url(request)
        possible_gateway = None
        if stock_url is not None:
            possible_gateway = origin if self._names_a_venue(target) else None
            stock_origin, target = _split(stock_url)
            venue = self.venues.at(stock_origin, request.method, target)
            stock_url = stock_url.partition("?")[0]
        if len(self._endpoints) >= _MOST_ENDPOINTS:
            self._endpoints.clear()
        found = _Endpoint(origin, venue, target.partition("?")[0], stock_url, possible_gateway)
        return self._endpoints.setdefault(key, found)

    def _names_a_venue(self, target: str) -> bool:
        return self.venues.has_name(unquote(target.split("/")[1]).partition("@")[0])

    def stream_way(self, exchange: Any, url: str) -> tuple[_native.Limiter | None, str, str | None]:
        """For a WebSocket: the limiter if there is a file, its URL at the venue, and any possible gateway."""
        if (found := self.venues.at_stream(url)) is not None:
            return self._limiter(*found), url, None
        origin, target = _split(url.replace("ws", "http", 1))
        possible_gateway = origin if self._names_a_venue(target) else None
        stock_url = _ccxt.stock_stream_url(exchange, url) or url
        found = self.venues.at_stream(stock_url)
        return found and self._limiter(found[0], origin), stock_url, possible_gateway

    def _by_ccxt_rate(
        self, request: Request, upstream: str | None
    ) -> tuple[_native.Limiter, dict[str, float], dict[str, float]]:
        """For a host with no venue file: the limiter, the cost to hold, and the cost to settle at."""
        exchange, cost = request.exchange, request.ccxt_cost()
        rate = 1000 / max(exchange.rateLimit or 0, _SHORTEST_RATE_LIMIT_MS)
        burst = max(rate, 1)
        # The bucket keeps ccxt's pace, and carries a dear call as a debt. The window caps any one second.
        # The pace falls on refusals and comes back, but never passes ccxt's, which may be a published limit.
        bounds = (burst / 10, burst, burst / 20)
        paced = Pool(burst, 1, shape="bucket", refill=rate, adaptive=bounds, generic_headers=True)
        pools = {"rate": paced, "burst": Pool(burst, 1)}
        limiter = self._limiter(f"ccxt-{exchange.id}", upstream, pools, rate)
        return limiter, dict.fromkeys(pools, min(cost, burst)), {"rate": cost}

    def _limiter(
        self,
        venue: str,
        upstream: str | None,
        pools: dict[str, Pool] | None = None,
        rate: float | None = None,
    ) -> _native.Limiter:
        def build() -> Limiter:
            # A bot that keeps changing its `rateLimit` would otherwise leave a limiter behind each time.
            for outdated in [key for key in self._limiters if key[:2] == (venue, upstream)][:-_MOST_RATES]:
                del self._limiters[outdated]
            return Limiter(
                venue, self._store, config=self._config, pools=pools, upstream=upstream, ip=self.ip
            )

        return once(self._limiters, (venue, upstream, rate), build)._native.get()


_routers: dict[object, Router] = {}


def router_for(store: str | None, ip: str | None = None) -> Router:
    key = (store, ip, os.environ.get("TIDEGATE_STORE"), os.environ.get("TIDEGATE_CONFIG"))
    return once(_routers, key, lambda: Router(store, ip))


def _split(url: str) -> tuple[str, str]:
    """The origin, without any login, and the path and query."""
    parts = urlsplit(url)
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", (parts.path or "/") + query


def _stock_url(request: Request) -> str | None:
    """The URL that ccxt would have used, if it has been sent elsewhere by an override or by sandbox mode."""
    stock, present = _ccxt.stock_urls(request.exchange), _ccxt.bases_of(request)
    key = max((key for key in present if key in stock), key=lambda key: len(present[key]), default=None)
    if key is None or stock[key] == present[key]:
        return None
    return stock[key] + request.url.removeprefix(present[key])
