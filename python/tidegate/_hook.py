"""The methods that stand in for ccxt's on an attached exchange.

`fetch2` waits for a permit and then calls ccxt's own, which signs and sends. The others are called from
inside that, and find the send in progress in a context variable.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from . import _ccxt, _steps, _watch
from ._ccxt import Request
from ._errors import Error
from ._gateway import Gateway, gateway_at
from ._permit import Acquisition, Permit
from ._routing import Router, Way
from ._seats import Seat, Seats
from ._trace import Trace, present_tap

# ccxt makes its camel-case names on the class, so each is replaced on its own.
_REPLACED = (*_ccxt.HOOKED, "create_order", "createOrder")


@dataclass(frozen=True)
class Settings:
    router: Router
    bot: str
    gateway: str | None
    max_wait: float | None


@dataclass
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


class _Escape(Exception):
    """Carries an error past ccxt's retry loop, which would send again with no permit."""


_send: ContextVar[Send | None] = ContextVar("tidegate_send", default=None)


class Hook:
    """What the sync and the async hook have in common."""

    def __init__(self, exchange: Any, settings: Settings) -> None:
        self.exchange = exchange
        self.settings = settings
        # What the user had put on the instance in place of ccxt's methods.
        self._displaced = {name: vars(exchange)[name] for name in _REPLACED if name in vars(exchange)}

    def install(self) -> None:
        vars(self.exchange).update({name: getattr(self, name) for name in _REPLACED})

    def remove(self) -> None:
        for name in _REPLACED:
            vars(self.exchange).pop(name, None)
        vars(self.exchange).update(self._displaced)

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
        if settings.gateway is not None and way.venue is not None and request.is_unsigned_read():
            return way, gateway_at(settings.gateway, chosen=True)
        return way, None

    def _by_gateway(self, send: Send, gateway: Gateway | None) -> Send | None:
        way = send.way
        if gateway is None or not gateway.is_there:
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

    @contextlib.contextmanager
    def _refusing_as_the_venue(self, request: Request, way: Way) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise _ccxt.refusal(request, error, way.limiter.refusal_body(str(error))) from error

    @contextlib.contextmanager
    def _sending(self, send: Send) -> Iterator[None]:
        """Goes around ccxt's `fetch2`."""
        token = _send.set(send)
        try:
            yield
        except _Escape as escape:
            error = escape.args[0]
            raise error from error.__cause__
        finally:
            _send.reset(token)

    @contextlib.contextmanager
    def _fetching(self, url: str, headers: Any) -> Iterator[tuple[str, Any]]:
        """Goes around ccxt's `fetch`, and gives the URL and headers to use."""
        send = self._present_send()
        if send is not None and send.detour is not None:
            url = send.detour.url_for(str(send.way.venue), self.settings.bot, send.way.target)
            headers = {**(headers or {}), **send.detour.headers}
        try:
            yield url, headers
        except Exception as error:
            if send is None:
                raise
            if send.permit is not None and not send.was_answered:
                _ccxt.end_unanswered(send.permit, error)
            if send.request.retries > 0:
                raise _Escape(error) from None
            raise

    def _traced(self, url: str, method: str, headers: Any, body: Any) -> Trace | None:
        """Begins to follow a signed request that has to do with orders."""
        if (send := self._present_send()) is None:
            return None
        # A gateway watches what it carries.
        watch = self.settings.router.watch.get() if send.permit is not None else None
        send.trace = Trace.of(send.request, send.way, self.settings.bot, watch, url, method, headers, body)
        send.traces.extend(filter(None, [send.trace]))
        return send.trace

    def _fetch(self, url: str, method: str, headers: Any, body: Any) -> _steps.Steps[Any]:
        with self._fetching(url, headers) as (url, headers):
            if (trace := self._traced(url, method, headers, body)) is None:
                return (yield self._original("fetch")(url, method, headers, body))
            with self._refunding_on_error():
                headers = yield from trace.admit(headers)
            return (yield from trace.follow(lambda: self._original("fetch")(url, method, headers, body)))

    @contextlib.contextmanager
    def _refunding_on_error(self) -> Iterator[None]:
        send = self._present_send()
        try:
            yield
        except BaseException:
            if send is not None and send.permit is not None:
                send.permit.not_sent()
                send.permit = None
            raise

    def _create_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _steps.Steps[Any]:
        create = self._original("create_order")
        return _watch.create_order(self.exchange, self.settings.router, create, args, kwargs)


@contextlib.contextmanager
def _unless_worth_a_retry(traces: list[Trace]) -> Iterator[None]:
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
            with _unless_worth_a_retry(traces):
                return self._try(request, traces)
            self.exchange.sleep(request.retry_delay_ms or 0)
        return self._try(request, traces)

    def _try(self, request: Request, traces: list[Trace]) -> Any:
        way, gateway = self._way(request)
        if gateway is not None and gateway.needs_a_look():
            gateway.look()
        if (send := self._by_gateway(Send(request, way, traces), gateway)) is not None:
            with self._unless_the_detour_fails(send):
                return self._sign_and_send(send)
        with self._refusing_as_the_venue(request, way):
            permit = Acquisition(way.limiter, way.limiter.prepare(way.call)).wait()
        with permit:
            return self._sign_and_send(Send(request, way, traces, permit))

    def _sign_and_send(self, send: Send) -> Any:
        with self._sending(send):
            return self._original("fetch2")(*send.request.args, **send.request.kwargs)

    def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return _steps.run(self._fetch(url, method, headers, body))

    def create_order(self, *args: Any, **kwargs: Any) -> Any:
        return _steps.run(self._create_order(args, kwargs))

    createOrder = create_order

    def throttle(self, cost: float | None = None) -> None:
        """The permit has taken its place."""


class AsyncHook(Hook):
    _seats: Seats | None = None

    async def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        request = Request(self.exchange, args, kwargs)
        traces: list[Trace] = []
        for _ in range(request.retries):
            with _unless_worth_a_retry(traces):
                return await self._try(request, traces)
            await self.exchange.sleep(request.retry_delay_ms or 0)
        return await self._try(request, traces)

    async def _try(self, request: Request, traces: list[Trace]) -> Any:
        way, gateway = self._way(request)
        if self._seats is None or self._seats.loop is not asyncio.get_running_loop():
            self._seats = Seats()
        call = way.limiter.prepare(way.call)
        place_in_lane, connection = self._seats.needed_for(way.limiter, call)
        async with place_in_lane:
            if gateway is not None and gateway.needs_a_look():
                await asyncio.to_thread(gateway.look)
            if (send := self._by_gateway(Send(request, way, traces), gateway)) is not None:
                with self._unless_the_detour_fails(send):
                    return await self._sign_and_send(send, connection())
            with self._refusing_as_the_venue(request, way):
                permit = await Acquisition(way.limiter, call)
            async with permit:
                return await self._sign_and_send(Send(request, way, traces, permit), connection())

    async def _sign_and_send(self, send: Send, connection: Seat) -> Any:
        async with contextlib.AsyncExitStack() as seated:
            try:
                await seated.enter_async_context(connection)
            except asyncio.CancelledError:
                if send.permit is not None:
                    send.permit.not_sent()
                raise
            with self._sending(send):
                return await self._original("fetch2")(*send.request.args, **send.request.kwargs)

    async def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return await _steps.run_async(self._fetch(url, method, headers, body))

    async def create_order(self, *args: Any, **kwargs: Any) -> Any:
        return await _steps.run_async(self._create_order(args, kwargs))

    createOrder = create_order

    async def throttle(self, cost: float | None = None) -> None:
        """The permit has taken its place."""
