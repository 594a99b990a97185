"""Keeps trading bots inside an exchange's API limits while they use nearly all of the budget.

For ccxt, one line is enough:

    tidegate.attach(exchange)

For any other client, ask a `Limiter` before each request:

    limiter = tidegate.Limiter("binance")
    with limiter.acquire("GET", "/api/v3/depth?symbol=BTCUSDT") as permit:
        reply = ...  # Sign and send here, after the wait.
        permit.finish(reply.status_code, reply.headers, reply.content)
"""

from ._api.errors import Error, EventConflict, OrderConflict, StaleEvent
from ._api.feed import Feed, FeedEvent, Source
from ._api.guard import Decision, Guard
from ._api.limiter import Limiter
from ._api.monitor import Monitor
from ._api.orders import AsyncOrders, Orders
from ._api.permit import Acquisition, Permit
from ._api.retry import GaveUp, Retry
from ._api.snapshot import (
    BanSnapshot,
    BotSnapshot,
    BreakerSnapshot,
    CallCounts,
    Notice,
    PoolSnapshot,
    Problem,
    QueueSnapshot,
    Snapshot,
    UsageSnapshot,
    WaitSnapshot,
)
from ._api.store import Store
from ._attach import attach, detach
from ._ccxt.orders.runner import Order
from ._native import VERSION as _VERSION
from ._native import Attempt, Backoff, Breaker, Config, ManualClock, Outcome, Pool, Route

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
    "Feed",
    "FeedEvent",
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
    "Problem",
    "QueueSnapshot",
    "Retry",
    "Route",
    "Snapshot",
    "Source",
    "StaleEvent",
    "Store",
    "UsageSnapshot",
    "WaitSnapshot",
    "attach",
    "detach",
]
