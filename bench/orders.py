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
from typing import NamedTuple

import tidegate
from rig import require_release_build

# isort: split
# `rig` has put the tests' folder on the path.
from harness import Simulator, client

PLACEMENTS = 500
SPOT_ONLY = {
    "options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False, "fetchMargins": False}
}
FUTURES_ONLY = {"options": SPOT_ONLY["options"] | {"fetchMarkets": {"types": ["linear"]}}}
BATCH_SIZE = 5
# The simulator's order counts would otherwise set the pace.
PAUSE_SECONDS = 0.11
# The budgets' own file is synced now and then too, at its checkpoints.
JOURNAL_SYNC = re.compile(r"sync\((?!.*budgets)")


class Kind(NamedTuple):
    venue: str
    request: str
    most_syncs: int = 1


KINDS = {
    "orders": Kind("binance", "POST /api/v3/order"),
    "watch": Kind("binance", "POST /api/v3/order"),
    "stops": Kind("binance", "POST /api/v3/order"),
    "batches": Kind("binance-usdm", "POST /fapi/v1/batchOrders"),
    "amendments": Kind("binance-usdm", "PUT /fapi/v1/order"),
    # One sync comes before the cancel, and one before the new order.
    "replacements": Kind("binance", "POST /api/v3/order", most_syncs=2),
}


def place(kind: str, url: str, store: str, count: int) -> None:
    venue, symbol = KINDS[kind].venue, "ETH/USDT" if KINDS[kind].venue == "binance" else "ETH/USDT:USDT"
    exchange_id, config = ("binance", SPOT_ONLY) if venue == "binance" else ("binanceusdm", FUTURES_ONLY)
    exchange = tidegate.attach(client(exchange_id, {venue: url}, config=config), "memory")
    if kind == "watch":
        tidegate.attach(exchange, store)
    orders = None if kind == "watch" else tidegate.Orders(exchange, store)
    exchange.load_markets()
    bid = {"symbol": symbol, "side": "buy", "type": "limit", "amount": "0.1", "price": "1000"}
    if orders and kind in ("amendments", "replacements"):
        orders.place("quote", **bid)
    for number in range(count):
        print("placing", flush=True)
        if orders is None:
            exchange.create_order(symbol, "limit", "buy", 0.01, 1000)
        elif kind == "orders":
            orders.place(f"op-{number}", **bid)
        elif kind == "stops":
            orders.place(f"op-{number}", symbol, "sell", "stop_loss", "0.01", trigger_price="1000")
        elif kind == "batches":
            orders.place_batch([bid | {"operation": f"op-{number}-{level}"} for level in range(BATCH_SIZE)])
        else:
            orders.edit("quote", str(number), price=1001 + number % 2)
        time.sleep(PAUSE_SECONDS * (BATCH_SIZE if kind == "batches" else 1))


def syncs_before_placements(kind: str, scheme: str, count: int) -> collections.Counter[int]:
    """Counts requests by the syncs that they waited for. The first sets the files up, and is left out."""
    with tempfile.TemporaryDirectory() as folder, Simulator(KINDS[kind].venue) as venue:
        store = f"{scheme}:{folder}" + ("/journal.json" if scheme == "json" else "")
        log = Path(folder, "calls")
        strace = ["strace", "-fyo", log, "-e", "trace=fsync,fdatasync,write,sendto"]
        bot = [sys.executable, __file__, "--as-bot", kind, venue.url, store, str(count + 1)]
        subprocess.run([*strace, *bot], check=True, stdout=subprocess.DEVNULL)
        waits = re.findall(f'"placing(.*?)"{KINDS[kind].request}', log.read_text(), re.DOTALL)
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
    has_too_many = False
    runs = [(kind, "sqlite", 1 if kind in ("orders", "watch") else 5) for kind in KINDS]
    for kind, scheme, share in [*runs, ("orders", "json", 20)]:
        counts = syncs_before_placements(kind, scheme, arguments.placements // share)
        has_too_many |= scheme == "sqlite" and max(counts) > KINDS[kind].most_syncs
        print(f"| {kind} | {scheme} | {dict(sorted(counts.items()))} |", flush=True)

    print("\n| Store | Operations | Open | Decide | Record |\n|---|---|---|---|---|")
    for scheme, size in ("sqlite", 1000), ("sqlite", arguments.operations), ("json", 100), ("json", 1000):
        print(f"| {scheme} | {size:,} |", *(f"{ms:.3f} ms |" for ms in speeds(scheme, size)), flush=True)
    return int(has_too_many)


if __name__ == "__main__":
    sys.exit(main())
