"""Follows one signed ccxt request that has to do with orders, by what was sent and what came back."""

from __future__ import annotations

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from types import MethodType
from typing import TYPE_CHECKING, Any

from .. import _native
from .._api.errors import Error
from .._runtime.process import log_warnings
from .._runtime.steps import Either, Steps
from .._runtime.wakeup import decision
from . import internals

if TYPE_CHECKING:
    from .._api.types import Verdict
    from .internals import Request
    from .routing import Way


@dataclass
class Tap:
    """Collects the requests that one ccxt method makes."""

    exchange: Any
    max_wait: float | None = None
    # Set by `Orders`, which has journalled the order itself. It gives the headers to send, or raises.
    vet: Callable[[Trace, Any], Any] | None = None
    # Set by `create_order`. Given a held copy, it looks for the earlier order by its id, time and a deadline.
    find: Callable[[Trace, str, float, float], Steps[Any]] | None = None
    # When its requests must be over, by `time.monotonic`.
    deadline: float | None = None
    traces: list[Trace] = field(default_factory=list)

    @contextlib.contextmanager
    def listening(self) -> Iterator[Tap]:
        token = _tap.set(self)
        try:
            yield self
        finally:
            _tap.reset(token)


_tap: ContextVar[Tap | None] = ContextVar("tidegate_tap", default=None)


def present_tap(exchange: Any) -> Tap | None:
    tap = _tap.get()
    return tap if tap is not None and tap.exchange is exchange else None


class Held(Exception):
    """Carries a trace and its hold to where the hold is waited out. It never reaches the bot."""


def waiting_for(pending: _native.Pending) -> Either:
    """A wait that takes no thread of its own."""
    return Either(pending.block, lambda: decision(pending))


