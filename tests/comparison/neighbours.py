"""Other ccxt bots on the same address, store and gateway, each with a trouble of its own."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from harness import closed_url
from venue_table import ROWS
from venue_table.row import Row

from .cases import MARKETS
from .client import Site

NAME = "neighbour"
LONGEST_LIFE_SECONDS = 300
PAUSE_SECONDS = 0.08
HARMFUL_CALLS = 10


def trade(exchange: Any, symbol: str, turn: int) -> Any:
    return [
        lambda: exchange.fetch_ticker(symbol),
        exchange.fetch_balance,
        lambda: exchange.create_order(symbol, "limit", "buy", 1, 500 + turn),
    ][turn % 3]()


def overspend(exchange: Any, symbol: str, _turn: int) -> Any:
    return exchange.create_order(symbol, "limit", "buy", 100_000_000, 1000)


def read(exchange: Any, symbol: str, turn: int) -> Any:
    depth = next(row.book_depth for row in ROWS.values() if row.ccxt_id == exchange.id)
    return [
        lambda: exchange.fetch_order_book(symbol, depth),
        lambda: (
            exchange.fetch_ohlcv(symbol, "1m", since=1_700_000_000_000 + turn * 60_000, limit=5)
            if exchange.has["fetchOHLCV"]
            else exchange.fetch_ticker(symbol)
        ),
        exchange.fetch_balance,
    ][turn % 3]()


@dataclass(frozen=True)
class Neighbour:
    call: Callable[[Any, str, int], Any]
    config: Callable[[Row], dict[str, Any]] = lambda _: {}
    # What its calls meet at the simulator.
    fault: dict[str, Any] = field(default_factory=dict)
    loops: int = 1
    # How long it runs before the bot under test goes on.
    head_start_seconds: float = 2


NEIGHBOURS = {
    "dead-proxy": Neighbour(trade, lambda _: {"httpProxy": closed_url()}),
    "tiny-timeout": Neighbour(trade, lambda _: {"timeout": 30}, {"reply_delay_ms": 200}),
    "bad-key": Neighbour(trade, lambda row: {**row.wrong_secret, **row.dead_key}),
    "rejection-loop": Neighbour(overspend),
    "read-flood": Neighbour(read, loops=12, head_start_seconds=5),
}


async def live(parent: Connection, site: Site, neighbour: Neighbour) -> None:
    # A bot on another library imports this file too, and must not have ccxt loaded.
    ccxt = importlib.import_module("ccxt")
    loaded = site.plain_client(NAME, enableRateLimit=False)
    loaded.load_markets()
    if neighbour.fault:
        site.simulator().fault(bot=NAME, **neighbour.fault)
    # Without Tidegate an unlimited neighbour would get the address banned, leaving nothing to compare.
    is_limited = not site.is_protected
    exchange = site.client(
        NAME,
        loaded,
        asynchronous=True,
        enableRateLimit=is_limited,
        **neighbour.config(MARKETS[site.venue].row),
    )
    turns, has_done_harm = itertools.count(), asyncio.Event()

    async def loop() -> None:
        for turn in turns:
            with contextlib.suppress(ccxt.BaseError):
                await neighbour.call(exchange, MARKETS[site.venue].symbol, turn)
            if turn >= HARMFUL_CALLS:
                has_done_harm.set()
            await asyncio.sleep(PAUSE_SECONDS)

    loops = [asyncio.create_task(loop()) for _ in range(neighbour.loops)]
    ended, _ = await asyncio.wait(loops, timeout=neighbour.head_start_seconds)
    for task in ended:
        task.result()
    # A busy machine must not make the case easier. Tidegate may rightly hold the neighbour back, though.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(has_done_harm.wait(), neighbour.head_start_seconds)
    parent.send("started")
    await asyncio.wait(loops, timeout=LONGEST_LIFE_SECONDS)


def main(parent: Connection, site: Site, name: str) -> None:
    asyncio.run(live(parent, site, NEIGHBOURS[name]))
