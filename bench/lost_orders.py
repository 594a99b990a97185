"""An unchanged ccxt bot orders again after any failure, with a new id and a slightly different size.

    python bench/lost_orders.py [--orders 10000] [spot] [futures]

The same seeded faults meet it without Tidegate and under the hook. It passes if no duplicate is made while
look-ups recover before the request expires, and every other duplicate is listed and logged as an orphan.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import logging
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import ccxt
from aiohttp import web
from yarl import URL

import tidegate
from rig import machine, parse_cases

# isort: split
# `rig` has put the tests' folder on the path.
from harness import Simulator, binary, client

BOTS = 100
# This is ccxt's `recvWindow` for Binance.
LIFETIME_SECONDS = 10
LONGEST_TROUBLE_SECONDS = 30
RETRY_PAUSE_SECONDS = 1
# By then every doubt has passed the venue's lag allowance, and has been searched for since.
LONGEST_SETTLING_SECONDS = 180
# A hundred bots share one address here. The run is about lost orders, so the address's limit is raised.
WEIGHT_LIMIT = 600_000
NOT_FOUND = {"code": -2013, "msg": "Order does not exist."}


@dataclass(frozen=True)
class Market:
    venue: str
    ccxt_id: str
    kind: str
    symbol: str


MARKETS = {
    "spot": Market("binance", "binance", "spot", "ETH/USDT"),
    "futures": Market("binance-usdm", "binanceusdm", "linear", "ETH/USDT:USDT"),
}


@dataclass(frozen=True)
class Faults:
    """What happens to one try. It depends only on the client id."""

    loses: str | None
    # For how long look-ups then miss the order, and for how long all of the bot's reads fail.
    lag: float
    blip: float

    @classmethod
    def of(cls, client_id: str) -> Faults:
        dice = random.Random(client_id)
        loses = dice.choices([None, "request", "reply"], [8, 1, 1])[0]
        trouble, seconds = dice.choice(["none", "lag", "blip"]), LONGEST_TROUBLE_SECONDS * dice.random() ** 2
        return cls(loses, seconds * (trouble == "lag"), seconds * (trouble == "blip"))

    @property
    def recovers_before_expiry(self) -> bool:
        return max(self.lag, self.blip) < LIFETIME_SECONDS


@contextlib.asynccontextmanager
async def faulty_network(upstream: str) -> AsyncIterator[str]:
    """A proxy that gives each order its faults. The simulator's own can be neither so many nor so exact."""
    hidden_until: dict[str, float] = {}
    down_until: dict[str, float] = {}

    async def serve(request: web.Request) -> web.Response:
        body, bot, now = await request.read(), request.headers["X-Sim-Bot"], time.monotonic()
        placed = re.search(r"newClientOrderId=([\w-]+)", body.decode())
        faults = Faults.of(placed[1]) if placed else None
        if placed and faults and faults.loses:
            hidden_until[placed[1]], down_until[bot] = now + faults.lag, now + faults.blip
        if now < hidden_until.get(request.query.get("origClientOrderId", ""), 0):
            return web.json_response(NOT_FOUND, status=400)
        if faults.loses != "request" if faults else down_until.get(bot, 0) <= now:
            url = URL(upstream + request.raw_path, encoded=True)
            async with session.request(request.method, url, data=body, headers=request.headers) as reply:
                if not (faults and faults.loses):
                    return web.json_response(body=await reply.read(), status=reply.status)
        assert request.transport is not None
        request.transport.close()
        return web.Response()

    runner = web.ServerRunner(web.Server(serve, access_log=None))
    async with aiohttp.ClientSession() as session:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4 * BOTS).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()


async def trade(exchange: Any, symbol: str, orders: int) -> set[str]:
    """Returns the client ids of the orders that the bot was given."""
    given = set()
    for number in range(orders):
        for attempt in range(100):
            client_id, amount = f"{exchange.apiKey}-{number}-{attempt}", 0.1 + attempt / 1000
            try:
                await exchange.create_order(
                    symbol, "market", "buy", amount, None, {"clientOrderId": client_id}
                )
            except ccxt.NetworkError:
                await asyncio.sleep(RETRY_PAUSE_SECONDS)
            else:
                given.add(client_id)
                break
    return given


class Orphans(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.client_ids: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.client_ids.update(re.findall(r"client id ([\w-]+)", record.getMessage()))


def listed(store: str) -> dict[str, str]:
    entries = json.loads(subprocess.check_output([binary(), "--store", store, "guard", "list", "--json"]))
    return {entry["id"]: entry["state"] for entry in entries["entries"]}


async def run(market: Market, orders: int, store: str | None) -> tuple[set[str], dict[str, str], set[str]]:
    """The orders that the bots do not know of, the journal's entries, and the orphans that were logged."""
    logging.getLogger("tidegate").handlers = [logged := Orphans()]
    options = {"fetchMarkets": {"types": [market.kind]}, "fetchCurrencies": False, "fetchMargins": False}
    with Simulator(market.venue, "--weight-limit", str(WEIGHT_LIMIT)) as venue:
        async with faulty_network(venue.url) as url, contextlib.AsyncExitStack() as stack:
            bots = []
            for name in (f"{market.kind}{number}" for number in range(BOTS)):
                bot = client(
                    market.ccxt_id,
                    {market.venue: url},
                    bot=name,
                    asynchronous=True,
                    config={"options": options},
                )
                await stack.enter_async_context(tidegate.attach(bot, store, name) if store else bot)
                await bot.load_markets()
                bots.append(bot)
            given = await asyncio.gather(*(trade(bot, market.symbol, orders // BOTS) for bot in bots))
            unknown = {order["client_id"] for order in venue.orders()}.difference(*given)
            entries, deadline = {}, time.monotonic() + LONGEST_SETTLING_SECONDS
            while store and time.monotonic() < deadline:
                await asyncio.sleep(5)
                entries = await asyncio.to_thread(listed, store)
                if "in_doubt" not in entries.values() and logged.client_ids >= set(entries):
                    break
            return unknown, entries, logged.client_ids


def measure(name: str, market: Market, orders: int) -> bool:
    without, _, _ = asyncio.run(run(market, orders, None))
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "tidegate.toml")
        config.write_text(f"[venues.{market.venue}.pools.weight]\nlimit = {WEIGHT_LIMIT}\n")
        os.environ["TIDEGATE_CONFIG"] = str(config)
        duplicates, entries, logged = asyncio.run(run(market, orders, f"sqlite:{folder}"))

    def in_time(client_ids: set[str]) -> int:
        return sum(Faults.of(client_id).recovers_before_expiry for client_id in client_ids)

    orphans = {client_id for client_id, state in entries.items() if state == "orphan"} & logged
    unreported, others = duplicates - orphans, (set(entries) | logged) - duplicates
    figures = (
        orders,
        len(without),
        in_time(without),
        len(duplicates),
        in_time(duplicates),
        len(unreported),
        len(others),
    )
    print(f"| {name} |", *(f"{figure:,} |" for figure in figures), flush=True)
    return not (in_time(duplicates) or unreported or others)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=10_000)
    arguments, names = parse_cases(parser, {name: name for name in MARKETS})
    print(machine(), "\n")
    columns = ["Market", "Orders", "Duplicates without", "Of those, look-ups recovered in time"]
    columns += ["Duplicates with", "Of those, in time", "Not reported as orphans", "Other entries left"]
    print("|", *(f"{column} |" for column in columns), "\n" + "|---" * len(columns) + "|")
    passed = [measure(name, MARKETS[name], arguments.orders) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
