"""The caution that takes the place of ccxt's throttle, and what never waits for it."""

import asyncio
import signal
import threading
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import ccxt
import harness
import pytest
from faults import FaultyNetwork
from harness import TIMEOUT_SECONDS, Simulator

import tidegate

from .support import Blocking, view

CANDLES = {"symbol": "ETHUSDT", "interval": "1m", "limit": 1}
BYBIT_CANDLES = {"category": "linear", "symbol": "BTCUSDT", "interval": "1", "limit": 1}
BYBIT_ORDER = {"category": "linear", "symbol": "BTCUSDT", "orderType": "Market", "qty": "0.01"}


class NarrowLink(FaultyNetwork):
    """Carries five replies a second."""

    _carrying = threading.Lock()

    def _forward(self, *call):
        with self._carrying:
            time.sleep(0.2)
        return super()._forward(*call)


def bot(exchange_id, url, config=None, **settings):
    return tidegate.attach(
        harness.client(exchange_id, {exchange_id: url}, asynchronous=True, config=config), **settings
    )


@asynccontextmanager
async def in_background(calls):
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def until(condition):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(0.01)


def test_100_candle_sets_all_arrive_over_a_link_that_carries_five_a_second(spot):
    async def download(url):
        async with bot("binance", url) as exchange:
            assert exchange.timeout == 10_000
            return await asyncio.gather(*(exchange.publicGetKlines(CANDLES) for _ in range(100)))

    with NarrowLink(spot.url) as link:
        assert len(asyncio.run(download(link.url))) == len(link.calls) == 100


@pytest.mark.parametrize("hanging", ["klines", "depth"])
def test_hung_reads_hold_up_no_order_and_no_other_read_that_an_exit_needs(spot, hanging):
    async def leave_position(network):
        async with bot("binance", network.url, {"timeout": 600_000}) as exchange:
            await exchange.publicGetTime()
            read = {"klines": lambda: exchange.publicGetKlines(CANDLES)}.get(
                hanging, lambda: exchange.publicGetDepth({"symbol": "ETHUSDT", "limit": 5})
            )
            async with in_background(read() for _ in range(200)) as reads:
                await until(lambda: len(network.calls) > (80 if hanging == "depth" else 9))
                await exchange.privateGetAccount()
                await exchange.publicGetTickerPrice({"symbol": "ETHUSDT"})
                sale = {"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": "0.01"}
                await exchange.privatePostOrder(sale)
                assert not any(read.done() for read in reads)

    with FaultyNetwork(spot.url) as network:
        network.add(applies=lambda call: hanging in call.target, executes=False, hangs=True, times=200)
        asyncio.run(leave_position(network))


def test_three_bybit_bots_with_a_store_each_read_at_ccxts_pace_and_are_not_banned(tmp_path):
    async def at_a_close(url):
        async with AsyncExitStack() as stack:
            bots = [
                await stack.enter_async_context(bot("bybit", url, store=f"sqlite:{name}")) for name in "abc"
            ]
            began = time.monotonic()
            calls = (exchange.publicGetV5MarketKline(BYBIT_CANDLES) for exchange in bots for _ in range(240))
            async with in_background(calls) as sets:
                await until(lambda: sum(one.done() for one in sets) >= 90)
                return sum(one.done() for one in sets), time.monotonic() - began

    with Simulator("bybit") as venue:
        arrived, took = asyncio.run(at_a_close(venue.url))
        assert venue.stats()["bans"] == 0
    # Each bot's throttle allows one at once, and then ten a second.
    assert arrived <= 3 * (2 + 10 * took)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("settings", "is_limited", "throttled"), [("", True, 1), ("", False, 0), ('pace = "full"', True, 0)]
)
def test_only_reads_keep_the_bots_own_pace(asynchronous, settings, is_limited, throttled):
    Path("tidegate.toml").write_text(settings)
    with Simulator("bybit") as venue:
        config, costs = {"enableRateLimit": is_limited}, []
        exchange = harness.client("bybit", {"bybit": venue.url}, asynchronous=asynchronous, config=config)
        exchange.throttle = lambda cost: costs.append(cost) or (asyncio.sleep(0) if asynchronous else None)
        with Blocking(tidegate.attach(exchange)) as trader:
            trader.privatePostV5OrderCreate(BYBIT_ORDER | {"side": "Buy"})
            trader.publicGetV5MarketKline(BYBIT_CANDLES)
            trader.privatePostV5OrderCreate(BYBIT_ORDER | {"side": "Sell", "reduceOnly": True})
            trader.privatePostV5OrderCancelAll({"category": "linear", "symbol": "BTCUSDT"})
    assert costs == [5] * throttled


def test_a_read_that_an_exit_needs_passes_candles_that_wait_for_the_bots_own_pace():
    async def candles_before_the_price(url):
        async with (
            bot("bybit", url) as exchange,
            in_background(exchange.publicGetV5MarketKline(BYBIT_CANDLES) for _ in range(240)) as sets,
        ):
            await sets[0]
            await exchange.publicGetV5MarketTickers({"category": "linear", "symbol": "BTCUSDT"})
            return sum(one.done() for one in sets)

    with Simulator("bybit") as venue:
        assert asyncio.run(candles_before_the_price(venue.url)) < 60


def test_a_bot_with_no_store_reads_at_its_own_pace(spot):
    Path("taken").write_text("a file, where the store's folder should be")
    exchange, costs = harness.client("binance", {"binance": spot.url}), []
    exchange.throttle = costs.append
    tidegate.attach(exchange, store="sqlite:taken/store")
    exchange.publicGetKlines(CANDLES)
    exchange.privatePostOrder({"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": "0.01"})
    assert len(costs) == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_ban_that_outlasts_the_clients_timeout_fails_a_cancel_with_its_cause(spot, asynchronous):
    limiter = view(spot.url)
    limiter.report(verdict="banned", retry_after=40)
    limiter.flush()
    exchange = harness.client("binance", {"binance": spot.url}, asynchronous=asynchronous)
    with Blocking(tidegate.attach(exchange)) as trader, pytest.raises(ccxt.DDoSProtection) as refused:
        trader.privateDeleteOrder({"symbol": "ETHUSDT", "orderId": 1})
    assert refused.value.__cause__.kind == "banned"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_frozen_gateway_does_not_keep_a_price_from_the_bot(gateway, upstreams, asynchronous, monkeypatch):
    config = {"timeout": 60_000}
    exchange = harness.client("binance", upstreams, asynchronous=asynchronous, config=config)
    with Blocking(tidegate.attach(exchange, gateway=gateway.url)) as trader:
        trader.publicGetTime()
        monkeypatch.setattr("tidegate._ccxt.gateway._PROBE_TIMEOUT_SECONDS", 0.5)
        gateway.child.send_signal(signal.SIGSTOP)
        try:
            began = time.monotonic()
            assert trader.publicGetTickerPrice({"symbol": "ETHUSDT"})["symbol"] == "ETHUSDT"
            assert time.monotonic() - began < TIMEOUT_SECONDS
        finally:
            gateway.child.send_signal(signal.SIGCONT)


def test_a_max_wait_outranks_the_clients_timeout(spot):
    exchange = harness.client("binance", {"binance": spot.url}, config={"timeout": 1000})
    limiter = view(spot.url)
    limiter.report(verdict="banned", retry_after=2)
    limiter.flush()
    assert "serverTime" in tidegate.attach(exchange, max_wait=60).publicGetTime()
