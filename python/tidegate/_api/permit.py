"""Waiting for the permit to send one call, and the three ways in which that call ends."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

from .. import _native
from .._native import Outcome
from .._runtime.dispatch import End
from .._runtime.process import log_warnings
from .._runtime.wakeup import decision
from .types import ReplyDetails

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_SUCCESS = _native.Reply()


class Permit:
    """Permission to send one call. Its cost is held until it ends, in one of three ways.

    The venue answered: call `finish`, and the cost settles. No byte left: call `not_sent` for a refund.
    Anything else, such as leaving the `with` block by a timeout, counts as maybe sent.

    Send promptly: after about 20 seconds the hold settles by itself, as it would if the process had died.
    """

    __slots__ = ("__weakref__", "_dispatch")

    def __init__(self, dispatch: _native.Dispatch) -> None:
        # Tidegate does not see the send, so the call may have left from now on.
        dispatch.commit_unchecked()
        self._dispatch = dispatch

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
        is_bare = status is None and headers is None and body is None and not details
        reply = _SUCCESS if is_bare else _native.Reply(status, headers, body, **details)
        self._dispatch.check(reply)
        return self._dispatch.settle_reply(reply)

    def not_sent(self) -> None:
        """Refunds a call that surely never left."""
        self._end("not_sent")

    def unreachable(self) -> None:
        """Refunds a call for which no connection could be made. It counts towards the circuit breakers."""
        self._end("unreachable")

    def lost(self) -> None:
        """Gives up on a call that timed out or lost its connection. It counts towards the breakers too."""
        self._end("lost")

    def _end(self, end: End) -> None:
        self._dispatch.check(None)
        self._dispatch.settle(end, "no reply")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if (storing_ban := self._dispatch.flush()) is not None:
            storing_ban.block()
        log_warnings()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if (storing_ban := self._dispatch.flush()) is not None:
            await decision(storing_ban)
        log_warnings()


class Acquisition:
    """A call that has yet to wait for its permit. Use it once: `with`, `async with`, `await` or `wait()`."""

    __slots__ = ("__weakref__", "_call", "_permit")

    def __init__(self, call: _native.Prepared) -> None:
        self._call: _native.Prepared | None = call

    def wait(self) -> Permit:
        """Blocks this thread, but no other, until the call may be sent. Ctrl-C ends the wait at no cost."""
        dispatch = _native.Dispatch()
        try:
            dispatch.begin_blocking(self._take_call())
        finally:
            log_warnings()
        self._permit = Permit(dispatch)
        return self._permit

    async def _wait(self) -> Permit:
        dispatch = _native.Dispatch()
        try:
            if (pending := dispatch.begin(self._take_call())) is not None:
                await decision(pending)
        finally:
            log_warnings()
        self._permit = Permit(dispatch)
        return self._permit

    def _take_call(self) -> _native.Prepared:
        call, self._call = self._call, None
        if call is None:
            raise ValueError("this wait is over")
        return call

    def __await__(self) -> Generator[Any, None, Permit]:
        return self._wait().__await__()

    __enter__ = wait

    def __exit__(self, *_: object) -> None:
        self._permit.__exit__()

    __aenter__ = _wait

    async def __aexit__(self, *_: object) -> None:
        await self._permit.__aexit__()
