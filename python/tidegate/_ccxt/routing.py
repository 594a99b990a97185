"""Finds the limiter that a ccxt request belongs to, and prices the request there."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from .. import _native
from .._api.limiter import Limiter
from .._api.store import Store
from .._api.types import Priority
from .._native import Call, Config, Pool
from .._runtime.bot_name import default_bot
from .._runtime.process import PerProcess, flush_at_exit, log_warnings, once
from . import internals, own_rate, proxies
from .internals import Request
from .orders import intent
from .orders.dialects import Rules
from .stand_ins import StandIns

# The bot name under which the hook searches in the background, so that its calls are not taken for a bot's.
SEARCH_BOT = "tidegate-search"
# The cache of endpoints is bounded, because a path can hold an order's id.
_MOST_ENDPOINTS = 4096
# Each proxy has a limiter, and a bot may go through any number of proxies.
_MOST_PROXIES = 64

_PRIORITY_OF_INTENT: dict[intent.Kind | None, Priority] = {
    "cancel": "cancel",
    "exit": "exit",
    "possible_exit": "order",
    "entry": "order",
    "read": "account",
}


@dataclass(frozen=True)
class _Endpoint:
    """The facts about a request that depend only on its method and its URL without the query."""

    origin: str
    stand_in: str | None
    # The venue and its own path. `venue` is None if there is no file for it.
    venue: str | None
    path: str
    # If the bot has changed the URL: the one that ccxt would have used, and the gateway that it may point at.
    stock_url: str | None
    possible_gateway: str | None


@dataclass(slots=True)
class RoutedCall:
    """One priced request and its limiter. The URLs are those of its `_Endpoint`, with the query added."""

    limiter: _native.Limiter
    call: Call
    priced: _native.Prepared
    venue: str | None
    target: str
    # With no venue file, the cost to charge as the call is sent, which may be more than was held.
    final_cost: dict[str, float] | None
    # Whether the call also waits at ccxt's own throttle.
    keeps_own_pace: bool
    possible_gateway: str | None
    stock_url: str | None
    # The base URL that the call goes to in place of its own, in a rehearsal.
    stand_in: str | None


class _HookLimiter(Limiter):
    _IS_FOR_HOOK = True

    def _ccxt_version(self) -> str:
        return internals.version()


class Router:
    """This process's limiters for one store and IP. They outlive an exchange, so its budget does too."""

    def __init__(self, store: str | None, ip: str | None) -> None:
        self.store_url, self.ip = store, ip
        self._config = Config.discover()
        self._store = Store(store, config=self._config)
        self.store_location = self._store._native.get().secret_url()
        self.venues = _native.Venues(self._config)
        self.stand_ins = StandIns(self.venues)
        # An observing hook counts each call, and changes nothing about it.
        self.is_observing = self._config._observes
        self.registry = _native.Registry(self._store._native.get(), self._config)
        self._limiters: dict[Any, Limiter] = {}
        self._limiters_of_proxies: dict[Any, Limiter] = {}
        self._endpoints: dict[object, _Endpoint] = {}
        self._rules: dict[type, Rules] = {}
        self.watch = PerProcess(lambda: _native.Watch(self._store._native.get()))
        flush_at_exit(self.watch)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or pickled exchange stays attached."""
        return router_for, (self.store_url, self.ip)

    def default_bot(self) -> str:
        return default_bot(self._store._native.get())

    def warn_of_unprotected(self, bot: str, text: str, advice: str, seconds: float) -> None:
        """Logs that some of a bot's calls are unprotected, and records an event that lasts for `seconds`."""
        _native.warn_of_unprotected(self._store._native.get(), bot, text, advice, seconds)
        log_warnings()

    def route(self, request: Request, bot: str, max_wait: float | None) -> RoutedCall:
        address, _, query = request.url.partition("?")
        endpoint, query = self._endpoint(request, address), query and f"?{query}"
        venue, target, stock_url = endpoint.venue, endpoint.path + query, endpoint.stock_url
        exchange, kind = request.exchange, intent.kind(request.exchange)
        proxy = proxies.for_request(exchange, request.url)
        if venue is not None:
            limiter = self._limiter(venue, endpoint.stand_in or endpoint.origin, proxy)
            priority: Priority | None = "history" if bot == SEARCH_BOT else None
            api_key, held, final_cost = request.api_key, None, None
            # The file gives the priority, but cannot know that a cancel is waiting for ccxt to load its
            # markets, or that ccxt reads a list of all markets to give the price of one.
            serves_exit = intent.is_urgent(exchange) or (kind == "read" and bool(exchange.markets))
        else:
            upstream = endpoint.stand_in or (endpoint.origin if stock_url else None)
            limiter = self._limiter(f"ccxt-{exchange.id}", upstream, proxy, own_rate.POOLS)
            # A bot's public calls count under its key too, as they do in its own throttle.
            api_key, priority = internals.credential_of(exchange), _priority_with_no_file(request, kind)
            held, final_cost = own_rate.costs(request, is_urgent=intent.is_urgent(exchange))
            serves_exit = kind not in (None, "entry")
        call = Call(
            request.method,
            target,
            body=request.body,
            params=intent.implied_params(exchange, self.rules_of(exchange).symbol_param),
            headers=request.headers,
            api_key=api_key,
            bot=bot,
            priority=priority,
            cost=held,
            timeout=max_wait,
        )
        client_timeout = internals.timeout_of(exchange) if max_wait is None else None
        priced = limiter.prepare_deferred(call, serves_exit=serves_exit, client_timeout=client_timeout)
        if venue is not None:
            is_paced = priced.keeps_own_pace() or (priced.is_read() and limiter.is_degraded())
        else:
            is_paced = own_rate.has_custom_throttle(exchange)
        is_paced = self.is_observing or (is_paced and not intent.is_urgent(exchange))
        keeps_own_pace = is_paced and bool(exchange.enableRateLimit)
        gateway, stock_url = endpoint.possible_gateway, stock_url and stock_url + query
        return RoutedCall(
            limiter,
            call,
            priced,
            venue,
            target,
            final_cost,
            keeps_own_pace,
            gateway,
            stock_url,
            endpoint.stand_in,
        )

    def stand_in_for(self, exchange: Any, url: str) -> str | None:
        """The base URL that a call or a socket goes to in place of its own, in a rehearsal."""
        if not self.stand_ins:
            return None
        return self.stand_ins.at(exchange, next(iter(self.rules_of(exchange).venues), None), url)

    def rules_of(self, exchange: Any) -> Rules:
        """The rules from an exchange's venue file, which is found by ccxt's class or else by its hosts."""
        if (rules := self._rules.get(type(exchange))) is None:
            origins = [_split(url)[0] for url in internals.stock_urls(exchange).values()]
            found = self.venues.ccxt_rules(internals.class_names(exchange), origins)
            rules = self._rules[type(exchange)] = Rules(**found)
        return rules

    def look_up_route(self, request: Request) -> str | None:
        """The route's name, if a venue file lists the request as a look-up by client id."""
        address, _, query = request.url.partition("?")
        endpoint = self._endpoint(request, address)
        call = Call(request.method, f"{endpoint.path}?{query}", body=request.body)
        return endpoint.venue and self.venues.look_up_route(endpoint.venue, call)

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
        stand_in = self.stand_in_for(request.exchange, request.url)
        found = _Endpoint(origin, stand_in, venue, target.partition("?")[0], stock_url, possible_gateway)
        return self._endpoints.setdefault(key, found)

    def _names_a_venue(self, target: str) -> bool:
        return self.venues.has_name(unquote(target.split("/")[1]).partition("@")[0])

    def route_stream(self, exchange: Any, client: Any) -> tuple[_native.Limiter | None, str, str | None]:
        """A WebSocket's limiter if it has a file, its URL at the venue, and the gateway that it may be at."""
        url, proxy = client.url, proxies.for_stream(exchange, client)
        if (found := self.venues.at_stream(url)) is not None:
            return self._limiter(found[0], self.stand_in_for(exchange, url) or found[1], proxy), url, None
        origin, target = _split(url.replace("ws", "http", 1))
        possible_gateway = origin if self._names_a_venue(target) else None
        stock_url = internals.stock_stream_url(exchange, url) or url
        found = self.venues.at_stream(stock_url)
        venue = found[0] if found else self._venue_served_at(origin)
        return self._limiter(venue, origin, proxy) if venue else None, stock_url, possible_gateway

    def _venue_served_at(self, origin: str) -> str | None:
        """The venue whose REST calls have gone to this origin. A reply from there may name a socket on it."""
        venues = [venue for venue, upstream in list(self._limiters) if upstream == origin]
        return next(filter(self.venues.has_name, venues), None)

    def _limiter(
        self, venue: str, upstream: str | None, proxy: str | None = None, pools: dict[str, Pool] | None = None
    ) -> _native.Limiter:
        """The limiter for a venue and a host. A proxy has its own, unless the user has labelled the IP."""

        def build(ip: str | None) -> Limiter:
            return _HookLimiter(
                venue, self._store, config=self._config, pools=pools, upstream=upstream, ip=ip
            )

        def build_for_proxy() -> Limiter:
            for oldest in list(self._limiters_of_proxies)[: 1 - _MOST_PROXIES]:
                del self._limiters_of_proxies[oldest]
            return build(label)

        direct = once(self._limiters, (venue, upstream), lambda: build(self.ip))._native.get()
        if proxy is None or direct.ip_label() is not None:
            return direct
        label = _native.proxy_label(proxy)
        return once(self._limiters_of_proxies, (venue, upstream, label), build_for_proxy)._native.get()


