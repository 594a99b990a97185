"""Fails if a line of a baseline in api/ is gone or has changed, or if something public is not there yet."""

import argparse
import sys
from collections.abc import Callable, Iterable

from harness import ROOT

from . import baseline, gateway, program, python, rust, settings

SURFACES: dict[str, Callable[[], Iterable[str]]] = {
    "gateway": gateway.lines,
    "json": gateway.json_lines,
    "program": program.lines,
    "python": python.lines,
    "rust": rust.lines,
    "settings": settings.lines,
    "venues": settings.venue_lines,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/api", description=__doc__)
    parser.set_defaults(change=baseline.check)
    modes = parser.add_mutually_exclusive_group()
    for flag, change, does in [
        ("--update", baseline.update, "add what is new to the baselines"),
        ("--rewrite", baseline.rewrite, "also drop what is gone: only for a change that breaks no user"),
    ]:
        modes.add_argument(flag, dest="change", action="store_const", const=change, help=does)
    parser.add_argument("--only", action="append", choices=SURFACES, help="leave out the other baselines")
    arguments = parser.parse_args()

    complaints = []
    for name in arguments.only or SURFACES:
        complaints += arguments.change(ROOT / "api" / f"{name}.txt", set(SURFACES[name]()))
    print("\n\n".join(complaints) or "Everything that is public is as the baselines say.")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
