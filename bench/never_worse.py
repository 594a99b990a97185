"""One ccxt bot's exit without Tidegate, under the hook and through the gateway, under the same faults.

Build first with `cargo build --release`, and install the Python package. The exit status is 1 if a cancel or
an exit fails that passed without Tidegate, or is over a second later, apart from the order watch's holds.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from rig import machine, parse_cases, print_table

# isort: split
from comparison import ARMS, CASES, MARKETS, Trial, Verdict, compare  # `rig` puts it on the path.

MOST_SECONDS_LATE = 1.0
COLUMNS = (
    *("Fault", "Arm", "Exits", "Worse than without Tidegate"),
    *("Most added", "Most added beyond the bounded holds", "Result"),
)


def row(case: str, arm: str, verdicts: Sequence[Verdict]) -> list[str]:
    worse = sum(bool(verdict.complaints(MOST_SECONDS_LATE)) for verdict in verdicts)
    return [
        *(case, arm, str(len(verdicts)), str(worse)),
        f"{max(verdict.later_seconds for verdict in verdicts):.2f} s",
        f"{max(verdict.unexcused_seconds for verdict in verdicts):.2f} s",
        "**missed**" if worse else "met",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venue", action="append", choices=MARKETS, help="may be repeated (default: all)")
    parser.add_argument("--client", choices=["sync", "async"], help="(default: both)")
    parser.add_argument("--seed", type=int, default=1, help="seeds the faults that are drawn at random")
    parser.add_argument("--at-once", type=int, default=40, help="how many runs go side by side")
    arguments, cases = parse_cases(parser, {name: name for name in CASES})
    if arguments.at_once < 1:
        parser.error("--at-once takes 1 or more")
    trials = [
        Trial(venue, case, client == "async", arguments.seed)
        # Kraken's runs are the longest, so they start first.
        for venue in reversed(MARKETS)
        for client in ([arguments.client] if arguments.client else ["sync", "async"])
        for case in cases
        if venue in (arguments.venue or MARKETS) and CASES[case].suits(MARKETS[venue])
    ]
    groups: dict[tuple[str, str], list[Verdict]] = {(case, arm): [] for case in cases for arm in ARMS[1:]}
    complaints = 0
    for verdict in compare(trials, arguments.at_once):
        groups[verdict.trial.case, verdict.arm].append(verdict)
        for complaint in verdict.complaints(MOST_SECONDS_LATE):
            complaints += 1
            print(complaint, file=sys.stderr)
    conditions = (
        f"{machine()} Seed {arguments.seed}, one-way delay 10 ms. Each exit reads a price, "
        "looks up and cancels an order, places a stop and closes the position. "
        "Times run from the decision to exit."
    )
    print_table(conditions, COLUMNS, (row(*key, verdicts) for key, verdicts in groups.items() if verdicts))
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
