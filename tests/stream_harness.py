"""Builds ccxt.pro clients whose WebSockets can reach nothing but loopback, and disturbs a simulator's."""

from __future__ import annotations

import asyncio
import importlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any, Self, TypedDict, cast
from urllib.parse import urlencode, urlsplit

from harness import TIMEOUT_SECONDS, Simulator, _on_loopback, _redirected, ccxt_id, closed_url, settings
from venue_table import ROWS

VENUE_OF_STREAM_HOST = {host: row.venue for row in ROWS.values() for host in row.stream_hosts}
# What a gateway needs before the venue's own path. The simulators accept it too.
PREFIX_OF_STREAM_HOST = {host: prefix for row in ROWS.values() for host, prefix in row.stream_hosts.items()}


class StreamStats(TypedDict):
    dials: int
    dialed_at_ms: list[int]
    open: int
    topics: int
    messages: int
    refused: int
    disconnects: int


def streams(simulator: Simulator) -> StreamStats:
    return cast(StreamStats, simulator.ask("GET", "/_sim/stats")["streams"])


def disturb(simulator: Simulator, **how: object) -> None:
    """Takes a `fault` or a `rate`."""
    simulator.ask("POST", f"/_sim/streams?{urlencode(how)}")


def _redirected_streams(urls: Any, bases: Mapping[str, str], hostname: str) -> Any:
    if isinstance(urls, dict):
        return {key: _redirected_streams(value, bases, hostname) for key, value in urls.items()}
    if not str(urls).startswith("ws"):
        return _redirected(urls, bases, hostname)
    original = urlsplit(urls.replace("{hostname}", hostname))
    host = original.hostname or ""
    base = _on_loopback(bases.get(VENUE_OF_STREAM_HOST.get(host, ""), closed_url()))
    return base.replace("http", "ws", 1) + PREFIX_OF_STREAM_HOST.get(host, "") + original.path


def pro_client(
    exchange_id: str,
    bases: Mapping[str, str],
    *,
    bot: str = "bot",
    keys: bool = True,
    config: Mapping[str, Any] | None = None,
) -> Any:
    """As `harness.client`, for ccxt.pro. Each venue's streams are at its base URL too."""
    kind = getattr(importlib.import_module("ccxt.pro"), ccxt_id(exchange_id))
    exchange = kind(settings(exchange_id, bot if keys else None, config))
    # Some classes have stream URLs beside `ws`, and not only inside it.
    stock, hostname = exchange.urls["api"], exchange.hostname or ""
    if exchange.id == "binanceus":
        # ccxt would send a Binance.US key to the WebSocket API of binance.com.
        stock["ws"]["ws-api"]["spot"] = "wss://ws-api.binance.us/ws-api/v3"
    exchange.urls = _redirected(exchange.urls, bases, hostname)
    exchange.urls["api"] = _redirected_streams(stock, bases, hostname)
    if exchange.id == "okx":
        # ccxt's are the millisecond and three random digits, and it drops a request whose id is taken.
        exchange.request_id = itertools.count(1).__next__
    return exchange


def trading_client(market: Any, bases: Mapping[str, str], key: str | None = None) -> Any:
    """A ccxt.pro client with no throttle, for one of the markets in journal/markets.py."""
    config = {"enableRateLimit": False, "options": market.options | dict(market.row.stream_options)}
    return pro_client(market.venue, market.own(bases), bot=key or market.bot, config=config)


class OrderWatcher:
    """Runs `watch_orders` in the background. Its block begins once the simulator has the topic."""

    def __init__(self, exchange: Any, symbol: str, simulator: Simulator, **params: object) -> None:
        self._exchange, self._symbol, self._simulator, self._params = exchange, symbol, simulator, params

    async def __aenter__(self) -> Self:
        before = streams(self._simulator)["topics"]
        self._task = asyncio.ensure_future(self._watch())
        await self._until(lambda: streams(self._simulator)["topics"] > before)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def sees(self, **fields: object) -> Any:
        """Waits until ccxt's cache has an order with these fields, and returns it."""

        def find() -> Any:
            orders = [*(self._exchange.orders or ()), *(self._exchange.triggerOrders or ())]
            return next((order for order in orders if fields.items() <= order.items()), None)

        return await self._until(find)

    async def _watch(self) -> None:
        while True:
            await self._exchange.watch_orders(self._symbol, params=dict(self._params))

    async def _until(self, look: Callable[[], Any]) -> Any:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not (found := look()):
                if self._task.done():
                    self._task.result()
                await asyncio.sleep(0.01)
        return found
