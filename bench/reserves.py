"""What Tidegate adds to a lone cancel, exit and order while another bot's reads saturate their pool.

Build first with `cargo build --release`, and install the Python package for the hook. Each arm takes a
little over two minutes. The exit status is 1 if a target is missed. OKX is left out: it counts each endpoint
apart, so its reads share no pool with orders.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import ccxt  # type: ignore[import-untyped, unused-ignore]

from cases import p99
from rig import DELAY_MS, WINDOW_SECONDS, machine, parse_cases, print_table
from venue_cases import ROUND_TRIP_MS, share_used

# isort: split
from comparison import MARKETS  # `rig` puts it on the path.
from comparison.client import Site
from comparison.frontends import open_site
from comparison.processes import Child
from harness import Simulator, Stats

ARMS = ("hook", "gateway")
MOST_ADDED_MS = {"cancel": 5, "exit": 5, "order": 20}
LEAST_SHARE = 0.9
# Holds one whole window of Binance's, wherever it starts. The other pools are judged in its second half.
RUN_SECONDS = 2 * WINDOW_SECONDS + 1
WARM_UP_SECONDS = 5
BACKOFF_SECONDS = 0.5
COLUMNS = (
    *("Venue", "Pool", "Arm", "Samples of each", *(f"Added to a lone {kind}, p99" for kind in MOST_ADDED_MS)),
    *("Failed", "Refusals", "Reads' share of the budget that was left", "Result"),
)


@dataclass(frozen=True)
class Case:
    venue: str
    # The simulator's name for the pool. Binance's weight has none.
    pool: str | None
    # ccxt's names for the reads' routes, each with its parameters.
    reads: Sequence[tuple[str, dict[str, Any]]]
    loops: int
    # The seconds from one round of order, cancel and exit to the next, and what a round costs in the pool.
    gap: float = 0.6
    round_cost: int = 3
    amount: float = 0.01
    # Of two keys of one account, or one key where the pool is the key's.
    reader_key: str = "trader.2"


def trades(route: str, symbol: str) -> list[tuple[str, dict[str, Any]]]:
    return [(route, {"symbol": symbol, "limit": 5})]


BYBIT_BOOK = {"category": "linear", "symbol": "ETHUSDT", "limit": 5}
BITGET_SPOT = {"symbol": "ETHUSDT", "limit": 5}
BITGET_FUTURES = BITGET_SPOT | {"productType": "USDT-FUTURES"}
CASES = [
    Case("binance", None, trades("publicGetTrades", "ETHUSDT"), loops=4),
    Case("binance-us", None, trades("publicGetTrades", "ETHUSDT"), loops=4),
    Case("binance-usdm", None, trades("fapiPublicGetTrades", "ETHUSDT"), loops=4),
    Case("binance-coinm", None, trades("dapiPublicGetTrades", "ETHUSD_PERP"), loops=4, amount=1),
    Case("bybit", "ip", [("publicGetV5MarketOrderbook", BYBIT_BOOK)], loops=24),
    # No one endpoint of Bitget's can fill the address's pool.
    Case(
        "bitget",
        "ip",
        [
            ("publicSpotGetV2SpotMarketOrderbook", BITGET_SPOT),
            ("publicSpotGetV2SpotMarketMergeDepth", BITGET_SPOT),
            ("publicSpotGetV2SpotMarketTickers", BITGET_SPOT),
            ("publicSpotGetV2SpotMarketCandles", BITGET_SPOT | {"granularity": "1min"}),
            ("publicMixGetV2MixMarketTicker", BITGET_FUTURES),
            ("publicMixGetV2MixMarketMergeDepth", BITGET_FUTURES),
            ("publicMixGetV2MixMarketCandles", BITGET_FUTURES | {"granularity": "1m"}),
        ],
        loops=28,
    ),
    # Kraken's reads and orders have counters of their own, but a key takes one call at a time.
    Case(
        "kraken",
        "private@trader.1",
        [("privatePostBalance", {})],
        loops=1,
        gap=11,
        round_cost=0,
        reader_key="trader.1",
    ),
    Case("kraken-futures", "derivatives", [("privateGetOpenpositions", {})], loops=4, gap=3, round_cost=30),
]


@dataclass
class Timings:
    """The milliseconds that each kind of call spent outside the simulator."""

    through: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in MOST_ADDED_MS})
    direct: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in MOST_ADDED_MS})
    failures: int = 0

    def added_ms(self, kind: str) -> float:
        return p99(self.through[kind]) - p99(self.direct[kind]) if self.through[kind] else float("inf")


def reader(parent: Connection, site: Site, case: Case) -> None:
    async def read_without_end() -> None:
        loaded = site.plain_client("loader", enableRateLimit=False)
        loaded.load_markets()
        # With its own limiter off, a bot may use the whole budget.
        exchange = site.client(
            "reader", loaded, asynchronous=True, enableRateLimit=False, apiKey=case.reader_key
        )
        exchange.headers["Cache-Control"] = "no-cache"

        async def loop(route: str, params: dict[str, Any]) -> None:
            while True:
                try:
                    await getattr(exchange, route)(dict(params))
                except ccxt.NetworkError:
                    await asyncio.sleep(BACKOFF_SECONDS)

        parent.send("ready")
        seconds = parent.recv()
        reads = itertools.islice(itertools.cycle(case.reads), case.loops)
        await asyncio.wait_for(asyncio.gather(*(loop(*read) for read in reads)), 2 * seconds)

    asyncio.run(read_without_end())


def one_round(exchange: Any, case: Case, samples: dict[str, list[float]]) -> None:
    def timed(kind: str, method: Any, *arguments: Any) -> Any:
        asked = time.perf_counter()
        result = method(*arguments)
        elapsed_ms = (time.perf_counter() - asked) * 1000
        samples[kind].append(elapsed_ms - int(exchange.last_response_headers["x-sim-held-us"]) / 1000)
        return result

    market = MARKETS[case.venue]
    order = timed("order", exchange.create_order, market.symbol, "limit", "buy", case.amount, 1000)
    timed("cancel", exchange.cancel_order, order["id"], market.symbol)
    reducing = {} if market.is_spot else {"reduceOnly": True}
    timed("exit", exchange.create_order, market.symbol, "market", "sell", case.amount, None, reducing)


def trader(parent: Connection, site: Site, idle_site: Site, case: Case) -> None:
    """Each round has a twin without Tidegate, on an idle simulator. That shows what the machine takes."""
    config = {"enableRateLimit": False, "apiKey": "trader.1"}
    opener, twin = (each.plain_client("trader", **config) for each in (site, idle_site))
    for client in opener, twin:
        client.create_order(MARKETS[case.venue].symbol, "market", "buy", 300 * case.amount)
    exchange, timings = site.client("trader", opener, asynchronous=False, **config), Timings()
    # The first calls open the store and the connections.
    for client in exchange, twin:
        one_round(client, case, Timings().through)
    parent.send("ready")
    seconds = parent.recv()
    end = time.monotonic() + seconds
    # Each case has its own moment, so that the traders do not compete for a core.
    time.sleep(WARM_UP_SECONDS + CASES.index(case) / len(CASES) * Case.gap)
    while (started := time.monotonic()) < end:
        try:
            one_round(exchange, case, timings.through)
        except ccxt.BaseError:
            timings.failures += 1
        one_round(twin, case, timings.direct)
        time.sleep(max(0, min(started + case.gap, end) - time.monotonic()))
    parent.send(timings)


def reads_share(case: Case, first: Stats, middle: Stats, last: Stats) -> float:
    """What the reads used of the budget that the trader left."""
    if case.pool is None:
        span = range(first["now_ms"], last["now_ms"] - WINDOW_SECONDS * 1000 + 1)
        whole = [window for window in last["windows"] if window["start_ms"] in span]
        read = sum(window["by_bot"].get("reader", 0) for window in whole)
        return read / (sum(window["limit"] - window["used"] for window in whole) + read) if whole else 0.0
    limit = last["limits"][case.pool]
    traded = case.round_cost / case.gap * (limit["period_ms"] + ROUND_TRIP_MS) / 1000 / limit["size"]
    return (share_used(case.pool, middle, last) - traded) / (1 - traded)


@dataclass(frozen=True)
class Result:
    case: Case
    arm: str
    timings: Timings
    refusals: int
    share: float

    @property
    def missed(self) -> bool:
        is_slow = any(self.timings.added_ms(kind) > most for kind, most in MOST_ADDED_MS.items())
        return bool(is_slow or self.timings.failures or self.refusals or self.share < LEAST_SHARE)

    def row(self) -> list[str]:
        return [
            *(self.case.venue, (self.case.pool or "weight").partition("@")[0], self.arm),
            str(len(self.timings.through["exit"])),
            *(f"{self.timings.added_ms(kind):.1f} ms" for kind in MOST_ADDED_MS),
            *(str(self.timings.failures), str(self.refusals), f"{self.share:.1%}"),
            "**missed**" if self.missed else "met",
        ]


def start(case: Case, arm: str, cleanup: contextlib.ExitStack) -> tuple[Simulator, Child, Child]:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
    venue = cleanup.enter_context(Simulator(case.venue, f"--delay={DELAY_MS}"))
    idle_site = Site(case.venue, cleanup.enter_context(Simulator(case.venue)).url)
    site, _ = open_site(
        Site(case.venue, venue.url), arm, f"sqlite:{folder}", ["reader", "trader"], folder, cleanup
    )
    return (
        venue,
        Child.forked(cleanup, folder, reader, site, case),
        Child.forked(cleanup, folder, trader, site, idle_site, case),
    )


def run(cases: Sequence[Case], arm: str, seconds: int) -> Iterator[Result]:
    """Runs the cases side by side, each with a simulator and a store of its own."""
    with contextlib.ExitStack() as cleanup:
        venues, readers, traders = zip(*(start(case, arm, cleanup) for case in cases), strict=True)
        for bot in readers + traders:
            bot.receive()
        for bot in readers + traders:
            bot.connection.send(seconds)
        stats = [[venue.stats() for venue in venues]]
        for _ in range(2):
            time.sleep(seconds / 2)
            stats.append([venue.stats() for venue in venues])
        for case, bot, first, middle, last in zip(cases, traders, *stats, strict=True):
            yield Result(case, arm, bot.receive(), last["refused"], reads_share(case, first, middle, last))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", action="append", choices=ARMS, help="may be repeated (default: both)")
    parser.add_argument("--seconds", type=int, default=RUN_SECONDS, help="with fewer, the shares mean little")
    arguments, cases = parse_cases(parser, {case.venue: case for case in CASES})
    if not 2 * WARM_UP_SECONDS <= arguments.seconds <= RUN_SECONDS:
        parser.error(f"--seconds takes {2 * WARM_UP_SECONDS} to {RUN_SECONDS}")
    results = [result for arm in arguments.arm or ARMS for result in run(cases, arm, arguments.seconds)]
    results.sort(key=lambda result: CASES.index(result.case))
    targets = ", ".join(f"{most} ms for {kind}s" for kind, most in MOST_ADDED_MS.items())
    conditions = (
        f"{machine()} One-way delay {DELAY_MS} ms, {arguments.seconds} s. Added time is the p99 outside the "
        f"simulator, less that of twin calls without Tidegate. "
        f"The targets are {targets}, and {LEAST_SHARE:.0%}."
    )
    print_table(conditions, COLUMNS, (result.row() for result in results))
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
