"""The methods that stand in for ccxt's on an attached exchange.

`fetch2` waits for a permit and then calls ccxt's own, which signs and sends. The others are called from
inside that, and find the send in progress in a context variable.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from . import _ccxt, _intent, _steps, _watch
from ._ccxt import Request
from ._errors import Error
from ._gateway import Gateway, gateway_at
from ._permit import Acquisition, Permit
from ._routing import Router, Way
from ._trace import Trace, present_tap


@dataclass(frozen=True)
class Settings:
    router: Router
    bot: str
    gateway: str | None
    max_wait: float | None


@dataclass(slots=True)
class Send:
    """One try at sending a request: under a permit, or through a gateway, which charges it itself."""

    request: Request
    way: Way
    # Shared by all tries of the request.
    traces: list[Trace]
    permit: Permit | None = None
    # A gateway to turn aside to.
    detour: Gateway | None = None
    # The URL that ccxt is shown with the reply. It chooses Binance's table of exceptions.
    shown_url: str | None = None
    was_answered: bool = False
    gateway_refused: bool = False
    trace: Trace | None = None

    def refund(self) -> None:
        if self.permit is not None:
            if self.trace is not None and self.trace.was_refused:
                self.permit._permit.refuse("in_doubt")
            else:
                self.permit.not_sent()
            self.permit = None
        if self.trace is not None and self.trace.ticket is not None:
            self.trace.ticket.not_sent()


class _Escape(Exception):
    """Carries an error past ccxt's retry loop, which would send again with no permit."""


_send: ContextVar[Send | None] = ContextVar("tidegate_send", default=None)


