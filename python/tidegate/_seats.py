"""Keeps an async exchange's reads from taking every connection.

aiohttp gives ccxt 100. Without its throttle, 500 reads that have budget would all be signed and then queue
for one, and a cancel would wait behind them. So reads wait here, unsigned. Orders and cancels never do.
"""

import asyncio
import contextlib
import weakref
from contextlib import AbstractAsyncContextManager

from ._routing import Way

_CONNECTIONS_FOR_READS = 80
_READS_IN_A_LANE = 64
# Enough to spend any venue's budget, and few enough that their replies do not hold up the event loop.
_DOWNLOADS_IN_A_LANE = 16

Seat = AbstractAsyncContextManager[object]


class Seats:
    """Those of one exchange, on one event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._connection = _Connection()
        self._lanes: weakref.WeakValueDictionary[object, asyncio.Semaphore] = weakref.WeakValueDictionary()

    def needed_for(self, way: Way) -> tuple[Seat, Seat]:
        """A seat to take before waiting for budget, and one to take before each signing.

        The first is shared only by reads of one priority and the same pools, so a spent pool holds up no
        other. It keeps the queue for the second short, since a permit is held meanwhile.
        """
        lane = way.priced.read_lane()
        if lane is None:
            return contextlib.nullcontext(), contextlib.nullcontext()
        priority, pools = lane
        size = _DOWNLOADS_IN_A_LANE if priority == "history" else _READS_IN_A_LANE
        key = (way.limiter, priority, *pools)
        seat = self._lanes.get(key) or self._lanes.setdefault(key, asyncio.Semaphore(size))
        return seat, self._connection


class _Connection:
    """One of those that reads may take."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(_CONNECTIONS_FOR_READS)
        self._turnstile = asyncio.Lock()
        self._taken = 0

    async def __aenter__(self) -> None:
        await self._free.acquire()
        self._taken += 1
        try:
            # A new window admits many reads at once. One to a turn of the loop lets a cancel in between.
            if self._taken > 1:
                async with self._turnstile:
                    await asyncio.sleep(0)
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._taken -= 1
        self._free.release()
