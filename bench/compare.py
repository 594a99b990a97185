"""Tidegate beside its peers, each comparison in one run, as Markdown tables.

Build first with `cargo build --release`, and `pip install . --requirement bench/requirements.txt`. The
gateway's case needs nginx and wrk. All take about eight minutes. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import sys

import gateway
import protection
import speed
from rig import parse_cases

BY_NAME = {
    "rust": speed.rust,
    "python": speed.python,
    "hook": speed.hook,
    "gateway": gateway.compare,
    "protection": protection.compare,
}

if __name__ == "__main__":
    _, chosen = parse_cases(argparse.ArgumentParser(description=__doc__), BY_NAME)
    results = [compare() for compare in chosen]
    sys.exit(0 if all(results) else 1)