class Hook:
    """What the sync and the async hook have in common."""

    _REPLACED: tuple[str, ...] = _ccxt.HOOKED
    _trading_method: Callable[[str], Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        """Real methods with ccxt's names, since a bot's retry wrapper may log those."""
        for name in _intent.METHODS:
            method = cls._trading_method(name)
            method.__name__, method.__qualname__ = name, f"{cls.__name__}.{name}"
            setattr(cls, name, method)

    def __init__(self, exchange: Any, settings: Settings) -> None:
        self.exchange = exchange
        self.settings = settings
        self._replaced = (*self._REPLACED, *(name for name in _intent.METHODS if hasattr(exchange, name)))
        # What the user had put on the instance in place of ccxt's methods.
        self._displaced = {name: vars(exchange)[name] for name in self._replaced if name in vars(exchange)}
        # Someone else's `fetch2` may change a request before it is signed.
        is_stock = type(exchange).fetch2.__module__.startswith("ccxt.")
        self._may_send_drafts = is_stock and "fetch2" not in self._displaced

    def install(self) -> None:
        vars(self.exchange).update({name: getattr(self, name) for name in self._replaced})

    def remove(self) -> None:
        self.remove_from(vars(self.exchange))

    def remove_from(self, attributes: dict[str, Any]) -> None:
        for name in self._replaced:
            attributes.pop(name, None)
        attributes.update(self._displaced)

    def sign(self, *args: Any, **kwargs: Any) -> Any:
        send = self._present_send()
        if send is not None and self._may_send_drafts and (draft := send.request.take_draft()) is not None:
            # Nonces must rise in the order of sending, and without a file there is no telling who has them.
            has_no_nonce = send.way.venue is not None and not send.way.priced.takes_a_turn()
            if has_no_nonce:
                return draft
        return self._original("sign")(*args, **kwargs)

    def on_rest_response(
        self, status: int, reason: str, url: str, method: str, headers: Any, body: Any, *rest: Any
    ) -> Any:
        if (send := self._present_send()) is not None and not send.was_answered:
            send.was_answered = True
            if send.permit is not None:
                send.permit.finish(status, headers, body, cost=send.way.final_cost)
            else:
                send.gateway_refused = any(name.lower() == "tidegate-refused" for name in headers)
            if send.trace is not None:
                send.trace.replied(status, headers, body, was_refused=send.gateway_refused)
            url = send.shown_url or url
        return self._original("on_rest_response")(status, reason, url, method, headers, body, *rest)

    def handle_errors(self, status: int, reason: str, url: str, *rest: Any) -> Any:
        if (send := self._present_send()) is not None:
            url = send.shown_url or url
        return self._original("handle_errors")(status, reason, url, *rest)

    def _original(self, name: str) -> Any:
        return self._displaced.get(name) or getattr(type(self.exchange), name).__get__(self.exchange)

    def _present_send(self) -> Send | None:
        send = _send.get()
        return send if send is not None and send.request.exchange is self.exchange else None

    def _way(self, request: Request) -> tuple[Way, Gateway | None]:
        """Also the gateway that may take the request: one that its URL names, or the one chosen for reads."""
        settings = self.settings
        tap = present_tap(self.exchange)
        max_wait = settings.max_wait if tap is None or tap.max_wait is None else tap.max_wait
        way = settings.router.way(request, settings.bot, max_wait)
        if way.possible_gateway is not None:
            return way, gateway_at(way.possible_gateway, chosen=False)
        if settings.gateway is None or way.venue is None or not request.is_unsigned_read():
            return way, None
        # The read would go to the proxy, and the gateway's token with it.
        return way, None if _ccxt.has_proxy(self.exchange) else gateway_at(settings.gateway, chosen=True)

    def _by_gateway(self, send: Send, gateway: Gateway) -> Send | None:
        way = send.way
        if not gateway.is_there:
            return None
        if way.possible_gateway is not None:
            return replace(send, shown_url=way.stock_url)
        if gateway.serves(way.limiter.ledger()):
            return replace(send, detour=gateway, shown_url=send.request.url)
        return None

    @contextlib.contextmanager
    def _unless_the_detour_fails(self, send: Send) -> Iterator[None]:
        """Swallows an error that is the gateway's own. An unsigned read is safe to send again, direct."""
        try:
            yield
        except _ccxt.errors().BaseError as error:
            if send.detour is None or (send.was_answered and not send.gateway_refused):
                raise
            if not send.was_answered:
                send.detour.went_down(error)

    def _signing(self, send: Send) -> _steps.Steps[Any]:
        """ccxt's `fetch2`."""
        token = _send.set(send)
        try:
            return (yield self._original("fetch2")(*send.request.args, **send.request.kwargs))
        except _Escape as escape:
            error = escape.args[0]
            raise error from error.__cause__
        finally:
            _send.reset(token)

    def _fetch(self, url: str, method: str, headers: Any, body: Any) -> _steps.Steps[Any]:
        """ccxt's `fetch`."""
        fetch = self._original("fetch")
        if (send := self._present_send()) is None:
            return (yield fetch(url, method, headers, body))
        if send.detour is not None:
            url = send.detour.url_for(str(send.way.venue), self.settings.bot, send.way.target)
            headers = {**(headers or {}), **send.detour.headers}
        try:
            trace = self._traced(send, url, method, headers, body)
            try:
                headers = headers if trace is None else (yield from trace.admit(headers, send.traces))
                if send.permit is not None and not send.permit._permit.try_leave():
                    yield from _confirming(send, send.permit)
            except BaseException:
                send.refund()
                raise
            if trace is None:
                return (yield fetch(url, method, headers, body))
            return (yield from trace.follow(fetch, url, method, headers, body))
        except Exception as error:
            if send.permit is not None and not send.was_answered:
                _ccxt.end_unanswered(send.permit, error)
            if send.request.retries > 0:
                raise _Escape(error) from None
            raise

    def _traced(self, send: Send, url: str, method: str, headers: Any, body: Any) -> Trace | None:
        """Begins to follow a signed request that has to do with orders."""
        # A gateway watches what it carries.
        watch = self.settings.router.watch.get() if send.permit is not None else None
        send.trace = Trace.of(send.request, send.way, self.settings.bot, watch, url, method, headers, body)
        if send.trace is not None:
            send.traces.append(send.trace)
        return send.trace

    def _trade(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _steps.Steps[Any]:
        """One of ccxt's methods that place, amend or cancel."""
        method = self._original(name)
        if name in ("create_order", "createOrder"):
            steps = _watch.create_order(self.exchange, self.settings.router, method, args, kwargs)
        else:
            steps = _steps.calling(method, args, kwargs)
        return _intent.noting(self.exchange, name, args, kwargs, steps)


def _confirming(send: Send, permit: Permit) -> _steps.Steps[None]:
    """A ban or the order's cancel may have come since the permit."""
    try:
        yield _steps.Blocking(permit._permit.leave, is_urgent=True)
    except Error as error:
        raise _ccxt.refusal(send.request, error, send.way.limiter) from error


@contextlib.contextmanager
def unless_worth_a_retry(traces: list[Trace]) -> Iterator[None]:
    """Swallows what ccxt would retry, but not after an order that may have been placed."""
    try:
        yield
    except _ccxt.errors().OperationFailed:
        if any(trace.forbids_a_retry() for trace in traces):
            raise


class SyncHook(Hook):
    def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        request = Request(self.exchange, args, kwargs)
        traces: list[Trace] = []
        for _ in range(request.retries):
            with unless_worth_a_retry(traces):
                return self._try(request, traces)
            self.exchange.sleep(request.retry_delay_ms or 0)
        return self._try(request, traces)

    def _try(self, request: Request, traces: list[Trace]) -> Any:
        return _steps.run(_watch.past_any_hold(lambda: self._try_once(request, traces)))

    def _try_once(self, request: Request, traces: list[Trace]) -> Any:
        way, gateway = self._way(request)
        if gateway is not None:
            if gateway.needs_a_look():
                gateway.look()
            if (send := self._by_gateway(Send(request, way, traces), gateway)) is not None:
                with self._unless_the_detour_fails(send):
                    return _steps.run(self._signing(send))
        try:
            permit = Acquisition(way.limiter, way.priced).wait()
        except Error as error:
            raise _ccxt.refusal(request, error, way.limiter) from error
        with permit:
            return _steps.run(self._signing(Send(request, way, traces, permit)))

    def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return _steps.run(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return _steps.run(self._trade(name, args, kwargs))

        return trade

    def throttle(self, cost: float | None = None) -> None:
        """The permit has taken its place."""
