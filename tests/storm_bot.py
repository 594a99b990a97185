"""The ccxt bot in storm.py: `storm_bot.py MARKET STORE UPSTREAM NAME` reads and trades until it is killed."""

import asyncio
import contextlib
import logging
import random
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import ccxt
from journal.markets import MARKETS

import tidegate

SIGNAL_EVERY_SECONDS = 2
# Some reads are free, and would be answered at any rate.
REST_SECONDS = 0.1


async def for_ever(call: Callable[[], Awaitable[Any]], rest: float) -> None:
    while True:
        with contextlib.suppress(ccxt.BaseError, tidegate.Error):
            await call()
        await asyncio.sleep(rest)


async def main(number: str, store: str, upstream: str, name: str) -> None:
    market, dice = MARKETS[int(number)], random.Random(name)
    exchange = tidegate.attach(market.exchange(upstream, asynchronous=True), store=store, bot=name)
    exchange.headers["X-Sim-Bot"] = name
    while not exchange.markets:
        with contextlib.suppress(ccxt.BaseError):
            await exchange.load_markets(reload=True)
    orders = tidegate.AsyncOrders(exchange, store=store, timeout=3)
    print("ready", flush=True)

    price = "100" if market.row.market_price("buy") else None

    async def trade() -> None:
        """Every bot asks for the latest signal's order, and now and then for an earlier one again."""
        signal = f"signal-{int(time.time() / SIGNAL_EVERY_SECONDS) - dice.choice([0, 0, 0, 1, 2, 40])}"
        await orders.place(signal, market.symbol, "buy", "market", market.amount, price, position=signal)

    readers = [for_ever(lambda: exchange.fetch_order_book(market.symbol, 5), REST_SECONDS) for _ in range(2)]
    await asyncio.gather(*readers, for_ever(exchange.fetch_balance, 1), for_ever(trade, 0.5))


if __name__ == "__main__":
    # The faults are meant, and so are the warnings.
    logging.disable(logging.ERROR)
    asyncio.run(main(*sys.argv[1:]))
