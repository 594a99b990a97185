"""Budget used, refusals, cancel delay and a restart in a ban: the same bots under each limiter."""

from __future__ import annotations

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cases import BACKLOG_CALLS, restart_in_a_ban, used
from limiters import LIMITERS
from rig import NETWORK, WINDOW_SECONDS, Arm, machine, print_table, rigged

WINDOWS = 2
CANCELS = 10
LEAST_SHARE = 0.95
LONGEST_CANCEL_SECONDS = 0.5
COLUMNS = [
    *("Limiter", "Bots", "Budget used", "429s and 418s", "Cancels that passed", "Cancel, median and worst"),
    *("Sent into a ban after a restart", "Good at"),
]


@dataclass(frozen=True)
class Load:
    share: float
    refusals: int
    cancel_seconds: list[float]


def under_load(limiter: str, bots: int) -> Load:
    """One bot cancels now and then behind its own downloads. Any others read without end."""
    with rigged(Arm(gated=False, limiter=limiter)) as rig:
        rig.add_bot("downloader", "downloader", count=CANCELS, backlog=BACKLOG_CALLS)
        rig.add_readers(bots - 1)
        run = rig.run_windows(WINDOWS)
        stats = rig.venue.stats()
    share = used(run.windows) / sum(window["limit"] for window in run.windows)
    refusals = stats["refused"] + stats["bans"] + stats["sent_into_ban"]
    return Load(share, refusals, run.reports[0]["cancel_seconds"])


def row(limiter: str, bots: int, load: Load, into_ban: int) -> tuple[list[str], bool]:
    times = load.cancel_seconds
    goods = [
        load.share >= LEAST_SHARE,
        load.refusals == 0,
        len(times) == CANCELS and max(times) <= LONGEST_CANCEL_SECONDS,
        into_ban == 0,
    ]
    delay = f"{statistics.median(times):.2f} and {max(times):.2f} s" if times else ""
    figures = [
        f"{load.share:.1%}",
        f"{load.refusals:,}",
        f"{len(times)} of {CANCELS}",
        delay,
        f"{into_ban:,}",
    ]
    return [limiter, str(bots), *figures, f"{sum(goods)} of 4"], all(goods)


def compare() -> bool:
    """Returns whether Tidegate, and only Tidegate, is good at all four."""
    runs = [(limiter, bots) for bots in (1, 3) for limiter in LIMITERS]
    with ThreadPoolExecutor(len(runs)) as pool:
        restarts = list(pool.map(lambda limiter: restart_in_a_ban(Arm(False, limiter)), LIMITERS))
        # So that every run is ready for the same window.
        time.sleep(-time.time() % WINDOW_SECONDS)
        loads = list(pool.map(lambda run: under_load(*run), runs))
    into_ban = {limiter: restart.sent_after for limiter, restart in zip(LIMITERS, restarts, strict=True)}
    rows = [row(*run, load, into_ban[run[0]]) for run, load in zip(runs, loads, strict=True)]
    good = f"Good: {LEAST_SHARE:.0%} used, no refusal, cancels in {LONGEST_CANCEL_SECONDS} s, none sent."
    print_table(f"{machine()} {NETWORK} {good}", COLUMNS, [cells for cells, _ in rows])
    return all(is_good == (cells[0] == "Tidegate") for cells, is_good in rows)
