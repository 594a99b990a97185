"""Keeps an async exchange's reads from taking every connection.

aiohttp gives ccxt 100. Without its throttle, 500 reads that have budget would all be signed and then queue
for one, and a cancel would wait behind them. So reads wait here, unsigned. Orders and cancels never do.
"""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager

from . import _native

_CONNECTIONS_FOR_READS = 80
_READS_IN_A_LANE = 64
# Enough to spend any venue's budget, and few enough that their replies do not hold up the event loop.
_DOWNLOADS_IN_A_LANE = 16

Seat = AbstractAsyncContextManager[object]


class Seats:
    """Those of one exchange, on one event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._connections = asyncio.Semaphore(_CONNECTIONS_FOR_READS)
        self._turnstile = asyncio.Lock()
        self._lanes: weakref.WeakValueDictionary[object, asyncio.Semaphore] = weakref.WeakValueDictionary()

    def needed_for(self, limiter: _native.Limiter, call: _native.Prepared) -> tuple[Seat, Callable[[], Seat]]:
        """A seat to take before waiting for budget, and a way to take one before each signing.

        The first is shared only by reads of one priority and the same pools, so a spent pool holds up no
        other. It keeps the queue for the second short, since a permit is held meanwhile.
        """
        lane = call.read_lane()
        if lane is None:
            return contextlib.nullcontext(), contextlib.nullcontext
        priority, pools = lane
        size = _DOWNLOADS_IN_A_LANE if priority == "history" else _READS_IN_A_LANE
        seat = self._lanes.setdefault((limiter, priority, *pools), asyncio.Semaphore(size))
        return seat, self._connection

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[None]:
        async with self._connections:
            # A new window admits many reads at once. One to a turn of the loop lets a cancel in between.
            async with self._turnstile:
                await asyncio.sleep(0)
            yield
