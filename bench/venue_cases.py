"""What venues.py runs, and how it judges the share of a limit that was used."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rig import DELAY_MS

# isort: split
from harness import Stats  # On the path only once `rig` is imported.

# All bots of a case use this key, and so share the account's limits as well as the address's.
KEY = "shared"
ROUND_TRIP_MS = sum(map(int, DELAY_MS.split("-")))


@dataclass(frozen=True)
class Case:
    """Workloads that draw on different limits, and so can run at once against one simulator."""

    venue: str
    symbol: str
    # Each workload, and the simulator's name for the limit that it should fill.
    limits: Mapping[str, str]
    # The calls that each bot keeps outstanding for each workload.
    loops: int
    # Empty where the venue states the shape.
    shape: str = ""
    uses_pybit: bool = False
    # Under the hook, a bot whose own limiter is on reads from Bybit no faster than that allowed. To fill the
    # pool it must turn the limiter off, or set `pace = "full"`.
    turns_limiter_off: bool = False
    # It shows what default settings give under the hook, and has no target for its share.
    shows_own_pace: bool = False


UNKNOWN_SHAPE = [
    Case(
        "okx",
        "ETH/USDT",
        {
            "book": "GET /market/books",
            "balance": f"GET /account/balance@{KEY}",
            "orders": f"POST /trade/order ETH-USDT@{KEY}",
        },
        loops=6,
    ),
    Case(
        "bitget",
        "ETH/USDT",
        {
            "book": "GET /v2/spot/market/orderbook",
            "balance": f"GET /v2/spot/account/assets@{KEY}",
            "orders": f"POST /v2/spot/trade/place-order@{KEY}",
        },
        loops=4,
    ),
    # Public calls have no limit on Kraken Futures, and the others share one.
    Case("kraken-futures", "ETH/USD:USD", {"positions": "derivatives"}, loops=4),
    Case("kraken-futures", "ETH/USD:USD", {"orders": "derivatives"}, loops=2),
]
# Books alone fill Bybit's limit for the address, which every other call needs too.
BYBIT = [
    Case("bybit", "ETH/USDT:USDT", {"book": "ip"}, loops=8),
    Case(
        "bybit",
        "ETH/USDT:USDT",
        {"positions": f"GET /position/list@{KEY}", "orders": f"POST /order/create futures@{KEY}"},
        loops=5,
    ),
]
# One key's calls must keep their order, so a read that waits would hold up the orders.
KRAKEN = [
    Case("kraken", "ETH/USD", {"book": "public", "balance": f"private@{KEY}"}, loops=1),
    Case("kraken", "ETH/USD", {"orders": f"engine XETHZUSD@{KEY}"}, loops=1),
]
CASES = [
    *(replace(case, shape=shape) for case in UNKNOWN_SHAPE for shape in ("fixed", "sliding")),
    *KRAKEN,
    *(replace(case, turns_limiter_off=True) for case in BYBIT),
    *(replace(case, shows_own_pace=True) for case in BYBIT),
    *(replace(case, symbol="ETHUSDT", uses_pybit=True) for case in BYBIT),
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
