"""Runs one ccxt bot without Tidegate, under the hook and through the gateway, under the same faults.

test_never_worse.py runs a sample of the cases, and bench/never_worse.py all of them.
"""

from .cases import CASES, MARKETS
from .judge import Verdict, compare
from .run import ARMS, Trial

__all__ = ["ARMS", "CASES", "MARKETS", "Trial", "Verdict", "compare"]
