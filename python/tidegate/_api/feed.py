"""`Feed`: a WebSocket stream that reconnects and fails over by itself. It wraps the Rust library's feed."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from .. import _native
from .._native import Backoff
from .._runtime.process import log_warnings
from .._runtime.wakeup import decision
from .errors import check_type
from .limiter import Limiter

if TYPE_CHECKING:
    from typing_extensions import Self

Message = str | Mapping[str, object]
SourceRole = Literal["primary", "secondary"]

# `async for` yields to the event loop after this many events, or a busy stream would starve other tasks.
_EVENTS_PER_TURN = 256


@dataclass(frozen=True)
class Source:
    """Where a `Feed` connects, and the login and subscriptions that it sends there.

    Args:
        limiter: The venue, and whose budgets the connections spend.
        url: A path such as "/ws", on the stream host that goes with the limiter's upstream; or a whole URL.
        subscribe: The messages to send on each new connection, in order. A mapping is sent as JSON.
        login: Makes a freshly signed message to send first. It is called while the feed is being read.
    """

    limiter: Limiter
    # These are left out of the repr, since they may hold a listen key or a token.
    url: str = field(repr=False)
    subscribe: Message | Sequence[Message] = field(default=(), repr=False)
    login: Callable[[], Message] | None = field(default=None, repr=False, kw_only=True)

    def _parts(self) -> tuple[_native.Limiter, str, list[str], bool]:
        check_type("limiter", self.limiter, Limiter)
        check_type("url", self.url, str)
        if self.login is not None and not callable(self.login):
            raise TypeError(f"login must be callable, not {type(self.login).__name__}")
        messages = [self.subscribe] if isinstance(self.subscribe, str | Mapping) else self.subscribe
        return self.limiter._native.get(), self.url, [_text(one) for one in messages], self.login is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class FeedEvent:
    """What happens on a feed. Messages come only between a "live" and the next "gap".

    Attributes:
        kind: One of these. More may be added.
            "message": `data` is the text or the bytes. Acknowledgements and heartbeats are left out.
            "gap": Messages have stopped, for `cause`. Whatever was built from them is stale from now on.
            "switch": `source` is about to take over from the other.
            "live": Messages flow, from the start of a new connection, after `gap` seconds without.
            "restored": The live connection has been sent all of its subscriptions.
            "rejected": `data` is the venue's error for a login or a subscription.
            "failed": A dial or a connection has failed, and `data` says why. It will be tried again.
        source: The source that it concerns.
    """

    kind: Literal["message", "gap", "switch", "live", "restored", "rejected", "failed"]
    source: SourceRole
    data: str | bytes = ""
    cause: Literal["closed", "silent", "stale", "refused", "lagged", "returning"] | None = None
    gap: float | None = None


class Feed:
    """Keeps one stream alive over a primary and a secondary source. Read it with `for` or `async for`.

    It sends the venue's heartbeat, notices silence, dials again within the budget, restores the subscriptions
    at the allowed pace, and fails over and back. It starts at once, on a thread that runs no Python, and goes
    on until it is closed. Times are in seconds.

    Args:
        silence: How long a connection may receive nothing at all. The default is 10.
        stale_after: How long it may receive no data, even if its pings are answered. By default, for ever.
        return_after: How long the primary must work before it takes over again. The default is 30.
        backoff: The waits between dials to a source that keeps failing. The default is `Backoff(0.25, 30)`.
        backlog: How many events may wait to be read, by default 100,000. Past that there is a gap.

    Raises:
        Error: A URL or a setting is wrong, or the subscriptions are more than one connection may have.
    """

    def __init__(
        self,
        primary: Source,
        secondary: Source | None = None,
        *,
        silence: float | None = None,
        stale_after: float | None = None,
        return_after: float | None = None,
        backoff: Backoff | None = None,
        backlog: int | None = None,
    ) -> None:
        check_type("primary", primary, Source)
        check_type("secondary", secondary, Source, None)
        self._logins = {"primary": primary.login, "secondary": secondary.login if secondary else None}
        self._is_closed = False
        self._native = _native.Feed(
            primary._parts(),
            secondary._parts() if secondary else None,
            silence=silence,
            stale_after=stale_after,
            return_after=return_after,
            backoff=backoff,
            backlog=backlog,
        )

    @property
    def live(self) -> SourceRole | None:
        """The source that is live at this moment, whatever is still to be read. None during a gap."""
        return self._native.live()

    def try_recv(self) -> FeedEvent | None:
        """The next event, if one is waiting."""
        fields = self._native.take(self._login)
        if fields is None or fields["kind"] != "message":
            log_warnings()
        return None if fields is None else FeedEvent(**fields)

    def __iter__(self) -> Iterator[FeedEvent]:
        while not self._is_closed:
            if (event := self.try_recv()) is None:
                self._native.ready().block()
            else:
                yield event

    async def __aiter__(self) -> AsyncIterator[FeedEvent]:
        while not self._is_closed:
            for _ in range(_EVENTS_PER_TURN):
                if (event := self.try_recv()) is None:
                    await decision(self._native.ready())
                    break
                yield event
            else:
                await asyncio.sleep(0)

    def close(self) -> None:
        """Closes the connections, and ends any loop over the feed. It may be called from any thread."""
        self._is_closed = True
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Feed(live={self.live!r})"

    def _login(self, source: str) -> str:
        login = self._logins[source]
        assert login is not None
        return _text(login())


def _text(message: Message) -> str:
    check_type("a message", message, str, Mapping)
    return message if isinstance(message, str) else json.dumps(dict(message), separators=(",", ":"))
