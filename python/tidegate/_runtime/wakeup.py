"""Waiting for the engine's decisions on an event loop, which no other thread ever touches."""

import asyncio
import contextvars
import itertools
import weakref

from .. import _native
from .process import PerProcess


class _Lobby:
    """The tasks of one loop that wait, and the bell that wakes them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.bell = _native.Bell()
        self.tickets = itertools.count()
        self.waiters: dict[int, asyncio.Event] = {}
        # In an empty context, so that the loop does not keep the first caller's variables alive.
        contextvars.Context().run(loop.add_reader, self.bell.fileno(), self._wake)

    def _wake(self) -> None:
        for ticket in self.bell.answer():
            if (waiter := self.waiters.get(ticket)) is not None:
                waiter.set()


# By the id of the loop. Only the loop's reader keeps a lobby alive, so it goes when the loop is closed.
_lobbies: PerProcess[weakref.WeakValueDictionary[int, _Lobby]] = PerProcess(weakref.WeakValueDictionary)


async def decision(pending: _native.Pending) -> _native.Permit | None:
    """Cancelling this gives up the call's place, or refunds it if it had just been admitted."""
    loop, lobbies = asyncio.get_running_loop(), _lobbies.get()
    lobby = lobbies.get(id(loop)) or lobbies.setdefault(id(loop), _Lobby(loop))
    ticket = next(lobby.tickets)
    rung = lobby.waiters[ticket] = asyncio.Event()
    try:
        while True:
            is_decided, permit = pending.poll_or_ring(lobby.bell, ticket)
            if is_decided:
                return permit
            await rung.wait()
            rung.clear()
    finally:
        del lobby.waiters[ticket]
        pending.cancel()
