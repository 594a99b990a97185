"""Builds ccxt.pro clients whose WebSockets can reach nothing but loopback, and disturbs a simulator's."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Mapping
from typing import Any, TypedDict, cast
from urllib.parse import urlencode, urlsplit

from harness import Simulator, _on_loopback, _redirected, closed_url, credentials

VENUE_OF_STREAM_HOST = {
    "stream.binance.com": "binance",
    "ws-api.binance.com": "binance",
    "fstream.binance.com": "binance-usdm",
    "ws-fapi.binance.com": "binance-usdm",
    "ws.okx.com": "okx",
    "stream.bybit.com": "bybit",
    "ws.bitget.com": "bitget",
    "ws.kraken.com": "kraken",
    "ws-auth.kraken.com": "kraken",
    "futures.kraken.com": "kraken-futures",
}
# What a gateway needs before the venue's own path. The simulators accept it too.
PREFIX_OF_STREAM_HOST = {"stream.binance.com": "/streams", "ws-auth.kraken.com": "/auth"}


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
    signing = credentials(exchange_id, bot) if keys else {}
    exchange = getattr(importlib.import_module("ccxt.pro"), exchange_id)({**signing, **(config or {})})
    stock, hostname = exchange.urls["api"]["ws"], exchange.hostname or ""
    exchange.urls = _redirected(exchange.urls, bases, hostname)
    exchange.urls["api"]["ws"] = _redirected_streams(stock, bases, hostname)
    if exchange_id == "okx":
        # ccxt's are the millisecond and three random digits, and it drops a request whose id is taken.
        exchange.request_id = itertools.count(1).__next__
    return exchange
