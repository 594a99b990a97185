"""Keeps trading bots inside an exchange's API limits while they use nearly all of the budget.

For ccxt, one line is enough:

    tidegate.attach(exchange)

For any other client, ask a `Limiter` before each request:

    limiter = tidegate.Limiter("binance")
    with limiter.acquire("GET", "/api/v3/depth?symbol=BTCUSDT") as permit:
        reply = ...  # Sign and send here, after the wait.
        permit.finish(reply.status_code, reply.headers, reply.content)
"""

from ._attach import attach, detach
from ._errors import Error
from ._limiter import Limiter
from ._monitor import Monitor
from ._native import VERSION as _VERSION
from ._native import Attempt, Backoff, Breaker, Config, ManualClock, Outcome, Pool, Route
from ._permit import Acquisition, Permit
from ._snapshot import BanSnapshot, BotSnapshot, BreakerSnapshot, Notice, PoolSnapshot, Snapshot
from ._store import Store

__version__ = _VERSION
__all__ = [
    "Acquisition",
    "Attempt",
    "Backoff",
    "BanSnapshot",
    "BotSnapshot",
    "Breaker",
    "BreakerSnapshot",
    "Config",
    "Error",
    "Limiter",
    "ManualClock",
    "Monitor",
    "Notice",
    "Outcome",
    "Permit",
    "Pool",
    "PoolSnapshot",
    "Route",
    "Snapshot",
    "Store",
    "attach",
    "detach",
]
