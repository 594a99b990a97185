"""The hook on an async exchange, which also paces its reads and makes aiohttp's second try."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from .._api.errors import Error
from .._api.permit import Acquisition
from .._runtime import steps, workers
from . import internals
from .connect_errors import never_connected, was_dropped
from .gateway import Gateway
from .hook import Hook, Send
from .internals import Request
from .orders import intent
from .read_concurrency import Seat, Seats
from .routing import Way


class AsyncHook(Hook):
    _REPLACED = (*Hook._REPLACED, "open", "get_socks_proxy_session")
    _seats: Seats | None = None

    def remove(self) -> None:
        super().remove()
        internals.let_aiohttp_try_again(self.exchange, is_allowed=True)

    def open(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self._original("open")(*args, **kwargs))

    def get_socks_proxy_session(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self._original("get_socks_proxy_session")(*args, **kwargs))

    def _with_no_second_try(self, result: Any) -> Any:
        """ccxt makes its sessions as it sends. No permit would cover aiohttp's own second try on them."""
        internals.let_aiohttp_try_again(self.exchange, is_allowed=False)
        return result

    async def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        return await steps.run_async(self._fetch2(args, kwargs))

    async def _try(self, send: Send, gateway: Gateway | None) -> Any:
        """Tries twice, as aiohttp does, since a connection that was kept open may close as it is used."""
        try:
            return await self._wait_and_send(replace(send), gateway)
        except internals.errors().NetworkError as error:
            is_forbidden = any(trace.forbids_a_retry() for trace in send.traces)
            if is_forbidden or not was_dropped(error.__cause__) or not _is_repeatable(send.request, send.way):
                raise
            dropped = error
        try:
            return await self._wait_and_send(send, gateway)
        except internals.errors().BaseError as error:
            # "Not sent" would be false of the first try.
            if isinstance(error.__cause__, Error) or never_connected(error.__cause__):
                raise dropped from dropped.__cause__
            raise

    async def _wait_and_send(self, send: Send, gateway: Gateway | None) -> Any:
        request, way, seat = send.request, send.way, self._seat_for(send)
        async with seat.in_lane() if seat else nullcontext():
            if way.keeps_own_pace:
                async with seat.at_throttle if seat else nullcontext():
                    await self._original("throttle")(request.ccxt_cost())
            if gateway is not None:
                if gateway.needs_a_look():
                    await workers.run(gateway.look, workers.purpose_of(way.priced))
                if (by_gateway := self._by_gateway(send, gateway)) is not None:
                    with self._unless_the_detour_fails(by_gateway):
                        return await self._sign_and_send(by_gateway, seat)
            try:
                send.permit = await Acquisition(way.limiter, way.priced)
            except Error as error:
                raise internals.refusal(request, error, way.limiter) from error
            async with send.permit:
                return await self._sign_and_send(send, seat)

    def _seat_for(self, send: Send) -> Seat | None:
        """Only reads need one, and not those that ccxt makes in the course of a cancel or an exit."""
        if not send.way.priced.is_read() or intent.is_urgent(self.exchange):
            return None
        if self._seats is None or self._seats.loop is not asyncio.get_running_loop():
            self._seats = Seats()
        return self._seats.for_read(send.request, send.way)

    async def _sign_and_send(self, send: Send, seat: Seat | None) -> Any:
        is_seated = False
        try:
            async with seat.out(lambda: send.was_answered) if seat else nullcontext():
                is_seated = True
                return await steps.run_async(self._signing(send))
        finally:
            if not is_seated:
                send.refund()

    async def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return await steps.run_async(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        async def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return await steps.run_async(self._trade(name, args, kwargs))

        return trade

    async def throttle(self, cost: float | None = None) -> None:
        await steps.run_async(self._throttle(cost))


def _is_repeatable(request: Request, way: Way) -> bool:
    """Some exchanges with no file buy and withdraw by GET."""
    if way.venue is None:
        return request.is_unsigned_read() and "public" in request.api
    return request.method in ("GET", "DELETE")
