"""The slowest cancel among 60 hooked ccxt processes on one SQLite store, as a Markdown table.

Every process has an account of its own. It reads without end, and every two seconds places a bid and cancels
it. Build first with `cargo build --release` and `pip install .`. It takes about five minutes. The exit status
is 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from pathlib import Path

import ccxt.async_support  # noqa: F401  Imported once here, so that 60 forked bots need not import it.

import bots
from cases import p99
from rig import BOT_PATIENCE_SECONDS, machine, parse_cases, print_table
from speed import OUT_OF_REACH

# isort: split
from harness import Simulator  # `rig` puts it on the path.

PROCESSES = 60
SECONDS_BETWEEN_BIDS = 2
TARGET_MS = 250


@dataclass(frozen=True)
class Case:
    title: str
    is_hooked: bool
    # With no limit to hold them back, the reads keep every core and the store as busy as they can be.
    is_unlimited: bool


CASES = {
    "limited": Case("Hooked, at Binance's limits", is_hooked=True, is_unlimited=False),
    "unlimited": Case("Hooked, with limits out of reach", is_hooked=True, is_unlimited=True),
    "plain": Case(
        "Plain ccxt with its limiter off, and limits out of reach", is_hooked=False, is_unlimited=True
    ),
}


async def trade(bot: bots.Bot, start: Barrier, seconds: float) -> list[float]:
    """Returns how long each cancel took, in milliseconds."""
    exchange = bot.connect() if bot.store else bot.connect_unhindered()
    await exchange.load_markets()
    await asyncio.to_thread(start.wait, BOT_PATIENCE_SECONDS)
    times_ms, until = [], time.monotonic() + seconds
    async with bot.repeating(lambda _: exchange.fetch_order_book(bots.TRADED, bots.ROWS), loops=1):
        await asyncio.sleep(random.Random(bot.name).uniform(0, SECONDS_BETWEEN_BIDS))
        while time.monotonic() < until:
            [order_id] = await bots.place_bids(exchange, 1)
            times_ms.append(await bots.timed_cancel(exchange, order_id))
            await asyncio.sleep(SECONDS_BETWEEN_BIDS)
    await exchange.close()
    return times_ms


def run_bot(bot: bots.Bot, start: Barrier, seconds: float, results: SimpleQueue[list[float] | str]) -> None:
    try:
        results.put(asyncio.run(trade(bot, start, seconds)))
    except Exception as error:
        results.put(f"{bot.name}: {error!r}")


def measure(case: Case, seconds: float) -> list[str]:
    forking = multiprocessing.get_context("fork")
    start, results = forking.Barrier(PROCESSES), forking.SimpleQueue()
    flags = [f"--weight-limit={OUT_OF_REACH}"] if case.is_unlimited else []
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder,
        Simulator("binance", *flags) as venue,
        contextlib.ExitStack() as cleanup,
    ):
        config = Path(folder, "tidegate.toml")
        config.write_text(f"[venues.binance.pools.weight]\nlimit = {OUT_OF_REACH}\n" * case.is_unlimited)
        os.environ["TIDEGATE_CONFIG"] = str(config)
        store = f"sqlite:{folder}" if case.is_hooked else None
        for number in range(PROCESSES):
            bot = bots.Bot(f"bot-{number}", venue.url, None, 1, limiter="Tidegate", store=store)
            process = forking.Process(target=run_bot, args=(bot, start, seconds, results))
            process.start()
            cleanup.callback(process.join)
        reports = [results.get() for _ in range(PROCESSES)]
        stats = venue.stats()
    if failures := [report for report in reports if isinstance(report, str)]:
        sys.exit("\n".join(failures))
    times_ms = [ms for report in reports if isinstance(report, list) for ms in report]
    is_met = max(times_ms) <= TARGET_MS and stats["refused"] == 0
    return [
        case.title,
        f"{stats['calls'] / seconds:,.0f}",
        f"{stats['refused']:,}",
        f"{len(times_ms):,}",
        *(f"{ms:.1f} ms" for ms in (statistics.median(times_ms), p99(times_ms), max(times_ms))),
        ("met" if is_met else "**missed**") if case.is_hooked else "",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=70, help="how long each case lasts (default: 70)")
    arguments, chosen = parse_cases(parser, CASES)
    rows = [measure(case, arguments.seconds) for case in chosen]
    columns = ["Case", "Calls a second", "Refused", "Cancels", "Median", "p99", "Slowest", f"{TARGET_MS} ms"]
    print_table(f"{PROCESSES} processes. {machine()}", columns, rows)
    return 1 if any(row[-1] == "**missed**" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
