"""What the benchmark measures. Each case runs unchanged with and without the gateway."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rig import WINDOW_SECONDS, Arm, Windows, rigged

CANCELS_PER_SECOND = 3
BACKLOG_CALLS = 200
BACKLOG_CANCELS = 10
BURST_CALLS = 300
BURST_RUNS = 5
BAN_SECONDS = 600
# Long enough for a call in flight to land, at the longest simulated delay.
SETTLE_SECONDS = 0.5


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    met: bool = True

    @property
    def result(self) -> str:
        return ("met" if self.met else "**missed**") if self.target else ""


def none_of(name: str, count: int) -> Figure:
    return Figure(name, f"{count:,}", "0", count == 0)


def all_of(name: str, count: int, total: int) -> Figure:
    return Figure(name, f"{count:,} of {total:,}", "all", count == total)


def share(name: str, weight: int, windows: Windows, least: float | None = None) -> Figure:
    fraction = weight / sum(window["limit"] for window in windows)
    if least is None:
        return Figure(name, f"{fraction:.1%}")
    return Figure(name, f"{fraction:.1%}", f"at least {least:.0%}", fraction >= least)


def used(windows: Windows) -> int:
    return sum(window["used"] for window in windows)


def p99(samples: Sequence[float]) -> float:
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def six_bots(arm: Arm) -> list[Figure]:
    """Six bots, endless demand"""
    with rigged(arm) as rig:
        names = rig.add_readers(6)
        windows = rig.run_windows(3).windows
        stats = rig.venue.stats()
    smallest = min(sum(window["by_bot"].get(name, 0) for window in windows) for name in names)
    return [
        share("Weight used over 3 windows", used(windows), windows, 0.98),
        share("Smallest bot's share of the budget", smallest, windows, 0.10),
        none_of("429 replies", stats["refused"]),
        none_of("418 replies", stats["bans"] + stats["sent_into_ban"]),
    ]


def cancels(arm: Arm) -> list[Figure]:
    """Cancels while reads saturate the budget"""
    count = CANCELS_PER_SECOND * 2 * WINDOW_SECONDS
    with rigged(arm) as rig:
        rig.add_bot("canceller", "canceller", count=count)
        rig.add_readers(3)
        run = rig.run_windows(2)
        stats = rig.venue.stats()
    own, twins = run.reports[0]["overheads_ms"], run.reports[0]["twin_overheads_ms"]
    figures = [
        share("Weight used over 2 windows", used(run.windows), run.windows),
        all_of("Cancels that passed", stats["cancels"] - len(twins), count),
    ]
    if own and twins:
        added_ms = p99(own) - p99(twins)
        for name, samples in ("Round trip outside the venue", own), ("The same for direct twins", twins):
            figures.append(
                Figure(f"{name}, p50 / p99", f"{statistics.median(samples):.1f} / {p99(samples):.1f} ms")
            )
        figures.append(
            Figure("Added by the gateway at p99", f"{added_ms:.1f} ms", "at most 5 ms", added_ms <= 5)
        )
    elif arm.gated:
        figures.append(Figure("Added by the gateway at p99", "not measured", "at most 5 ms", met=False))
    return figures


def backlog(arm: Arm) -> list[Figure]:
    """Cancels behind the bot's own downloads"""
    with rigged(arm) as rig:
        rig.add_bot("downloader", "downloader", count=BACKLOG_CANCELS, backlog=BACKLOG_CALLS)
        seconds = rig.run_windows(1).reports[0]["cancel_seconds"]
        passed = rig.venue.stats()["cancels"]
    times = f"{statistics.median(seconds):.2f} / {max(seconds):.2f} s" if seconds else "none passed"
    return [
        all_of("Cancels that passed", passed, BACKLOG_CANCELS),
        Figure(f"End to end with {BACKLOG_CALLS} calls queued, median / worst", times),
    ]


def candles(arm: Arm) -> list[Figure]:
    """300 candle calls from cold"""
    seconds, failures = [], 0
    for seed in range(BURST_RUNS):
        with rigged(arm, f"--seed={seed}") as rig:
            rig.add_bot("scanner", "scanner", count=BURST_CALLS)
            [report] = rig.run(0)
        seconds.append(report["seconds"])
        failures += report["failures"]
    median = statistics.median(seconds)
    return [
        Figure(f"Time, median of {BURST_RUNS} runs", f"{median:.2f} s", "under 1 s", median < 1),
        Figure("Slowest run", f"{max(seconds):.2f} s"),
        none_of("Failed calls", failures),
    ]


def outsider(arm: Arm) -> list[Figure]:
    """An outsider takes 20% of the budget"""
    with rigged(arm, "--outsider=20") as rig:
        rig.add_readers(3)
        first, *later = rig.run_windows(3).windows
        bans = rig.venue.stats()["bans"]
    return [
        Figure("429 replies in the first window", f"{first['refused']:,}"),
        none_of("429 replies in the next 2, the outsider's too", sum(window["refused"] for window in later)),
        share("Weight used in all, in those 2", used(later), later, 0.95),
        none_of("Bans", bans),
    ]


@dataclass(frozen=True)
class Restart:
    sent_before: int
    tried_after: int
    sent_after: int


def restart_in_a_ban(arm: Arm) -> Restart:
    with rigged(arm) as rig:
        rig.add_readers(2)
        rig.start(BAN_SECONDS)
        time.sleep(2)
        rig.venue.ban(BAN_SECONDS)
        # Longer than the gateway holds a call, so that one has met the ban even if the budget was spent.
        time.sleep(10)
        rig.crash()
        time.sleep(SETTLE_SECONDS)
        before = rig.venue.stats()["sent_into_ban"]
        rig.add_readers(2)
        attempts = sum(report["failures"] for report in rig.run(10))
        time.sleep(SETTLE_SECONDS)
        after = rig.venue.stats()["sent_into_ban"] - before
    return Restart(before, attempts, after)


def restart(arm: Arm) -> list[Figure]:
    """`kill -9` and restart during a ban"""
    run = restart_in_a_ban(arm)
    return [
        Figure("Calls that met the ban before the kill", f"{run.sent_before:,}"),
        Figure("Calls that the restarted bots tried", f"{run.tried_after:,}", "some", run.tried_after > 0),
        none_of("Calls sent into the ban after the restart", run.sent_after),
    ]
