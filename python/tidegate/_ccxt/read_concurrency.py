"""Decides when each read of an async exchange may go, in place of the caution that ccxt's throttle gave.

Without that throttle, 500 reads that have budget would all be signed at once. They would fill a slow link
until they timed out, and take all of aiohttp's 100 connections, so that a cancel waited behind them. So reads
wait here, unsigned. Cancels, exits and orders never do.
"""

import asyncio
import math
import weakref
from collections.abc import Callable
from typing import TypeVar

from .._runtime.steps import Steps
from . import internals
from .internals import Request
from .ramp import Ramp
from .routing import RoutedCall

T = TypeVar("T")

# A read may go while fewer reads than this are out. The connections that are left are for trading.
_CONNECTIONS_FOR_READS = 80
_CONNECTIONS_FOR_READS_OF_EXITS = 88
_CONNECTIONS_FOR_FIRST_OF_GROUP = 92
# Enough to spend any venue's budget, and few enough that their replies do not hold up the event loop.
_DOWNLOADS_IN_A_LANE = 16
# Reads that hang cannot stop the rest: this often, one more goes whatever the ramp says.
_LONGEST_GAP_SECONDS = 1.0


class ReadConcurrency:
    """The reads of one exchange on one event loop. They are split into groups, each with its own ramp."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.reads_out = 0
        self.freed = asyncio.Event()
        self.lanes: weakref.WeakValueDictionary[object, _Semaphore] = weakref.WeakValueDictionary()
        # A group goes when its last read ends, so that each burst ramps up anew.
        self._groups: weakref.WeakValueDictionary[object, _Group] = weakref.WeakValueDictionary()

    def slot_for(self, request: Request, routed: RoutedCall) -> "ReadSlot":
        """Bulk reads form one group. Reads that an exit needs have a group for each route."""
        route = (routed.priced.route() or request.path) if routed.priced.serves_exit() else None
        key = (routed.venue is None, route)
        if (group := self._groups.get(key)) is None:
            group = self._groups[key] = _Group(self)
        return ReadSlot(self, group, request, routed)


class _Group:
    """Reads that share one queue, and one ramp: the rule for how many may be out at once."""

    def __init__(self, reads: ReadConcurrency) -> None:
        self.ramp = Ramp(_CONNECTIONS_FOR_READS)
        self.out = _Semaphore(reads)
        self.at_throttle = asyncio.Lock()


class ReadSlot:
    """One read's place in its group. It enters a lane before its permit, and goes `out` after it."""

    def __init__(self, reads: ReadConcurrency, group: _Group, request: Request, routed: RoutedCall) -> None:
        self._reads, self._group, self._request, self._routed = reads, group, request, routed
        # One read of each group waits at ccxt's throttle, so no group waits behind another's whole queue.
        self.at_throttle = group.at_throttle

    def in_lane(self, work: Steps[T]) -> Steps[T]:
        """Runs the wait for budget and the send, so that few permits are held by reads that cannot go yet.

        A lane is shared only by reads of one priority and the same pools, so a spent pool holds up no other.
        """
        priority, lanes = self._routed.priced.priority(), self._reads.lanes
        most = _DOWNLOADS_IN_A_LANE if priority == "history" else _CONNECTIONS_FOR_READS_OF_EXITS
        key = (self._group, self._routed.limiter, priority, *self._routed.priced.pools())
        if (lane := lanes.get(key)) is None:
            lane = lanes[key] = _Semaphore(self._reads)
        if not lane.try_enter():
            yield lane.enter(self._ramped_limit, self._gap(), lambda: lane.inside < most)
        try:
            return (yield from work)
        finally:
            lane.leave()

    def out(self, work: Steps[T], was_answered: Callable[[], bool]) -> Steps[T]:
        """Runs the signing and the send, and tells the ramp how the read has gone."""
        reads, gate, ramp = self._reads, self._group.out, self._group.ramp
        if not (self._has_connection() and gate.try_enter()):
            yield gate.enter(self._ramped_limit, self._gap(), self._has_connection)
        reads.reads_out += 1
        sent, out_at_send = reads.loop.time(), gate.inside
        try:
            return (yield from work)
        except internals.errors().RequestTimeout:
            if not was_answered():
                ramp.on_timeout(sent, reads.loop.time())
            raise
        finally:
            reads.reads_out -= 1
            if was_answered():
                timeout = internals.timeout_of(self._request.exchange) or math.inf
                ramp.on_reply(sent, reads.loop.time(), out_at_send, gate.inside, timeout)
            gate.leave()

    def _gap(self) -> float:
        """The ramp holds a read that an exit needs no longer than ccxt's throttle would have."""
        serves_exit = self._routed.priced.serves_exit()
        return self._request.throttle_seconds() if serves_exit else _LONGEST_GAP_SECONDS

    def _ramped_limit(self) -> float:
        """A host with no venue file is read at ccxt's own pace, which needs no more caution."""
        return math.inf if self._routed.venue is None else self._group.ramp.limit

    def _has_connection(self) -> bool:
        if self._group.out.inside == 0:
            return self._reads.reads_out < _CONNECTIONS_FOR_FIRST_OF_GROUP
        most = (
            _CONNECTIONS_FOR_READS_OF_EXITS if self._routed.priced.serves_exit() else _CONNECTIONS_FOR_READS
        )
        return self._reads.reads_out < most


class _Semaphore:
    """A semaphore whose size can change, and that serves its waiters in order."""

    def __init__(self, reads: ReadConcurrency) -> None:
        self.inside = 0
        self._loop, self._freed = reads.loop, reads.freed
        self._queue = asyncio.Lock()
        self._waiting = 0
        self._last_entry = -math.inf

    def try_enter(self) -> bool:
        """Enters if nobody is inside or waiting. Most reads are alone, and so are spared a coroutine."""
        if self.inside or self._waiting:
            return False
        self._count_entry()
        return True

    async def enter(self, size: Callable[[], float], gap: float, is_possible: Callable[[], bool]) -> None:
        """Waits until there is room, or nobody has entered for `gap` seconds, and `is_possible`."""
        self._waiting += 1
        try:
            async with self._queue:
                if self.inside:
                    # A new window admits many reads at once. One to a turn of the loop lets a cancel between.
                    await asyncio.sleep(0)
                while True:
                    until_due = 0 if self.inside < size() else self._last_entry + gap - self._loop.time()
                    if until_due <= 0 and is_possible():
                        return self._count_entry()
                    await self._something_freed(until_due)
        finally:
            self._waiting -= 1

    def leave(self) -> None:
        self.inside -= 1
        self._wake_all()

    def _count_entry(self) -> None:
        self.inside += 1
        self._last_entry = self._loop.time()

    async def _something_freed(self, at_most: float) -> None:
        timer = self._loop.call_later(at_most, self._wake_all) if at_most > 0 else None
        try:
            await self._freed.wait()
        finally:
            if timer is not None:
                timer.cancel()

    def _wake_all(self) -> None:
        self._freed.set()
        self._freed.clear()
