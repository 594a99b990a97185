"""The benchmark's ccxt bots, one to a process.

A bot gets its settings as JSON on the command line, prepares, prints `ready`, waits for a line that says how
many seconds to run, and prints a JSON report.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ccxt  # type: ignore[import-untyped, unused-ignore]

from limiters import LIMITERS

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import harness

SYMBOLS = ["BTC/USDT", "ETH/USDT", "BNB/USDT", "SOL/USDT", "XRP/USDT", "ADA/USDT"]
TRADED = "ETH/USDT"
# Parsing long replies would measure Python, and starve the other processes of CPU.
ROWS = 5
BACKOFF_SECONDS = 0.5
# Under the venue's 100 orders in 10 s, however quick the replies.
PLACEMENT_GAP_SECONDS = 0.11
CONNECTIONS_FOR_READS = 90
HISTORY_START_MS = 1_700_000_000_000

Report = dict[str, Any]
Call = Callable[[int], Awaitable[Any]]


@dataclass
class Bot:
    name: str
    simulator_url: str
    gateway_bases: dict[str, str] | None
    # How many loops, calls or cancels the role makes.
    count: int
    backlog: int = 0
    limiter: str = "ccxt"
    store: str | None = None
    failures: int = 0
    exchanges: list[Any] = field(default_factory=list)

    def connect(self) -> Any:
        """ccxt with the bot's limiter; or, behind a gateway, with that off and set up as the recipe does."""
        if self.gateway_bases is None:
            exchange = self._client(self.name, {"binance": self.simulator_url}, throttled=True)
            LIMITERS[self.limiter](exchange, self.name, self.store)
            return exchange
        exchange = self._client(self.name, self.gateway_bases, throttled=False)
        fetch, seats = exchange.fetch, asyncio.Semaphore(CONNECTIONS_FOR_READS)

        async def fetch_leaving_room(url: str, method: str, *rest: Any) -> Any:
            async with seats if method == "GET" else contextlib.nullcontext():
                return await fetch(url, method, *rest)

        exchange.fetch = fetch_leaving_room
        return exchange

    def connect_unhindered(self) -> Any:
        """A second account with no limiter of any kind in its way."""
        return self._client(f"{self.name}-direct", {"binance": self.simulator_url}, throttled=False)

    def _client(self, name: str, bases: dict[str, str], *, throttled: bool) -> Any:
        config = {"enableRateLimit": throttled, "options": {"fetchMarkets": {"types": ["spot"]}}}
        self.exchanges.append(harness.client("binance", bases, bot=name, asynchronous=True, config=config))
        return self.exchanges[-1]

    async def attempt(self, call: Awaitable[Any]) -> bool:
        try:
            await call
        except ccxt.BaseError:
            self.failures += 1
            return False
        return True

    @contextlib.asynccontextmanager
    async def repeating(self, call: Call, loops: int) -> AsyncIterator[None]:
        """Keeps `loops` calls outstanding for as long as the block lasts."""
        turns = itertools.count()

        async def loop() -> None:
            for turn in turns:
                if not await self.attempt(call(turn)):
                    await asyncio.sleep(BACKOFF_SECONDS)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop()) for _ in range(loops)]
            yield
            for task in tasks:
                task.cancel()


async def starting_gun() -> float:
    """Returns how many seconds to run for."""
    print("ready", flush=True)
    return float(await asyncio.to_thread(input))


async def paced(count: int, seconds: float) -> AsyncIterator[int]:
    """Spreads `count` turns over `seconds`."""
    start = time.monotonic()
    for turn in range(count):
        await asyncio.sleep(start + seconds * turn / count - time.monotonic())
        yield turn


async def place_bids(exchange: Any, count: int) -> list[str]:
    ids = []
    for _ in range(count):
        order = exchange.create_order(TRADED, "limit", "buy", 0.01, 1000)
        placed, _ = await asyncio.gather(order, asyncio.sleep(PLACEMENT_GAP_SECONDS))
        ids.append(placed["id"])
    return ids


async def timed_cancel(exchange: Any, order_id: str) -> float:
    """The milliseconds from asking for a cancel to its result, less those spent in the simulator."""
    asked = time.perf_counter()
    await exchange.cancel_order(order_id, TRADED)
    elapsed_ms = (time.perf_counter() - asked) * 1000
    headers = {name.lower(): value for name, value in exchange.last_response_headers.items()}
    return elapsed_ms - int(headers["x-sim-held-us"]) / 1000