@dataclass
class Trace:
    request: Request
    limiter: _native.Limiter
    # Its URL and body. It holds a signature, so it is only ever searched.
    sent: str = field(repr=False)
    sign: Callable[[Any], _native.SignedCall]
    call: _native.SignedCall
    tap: Tap | None
    watch: _native.Watch | None
    ticket: _native.Ticket | None = None
    # The watch has held it, so that it is sent again later; or has refused it.
    was_held: bool = False
    was_refused: bool = False
    may_have_left: bool = False
    is_in_doubt: bool = False
    outcome: _native.Outcome | None = None
    status: int | None = None
    body: str = ""
    venue_time: float | None = None
    _reply: _native.Reply | None = None

    @classmethod
    def of(
        cls,
        request: Request,
        way: Way,
        bot: str,
        watch: _native.Watch | None,
        url: str,
        method: str,
        headers: Any,
        body: Any,
    ) -> Trace | None:
        """`None` for a request that neither the watch nor a tap cares about."""
        tap = present_tap(request.exchange)
        is_watched = watch is not None and request.api_key is not None
        if tap is None and not (is_watched and way.priced.concerns_orders(way.call)):
            return None
        target = f"{way.target.partition('?')[0]}?{url.partition('?')[2]}"
        text = body if isinstance(body, str | bytes) else None

        def sign(headers: Any) -> _native.SignedCall:
            call = _native.Call(method, target, body=text, headers=headers, api_key=request.api_key, bot=bot)
            return _native.SignedCall(way.limiter, call)

        trace = cls(request, way.limiter, f"{url} {body!s}", sign, sign(headers), tap, watch)
        if tap is not None:
            tap.traces.append(trace)
        return trace if tap is not None or trace.call.places or trace.call.asks else None

    def admit(self, headers: Any, tries: list[Trace]) -> Steps[Any]:
        """Gives the headers to send with, or raises if this request, the last of `tries`, must not leave."""
        if self.tap is not None and self.tap.vet is not None:
            return self.tap.vet(self, headers)
        if self.watch is None or (ticket := self.watch.ticket(self.call)) is None:
            return headers
        try:
            yield waiting_for(ticket.admit(has_waited=len(tries) > 1 and tries[-2].was_held))
            if (hold := ticket.hold) is not None:
                # A possible exit is held for too long to block a bot, unless the bot has asked ccxt to retry.
                is_retry = any(earlier.is_in_doubt for earlier in tries)
                if hold.is_placed or not (self.call.kind == "exit" or is_retry):
                    hold.refuse()
                self.was_held = True
                raise Held(self, hold)
        except Error as error:
            self.was_refused = True
            raise internals.refusal(self.request, error, self.limiter) from error
        finally:
            log_warnings()
        self.ticket = ticket
        return headers

    def follow(self, fetch: Callable[..., Any], *request: Any) -> Steps[Any]:
        self.may_have_left, began = True, time.monotonic()
        if self.ticket is not None:
            self.ticket.leaving()
        deadline = self.tap and self.tap.deadline
        try:
            result = yield (fetch_by(deadline, fetch, request) if deadline else fetch(*request))
        except Exception as error:
            if self.status is None:
                internals.end_unanswered(self, error)
            yield from self._end(began, type(error).__name__)
            raise
        except BaseException:
            # A cancelled task must not wait. The journal is written all the same.
            self._tell("its bot gave up waiting", has_reached_bot=False)
            raise
        yield from self._end(began, "unreadable")
        return result

    def replied(self, status: int, headers: Any, body: Any, *, was_refused: bool) -> None:
        self.status, self.body = status, str(body)
        self.may_have_left = not was_refused
        if not was_refused:
            self._reply = _native.Reply(status, headers, body)
            self.outcome = self.call.read(self._reply)
        with contextlib.suppress(ValueError, StopIteration):
            date = next(value for name, value in headers.items() if name.lower() == "date")
            self.venue_time = parsedate_to_datetime(date).timestamp()

    def not_sent(self) -> None:
        self.may_have_left = False

    unreachable = not_sent

    def lost(self) -> None:
        """It may have left, which is what is assumed anyway."""

    def verdict(self) -> Verdict:
        if self.outcome is not None:
            return self.outcome.verdict
        return "ambiguous" if self.may_have_left else "transient"

    def forbids_a_retry(self) -> bool:
        """Whatever ccxt's options say, `Orders` sends once, and a look-up with a deadline is made once."""
        is_once = self.tap is not None and (self.tap.vet is not None or self.tap.deadline is not None)
        return is_once or self.was_refused or (self.is_in_doubt and self.call.kind == "entry")

    def _tell(self, cause: str, *, has_reached_bot: bool) -> None:
        if self.ticket is None:
            return
        if not self.may_have_left:
            self.ticket.not_sent()
        elif self.outcome is not None and has_reached_bot:
            self.is_in_doubt = self.ticket.replied(self.outcome)
        else:
            self.ticket.lost(f"no reply: {cause}")
            self.is_in_doubt = True

    def _end(self, began: float, cause: str) -> Steps[None]:
        self._tell(cause, has_reached_bot=True)
        watch, reply = self.watch, self._reply
        if self.ticket is not None:
            # The fate of an exit that was answered is written behind it.
            if self.is_in_doubt or self.call.kind == "entry":
                yield waiting_for(self.ticket.flush())
        # What a tapped look-up shows is ours to judge, and may never reach the bot.
        elif watch is not None and reply is not None and self.call.asks and self.tap is None:
            watch.looked_up(self.call, reply, time.monotonic() - began)


def fetch_by(deadline: float, fetch: Callable[..., Any], request: tuple[Any, ...]) -> Any:
    """ccxt's sync `fetch`, with a shorter timeout. An async one is cancelled by its caller instead."""
    if not isinstance(fetch, MethodType) or inspect.iscoroutinefunction(fetch):
        return fetch(*request)
    exchange: Any = fetch.__self__
    milliseconds = min(exchange.timeout, max(1, 1000 * (deadline - time.monotonic())))
    try:
        return fetch.__func__(_WithTimeout(exchange, milliseconds), *request)
    except internals.errors().RequestTimeout as error:
        # As one of ccxt's errors it would count against the venue, which was given less time than usual.
        raise TimeoutError("the look-up ran out of time") from error


class _WithTimeout:
    """An exchange in all but its timeout. Setting the exchange's own would cut short other threads' calls."""

    def __init__(self, exchange: Any, timeout: float) -> None:
        object.__setattr__(self, "_view", (exchange, timeout))

    def __getattribute__(self, name: str) -> Any:
        exchange, timeout = object.__getattribute__(self, "_view")
        return timeout if name == "timeout" else getattr(exchange, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "_view")[0], name, value)
