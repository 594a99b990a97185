"""A read that no exit needs waits long in a download, but not in a thread that may have to exit."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ccxt
import harness
import pytest
from harness import Simulator

import tidegate

from .support import SPOT_ONLY, Blocking

# The second read of either route must wait for far longer than the exchange's timeout.
SLOW_ROUTES = """
venues.binance.pools.slow = { limit = 1, period = "200s" }
venues.binance.routes."GET /api/v3/klines".cost.slow = 1
venues.binance.routes."GET /api/v3/exchangeInfo".cost.slow = 1
venues.binance.routes."GET /api/v3/depth".cost.slow = 1
"""


def attached(spot: Simulator, *, asynchronous: bool = False) -> Any:
    Path("tidegate.toml").write_text(SLOW_ROUTES)
    client = harness.client("binance", {"binance": spot.url}, asynchronous=asynchronous, config=SPOT_ONLY)
    return tidegate.attach(client)


def longest_wait(exchange: Any, path: str, params: dict[str, str]) -> float | None:
    """The limit that the hook would give a public read. `None` is the usual one of 300 s."""
    hook = vars(exchange)[tidegate._ccxt.internals.HOOK_ATTRIBUTE]
    request = tidegate._ccxt.internals.Request(exchange, (path, ["public"], "GET", params), {})
    limit: float | None = hook._route(request)[0].max_wait
    return limit


def test_only_a_thread_that_has_ordered_gives_up_on_candles(spot: Simulator) -> None:
    exchange, symbol = attached(spot), {"symbol": "ETHUSDT"}
    assert longest_wait(exchange, "klines", symbol) is None
    exchange.create_order("ETH/USDT", "market", "buy", 0.01)
    with pytest.raises(ccxt.DDoSProtection) as refused:
        exchange.fetch_ohlcv("ETH/USDT")
    assert isinstance(refused.value.__cause__, tidegate.Error)
    assert longest_wait(exchange, "depth", symbol) is None
    with ThreadPoolExecutor() as downloader:
        assert downloader.submit(longest_wait, exchange, "klines", symbol).result() is None


def test_an_async_trader_gives_up_only_on_reloading_its_markets(spot: Simulator) -> None:
    with Blocking(attached(spot, asynchronous=True)) as bot:
        bot.create_order("ETH/USDT", "market", "buy", 0.01)
        assert longest_wait(bot.exchange, "klines", {"symbol": "ETHUSDT"}) is None
        with pytest.raises(ccxt.DDoSProtection):
            bot.load_markets(reload=True)
