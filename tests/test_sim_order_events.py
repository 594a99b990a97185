"""Real ccxt.pro can watch an account's orders on every simulator."""

import asyncio
import contextlib

import ccxt
import pytest
from journal.markets import MARKETS, markets_with
from stream_harness import OrderWatcher, trading_client


@contextlib.asynccontextmanager
async def watching(market, **params):
    with market.simulator() as simulator:
        simulator.set_price("ETH", 3000)
        async with (
            trading_client(market, simulator.bases) as bot,
            OrderWatcher(bot, market.symbol, simulator, **params) as watcher,
        ):
            yield simulator, bot, watcher


@pytest.mark.parametrize("market", markets_with("order_events"), ids=str)
def test_an_order_is_reported_as_it_is_accepted_filled_or_cancelled_even_if_its_reply_is_lost(market):
    async def trade():
        async with watching(market) as (simulator, bot, watcher):
            async with trading_client(market, simulator.bases, key=f"{market.bot}-other") as other:
                await other.create_order(market.symbol, "limit", "buy", 3, 2000)
            # If the connection were closed instead, aiohttp would repeat an order that is a GET.
            simulator.fault(**market.row.placement, status=502, execute=True, times=1)
            with pytest.raises(ccxt.NetworkError):
                await bot.create_order(market.symbol, "limit", "buy", 2, 2900)
            lost = await watcher.sees(amount=2, price=2900, side="buy", symbol=market.symbol)
            simulator.set_price("ETH", 2800)
            await watcher.sees(id=lost["id"], status="closed")

            placed = await bot.create_order(market.symbol, "limit", "buy", 1, 2000)
            await bot.cancel_order(placed["id"], market.symbol)
            await watcher.sees(id=placed["id"], status="canceled")
            assert {order["id"] for order in bot.orders} == {lost["id"], placed["id"]}

    asyncio.run(trade())


@pytest.mark.parametrize(
    "market",
    [m for m in MARKETS if m.venue in ("binance-usdm", "okx", "bitget") and m.bot == "bot"],
    ids=str,
)
def test_a_stop_is_reported_where_the_venue_lists_stops(market):
    async def trade():
        params = {} if market.venue == "binance-usdm" else {"trigger": True}
        async with watching(market, **params) as (_, bot, watcher):
            stop = await bot.create_order(market.symbol, "market", "buy", 1, 3100, {"triggerPrice": 3100})
            await watcher.sees(id=stop["id"], status="open", triggerPrice=3100)
            await bot.cancel_order(stop["id"], market.symbol, {"trigger": True})
            await watcher.sees(id=stop["id"], status="canceled")

    asyncio.run(trade())
