"""Runs one bot with and without Tidegate, under the same faults.

A ccxt bot runs under the hook and through the gateway, and a bot on another library under `tidegate run`.
test_never_worse.py runs a sample of the cases, and bench/never_worse.py all of them.
"""

from .cases import CASES, MARKETS
from .judge import Verdict, compare
from .libraries import LIBRARIES
from .run import Trial

__all__ = ["CASES", "LIBRARIES", "MARKETS", "Trial", "Verdict", "compare"]
