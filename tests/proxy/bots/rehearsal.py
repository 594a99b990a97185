"""An unchanged ccxt bot for Binance, which buys once with each kind of client and reads a stream."""

import asyncio
import contextlib

import ccxt
import ccxt.pro

KEYS = {"apiKey": "ann", "secret": "sim-secret", "options": {"fetchMarkets": {"types": ["spot"]}}}


async def main() -> None:
    async with ccxt.pro.binance(KEYS) as exchange:
        await exchange.create_order("ETH/USDT", "market", "buy", 0.01)
        assert await exchange.watch_trades("ETH/USDT")


exchange = ccxt.binance(KEYS)
exchange.create_order("ETH/USDT", "market", "buy", 0.01)
# The simulator of spot has no futures, but the call must not go to the real ones.
with contextlib.suppress(ccxt.BaseError):
    exchange.fapiPublicGetTime()
asyncio.run(main())
