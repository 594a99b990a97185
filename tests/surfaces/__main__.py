"""Fails if something that a baseline in api/ promises is gone or has changed."""

import argparse
import sys

from harness import ROOT

from . import baseline, gateway, program, python, rust, settings

SURFACES = {
    "gateway": gateway.facts,
    "json": gateway.json_facts,
    "program": program.facts,
    "python": python.facts,
    "rust": rust.facts,
    "settings": settings.facts,
    "venues": settings.venue_facts,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/api", description=__doc__)
    parser.add_argument("--update", action="store_true", help="add what the user docs show to the baselines")
    parser.add_argument("--only", action="append", choices=SURFACES, help="leave out the other baselines")
    arguments = parser.parse_args()

    broken = []
    for name in arguments.only or SURFACES:
        file, facts = ROOT / "api" / f"{name}.txt", list(SURFACES[name]())
        if arguments.update:
            baseline.update(file, facts)
        broken += [f"  api/{file.name}: {promise}" for promise in baseline.broken(file, facts)]
    if broken:
        print("These are gone or have changed; see docs/compatibility.md:", *broken, sep="\n")
        return 1
    print("The build has everything that the baselines promise.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
