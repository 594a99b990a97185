"""Waiting for the engine's decisions on an event loop, which no other thread ever touches."""

import asyncio
import contextvars
import itertools
import weakref

from .. import _native
from . import system
from .process import PerProcess


class _LoopWaiters:
    """The tasks of one loop that wait, and the socket through which native threads wake them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.waker = _native.LoopWaker()
        self.numbers = itertools.count()
        self.events: dict[int, asyncio.Event] = {}
        # In an empty context, so that the loop does not keep the first caller's variables alive.
        contextvars.Context().run(system.on_readable, loop, self.waker.fileno(), self._wake)

    def _wake(self) -> None:
        for number in self.waker.take_woken():
            if (waiter := self.events.get(number)) is not None:
                waiter.set()


# By the id of the loop. Only the loop's reader keeps an entry alive, so it goes when the loop is closed.
_by_loop: PerProcess[weakref.WeakValueDictionary[int, _LoopWaiters]] = PerProcess(weakref.WeakValueDictionary)


async def decision(pending: _native.Pending) -> None:
    """Awaits a native wait. Cancelling this gives up a call's place, or refunds a permit just given."""
    loop, by_loop = asyncio.get_running_loop(), _by_loop.get()
    waiters = by_loop.get(id(loop)) or by_loop.setdefault(id(loop), _LoopWaiters(loop))
    number = next(waiters.numbers)
    woken = waiters.events[number] = asyncio.Event()
    try:
        while not pending.poll_or_wake(waiters.waker, number):
            await woken.wait()
            woken.clear()
    finally:
        del waiters.events[number]
        pending.cancel()
