"""Unchanged bots on many clients, with and without a plain `tidegate run`, as a Markdown table.

Build first with `cargo build --release` and `pip install .`. It needs Linux with user namespaces, Go, Node,
and `npm ci --prefix tests/js`. All cases take about nine minutes. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import Figure, all_of, none_of, share, used
from rig import CLOCK_OFFSET_MS, DELAY_MS, WINDOW_SECONDS, machine, parse_cases, print_table
from run_rig import Bot, running
from sharing import BOTS, COINS, MOST_CALLS

# isort: split
from harness import binary  # `rig` puts it on the path.
from proxy.network import Network

# What each figure is without Tidegate, and the figure with it.
Rows = list[tuple[str, Figure]]

FAR_AWAY = (f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}")
SIX_CLIENTS = ("requests", "python-binance", "ccxt", "fetch", "node-binance", "go")
WINDOWS = 3
CLOSES = 2
PAIRS = [f"{coin}/USDT{settle}" for settle in ("", ":USDT") for coin in COINS.split()]
TIMED_CALLS = 100
# Each bot makes one call in a round, which keeps it under the venue's 100 orders in 10 s.
ROUND_SECONDS = 0.11
STARTS = 15
CALLS_BEFORE_MEMORY = ["read"] * 20 + ["order"] * 3
# Node gives back what it took to compile its HTTP parser within this.
SETTLE_SECONDS = 0.5
# The lines of /proc/PID/smaps_rollup. The rest of the PSS is pages of files, which more bots would share.
MEMORY = {"Pss": "PSS", "Pss_Anon": "the anonymous part of that", "Rss": "RSS"}
MOST_ADDED_MS, MOST_START_MS, MOST_MEGABYTES = 1, 150, 25


def side_by_side(without: Iterable[Figure], protected: Iterable[Figure]) -> Rows:
    values = {figure.name: figure.value for figure in without}
    return [(values.get(figure.name, ""), figure) for figure in protected]


def added(name: str, without: float, protected: float, unit: str, most: int | None) -> tuple[str, Figure]:
    digits, more = 2 if most == MOST_ADDED_MS else 0, protected - without
    target = f"at most +{most} {unit}" if most else ""
    figure = Figure(name, f"{more:+.{digits}f} {unit}", target, most is None or more <= most)
    return f"{without:.{digits}f} {unit}", figure


def sleep_until_next_minute(network: Network) -> int:
    """Returns the venue's time at which that minute begins, in milliseconds."""
    minute_ms, now_ms = WINDOW_SECONDS * 1000, network.simulators["binance"].stats()["now_ms"]
    next_ms = (now_ms // minute_ms + 1) * minute_ms
    time.sleep((next_ms - now_ms) / 1000)
    return next_ms


def flood(tidegate: Path | None) -> list[Figure]:
    seconds = WINDOWS * WINDOW_SECONDS
    with (
        Network({"binance": FAR_AWAY}) as network,
        running(network, {client: client for client in SIX_CLIENTS}, tidegate) as bots,
    ):
        # `run` warns of a bot that makes no call for half a minute.
        for bot in bots:
            bot.ask("read")
        first_ms = sleep_until_next_minute(network)
        for bot in bots:
            bot.send(f"flood {seconds}")
        time.sleep(seconds)
        failures = sum(bot.receive() for bot in bots)
        stats = network.simulators["binance"].stats()
        status = json.loads(network.run(binary(), "status", "--json").stdout)
    windows = [window for window in stats["windows"] if 0 <= window["start_ms"] - first_ms < seconds * 1000]
    weights = [sum(window["by_bot"].get(name, 0) for window in windows) for name in SIX_CLIENTS]
    figures = [
        share(f"Weight used over {WINDOWS} windows", used(windows), windows, 0.97),
        share("Smallest bot's share of the budget", min(weights), windows, 0.10),
        share("Largest", max(weights), windows),
        none_of("429 replies", stats["refused"]),
        none_of("418 replies", stats["bans"] + stats["sent_into_ban"]),
        Figure("Calls that the venue accepted", f"{stats['accepted']:,}"),
        Figure("Calls that failed, for any reason", f"{failures:,}"),
    ]
    refused = sum(bot["refused"] for venue in status["venues"] for bot in venue["bots"])
    return [*figures, Figure("Calls that Tidegate refused", f"{refused:,}")] if tidegate else figures


def six_clients() -> Rows:
    """Six bots on six clients, endless demand"""
    with ThreadPoolExecutor() as pool:
        return side_by_side(*pool.map(flood, [None, binary()]))


@dataclass(frozen=True)
class Close:
    calls: int
    fresh: int
    seconds: float


def fetch_at_close(network: Network, bots: list[Bot]) -> Close:
    close_ms = sleep_until_next_minute(network)
    network.take_arrivals()
    began = time.perf_counter()
    for bot in bots:
        bot.send(f"candles {' '.join(PAIRS)}")
    fresh = sum(bot.receive().count(close_ms) for bot in bots)
    seconds = time.perf_counter() - began
    return Close(sum("/klines?" in call.line for call in network.take_arrivals()), fresh, seconds)


def fetch_candles(tidegate: Path | None, count: int) -> list[Figure]:
    clients = {f"bot-{number}": "ccxt-with-futures" for number in range(BOTS)}
    with (
        Network({"binance": FAR_AWAY, "binance-usdm": FAR_AWAY}) as network,
        running(network, clients, tidegate) as bots,
    ):
        # ccxt loads its markets with its first call.
        for bot in bots:
            bot.send("read")
        for bot in bots:
            bot.receive()
        closes = [fetch_at_close(network, bots) for _ in range(count)]
    calls, fresh = max(close.calls for close in closes), min(close.fresh for close in closes)
    return [
        Figure("Calls that reached the venue", f"{calls:,}", f"at most {MOST_CALLS}", calls <= MOST_CALLS),
        all_of("Replies with the new candle", fresh, BOTS * len(PAIRS)),
        Figure("Until the last bot has all", f"{max(close.seconds for close in closes):.1f} s"),
    ]


def candles() -> Rows:
    """Twenty ccxt bots, the same 50 pairs"""
    return side_by_side(fetch_candles(None, 1), fetch_candles(binary(), CLOSES))


def median_times(bots: list[Bot], command: str) -> list[float]:
    """The bots take turns, so that other load on the machine slows them alike."""
    times_ms: list[list[float]] = [[] for _ in bots]
    for _ in range(TIMED_CALLS):
        for bot, own in zip(bots, times_ms, strict=True):
            own.append(bot.ask(command))
            time.sleep(ROUND_SECONDS / len(bots))
    return [statistics.median(own) for own in times_ms]


def latency() -> Rows:
    """A call on a kept connection, median"""
    clients = ("go", "fetch", "requests")
    names = {client: client for client in clients}
    # Each arm has a venue of its own, or Tidegate would take the other's calls for an outsider's.
    with (
        Network() as one,
        Network() as another,
        running(one, names, None) as alone,
        running(another, names, binary()) as protected,
    ):
        times = {command: median_times(alone + protected, command) for command in ("read", "order")}
    return [
        added(f"{client}: signed {command}", ms[index], ms[len(clients) + index], "ms", MOST_ADDED_MS)
        for index, client in enumerate(clients)
        for command, ms in times.items()
    ]


def programs(network: Network) -> dict[str, Path | None]:
    """The cargo-built program is a copy, so that it shares no memory with the simulator."""
    cargo = Path(shutil.copy(binary(), network.folder / "tidegate"))
    return {"alone": None, "cargo": cargo, "wheel": Path(sys.executable).with_name("tidegate")}


def megabytes(processes: Iterable[int], kind: str) -> float:
    texts = (Path(f"/proc/{process}/smaps_rollup").read_text() for process in processes)
    return sum(int(re.findall(rf"(?m)^{kind}: +(\d+) kB", text)[0]) for text in texts) * 1024 / 1e6


def start_once(network: Network, client: str, tidegate: Path | None) -> dict[str, float]:
    others, began = set(network.processes()), time.perf_counter()
    with running(network, {client: client}, tidegate) as [bot]:
        figures = {"ready": (time.perf_counter() - began) * 1000}
        bot.ask("read")
        figures["first reply"] = (time.perf_counter() - began) * 1000
        for command in CALLS_BEFORE_MEMORY:
            bot.ask(command)
        time.sleep(SETTLE_SECONDS)
        own = set(network.processes()) - others
        figures |= {kind: megabytes(own, kind) for kind in MEMORY}
    # A companion that is still there would slow the next start, and share its memory.
    deadline = time.monotonic() + 30
    while set(network.processes()) - others and time.monotonic() < deadline:
        time.sleep(0.02)
    return figures


def footprint_of(client: str) -> Iterator[tuple[str, Figure]]:
    starts = []
    # More starts than five would spend one venue's budget for the minute.
    for _ in range(STARTS // 5):
        with Network() as network:
            ways = programs(network)
            starts += [{way: start_once(network, client, ways[way]) for way in ways} for _ in range(5)]

    def medians(way: str, kind: str) -> tuple[float, float]:
        alone, protected = (
            statistics.median(start[each][kind] for start in starts) for each in ("alone", way)
        )
        return alone, protected

    for way in "cargo", "wheel":
        for stage in "ready", "first reply":
            yield added(f"{client}, {way}: start to {stage}", *medians(way, stage), "ms", MOST_START_MS)
        for kind, name in MEMORY.items():
            most = MOST_MEGABYTES if kind == "Pss" else None
            yield added(f"{client}, {way}: {name}", *medians(way, kind), "MB", most)


def footprint() -> Rows:
    """Start-up and memory"""
    return [row for client in ("requests", "fetch", "ccxt") for row in footprint_of(client)]


BY_NAME = {case.__name__.replace("_", "-"): case for case in (six_clients, candles, latency, footprint)}


def main() -> int:
    _, chosen = parse_cases(argparse.ArgumentParser(description=__doc__), BY_NAME)
    results = {case: case() for case in chosen}
    table = [
        [
            str(case.__doc__) if index == 0 else "",
            figure.name,
            alone,
            figure.value,
            figure.target,
            figure.result,
        ]
        for case, rows in results.items()
        for index, (alone, figure) in enumerate(rows)
    ]
    print_table(machine(), ["Case", "Figure", "Without Tidegate", "With Tidegate", "Target", "Result"], table)
    return 0 if all(figure.met for rows in results.values() for _, figure in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
