"""Real ccxt bots under `tidegate run` against a simulated Binance, as a Markdown table.

Build first with `cargo build --release` and `pip install .`. All cases take about seven minutes. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import bots
from cases import CANCELS_PER_SECOND, Figure, all_of, none_of, p99, share, used
from rig import NETWORK, WINDOW_SECONDS, Arm, Rig, machine, parse_cases, print_table

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import Process, binary

BACKLOG_CALLS = 500
IDLE_CANCELS = 20
# One download in this many is signed, so that a signature has the chance to expire.
SIGNED_EVERY = 10
AS_BOT = "--as-bot"


class HookRig(Rig):
    """Its bots run under `tidegate run`, on the store that any gateway uses.

    Their tickers and candles go through that gateway, or else through the oldest companion, to be shared.
    """

    def add_hooked_bot(self, role: str, name: str, **settings: int) -> None:
        identity = {"name": name, "simulator_url": self.venue.url, "gateway_bases": None}
        bot = [sys.executable, str(Path(__file__).resolve()), AS_BOT, role, json.dumps(identity | settings)]
        command = [binary(), "run", "--store", f"sqlite:{self._store}", "--", *bot]
        self._bots.append(self._cleanup.enter_context(Process(command, self._store)))


@contextlib.contextmanager
def rigged(*, gated: bool = False) -> Iterator[HookRig]:
    with contextlib.ExitStack() as cleanup:
        yield HookRig(Arm(gated), cleanup, [])


async def busy_canceller(bot: bots.Bot) -> bots.Report:
    """Cancels orders while idle, and then while the same ccxt instance has a backlog to download."""
    exchange = bot.connect()
    ids = await bots.place_bids(exchange, IDLE_CANCELS + bot.count)
    idle_ms = [await bots.timed_cancel(exchange, ids.pop()) for _ in range(IDLE_CANCELS)]
    seconds = await bots.starting_gun()

    def page(turn: int) -> Any:
        since = bots.HISTORY_START_MS + turn * bots.ROWS * 60_000
        if turn % SIGNED_EVERY == 0:
            return exchange.fetch_my_trades(bots.TRADED, since, bots.ROWS)
        return exchange.fetch_ohlcv(bots.TRADED, "1m", since, bots.ROWS)

    async with bot.repeating(page, bot.backlog):
        await asyncio.sleep(1)
        busy_ms = [
            await bots.timed_cancel(exchange, ids[turn]) async for turn in bots.paced(bot.count, seconds - 1)
        ]
    return {"idle_ms": idle_ms, "busy_ms": busy_ms}


def share_the_budget(on_gateway: int) -> list[Figure]:
    with rigged(gated=on_gateway > 0) as rig:
        names = [f"hooked-{number}" for number in range(1, 7 - on_gateway)]
        for name in names:
            rig.add_hooked_bot("reader", name, count=2)
        names += rig.add_readers(on_gateway)
        windows = rig.run_windows(3).windows
        stats = rig.venue.stats()
    smallest = min(sum(window["by_bot"].get(name, 0) for window in windows) for name in names)
    return [
        share("Weight used over 3 windows", used(windows), windows, 0.97),
        share("Smallest bot's share of the budget", smallest, windows, 0.10),
        none_of("429 replies", stats["refused"]),
    ]


def six_bots() -> list[Figure]:
    """Six hooked bots"""
    return share_the_budget(on_gateway=0)


def mixed() -> list[Figure]:
    """Three bots hooked, three on a gateway"""
    return share_the_budget(on_gateway=3)


def backlog() -> list[Figure]:
    """Cancels behind 500 downloads"""
    count = CANCELS_PER_SECOND * 2 * WINDOW_SECONDS
    with rigged() as rig:
        rig.add_hooked_bot("busy_canceller", "downloader", count=count, backlog=BACKLOG_CALLS)
        run = rig.run_windows(2)
        stats = rig.venue.stats()
    [report] = run.reports
    idle_ms, busy_ms = statistics.median(report["idle_ms"]), report["busy_ms"]
    delay_ms = p99(busy_ms) - idle_ms
    return [
        share("Weight used over 2 windows", used(run.windows), run.windows),
        all_of("Cancels that passed", stats["cancels"] - IDLE_CANCELS, count),
        Figure("Time outside the venue when idle, p50", f"{idle_ms:.1f} ms"),
        Figure(
            "The same behind downloads, p50 / p99",
            f"{statistics.median(busy_ms):.1f} / {p99(busy_ms):.1f} ms",
        ),
        Figure("Delay at p99", f"{delay_ms:.1f} ms", "at most 10 ms", delay_ms <= 10),
        none_of("Expired signatures", stats["stale_signatures"]),
        none_of("Failed downloads", report["failures"]),
    ]


BY_NAME = {case.__name__.replace("_", "-"): case for case in (six_bots, mixed, backlog)}


def main() -> int:
    _, chosen = parse_cases(argparse.ArgumentParser(description=__doc__), BY_NAME)
    # The case with a target in milliseconds has the machine to itself.
    with ThreadPoolExecutor() as pool:
        pending = {case: pool.submit(case) for case in chosen if case is not backlog}
    results = {case: future.result() for case, future in pending.items()}
    if backlog in chosen:
        results[backlog] = backlog()
    table = [
        [str(case.__doc__) if index == 0 else "", figure.name, figure.value, figure.target, figure.result]
        for case, figures in results.items()
        for index, figure in enumerate(figures)
    ]
    print_table(f"{machine()} {NETWORK}", ["Case", "Figure", "With Tidegate", "Target", "Result"], table)
    return 0 if all(figure.met for figures in results.values() for figure in figures) else 1


if __name__ == "__main__":
    if sys.argv[1:2] == [AS_BOT]:
        bots.ROLES[busy_canceller.__name__] = busy_canceller
        asyncio.run(bots.main(*sys.argv[2:]))
    else:
        sys.exit(main())
