"""The budget of a host that has no venue file: ccxt's own pace, for each key.

A call costs the milliseconds that ccxt's throttle would leave after it. The pools are then the same whatever
`rateLimit` is, so an exchange may change that as it runs, and bots that disagree about it can share a key.
"""

from typing import Any

from .._native import Pool
from .internals import Request

# How far a bot may run ahead of the pace. This absorbs late wake-ups, which would otherwise slow it down.
_SLACK_MS = 100
# A costly call needs only this much room, and the rest becomes a debt. No two such calls fit at once.
_MOST_HELD_MS = 60

POOLS = {
    # The pace falls on refusals and comes back, but never passes ccxt's, which may be a published limit.
    "rate": Pool(
        _SLACK_MS,
        1,
        shape="bucket",
        refill=1000,
        per_account=True,
        cooldown=1,
        adaptive=(_SLACK_MS / 10, _SLACK_MS, _SLACK_MS / 20),
        generic_headers=True,
    ),
    # Cancels and exits wait only for each other. They are charged to `rate` afterwards, which slows other
    # calls.
    "exits": Pool(_SLACK_MS, 1, shape="bucket", refill=1000, per_account=True, cooldown=1),
}


def costs(request: Request, *, is_urgent: bool) -> tuple[dict[str, float], dict[str, float]]:
    """What a call holds while it waits, and what it finally costs. A cancel or an exit `is_urgent`."""
    is_paced_by_ccxt = has_custom_throttle(request.exchange) and not is_urgent
    cost = 0.0 if is_paced_by_ccxt else request.throttle_seconds() * 1000
    held = min(cost, _MOST_HELD_MS)
    if is_urgent:
        return {"rate": 0, "exits": held}, {"rate": cost, "exits": cost}
    return {"rate": held, "exits": 0}, {"rate": cost, "exits": 0}


def has_custom_throttle(exchange: Any) -> bool:
    """Whether an async throttle has been set to allow bursts, which only that throttle can reproduce."""
    bucket = {} if exchange.synchronous else exchange.tokenBucket or {}
    return bool(bucket.get("algorithm", "leakyBucket") != "leakyBucket" or bucket.get("capacity", 1) > 1)
