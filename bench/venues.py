"""Three real bots against each simulated OKX, Bybit, Bitget and Kraken, as a Markdown table.

Each case runs directly, through the gateway and under the hook. Build first with `cargo build --release`, and
install the Python package for the hook. All cases take about eight minutes. The exit status is 1 if the
gateway or the hook misses a target.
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
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import BOT_PATIENCE_SECONDS, CLOCK_OFFSET_MS, DELAY_MS, print_table, require_release_build
from venue_cases import CASES, ROUND_TRIP_MS, Case, share_used

# isort: split
from harness import OTHER_VENUES, Gateway, Process, Simulator, Stats  # `rig` puts it on the path.

ARMS = ("direct", "gateway", "hook")
# Each bids its own price. The order watch would make a hooked order wait for the reply to another bot's twin.
BOTS = {"bot-1": 1001, "bot-2": 1002, "bot-3": 1003}
LEAST_SHARE = 0.97
# Half of the longest window: the bursts with which it starts are over, and the next are yet to come.
WARM_UP_SECONDS = 5
STEADY_SECONDS = 35
COLUMNS = (
    *("Venue", "Client", "Window", "Arm", "Refusals", "Bans", "Stale signatures", "Nonce errors"),
    *("Failed calls (not sent)", "Share used of what the limit allows", "Result"),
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
        is_underused = min(self.shares.values()) < LEAST_SHARE and not self.case.shows_own_pace
        return self.arm != "direct" and (any(self.complaints) or is_underused)

    def row(self) -> list[str]:
        case = self.case
        client = "pybit" if case.uses_pybit else "ccxt"
        if case.turns_limiter_off and self.arm == "hook":
            client += ", limiter off"
        return [
            *(case.venue, client, case.shape or "as stated", self.arm),
            *(f"{count:,}" for count in self.complaints),
            f"{self.failures:,}" + (f" ({self.not_sent:,})" if self.arm == "gateway" else ""),
            ", ".join(f"{workload} {share:.1%}" for workload, share in self.shares.items()),
            "" if self.arm == "direct" else "**missed**" if self.missed else "met",
        ]


def set_up(case: Case, arm: str, cleanup: contextlib.ExitStack) -> tuple[Simulator, list[dict[str, Any]]]:
    """Starts a simulator and, in its arm, a gateway. Returns the former, and each bot's assignment."""
    flags = [f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}", f"--shape={case.shape or 'sliding'}"]
    venue = cleanup.enter_context(Simulator(case.venue, *flags))
    store = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
    gateway = cleanup.enter_context(Gateway(store, {case.venue: venue.url})) if arm == "gateway" else None
    shared = {
        "venue": case.venue,
        "symbol": case.symbol,
        "uses_pybit": case.uses_pybit,
        "turns_limiter_off": case.turns_limiter_off,
        "workloads": list(case.limits),
        "count": case.loops,
        "simulator_url": venue.url,
        "hook_store": f"sqlite:{store}" if arm == "hook" else None,
    }
    return venue, [
        shared | {"name": bot, "bid": bid, "gateway_bases": gateway and gateway.bases(bot)}
        for bot, bid in BOTS.items()
    ]


def run(cases: Sequence[Case], arm: str, seconds: int) -> Iterator[Result]:
    """Runs the cases side by side. Each has a simulator and a store of its own, and a bot in each process."""
    with contextlib.ExitStack() as cleanup:
        venues, assignments = zip(*(set_up(case, arm, cleanup) for case in cases), strict=True)
        command = [sys.executable, str(Path(__file__).with_name("venue_bots.py"))]
        # pybit's threads would hold up ccxt's event loop, so each client has processes of its own.
        by_client = [
            [n for n, case in enumerate(cases) if case.uses_pybit == pybit] for pybit in (False, True)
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
            process.write_line(str(WARM_UP_SECONDS + seconds + 1))
        time.sleep(WARM_UP_SECONDS)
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
            shares = {workload: share_used(name, start, end) for workload, name in case.limits.items()}
            yield Result(case, arm, shares, venue.stats(), count["failures"], count["not_sent"])


def rounds(venues: Sequence[str], arm: str) -> Iterator[list[Case]]:
    """The cases that may run side by side. Each bot's process has one event loop for all of a round."""
    cases = [case for case in CASES if case.venue in venues and not (case.uses_pybit and arm == "hook")]
    cases = [case for case in cases if arm == "hook" or not case.shows_own_pace]
    # A hooked call is signed on that loop while its permit is held, so other bursts would cost it budget.
    apart = venues if arm == "hook" else ["bybit"]
    yield [case for case in cases if case.venue not in apart]
    yield from ([case for case in cases if case.venue == venue] for venue in apart)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "venues", nargs="*", metavar="VENUE", help=f"{', '.join(OTHER_VENUES)} (default: all)"
    )
    parser.add_argument("--arm", action="append", choices=ARMS, help="may be repeated (default: all)")
    parser.add_argument("--seconds", type=int, default=STEADY_SECONDS, help="how long each case is judged")
    arguments = parser.parse_args()
    arguments.arm = [arm for arm in ARMS if arm in (arguments.arm or ARMS)]
    for name in set(arguments.venues) - set(OTHER_VENUES):
        parser.error(f"there is no venue {name!r}; choose from {', '.join(OTHER_VENUES)}")
    # The simulator remembers 16,384 charges, which Bybit's address makes in a little over two minutes.
    if not 1 <= arguments.seconds <= 120:
        parser.error("--seconds takes 1 to 120")
    if "hook" in arguments.arm and importlib.util.find_spec("tidegate") is None:
        parser.error("the hook needs the tidegate package; install it, or choose other arms with --arm")
    require_release_build(parser)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    clients = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("ccxt", "pybit"))
    conditions = (
        f"{clients}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores. "
        f"{len(BOTS)} bots on one key, judged for {arguments.seconds} s, one-way delay {DELAY_MS} ms. "
        f"A window allows its limit once in a period plus {ROUND_TRIP_MS} ms, and a counter what it drains. "
        f"The target is no complaint from the venue, and at least {LEAST_SHARE:.0%}."
    )
    results: list[Result] = []
    for arm in arguments.arm:
        for cases in filter(None, rounds(arguments.venues or OTHER_VENUES, arm)):
            print(f"Running {arm}: {', '.join(dict.fromkeys(case.venue for case in cases))}", file=sys.stderr)
            results += run(cases, arm, arguments.seconds)

    results.sort(key=lambda result: (OTHER_VENUES.index(result.case.venue), CASES.index(result.case)))
    print_table(conditions, COLUMNS, (result.row() for result in results))
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
