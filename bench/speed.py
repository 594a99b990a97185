"""What a call costs in Rust, in Python and under the hook, each beside its peer."""

from __future__ import annotations

import asyncio
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from rig import machine, print_table

# isort: split
import harness  # `rig` puts it on the path.

import tidegate

COLUMNS = ["Work", "Peer", "Tidegate", "Ratio", "Target", "Result"]
OUT_OF_REACH = 1_000_000_000
# ccxt's throttle is on, and never makes a call wait.
UNLIMITED: dict[str, Any] = {"rateLimit": 1e-9, "tokenBucket": {"tokens": OUT_OF_REACH}}
PERMITS = 20_000
HTTP_CALLS = 100
ROUNDS = 21
MOST_ADDED_MICROSECONDS = 300

Row = list[str]
# Makes so many calls.
Work = Callable[[int], object]


def row(work: str, peer: float, ours: float, unit: str, most: float | None = None) -> Row:
    ratio = ours / peer
    target = ["", ""] if most is None else [f"at most {most:g}", "met" if ratio <= most else "**missed**"]
    return [
        work,
        f"{peer:,.{int(peer < 100)}f} {unit}",
        f"{ours:,.{int(ours < 100)}f} {unit}",
        f"{ratio:.2f}",
        *target,
    ]


def report(heading: str, rows: list[Row], columns: Sequence[str] = COLUMNS) -> bool:
    print_table(f"{heading} {machine()}", columns, rows)
    return all(cells[-1] != "**missed**" for cells in rows)


def microseconds(works: Mapping[str, Work], calls: int) -> dict[str, float]:
    """The median for one call of each. They take turns, so that a slow spell meets them all."""
    samples: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(ROUNDS):
        for name, work in works.items():
            began = time.perf_counter()
            work(calls)
            samples[name].append((time.perf_counter() - began) * 1e6 / calls)
    return {name: statistics.median(times) for name, times in samples.items()}


def rust() -> bool:
    manifest = Path(__file__).with_name("peers") / "Cargo.toml"
    command = ["cargo", "run", "--quiet", "--release", "--manifest-path", str(manifest)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    governor, *ours = map(json.loads, lines)
    rows = []
    for case in ours:
        work = f"{case['name'].capitalize()}: {case['allocations'] / case['calls']:.3g} allocations"
        rows.append(row(work, governor["ns"], case["ns"], "ns", None))
    heading = "Rust: admit and settle on the memory store, beside governor's `check_key`."
    return report(heading, rows) and ours[0]["allocations"] == 0


def python() -> bool:
    pools, routes = {"calls": tidegate.Pool(OUT_OF_REACH, 1)}, {"quote": tidegate.Route("market")}
    limiter = tidegate.Limiter("bench", "memory", pools=pools, routes=routes)
    blocking = harness.client("binance", {}, config=UNLIMITED)
    waiting = harness.client("binance", {}, asynchronous=True, config=UNLIMITED)

    def permits(calls: int) -> None:
        for _ in range(calls):
            with limiter.acquire("quote") as permit:
                permit.finish()

    async def async_permits(calls: int) -> None:
        for _ in range(calls):
            async with limiter.acquire("quote") as permit:
                permit.finish()

    def throttles(calls: int) -> None:
        for _ in range(calls):
            blocking.throttle(1)

    async def async_throttles(calls: int) -> None:
        for _ in range(calls):
            await waiting.throttle(1)

    async def gathered_throttles(calls: int) -> None:
        await asyncio.gather(*(waiting.throttler(1) for _ in range(calls)))

    with asyncio.Runner() as loop:
        works: dict[str, Work] = {
            "sync": permits,
            "async": lambda calls: loop.run(async_permits(calls)),
            "ccxt sync": throttles,
            "ccxt async": lambda calls: loop.run(async_throttles(calls)),
            "ccxt gathered": lambda calls: loop.run(gathered_throttles(calls)),
        }
        took = microseconds(works, PERMITS)
        loop.run(waiting.close())
    rows = [
        row("`async with`, beside the throttle", took["ccxt async"], took["async"], "µs", 1),
        row("The same, with the throttle's calls gathered", took["ccxt gathered"], took["async"], "µs", 1),
        row("`with`, beside sync ccxt's look at the clock", took["ccxt sync"], took["sync"], "µs"),
    ]
    return report("Python: admit and settle by route name on the memory store.", rows)


def hook() -> bool:
    reads: dict[str, Callable[[Any], Any]] = {
        "`fetch_ticker`": lambda exchange: exchange.fetch_ticker("BTC/USDT"),
        "`fetch_balance`, signed": lambda exchange: exchange.fetch_balance(),
    }
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder,
        harness.Simulator("binance", f"--weight-limit={OUT_OF_REACH}") as venue,
        mock.patch.dict("os.environ", TIDEGATE_CONFIG=f"{folder}/tidegate.toml"),
        asyncio.Runner() as loop,
    ):
        Path(folder, "tidegate.toml").write_text(f"[venues.binance.pools.weight]\nlimit = {OUT_OF_REACH}\n")

        def client(asynchronous: bool) -> Any:
            config = UNLIMITED | {"options": {"fetchMarkets": {"types": ["spot"]}}}
            return harness.client("binance", {"binance": venue.url}, asynchronous=asynchronous, config=config)

        async def in_turn(read: Callable[[], Awaitable[object]], calls: int) -> None:
            for _ in range(calls):
                await read()

        def work(exchange: Any, read: Callable[[Any], Any], asynchronous: bool) -> Work:
            if asynchronous:
                return lambda calls: loop.run(in_turn(lambda: read(exchange), calls))
            return lambda calls: [read(exchange) for _ in range(calls)]

        for asynchronous in False, True:
            clients = {
                "plain": client(asynchronous),
                "SQLite": tidegate.attach(client(asynchronous), f"sqlite:{folder}"),
                "memory": tidegate.attach(client(asynchronous), "memory"),
            }
            for name, read in reads.items():
                works = {kind: work(exchange, read, asynchronous) for kind, exchange in clients.items()}
                took = microseconds(works, HTTP_CALLS)
                plain = took["plain"]
                rows.append(
                    [
                        f"{'Async' if asynchronous else 'Sync'} {name}",
                        f"{plain:,.0f} µs",
                        *(f"{took[store] - plain:,.0f} µs" for store in ("memory", "SQLite")),
                        f"at most {MOST_ADDED_MICROSECONDS} µs",
                        "met" if took["SQLite"] - plain <= MOST_ADDED_MICROSECONDS else "**missed**",
                    ]
                )
            for exchange in clients.values() if asynchronous else ():
                loop.run(exchange.close())
    columns = ["Work", "Plain ccxt", "Added on the memory store", "Added on SQLite", "Target", "Result"]
    return report("A ccxt call over loopback: hooked, beside plain ccxt.", rows, columns)
