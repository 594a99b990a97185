"""Records what a signed ccxt request sent and what came back, for code that places or looks up orders.

ccxt's exceptions do not say whether an order may have reached the venue. The raw reply does.
"""

from __future__ import annotations

import contextlib
import inspect
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from types import MethodType
from typing import Any

from .. import _native
from .._api.errors import Error
from .._api.types import Verdict
from .._runtime.dispatch import wait
from .._runtime.steps import Steps
from . import exceptions, internals
from .internals import Request
from .routing import SEARCH_BOT, RoutedCall

# The arguments of ccxt's `fetch`: the URL, the method, the headers and the body.
Signed = tuple[str, str, Any, Any]


@dataclass
class RequestRecorder:
    """Collects the requests that one ccxt method makes."""

    exchange: Any
    max_wait: float | None = None
    # Set by `Orders`, which has journalled the order itself. It gives the headers to send, or raises.
    check: Callable[[Trace, Any], Any] | None = None
    # Set by `create_order`. Given a held copy, it looks for the earlier order by its id, time and a deadline.
    find: Callable[[Trace, str, float, float], Steps[Any]] | None = None
    # When its requests must be over, by `time.monotonic`.
    deadline: float | None = None
    # Set by each method that places orders. Given the route, it says how to search for each order.
    hints: Callable[[str], list[str]] | None = None
    traces: list[Trace] = field(default_factory=list)
    socket_placements: list[_native.Placement] = field(default_factory=list)
    is_recording: bool = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[RequestRecorder]:
        """It may be entered once. A recorder around this one gets its traces too."""
        outer, token, self.is_recording = current_recorder(self.exchange), _recorder.set(self), True
        try:
            yield self
        finally:
            # A task that ccxt has started meanwhile, such as a socket's, keeps a copy of the context.
            self.is_recording = False
            _recorder.reset(token)
            if outer is not None:
                outer.traces += self.traces
            self._break_cycles()

    def _break_cycles(self) -> None:
        """Beside ccxt's markets Python seldom collects old cycles, so those of each order would pile up."""
        self.check = self.find = self.hints = None
        for trace in self.traces:
            trace.recorder = None

    def placements(self) -> list[tuple[_native.Placement, list[int]]]:
        """Each request that placed orders, with the positions of those that have had no clear reply."""
        sent = [(trace.placement, trace.unanswered()) for trace in self.traces if trace.placement is not None]
        return sent + [(placement, placement.unanswered() or []) for placement in self.socket_placements]


_recorder: ContextVar[RequestRecorder | None] = ContextVar("tidegate_recorder", default=None)


def current_recorder(exchange: Any) -> RequestRecorder | None:
    recorder = _recorder.get()
    return (
        recorder if recorder is not None and recorder.exchange is exchange and recorder.is_recording else None
    )


class Held(Exception):
    """Carries a trace and its hold to where the hold is waited out. It never reaches the bot."""


