"""One bot's exit with and without Tidegate, under the same faults, on ccxt, python-binance and pybit.

Build first with `cargo build --release`, and install the Python package. The exit status is 1 if a cancel or
an exit fails that passed without Tidegate, or is over a second later, apart from the order watch's holds.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rig import machine, parse_cases, print_table

# isort: split
from comparison import CASES, LIBRARIES, MARKETS, Trial, Verdict, compare  # `rig` puts it on the path.

MOST_SECONDS_LATE = 1.0
# A run with real host names starts interpreters of its own, and so takes the CPU of this many others.
REAL_HOSTS_COST = 6
COLUMNS = (
    *("Fault", "Library", "Arm", "Exits", "Worse than without Tidegate"),
    *("Most added", "Most added beyond the bounded holds", "Result"),
)


def row(case: str, library: str, arm: str, verdicts: Sequence[Verdict]) -> list[str]:
    worse = sum(bool(verdict.complaints(MOST_SECONDS_LATE)) for verdict in verdicts)
    return [
        *(case, library, arm, str(len(verdicts)), str(worse)),
        f"{max(verdict.later_seconds for verdict in verdicts):.2f} s",
        f"{max(verdict.unexcused_seconds for verdict in verdicts):.2f} s",
        "**missed**" if worse else "met",
    ]


def verdicts_of(trials: Sequence[Trial], at_once: int) -> Iterator[Verdict]:
    yield from compare([trial for trial in trials if not trial.has_real_hosts], at_once)
    yield from compare([trial for trial in trials if trial.has_real_hosts], at_once // REAL_HOSTS_COST or 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venue", action="append", choices=MARKETS, help="may be repeated (default: all)")
    parser.add_argument(
        "--library", action="append", choices=LIBRARIES, help="may be repeated (default: all)"
    )
    parser.add_argument("--client", choices=["sync", "async"], help="(default: both)")
    parser.add_argument("--seed", type=int, default=1, help="seeds the faults that are drawn at random")
    parser.add_argument("--at-once", type=int, default=40, help="how many runs go side by side")
    arguments, cases = parse_cases(parser, {name: name for name in CASES})
    if arguments.at_once < 1:
        parser.error("--at-once takes 1 or more")
    trials = [
        Trial(venue, case, client == "async", arguments.seed, library)
        for library in arguments.library or LIBRARIES
        # The runs on venues with tiers are the longest, so they start first.
        for venue in sorted(MARKETS, key=lambda venue: MARKETS[venue].row.tier is None)
        for client in ([arguments.client] if arguments.client else ["sync", "async"])
        for case in cases
        if venue in (arguments.venue or MARKETS)
    ]
    trials = [trial for trial in trials if trial.is_possible]
    if not trials:
        parser.error("no trial has that library, venue, client and case")
    groups: dict[tuple[str, str, str], list[Verdict]] = defaultdict(list)
    complaints = 0
    for verdict in verdicts_of(trials, arguments.at_once):
        groups[verdict.trial.case, verdict.trial.library, verdict.arm].append(verdict)
        for complaint in verdict.complaints(MOST_SECONDS_LATE):
            complaints += 1
            print(complaint, file=sys.stderr)
    conditions = (
        f"{machine()} Seed {arguments.seed}, one-way delay 10 ms. Each exit reads a price, "
        "looks up and cancels an order, places a stop and closes the position. "
        "Times run from the decision to exit."
    )
    in_order = sorted(groups, key=lambda key: cases.index(key[0]))
    print_table(conditions, COLUMNS, (row(*key, groups[key]) for key in in_order))
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
