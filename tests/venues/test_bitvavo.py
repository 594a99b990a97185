"""What only Bitvavo has: one weight for REST and socket calls, and a block at its first breach."""

import asyncio

import ccxt
import pytest
from journal.markets import market_at
from stream_harness import pro_client

import tidegate

MARKET = market_at("bitvavo")


def test_socket_calls_spend_the_weight_of_rest_calls_and_stop_short_of_the_block():
    async def spend(simulator):
        async with tidegate.attach(
            pro_client("bitvavo", simulator.bases), store="memory", max_wait=0.2
        ) as bot:
            await bot.fetch_open_orders()
            with pytest.raises((ccxt.DDoSProtection, ccxt.RateLimitExceeded)):
                # Each weighs 100. This many cannot fit even if a minute ends meanwhile.
                for _ in range(20):
                    await bot.fetch_open_orders_ws()

    with MARKET.simulator() as simulator:
        asyncio.run(spend(simulator))
        assert simulator.stats()["bans"] == 0


def test_the_block_of_unsigned_calls_does_not_stop_a_cancel():
    limiter = tidegate.Limiter("bitvavo", store="memory")
    assert limiter.try_acquire("GET", "/v2/time").finish(429, {}, '{"errorCode":105}').verdict == "banned"
    with pytest.raises(tidegate.Error):
        limiter.try_acquire("GET", "/v2/markets")
    cancel = limiter.try_acquire("DELETE", "/v2/order?market=A&orderId=1", api_key="ann")
    assert cancel.finish(200, {}, '{"orderId":"1"}').verdict == "ok"
