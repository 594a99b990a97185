"""Waiting for the permit to send one call, and the three ways in which that call ends."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, cast

from .. import _native
from .._native import Outcome
from .._runtime.process import log_warnings
from .._runtime.wakeup import decision
from .types import ReplyDetails

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_USED_TWICE = "this wait is over"


class Permit:
    """Permission to send one call. Its cost is held until it ends, in one of three ways.

    The venue answered: call `finish`, and the cost settles. No byte left: call `not_sent` for a refund.
    Anything else, such as leaving the `with` block by a timeout, counts as maybe sent.

    Send promptly: after about 20 seconds the hold settles by itself, as it would if the process had died.
    """

    __slots__ = ("__weakref__", "_limiter", "_permit", "_was_refused")

    def __init__(self, limiter: _native.Limiter, permit: _native.Permit) -> None:
        self._limiter = limiter
        self._permit = permit
        self._was_refused = False

    def finish(
        self,
        status: int | None = None,
        headers: Mapping[str, object] | None = None,
        body: str | bytes | None = None,
        **details: Unpack[ReplyDetails],
    ) -> Outcome:
        """Reads the venue's answer, settles the cost, and pauses whatever a refusal concerns.

        Keywords:
            verdict: In place of a status, for an API that is not HTTP. With neither, it is "ok".
            retry_after: The seconds to wait that came with a refusal.
            used, remaining: What the venue says of each pool.
            cost: What the call turned out to cost in each pool.
        """
        if status is None and headers is None and body is None and not details:
            return self._permit.finish(None)
        outcome = self._permit.finish(_native.Reply(status, headers, body, **details))
        self._was_refused = outcome.retry_after is not None
        return outcome

    def not_sent(self) -> None:
        """Refunds a call that surely never left."""
        self._permit.not_sent()

    def unreachable(self) -> None:
        """Refunds a call for which no connection could be made. It counts towards the circuit breakers."""
        self._permit.unreachable()

    def lost(self) -> None:
        """Gives up on a call that timed out or lost its connection. It counts towards the breakers too."""
        self._permit.lost()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._permit.close()
        # A bot that sees a ban may die at once, so the store must know first.
        if self._was_refused:
            self._limiter.flush_store()
        log_warnings()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._permit.close()
        if self._was_refused:
            await decision(self._limiter.flushing())
        log_warnings()


class Acquisition:
    """A call that has yet to wait for its permit. Use it once: `with`, `async with`, `await` or `wait()`."""

    __slots__ = ("__weakref__", "_call", "_limiter", "_permit")

    def __init__(self, limiter: _native.Limiter, call: _native.Prepared) -> None:
        self._limiter = limiter
        self._call: _native.Prepared | None = call

    def wait(self) -> Permit:
        """Blocks this thread, but no other, until the call may be sent. Ctrl-C ends the wait at no cost."""
        call, self._call = self._call, None
        if call is None:
            raise ValueError(_USED_TWICE)
        try:
            self._permit = permit = Permit(self._limiter, call.block())
        finally:
            log_warnings()
        return permit

    async def _wait(self) -> Permit:
        call, self._call = self._call, None
        if call is None:
            raise ValueError(_USED_TWICE)
        try:
            granted = call.at_once() or cast(_native.Permit, await decision(call.pending()))
        finally:
            log_warnings()
        self._permit = permit = Permit(self._limiter, granted)
        return permit

    def __await__(self) -> Generator[Any, None, Permit]:
        return self._wait().__await__()

    __enter__ = wait

    def __exit__(self, *_: object) -> None:
        self._permit.__exit__()

    __aenter__ = _wait

    async def __aexit__(self, *_: object) -> None:
        await self._permit.__aexit__()
