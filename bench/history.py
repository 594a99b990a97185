"""What the history costs, and how soon an alert comes, as a Markdown table.

Build first with `cargo build --release --bins --examples` and `pip install .`. It needs Chromium, and takes
about two minutes. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from cases import Figure
from rig import machine, parse_cases, print_table
from speed import OUT_OF_REACH, PERMITS, Work, microseconds

# isort: split
from alerts.receiver import Receiver  # `rig` puts these on the path.
from alerts.support import LONG_BAN, Fleet
from harness import Gateway, Simulator
from screen.browser import chromium
from screen.support import fill_history

import tidegate

BOTS, VENUES, DAYS = 20, 3, 7
RUNS = 5
BUSY_SECONDS = 35


def week(folder: Path) -> list[Figure]:
    """A week of 20 bots on three venues"""
    fill_history(folder, BOTS, VENUES, DAYS, minutes=5)
    megabytes = sum(file.stat().st_size for file in folder.glob("history.db*")) / 1e6
    seconds = []
    with Gateway(folder, {}) as gateway, chromium(folder / "browser") as browser:
        for _ in range(RUNS):
            began = time.perf_counter()
            browser.open(f"{gateway.url}/#7d")
            browser.until(f"document.querySelectorAll('.venue .reading').length >= {VENUES}")
            browser.value("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
            seconds.append(time.perf_counter() - began)
    opening = f"{statistics.median(seconds):.2f} / {max(seconds):.2f} s"
    return [
        Figure("Size", f"{megabytes:.1f} MB", "under 20 MB", megabytes < 20),
        Figure("The 7-day page is drawn, median / slowest", opening, "under 1 s", max(seconds) < 1),
    ]


def permits_on(store: str) -> Work:
    pools, routes = {"calls": tidegate.Pool(OUT_OF_REACH, 1)}, {"quote": tidegate.Route("market")}
    limiter = tidegate.Limiter("bench", tidegate.Store(store), pools=pools, routes=routes)

    def permits(calls: int) -> None:
        for _ in range(calls):
            with limiter.acquire("quote") as permit:
                permit.finish()

    return permits


def history_cpu_seconds() -> float:
    """Linux cuts a thread's name to 15 letters, and counts its time on a core in nanoseconds."""
    tasks = Path("/proc/self/task").iterdir()
    own = (task for task in tasks if (task / "comm").read_text().strip() == "tidegate-history"[:15])
    return sum(int((task / "schedstat").read_text().split()[0]) for task in own) / 1e9


def recording(folder: Path) -> list[Figure]:
    """Recording, beside calls without a pause"""
    permits, end = permits_on(f"sqlite:{folder}"), time.monotonic() + BUSY_SECONDS
    while time.monotonic() < end:
        permits(100)
    share = history_cpu_seconds() / BUSY_SECONDS
    # A memory store has a history only if it sends alerts, and its calls are the quickest.
    with Receiver() as receiver:
        works = {"off": permits_on("memory")}
        with mock.patch.dict(os.environ, TIDEGATE_NOTIFY=receiver.url):
            works["on"] = permits_on("memory")
        took = microseconds(works, 5 * PERMITS)
    return [
        Figure("The history's thread on SQLite, as a share of one core", f"{share:.2%}"),
        Figure("A call on the memory store, without / with", f"{took['off']:.2f} / {took['on']:.2f} µs"),
    ]


def alert(folder: Path) -> list[Figure]:
    """Twenty processes meet one ban"""
    delays, counts = [], set()
    for run in range(RUNS):
        with Receiver() as receiver, Simulator("binance") as venue:
            store = f"sqlite:{folder / str(run)}"
            with (
                mock.patch.dict(os.environ, TIDEGATE_NOTIFY=receiver.url, TIDEGATE_STORE=store),
                Fleet(venue, BOTS) as fleet,
            ):
                fleet.call()
                venue.ban(LONG_BAN)
                began = time.monotonic()
                fleet.call()
                receiver.wait_for("banned")
                fleet.stop()
            delays.append(receiver.taken[0].arrived - began)
            counts.add(len(receiver.taken))
    return [
        Figure("Alerts in each run", ", ".join(map(str, sorted(counts))), "1", counts == {1}),
        Figure("From the first call to the alert, slowest", f"{max(delays):.2f} s", "5 s", max(delays) <= 5),
    ]


BY_NAME: dict[str, Callable[[Path], list[Figure]]] = {
    case.__name__: case for case in (week, recording, alert)
}


def main() -> int:
    _, chosen = parse_cases(argparse.ArgumentParser(description=__doc__), BY_NAME)
    table, is_met = [], True
    with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as scratch:
        for case in chosen:
            (folder := Path(scratch, case.__name__)).mkdir()
            os.chdir(folder)
            for index, figure in enumerate(case(folder)):
                title = str(case.__doc__) if index == 0 else ""
                table.append([title, figure.name, figure.value, figure.target, figure.result])
                is_met &= figure.met
    print_table(machine(), ["Case", "Figure", "Result", "Target", ""], table)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
