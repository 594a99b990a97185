"""What venues.py runs, and how it judges the share of a limit that was used."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from rig import DELAY_MS

# isort: split
from harness import Stats  # On the path only once `rig` is imported.
from venue_table import ROWS
from venue_table.row import FULLEST, Load

# All bots of a case use this key, and so share the account's limits as well as the address's.
KEY = "shared"
ROUND_TRIP_MS = sum(map(int, DELAY_MS.split("-")))


@dataclass(frozen=True)
class Case:
    """One of the loads in a venue's row, against one shape of window."""

    venue: str
    load: Load
    # Empty where the venue states the shape.
    shape: str

    def runs_in(self, arm: str) -> bool:
        if arm == "hook":
            return not self.load.uses_pybit
        return not self.load.shows_own_pace and (arm == "direct" or ROWS[self.venue].has("base_url"))

    def shares(self, before: Stats, after: Stats) -> dict[str, float]:
        """For each workload, the share used of the limit that it should fill."""

        def share(name: str) -> float:
            names = after["limits"] if name == FULLEST else [name.replace("{account}", account)]
            return max((share_used(each, before, after) for each in names), default=0.0)

        account = ROWS[self.venue].account(KEY)
        return {workload: share(name) for workload, name in self.load.limits.items()}


CASES = [
    Case(venue, load, shape) for venue, row in ROWS.items() for load in row.loads for shape in load.shapes
]


def share_used(name: str, before: Stats, after: Stats) -> float:
    """The share used, between two moments, of what the named limit allows.

    A bucket allows what it drains. A window allows its size once in a period and a round trip, since a
    limiter that is never refused has to count each call from its reply.
    """
    if name not in after["limits"]:
        return 0.0
    limit, start_ms, end_ms = after["limits"][name], before["now_ms"], after["now_ms"]
    size, period_ms = limit["size"], limit["period_ms"]
    charges = [(at_ms, cost) for at_ms, cost in limit["accepted"] if start_ms < at_ms <= end_ms]
    accepted = sum(cost for _, cost in charges)
    if limit["shape"] == "bucket":
        level_before = before["limits"][name]["level"] if name in before["limits"] else 0.0
        drained = accepted + level_before - limit["level"] if charges else 0.0
        return max(drained, 0.0) / (size * (end_ms - start_ms) / period_ms)

    allowed_per_ms = size / (period_ms + ROUND_TRIP_MS)
    units_ms = [at_ms for at_ms, cost in charges for _ in range(round(cost))]
    # Calls come in bursts, and a plain count would gain or lose a whole one at either end. The time that
    # each unit takes to be used again has no such error, provided that calls went on from end to end.
    turns_ms = [later - earlier for earlier, later in zip(units_ms, units_ms[round(size) :], strict=False)]
    if len(turns_ms) >= size and max(units_ms[0] - start_ms, end_ms - units_ms[-1]) <= size / allowed_per_ms:
        return size / statistics.fmean(turns_ms) / allowed_per_ms
    return accepted / (end_ms - start_ms) / allowed_per_ms
