"""The hook on an async exchange, which also paces its reads and makes aiohttp's second try."""

import asyncio
from collections.abc import Callable
from typing import Any

from .._api.errors import Error
from .._runtime import steps
from .._runtime.connect_errors import never_connected, was_dropped
from . import internals
from .gateway import Gateway
from .hook import Hook, Send
from .internals import Request
from .orders import intent
from .read_concurrency import ReadConcurrency, ReadSlot
from .routing import RoutedCall


class AsyncHook(Hook):
    _REPLACED = (*Hook._REPLACED, "open", "get_socks_proxy_session")
    _reads: ReadConcurrency | None = None

    def remove(self) -> None:
        super().remove()
        internals.let_aiohttp_try_again(self.exchange, is_allowed=True)

    def open(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self.original("open")(*args, **kwargs))

    def get_socks_proxy_session(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_no_second_try(self.original("get_socks_proxy_session")(*args, **kwargs))

    def _with_no_second_try(self, result: Any) -> Any:
        """ccxt makes its sessions as it sends. No permit would cover aiohttp's own second try on them."""
        internals.let_aiohttp_try_again(self.exchange, is_allowed=False)
        return result

    async def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        return await steps.run_async(self._fetch2(args, kwargs))

    def _try(self, send: Send, gateway: Gateway | None) -> steps.Steps[Any]:
        """Tries twice, as aiohttp does, since a connection that was kept open may close as it is used."""
        try:
            return (yield from super()._try(send, gateway))
        except internals.errors().NetworkError as error:
            is_forbidden = any(trace.forbids_a_retry() for trace in send.traces)
            if (
                is_forbidden
                or not was_dropped(error.__cause__)
                or not _is_repeatable(send.request, send.routed)
            ):
                raise
            dropped = error
        again = Send(send.request, send.routed, send.traces, made_at=send.made_at)
        try:
            return (yield from super()._try(again, gateway))
        except internals.errors().BaseError as error:
            # "Not sent" would be false of the first try.
            if isinstance(error.__cause__, Error) or never_connected(error.__cause__):
                raise dropped from dropped.__cause__
            raise

    def _read_slot(self, send: Send) -> ReadSlot | None:
        """Only reads need one, and not those that ccxt makes in the course of a cancel or an exit."""
        if not send.routed.priced.is_read() or intent.is_urgent(self.exchange):
            return None
        if self.settings.router.is_observing:
            return None
        if self._reads is None or self._reads.loop is not asyncio.get_running_loop():
            self._reads = ReadConcurrency()
        return self._reads.slot_for(send.request, send.routed)

    async def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return await steps.run_async(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        async def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return await steps.run_async(self._trade(name, args, kwargs))

        return trade

    async def throttle(self, cost: float | None = None) -> None:
        await steps.run_async(self._throttle(cost))


def _is_repeatable(request: Request, routed: RoutedCall) -> bool:
    """Some exchanges buy and withdraw by GET."""
    if routed.venue is None:
        return request.is_unsigned_read() and "public" in request.api
    return request.method == "DELETE" or (request.method == "GET" and not routed.priced.is_mutating())
