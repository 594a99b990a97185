"""Three real bots with endless demand against each simulated venue, as a Markdown table.

The cases are the `loads` of the rows in tests/venue_table. Each runs directly, through the gateway and under
the hook. Build first with `cargo build --release`, and install the Python package for the hook. The exit
status is 1 if the gateway or the hook misses a target.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import BOT_PATIENCE_SECONDS, CLOCK_OFFSET_MS, DELAY_MS, print_table, require_release_build
from venue_cases import CASES, ROUND_TRIP_MS, Case

# isort: split
from harness import Gateway, Process, Simulator, Stats  # `rig` puts it on the path.
from venue_table import ROWS

ARMS = ("direct", "gateway", "hook")
# Each bids its own price. The order watch would make a hooked order wait for the reply to another bot's twin.
BOTS = {"bot-1": 1001, "bot-2": 1002, "bot-3": 1003}
VENUES = list(dict.fromkeys(case.venue for case in CASES))
SHORT_WINDOW_SECONDS = 10
# A case is judged for this many of its longest windows, and no less than this time.
STEADY_WINDOWS, STEADY_SECONDS = 3, 35
COLUMNS = (
    *("Venue", "Client", "Window", "Arm", "Refusals", "Bans", "Stale signatures", "Nonce errors"),
    *("Failed calls (not sent)", "Share used of what the limit allows", "Target", "Result"),
)


@dataclass(frozen=True)
class Result:
    case: Case
    arm: str
    shares: dict[str, float]
    # From the simulator's start, so the loading of markets and the first burst are judged too.
    totals: Stats
    failures: int
    not_sent: int

    @property
    def complaints(self) -> list[int]:
        totals = self.totals
        return [totals["refused"], totals["bans"], totals["stale_signatures"], totals["nonce_errors"]]

    @property
    def missed(self) -> bool:
        load = self.case.load
        is_underused = min(self.shares.values()) < load.least_share and not load.shows_own_pace
        return self.arm != "direct" and (any(self.complaints) or is_underused)

    def row(self) -> list[str]:
        case = self.case
        client = "pybit" if case.load.uses_pybit else "ccxt"
        if case.load.turns_limiter_off and self.arm == "hook":
            client += ", limiter off"
        return [
            *(case.venue, client, case.shape or "as stated", self.arm),
            *(f"{count:,}" for count in self.complaints),
            f"{self.failures:,}" + (f" ({self.not_sent:,})" if self.arm == "gateway" else ""),
            ", ".join(f"{workload} {share:.1%}" for workload, share in self.shares.items()),
            "" if self.arm == "direct" or case.load.shows_own_pace else f"{case.load.least_share:.0%}",
            "" if self.arm == "direct" else "**missed**" if self.missed else "met",
        ]


def set_up(case: Case, arm: str, cleanup: contextlib.ExitStack) -> tuple[Simulator, list[dict[str, Any]]]:
    """Starts a simulator and, in its arm, a gateway. Returns the former, and each bot's assignment."""
    flags = [f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}", f"--shape={case.shape or 'sliding'}"]
    venue = cleanup.enter_context(Simulator(case.venue, *flags, *case.load.flags))
    store = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
    gateway = cleanup.enter_context(Gateway(store, venue.bases)) if arm == "gateway" else None
    shared = {
        "venue": case.venue,
        "symbol": case.load.symbol or ROWS[case.venue].symbols[0],
        "amount": case.load.amount,
        "uses_pybit": case.load.uses_pybit,
        "turns_limiter_off": case.load.turns_limiter_off,
        "workloads": list(case.load.limits),
        "count": case.load.loops,
        "simulator_url": venue.url,
        "simulator_bases": venue.bases,
        "hook_store": f"sqlite:{store}" if arm == "hook" else None,
    }
    return venue, [
        shared | {"name": bot, "bid": bid, "gateway_bases": gateway and gateway.bases(bot)}
        for bot, bid in BOTS.items()
    ]


