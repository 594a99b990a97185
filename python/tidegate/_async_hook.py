"""The hook on an async exchange, which also shares out aiohttp's connections and makes its second try."""

import asyncio
from collections.abc import Callable
from typing import Any

from . import _ccxt, _steps, _watch
from ._ccxt import Request
from ._connecting import never_connected, was_dropped
from ._errors import Error
from ._gateway import Gateway
from ._hook import Hook, Send, unless_worth_a_retry
from ._permit import Acquisition
from ._routing import Way
from ._seats import Seat, Seats
from ._trace import Trace


class AsyncHook(Hook):
    _REPLACED = (*Hook._REPLACED, "open", "get_socks_proxy_session")
    _seats: Seats | None = None

    def remove(self) -> None:
        super().remove()
        _ccxt.let_aiohttp_try_again(self.exchange, is_allowed=True)

    def open(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self._original("open")(*args, **kwargs))

    def get_socks_proxy_session(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self._original("get_socks_proxy_session")(*args, **kwargs))

    def _with_no_second_try(self, result: Any) -> Any:
        """ccxt makes its sessions as it sends. No permit would cover aiohttp's own second try on them."""
        _ccxt.let_aiohttp_try_again(self.exchange, is_allowed=False)
        return result

    async def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        request = Request(self.exchange, args, kwargs)
        traces: list[Trace] = []
        for _ in range(request.retries):
            with unless_worth_a_retry(traces):
                return await _steps.run_async(
                    _watch.past_any_hold(lambda: self._try_twice_if_dropped(request, traces))
                )
            await self.exchange.sleep(request.retry_delay_ms or 0)
        return await _steps.run_async(
            _watch.past_any_hold(lambda: self._try_twice_if_dropped(request, traces))
        )

    async def _try_twice_if_dropped(self, request: Request, traces: list[Trace]) -> Any:
        """As aiohttp does, since a connection that was kept open may be closed just as it is used."""
        way, gateway = self._way(request)
        try:
            return await self._try(request, way, gateway, traces)
        except _ccxt.errors().NetworkError as error:
            is_forbidden = any(trace.forbids_a_retry() for trace in traces)
            if is_forbidden or not was_dropped(error.__cause__) or not _is_repeatable(request, way):
                raise
            dropped = error
        try:
            return await self._try(request, way, gateway, traces)
        except _ccxt.errors().BaseError as error:
            # "Not sent" would be false of the first try.
            if isinstance(error.__cause__, Error) or never_connected(error.__cause__):
                raise dropped from dropped.__cause__
            raise

    async def _try(self, request: Request, way: Way, gateway: Gateway | None, traces: list[Trace]) -> Any:
        if self._seats is None or self._seats.loop is not asyncio.get_running_loop():
            self._seats = Seats()
        place_in_lane, connection = self._seats.needed_for(way)
        async with place_in_lane:
            if gateway is not None:
                if gateway.needs_a_look():
                    await asyncio.to_thread(gateway.look)
                if (send := self._by_gateway(Send(request, way, traces), gateway)) is not None:
                    with self._unless_the_detour_fails(send):
                        return await self._sign_and_send(send, connection)
            try:
                permit = await Acquisition(way.limiter, way.priced)
            except Error as error:
                raise _ccxt.refusal(request, error, way.limiter) from error
            async with permit:
                return await self._sign_and_send(Send(request, way, traces, permit), connection)

    async def _sign_and_send(self, send: Send, connection: Seat) -> Any:
        is_seated = False
        try:
            async with connection:
                is_seated = True
                return await _steps.run_async(self._signing(send))
        finally:
            if not is_seated:
                send.refund()

    async def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return await _steps.run_async(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        async def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return await _steps.run_async(self._trade(name, args, kwargs))

        return trade

    async def throttle(self, cost: float | None = None) -> None:
        """The permit has taken its place."""


def _is_repeatable(request: Request, way: Way) -> bool:
    """Some exchanges with no file buy and withdraw by GET."""
    if way.venue is None:
        return request.is_unsigned_read() and "public" in request.api
    return request.method in ("GET", "DELETE")