def _priority_with_no_file(request: Request, intent: intent.Kind | None) -> Priority | None:
    """The priority at an exchange with no file. `None` leaves it to the request's method and path."""
    if intent is None:
        # Some exchanges take their public reads by POST.
        is_public = "public" in request.api and request.method != "DELETE" and not request.api_key
        return "market" if is_public else None
    # ccxt's method for an order may first read markets or prices, and those reads are not orders.
    is_read = request.is_unsigned_read() and intent not in ("cancel", "exit")
    return "account" if is_read else _PRIORITY_OF_INTENT[intent]


_routers: dict[object, Router] = {}


def router_for(store: str | None, ip: str | None = None) -> Router:
    key = (store, ip, *map(os.environ.get, ("TIDEGATE_STORE", "TIDEGATE_CONFIG", "TIDEGATE_NOTIFY")))
    return once(_routers, key, lambda: Router(store, ip))


def _split(url: str) -> tuple[str, str]:
    """The origin, without any login, and the path and query."""
    parts = urlsplit(url)
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", (parts.path or "/") + query


def _stock_url(request: Request) -> str | None:
    """The URL that ccxt would have used, if it has been sent elsewhere by an override or by sandbox mode."""
    stock, present = internals.stock_urls(request.exchange), internals.bases_of(request)
    key = max((key for key in present if key in stock), key=lambda key: len(present[key]), default=None)
    if key is None or stock[key] == present[key]:
        return None
    return stock[key] + request.url.removeprefix(present[key])
