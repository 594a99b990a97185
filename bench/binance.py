"""Real ccxt bots against a simulated Binance, with and without the gateway, as a Markdown table.

Build first with `cargo build --release`. All cases take about ten minutes. The exit status is 1 if the
gateway misses a target.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cases
from cases import Figure
from rig import CLOCK_OFFSET_MS, DELAY_MS, REAL_WINDOW_SECONDS, Arm, require_release_build

Case = Callable[[Arm], list[Figure]]
Results = dict[tuple[Case, Arm], list[Figure]]

ALL: list[Case] = [cases.six_bots, cases.cancels, cases.backlog, cases.candles, cases.outsider, cases.restart]
BY_NAME = {case.__name__.replace("_", "-"): case for case in ALL}


def rounds(chosen: Sequence[Case], arms: Sequence[Arm]) -> Iterator[Sequence[tuple[Case, Arm]]]:
    """Groups runs that may share the machine. Those with a target in milliseconds or seconds go apart."""
    timed = (cases.cancels, cases.candles)
    yield [(case, arm) for case in chosen if case not in timed for arm in arms]
    if cases.cancels in chosen:
        yield [(cases.cancels, arm) for arm in arms]
    if cases.candles in chosen:
        yield from ([(cases.candles, arm)] for arm in arms)


def measure(chosen: Sequence[Case], arms: Sequence[Arm]) -> Results:
    results: Results = {}
    for runs in filter(None, rounds(chosen, arms)):
        titles = dict.fromkeys(str(case.__doc__) for case, _ in runs)
        print(f"Running: {'; '.join(titles)}", file=sys.stderr)
        with ThreadPoolExecutor(len(runs)) as pool:
            pending = {(case, arm): pool.submit(case, arm) for case, arm in runs}
        results |= {run: future.result() for run, future in pending.items()}
    return results


def rows(case: Case, direct: Sequence[Figure], gated: Sequence[Figure]) -> Iterator[list[str]]:
    without = {figure.name: figure.value for figure in direct}
    for index, figure in enumerate(gated or direct):
        verdict = ("met" if figure.met else "**missed**") if gated and figure.target else ""
        title = str(case.__doc__) if index == 0 else ""
        with_gateway = figure.value if gated else "not run"
        yield [title, figure.name, without.get(figure.name, ""), with_gateway, figure.target, verdict]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(BY_NAME)} (default: all)")
    parser.add_argument("--direct-only", action="store_true", help="leave out the runs through the gateway")
    parser.add_argument(
        "--window",
        type=int,
        default=REAL_WINDOW_SECONDS,
        metavar="SECONDS",
        help="a shorter window with its share of the weight, for a quick check with --direct-only",
    )
    arguments = parser.parse_args()
    for name in set(arguments.cases) - set(BY_NAME):
        parser.error(f"there is no case {name!r}; choose from {', '.join(BY_NAME)}")
    if not 1 <= arguments.window <= REAL_WINDOW_SECONDS:
        parser.error(f"--window takes 1 to {REAL_WINDOW_SECONDS} seconds")
    if arguments.window != REAL_WINDOW_SECONDS and not arguments.direct_only:
        parser.error("--window needs --direct-only, because the gateway keeps to Binance's real windows")
    require_release_build(parser)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    chosen = [case for name, case in BY_NAME.items() if name in (arguments.cases or BY_NAME)]
    direct, gated = Arm(False, arguments.window), Arm(True, arguments.window)
    conditions = (
        f"ccxt {importlib.metadata.version('ccxt')}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores. "
        f"Windows of {arguments.window} s, one-way delay {DELAY_MS} ms, "
        f"venue clock {CLOCK_OFFSET_MS} ms ahead."
    )
    results = measure(chosen, [direct] if arguments.direct_only else [direct, gated])

    table = [["Case", "Figure", "ccxt alone", "With Tidegate", "Target", "Result"], ["---"] * 6]
    for case in chosen:
        table += rows(case, results[case, direct], results.get((case, gated), []))
    print(conditions, "", *(f"| {' | '.join(row)} |" for row in table), sep="\n")
    return 0 if all(figure.met for case in chosen for figure in results.get((case, gated), [])) else 1


if __name__ == "__main__":
    sys.exit(main())
