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
from ._errors import Error, EventConflict, OrderConflict, StaleEvent
from ._guard import Decision, Guard
from ._limiter import Limiter
from ._monitor import Monitor
from ._native import VERSION as _VERSION
from ._native import Attempt, Backoff, Breaker, Config, ManualClock, Outcome, Pool, Route
from ._orders import AsyncOrders, Order, Orders
from ._permit import Acquisition, Permit
from ._retry import GaveUp, Retry
from ._snapshot import (
    BanSnapshot,
    BotSnapshot,
    BreakerSnapshot,
    CallCounts,
    Notice,
    PoolSnapshot,
    QueueSnapshot,
    Snapshot,
    UsageSnapshot,
    WaitSnapshot,
)
from ._store import Store

__version__ = _VERSION
__all__ = [
    "Acquisition",
    "AsyncOrders",
    "Attempt",
    "Backoff",
    "BanSnapshot",
    "BotSnapshot",
    "Breaker",
    "BreakerSnapshot",
    "CallCounts",
    "Config",
    "Decision",
    "Error",
    "EventConflict",
    "GaveUp",
    "Guard",
    "Limiter",
    "ManualClock",
    "Monitor",
    "Notice",
    "Order",
    "OrderConflict",
    "Orders",
    "Outcome",
    "Permit",
    "Pool",
    "PoolSnapshot",
    "QueueSnapshot",
    "Retry",
    "Route",
    "Snapshot",
    "StaleEvent",
    "Store",
    "UsageSnapshot",
    "WaitSnapshot",
    "attach",
    "detach",
]