def run(cases: Sequence[Case], arm: str, seconds: int | None) -> Iterator[Result]:
    """Runs the cases side by side. Each has a simulator and a store of its own, and a bot in each process."""
    window = max(SHORT_WINDOW_SECONDS, *(case.load.window_seconds for case in cases))
    # After half of a window, the bursts with which it starts are over, and the next are yet to come.
    warm_up, seconds = window / 2, seconds or max(STEADY_SECONDS, STEADY_WINDOWS * window)
    with contextlib.ExitStack() as cleanup:
        venues, assignments = zip(*(set_up(case, arm, cleanup) for case in cases), strict=True)
        command = [sys.executable, str(Path(__file__).with_name("venue_bots.py"))]
        # pybit's threads would hold up ccxt's event loop, so each client has processes of its own.
        by_client = [
            [n for n, case in enumerate(cases) if case.load.uses_pybit == pybit] for pybit in (False, True)
        ]
        crews = [(bot, numbers) for bot in range(len(BOTS)) for numbers in by_client if numbers]
        processes = [
            cleanup.enter_context(Process([*command, json.dumps([assignments[n][bot] for n in numbers])]))
            for bot, numbers in crews
        ]
        for process in processes:
            process.read_line(BOT_PATIENCE_SECONDS)
        for process in processes:
            # The bots go on a little longer than they are judged, so that their demand never ends.
            process.write_line(str(warm_up + seconds + 1))
        time.sleep(warm_up)
        before = [venue.stats() for venue in venues]
        time.sleep(seconds)
        after = [venue.stats() for venue in venues]
        counts = [Counter[str]() for _ in cases]
        for process, (_, numbers) in zip(processes, crews, strict=True):
            for number, report in zip(
                numbers, json.loads(process.read_line(BOT_PATIENCE_SECONDS)), strict=True
            ):
                counts[number].update(report)
        for case, venue, start, end, count in zip(cases, venues, before, after, counts, strict=True):
            yield Result(
                case, arm, case.shares(start, end), venue.stats(), count["failures"], count["not_sent"]
            )


def rounds(venues: Sequence[str], arm: str, at_once: int) -> Iterator[list[Case]]:
    """The cases that may run side by side. Each bot's process has one event loop for all of a round."""
    groups: dict[tuple[int, str], list[Case]] = defaultdict(list)
    for case in CASES:
        if case.venue in venues and case.runs_in(arm):
            window = case.load.window_seconds
            # A hooked call is signed on that loop while its permit is held, so other venues' bursts would
            # cost it a noticeable part of a short window.
            is_alone = case.load.needs_the_cpu or (arm == "hook" and window <= SHORT_WINDOW_SECONDS)
            groups[max(window, SHORT_WINDOW_SECONDS), case.venue if is_alone else ""].append(case)
    for group in groups.values():
        yield from (group[start : start + at_once] for start in range(0, len(group), at_once))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venues", nargs="*", metavar="VENUE", help=f"{', '.join(VENUES)} (default: all)")
    parser.add_argument("--arm", action="append", choices=ARMS, help="may be repeated (default: all)")
    parser.add_argument("--seconds", type=int, help="how long each case is judged (default: by its window)")
    parser.add_argument("--at-once", type=int, default=10, help="how many cases may run side by side")
    arguments = parser.parse_args()
    arguments.arm = [arm for arm in ARMS if arm in (arguments.arm or ARMS)]
    for name in set(arguments.venues) - set(VENUES):
        parser.error(f"there is no venue {name!r}; choose from {', '.join(VENUES)}")
    # The simulator remembers 16,384 charges, which Bybit's address makes in a little over two minutes.
    if arguments.seconds is not None and not 1 <= arguments.seconds <= 120:
        parser.error("--seconds takes 1 to 120")
    if arguments.at_once < 1:
        parser.error("--at-once takes 1 or more")
    if "hook" in arguments.arm and importlib.util.find_spec("tidegate") is None:
        parser.error("the hook needs the tidegate package; install it, or choose other arms with --arm")
    require_release_build(parser)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    clients = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("ccxt", "pybit"))
    length = (
        f"{arguments.seconds} s"
        if arguments.seconds
        else f"{STEADY_WINDOWS} windows or at least {STEADY_SECONDS} s"
    )
    conditions = (
        f"{clients}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores. "
        f"{len(BOTS)} bots on one key, judged for {length}, one-way delay {DELAY_MS} ms. "
        f"A window allows its limit once in a period plus {ROUND_TRIP_MS} ms, and a counter what it drains. "
        "A case meets its target only with no complaint from the venue."
    )
    results: list[Result] = []
    for arm in arguments.arm:
        for cases in rounds(arguments.venues or VENUES, arm, arguments.at_once):
            print(f"Running {arm}: {', '.join(dict.fromkeys(case.venue for case in cases))}", file=sys.stderr)
            results += run(cases, arm, arguments.seconds)

    results.sort(key=lambda result: CASES.index(result.case))
    print_table(conditions, COLUMNS, (result.row() for result in results))
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
