"""Gateways and bots that share one Redis, against a simulated Binance, as a Markdown table.

Build first with `cargo build --release` and `pip install .`; `redis-server` must be on the path. All cases
take about five minutes. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import platform
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cases import Figure, none_of, p99, share, used
from rig import BOT_PATIENCE_SECONDS, WINDOW_SECONDS, Arm, Rig, require_release_build

# isort: split
import harness
from servers import DURABLE, FleetGateway, Redis, watched

STORE_BOUND_MS = 50
DISTANCE_SECONDS = 12
RUSH_SECONDS = 4
FAULT_SECONDS = 120
# A hold of a process that has died settles within this.
LEASE_SECONDS = 23


class Fleet(Rig):
    """Three gateways on one store, with the bots dealt out among them."""

    def __init__(self, store: str, cleanup: contextlib.ExitStack) -> None:
        super().__init__(Arm(gated=False), cleanup, [])
        upstreams = {"binance": self.venue.url}
        self.gateways = [cleanup.enter_context(FleetGateway(store, upstreams, self._store)) for _ in range(3)]
        self._next_gateway = itertools.cycle(self.gateways)

    def add_bot(self, role: str, name: str, **settings: int) -> None:
        self._gateway = next(self._next_gateway)
        super().add_bot(role, name, **settings)

    def add_trader(self, store: str) -> None:
        self._bots.append(start(self._cleanup, "trader", store=store, simulator_url=self.venue.url))

    def finish(self) -> list[dict[str, Any]]:
        return self._reports(0)


def start(cleanup: contextlib.ExitStack, role: str, **settings: object) -> harness.Process:
    command = [sys.executable, str(Path(__file__).with_name("fleet_bots.py")), role, json.dumps(settings)]
    return cleanup.enter_context(harness.Process(command))


def run(bots: Sequence[harness.Process], seconds: int) -> list[dict[str, Any]]:
    for bot in bots:
        bot.read_line(BOT_PATIENCE_SECONDS)
    for bot in bots:
        bot.write_line(str(seconds))
    return [json.loads(bot.read_line(seconds + BOT_PATIENCE_SECONDS)) for bot in bots]


def spread(waits_ms: Sequence[float]) -> str:
    return f"{statistics.median(waits_ms):.1f} / {p99(waits_ms):.1f} / {max(waits_ms):.1f} ms"


def sharing() -> list[Figure]:
    """Three gateways, six bots, endless demand"""
    with contextlib.ExitStack() as cleanup:
        fleet = Fleet(cleanup.enter_context(Redis(*DURABLE)).url, cleanup)
        names = fleet.add_readers(6)
        windows = fleet.run_windows(2).windows
        stats = fleet.venue.stats()
    smallest = min(sum(window["by_bot"].get(name, 0) for window in windows) for name in names)
    return [
        share("Weight used over 2 windows", used(windows), windows, 0.97),
        share("Smallest bot's share of the budget", smallest, windows, 0.10),
        none_of("429 replies", stats["refused"]),
    ]


def faults() -> list[Figure]:
    """The server paused, killed, flushed and failed over, then a gateway killed"""
    with contextlib.ExitStack() as cleanup:
        store, primary = cleanup.enter_context(watched(down_after_ms=5000))
        fleet = Fleet(store, cleanup)
        fleet.add_readers(6)
        for _ in range(2):
            fleet.add_trader(store)
        fleet.start(FAULT_SECONDS)
        began, began_ms = time.monotonic(), fleet.venue.stats()["now_ms"]

        def at(second: int) -> None:
            time.sleep(max(0, began + second - time.monotonic()))

        at(15)
        with primary.paused():
            at(18)
        at(35)
        primary.kill()
        at(37)
        primary.start()
        at(55)
        primary.ask("FLUSHALL")
        at(62)
        primary.ask("HDEL tidegate:{fleet}:journal lost")
        at(75)
        primary.kill()
        at(FAULT_SECONDS - LEASE_SECONDS)
        fleet.gateways[0].kill()
        traders = fleet.finish()[-2:]
        time.sleep(2)
        stats, status = fleet.venue.stats(), fleet.gateways[1].status("binance")
        account = harness.client("binance", {"binance": fleet.venue.url}, bot="trader")
        orders = account.privateGetAllOrders({"symbol": "ADAUSDT", "limit": 1000})
    last_start_ms = began_ms + (FAULT_SECONDS - WINDOW_SECONDS) * 1000
    windows = [window for window in stats["windows"] if began_ms <= window["start_ms"] <= last_start_ms]
    copies = Counter(order["clientOrderId"] for order in orders)
    late = sum(order["time"] > began_ms + 100_000 for order in orders)
    return [
        none_of("Bans", stats["bans"]),
        Figure("429 replies", f"{stats['refused']:,}"),
        share("Weight used in the whole window", used(windows), windows),
        none_of("Budget still held at the end", round(sum(pool["held"] for pool in status["pools"]))),
        Figure("Orders placed, each asked for ten times by two bots", f"{len(copies):,}"),
        Figure("Of those, after the failover", f"{late:,}", "some", late > 0),
        Figure("Asks refused for want of a journal", f"{sum(bot['refused'] for bot in traders):,}"),
        none_of("Duplicate orders", len(orders) - len(copies)),
    ]


def distance() -> list[Figure]:
    """A distant host, against a near one making 100 calls a second"""
    figures = []
    for round_trip_ms in (80, 160):
        with contextlib.ExitStack() as cleanup:
            server = cleanup.enter_context(Redis(*DURABLE))
            port = start(cleanup, "relay", port=server.port, round_trip_ms=round_trip_ms).read_line()
            hosts = [(server.url, 100), (f"redis://127.0.0.1:{port}", 10)]
            bots = [start(cleanup, "steady", store=url, reads=reads, cancels=5) for url, reads in hosts]
            reports = run(bots, DISTANCE_SECONDS)
        for host, report in zip(
            (f"Near, beside {round_trip_ms} ms", f"{round_trip_ms} ms away"), reports, strict=True
        ):
            reads, cancels = report["market"], report["cancel"]
            is_served = max(reads) < 2000 and not report["notices"]
            bound = f"at most {STORE_BOUND_MS} ms", max(cancels) <= STORE_BOUND_MS
            figures += [
                Figure(f"{host}: reads wait, p50 / p99 / worst", spread(reads), "all served", is_served),
                Figure(f"{host}: cancels wait", spread(cancels), *bound),
            ]
    return figures


def throughput() -> list[Figure]:
    """Python processes that ask as fast as they can"""
    figures = []
    for processes, loops, fsync in [
        (1, 1, "everysec"),
        (8, 1, "everysec"),
        (8, 16, "everysec"),
        (1, 1, "always"),
        (8, 1, "always"),
        (8, 16, "always"),
    ]:
        with contextlib.ExitStack() as cleanup:
            server = cleanup.enter_context(Redis("appendonly yes", f"appendfsync {fsync}"))
            bots = [start(cleanup, "greedy", store=server.url, loops=loops) for _ in range(processes)]
            waits_ms = [wait for report in run(bots, RUSH_SECONDS) for wait in report["market"]]
            [trips] = re.findall(r"evalsha:calls=(\d+)", server.ask("INFO commandstats"))
        rate = len(waits_ms) / RUSH_SECONDS
        name = f"{processes} x {loops} callers, `appendfsync {fsync}`: admissions a second, trips for each"
        target = (
            ("at least 2,000", rate >= 2000) if processes > 1 and (loops > 1 or fsync != "always") else ()
        )
        figures.append(Figure(name, f"{rate:,.0f}, {int(trips) / len(waits_ms):.2f}", *target))
        figures.append(Figure("They wait, p50 / p99 / worst", spread(waits_ms)))
    return figures


def main() -> int:
    by_name = {case.__name__: case for case in (sharing, faults, distance, throughput)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(by_name)} (default: all)")
    names = parser.parse_args().cases or list(by_name)
    for name in set(names) - set(by_name):
        parser.error(f"there is no case {name!r}; choose from {', '.join(by_name)}")
    require_release_build(parser)
    chosen = [by_name[name] for name in names]

    # Those with a target in time have the machine to themselves.
    with ThreadPoolExecutor() as pool:
        pending = {case: pool.submit(case) for case in chosen if case in (sharing, faults)}
    results = {case: pending[case].result() if case in pending else case() for case in chosen}

    with Redis() as server:
        product, version = re.findall(r"(\w+)_version:(\S+)", server.ask("INFO server").split("git_sha1")[0])[
            -1
        ]
    print(f"{product.title()} {version}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores.\n")
    print("| Case | Figure | Measured | Target | Result |\n|---|---|---|---|---|")
    for case, figures in results.items():
        for index, figure in enumerate(figures):
            verdict = ("met" if figure.met else "**missed**") if figure.target else ""
            row = [str(case.__doc__) if index == 0 else "", figure.name, figure.value, figure.target, verdict]
            print(f"| {' | '.join(row)} |")
    return 0 if all(figure.met for figures in results.values() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