def mixed_reads(exchange: Any) -> Call:
    """Prices, books, candles, trades and open orders, in turn."""
    reads: Sequence[Callable[[str], Awaitable[Any]]] = [
        exchange.fetch_ticker,
        lambda symbol: exchange.fetch_order_book(symbol, ROWS),
        lambda symbol: exchange.fetch_ohlcv(symbol, "1m", limit=ROWS),
        lambda symbol: exchange.fetch_trades(symbol, limit=ROWS),
        exchange.fetch_open_orders,
    ]
    return lambda turn: reads[turn % len(reads)](SYMBOLS[turn % len(SYMBOLS)])


async def reader(bot: Bot) -> Report:
    """Polls the market and its account as fast as it is allowed."""
    exchange = bot.connect()
    seconds = await starting_gun()
    async with bot.repeating(mixed_reads(exchange), bot.count):
        await asyncio.sleep(seconds)
    return {}


def record_overheads(exchange: Any) -> list[float]:
    """Collects, for each successful call, the milliseconds of its round trip spent outside the simulator."""
    overheads_ms: list[float] = []
    fetch = exchange.fetch

    async def timed_fetch(*arguments: Any) -> Any:
        sent = time.perf_counter()
        reply = await fetch(*arguments)
        round_trip_ms = (time.perf_counter() - sent) * 1000
        headers = {name.lower(): value for name, value in exchange.last_response_headers.items()}
        overheads_ms.append(round_trip_ms - int(headers["x-sim-held-us"]) / 1000)
        return reply

    exchange.fetch = timed_fetch
    return overheads_ms


async def canceller(bot: Bot) -> Report:
    """Cancels resting orders at a steady rate.

    Behind a gateway, each cancel has a twin that goes straight to the venue under the same load. A successful
    spot cancel weighs nothing, so the twins take nothing from the budget.
    """
    exchanges = [bot.connect()] + ([bot.connect_unhindered()] if bot.gateway_bases else [])
    ids = await asyncio.gather(*(place_bids(exchange, bot.count) for exchange in exchanges))
    overheads_ms = [record_overheads(exchange) for exchange in exchanges]
    async for turn in paced(bot.count, await starting_gun()):
        for exchange, own_ids in zip(exchanges, ids, strict=True):
            await bot.attempt(exchange.cancel_order(own_ids[turn], TRADED))
    return {
        "overheads_ms": overheads_ms[0],
        "twin_overheads_ms": overheads_ms[1] if bot.gateway_bases else [],
    }


async def downloader(bot: Bot) -> Report:
    """Cancels orders now and then, while the same ccxt instance has a backlog of history to download."""
    exchange = bot.connect()
    ids = await place_bids(exchange, bot.count)
    seconds = await starting_gun()
    cancel_seconds = []

    def page(turn: int) -> Any:
        return exchange.fetch_ohlcv(TRADED, "1m", HISTORY_START_MS + turn * ROWS * 60_000, ROWS)

    async def cancel(order_id: str) -> None:
        asked = time.perf_counter()
        if await bot.attempt(exchange.cancel_order(order_id, TRADED)):
            cancel_seconds.append(time.perf_counter() - asked)

    # A cancel that is still waiting when the time is up has not passed.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds), bot.repeating(page, bot.backlog), asyncio.TaskGroup() as cancels:
            await asyncio.sleep(1)
            async for turn in paced(bot.count, seconds - 1):
                cancels.create_task(cancel(ids[turn]))
            await asyncio.sleep(seconds)
    return {"cancel_seconds": cancel_seconds}


async def scanner(bot: Bot) -> Report:
    """Asks for many candles at once, as at the close of a candle."""
    # The markets come by another road, so that the burst is the first that a gateway sees of the venue.
    exchange, loader = bot.connect(), bot.connect_unhindered()
    symbols = list(await loader.load_markets())
    exchange.set_markets(loader.markets, loader.currencies)
    # No two calls are the same, so none could be answered with another's reply.
    timeframes = ["1m", "3m", "5m", "15m", "30m", "1h", "2h", "4h", "6h", "8h", "12h", "1d"]
    charts = itertools.islice(itertools.cycle(itertools.product(timeframes, symbols)), bot.count)
    await starting_gun()
    started = time.perf_counter()
    await asyncio.gather(*(bot.attempt(exchange.fetch_ohlcv(s, frame, limit=ROWS)) for frame, s in charts))
    return {"seconds": time.perf_counter() - started}


ROLES = {role.__name__: role for role in (reader, canceller, downloader, scanner)}


async def main(role: str, settings: str) -> None:
    bot = Bot(**json.loads(settings))
    try:
        report = await ROLES[role](bot)
        print(json.dumps(report | {"failures": bot.failures}), flush=True)
    finally:
        for exchange in bot.exchanges:
            await exchange.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