@dataclass
class Trace:
    """The record of one try of one request."""

    request: Request
    limiter: _native.Limiter
    bot: str
    # Its URL and body. It holds a signature, so it is only ever searched.
    sent: str = field(repr=False)
    sign: Callable[[Any], _native.SignedCall]
    call: _native.SignedCall
    recorder: RequestRecorder | None
    watch: _native.Watch | None
    # `None` if a gateway carries the request, which then charges and watches it.
    dispatch: _native.Dispatch | None
    # The order watch holds an order that is to be sent again later, and refuses one that is not.
    hold: _native.Hold | None = None
    was_refused: bool = False
    # Its orders, once it has been let through.
    placement: _native.Placement | None = None
    may_have_left: bool = False
    is_in_doubt: bool = False
    outcome: _native.Outcome | None = None
    status: int | None = None
    body: str = ""
    venue_time: float | None = None

    @classmethod
    def of(
        cls,
        request: Request,
        routed: RoutedCall,
        bot: str,
        watch: _native.Watch | None,
        dispatch: _native.Dispatch | None,
        signed: Signed,
    ) -> Trace | None:
        """`None` for a request that neither the watch nor a recorder cares about."""
        recorder = current_recorder(request.exchange)
        if recorder is None and not (
            watch and request.api_key and routed.priced.concerns_orders(routed.call, watch)
        ):
            return None
        url, method, headers, body = signed
        target = f"{routed.target.partition('?')[0]}?{url.partition('?')[2]}"
        text = body if isinstance(body, str | bytes) else None

        def sign(headers: Any) -> _native.SignedCall:
            call = _native.Call(method, target, body=text, headers=headers, api_key=request.api_key, bot=bot)
            return _native.SignedCall(routed.limiter, call)

        trace = cls(
            request, routed.limiter, bot, f"{url} {body!s}", sign, sign(headers), recorder, watch, dispatch
        )
        if recorder is not None:
            recorder.traces.append(trace)
        return trace

    def admit(self, headers: Any, tries: list[Trace]) -> Steps[Any]:
        """Returns the headers to send, or raises if this request, the last of `tries`, must not be sent."""
        if self.recorder is not None and self.recorder.check is not None:
            return self.recorder.check(self, headers)
        if self.watch is None or self.dispatch is None:
            self.placement = self.call.unwatched_placement()
            return headers
        hints = self.recorder and self.recorder.hints
        # The reply to a look-up of Tidegate's own may never reach the bot, so it must not count as the bot's.
        if self.recorder is not None and not (hints or self.call.places or self.bot == SEARCH_BOT):
            return headers
        each = hints(self.call.route) if hints and self.call.places else []
        waited = tries[-2].hold if len(tries) > 1 else None
        is_retry = any(earlier.is_in_doubt for earlier in tries)
        try:
            yield from wait(
                self.dispatch.journal(self.watch, self.call, hints=each, waited=waited, is_retry=is_retry)
            )
        except Error as error:
            self.was_refused = True
            raise exceptions.refusal(self.request, error, self.limiter) from error
        if (hold := self.dispatch.hold) is not None:
            self.hold = hold
            raise Held(self, hold)
        self.placement = self.dispatch.placement()
        return headers

    def fetch(self, fetch: Callable[..., Any], request: Signed) -> Any:
        self.may_have_left = True
        deadline = self.recorder and self.recorder.deadline
        return fetch_by(deadline, fetch, request) if deadline else fetch(*request)

    def replied(self, status: int, headers: Any, body: Any, outcome: _native.Outcome | None) -> None:
        """A reply with no outcome is a gateway's own refusal, so the request never reached the venue."""
        self.status, self.body, self.outcome = status, str(body), outcome
        self.may_have_left = outcome is not None
        with contextlib.suppress(ValueError, StopIteration):
            date = next(value for name, value in headers.items() if name.lower() == "date")
            self.venue_time = parsedate_to_datetime(date).timestamp()

    def end(self) -> Steps[None]:
        if self.dispatch is None or not self.dispatch.is_watched:
            return
        self.dispatch.close()
        self.is_in_doubt = self.dispatch.is_in_doubt
        # A bot that died straight after its entry was confirmed would restart with it in doubt.
        if self.call.kind == "entry" and not self.is_in_doubt:
            yield from wait(self.dispatch.flush_order())

    def unanswered(self) -> list[int]:
        """The positions of the request's orders that have had no clear reply."""
        if self.placement is not None and (known := self.placement.unanswered()) is not None:
            return known
        return list(range(len(self.call.client_ids))) if self.verdict() == "ambiguous" else []

    def may_write(self) -> bool:
        """Whether the request may change something. Some venues take orders by GET."""
        return self.request.method != "GET" or self.call.trades

    def amends(self) -> bool:
        return self.may_write() and not self.call.places

    def verdict(self) -> Verdict:
        if self.outcome is not None:
            return self.outcome.verdict
        return "ambiguous" if self.may_have_left else "transient"

    def forbids_a_retry(self) -> bool:
        """Whatever ccxt's options say, `Orders` sends once, and a look-up with a deadline is made once."""
        is_once = self.recorder is not None and (
            self.recorder.check is not None or self.recorder.deadline is not None
        )
        return is_once or self.was_refused or (self.is_in_doubt and self.call.kind == "entry")


def fetch_by(deadline: float, fetch: Callable[..., Any], request: Signed) -> Any:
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
