"""What the journal costs: disk syncs before a placement, and speed against size.

    python bench/orders.py [--operations 1000000]

It needs strace, and the package installed from a release build.
"""

from __future__ import annotations

import argparse
import collections
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tidegate
from rig import require_release_build

# isort: split
# `rig` has put the tests' folder on the path.
from harness import Simulator, client

PLACEMENTS = 500
SPOT_ONLY = {
    "options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False, "fetchMargins": False}
}
# The simulator's order counts would otherwise set the pace.
PAUSE_SECONDS = 0.11
# The budgets' own file is synced now and then too, at its checkpoints.
JOURNAL_SYNC = re.compile(r"sync\((?!.*budgets)")


def place(kind: str, url: str, store: str, count: int) -> None:
    exchange = tidegate.attach(client("binance", {"binance": url}, config=SPOT_ONLY), "memory")
    if kind == "watch":
        tidegate.attach(exchange, store)
    orders = tidegate.Orders(exchange, store) if kind == "orders" else None
    exchange.load_markets()
    for number in range(count):
        print("placing", flush=True)
        if orders:
            orders.place(f"op-{number}", "ETH/USDT", "buy", "limit", "0.01", "1000")
        else:
            exchange.create_order("ETH/USDT", "limit", "buy", 0.01, 1000)
        time.sleep(PAUSE_SECONDS)


def syncs_before_placements(kind: str, scheme: str, count: int) -> collections.Counter[int]:
    """Counts placements by the syncs that they waited for. The first sets the files up, and is left out."""
    with tempfile.TemporaryDirectory() as folder, Simulator("binance") as venue:
        store = f"{scheme}:{folder}" + ("/journal.json" if scheme == "json" else "")
        log = Path(folder, "calls")
        strace = ["strace", "-fyo", log, "-e", "trace=fsync,fdatasync,write,sendto"]
        bot = [sys.executable, __file__, "--as-bot", kind, venue.url, store, str(count + 1)]
        subprocess.run([*strace, *bot], check=True, stdout=subprocess.DEVNULL)
        waits = re.findall(r'"placing(.*?)"POST /api/v3/order', log.read_text(), re.DOTALL)
        return collections.Counter(len(JOURNAL_SYNC.findall(wait)) for wait in waits[1:])


def median_ms(work: Callable[[int], object], times: int) -> float:
    def once(number: int) -> float:
        start = time.perf_counter()
        work(number)
        return (time.perf_counter() - start) * 1000

    return statistics.median(map(once, range(times)))


def speeds(scheme: str, operations: int) -> list[float]:
    """Of opening, deciding, and recording a failure."""
    name = "journal.json" if scheme == "json" else "."
    # A million syncs take too long on a disk, so it is filled in memory and then moved.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, tempfile.TemporaryDirectory() as folder:
        with tidegate.Guard(f"{scheme}:{scratch}/{name}") as guard:
            for number in range(operations):
                guard.record_success(f"op-{number}")
        shutil.copytree(scratch, folder, dirs_exist_ok=True)
        subprocess.run(["sync"], check=True)
        url = f"{scheme}:{folder}/{name}"
        opening = median_ms(lambda _: tidegate.Guard(url).close(), 21)
        with tidegate.Guard(url) as guard:
            deciding = median_ms(lambda number: guard.decide(f"op-{number * 7919 % operations}"), 1001)
            recording = median_ms(lambda number: guard.record_failure(f"op-{number}x", "e", "transient"), 101)
        return [opening, deciding, recording]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=1_000_000)
    parser.add_argument("--placements", type=int, default=PLACEMENTS)
    parser.add_argument("--as-bot", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_bot:
        place(*arguments.as_bot[:3], int(arguments.as_bot[3]))
        return 0
    require_release_build(parser)

    print("| Frontend | Store | Placements, by the syncs that they waited for |\n|---|---|---|")
    most = 0
    for kind, scheme, share in ("orders", "sqlite", 1), ("watch", "sqlite", 1), ("orders", "json", 20):
        counts = syncs_before_placements(kind, scheme, arguments.placements // share)
        most = max(most, *counts) if scheme == "sqlite" else most
        print(f"| {kind} | {scheme} | {dict(sorted(counts.items()))} |", flush=True)

    print("\n| Store | Operations | Open | Decide | Record |\n|---|---|---|---|---|")
    for scheme, size in ("sqlite", 1000), ("sqlite", arguments.operations), ("json", 100), ("json", 1000):
        print(f"| {scheme} | {size:,} |", *(f"{ms:.3f} ms |" for ms in speeds(scheme, size)), flush=True)
    return int(most > 1)


if __name__ == "__main__":
    sys.exit(main())
