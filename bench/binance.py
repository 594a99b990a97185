"""Real ccxt bots against a simulated Binance, with and without the gateway, as a Markdown table.

Build first with `cargo build --release`. All cases take about ten minutes. The exit status is 1 if the
gateway misses a target.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cases
from cases import Figure
from rig import NETWORK, Arm, machine, parse_cases, print_table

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
    for index, figure in enumerate(gated):
        title = str(case.__doc__) if index == 0 else ""
        yield [title, figure.name, without.get(figure.name, ""), figure.value, figure.target, figure.result]


def main() -> int:
    _, chosen = parse_cases(argparse.ArgumentParser(description=__doc__), BY_NAME)
    direct, gated = Arm(gated=False), Arm(gated=True)
    results = measure(chosen, [direct, gated])
    table = [row for case in chosen for row in rows(case, results[case, direct], results[case, gated])]
    columns = ["Case", "Figure", "ccxt alone", "With Tidegate", "Target", "Result"]
    print_table(f"{machine()} {NETWORK}", columns, table)
    return 0 if all(figure.met for case in chosen for figure in results[case, gated]) else 1


if __name__ == "__main__":
    sys.exit(main())
