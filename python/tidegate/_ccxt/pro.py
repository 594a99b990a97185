"""The hook on ccxt.pro's WebSockets, which do not pass through `fetch2`.

ccxt makes a `Client` for each connection, and never reuses one. So each gets a `HookedConnection`, which
replaces a few of its methods. The native `Socket` decides what a message costs, and what an answer means.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from .. import _native
from .._api.errors import Error
from .._runtime import workers
from .._runtime.connect_errors import never_connected
from .._runtime.process import log_warnings
from .._runtime.wakeup import decision
from . import internals, quirks, run_proxy
from .exceptions import socket_refusal
from .gateway import gateway_at
from .hook import Hook
from .stand_ins import RedirectingSession
from .trace import current_recorder

_USED = (
    "open",
    "create_connection",
    "send",
    "handle_message",
    "handle_text_or_binary_message",
    "aiohttp_close",
)


class StreamHook:
    """Stands in for the exchange's `client`, which finds or makes the client for a URL."""

    def __init__(self, hook: Hook) -> None:
        from ccxt.async_support.base.ws.client import Client

        if missing := [name for name in _USED if not hasattr(Client, name)]:
            raise internals.unknown_layout(f"its WebSocket client has no {missing[0]}")
        self._hook = hook
        self._displaced = vars(hook.exchange).get("client")
        repeats_ids = quirks.repeats_request_ids(hook.exchange)
        self._numbers_requests = repeats_ids and "request_id" not in vars(hook.exchange)
        self._last_number = 0

    def install(self) -> None:
        vars(self._hook.exchange)["client"] = self
        if self._numbers_requests:
            vars(self._hook.exchange)["request_id"] = self.request_id

    def remove_from(self, attributes: dict[str, Any]) -> None:
        """Connections that are open stay counted until they close."""
        del attributes["client"]
        if self._displaced is not None:
            attributes["client"] = self._displaced
        if self._numbers_requests:
            attributes.pop("request_id", None)

    def request_id(self) -> Any:
        """ccxt numbers OKX's requests by the millisecond and a few random digits. Of two with one number it
        sends only the first, and gives both callers its answer."""
        proposed = type(self._hook.exchange).request_id(self._hook.exchange)
        self._last_number = max(int(proposed), self._last_number + 1)
        return type(proposed)(self._last_number)

    def __call__(self, url: str) -> Any:
        exchange = self._hook.exchange
        client = self._displaced(url) if self._displaced else type(exchange).client(exchange, url)
        if "open" not in vars(client):
            client.open = HookedConnection(self._hook, client).open
        return client


class HookedConnection:
    """One connection, from its dial until it closes."""

    def __init__(self, hook: Hook, client: Any) -> None:
        self._hook, self._client = hook, client
        self._socket: _native.Socket | None = None
        self._order_lock = asyncio.Lock()
        self._knows_aliases = False
        self._has_stored_ban = False

    async def open(self, session: Any, backoff_delay: float = 0) -> None:
        client = self._client
        self._ended: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        if stand_in := self._hook.settings.router.stand_in_for(self._hook.exchange, client.url):
            session = RedirectingSession(session, stand_in)
        try:
            if (socket := await self._find_socket()) is None:
                await self._original("open")(session, backoff_delay)
                return
            self._socket = socket
            for name in "create_connection", "send", "handle_message", "aiohttp_close":
                setattr(client, name, getattr(self, name))
            if not self._hook.settings.router.is_observing:
                client.throttle = self.throttle
            # Both waits come before ccxt starts the clock on its handshake.
            await self._unless_ended(asyncio.sleep(backoff_delay))
            await self._unless_ended(decision(socket.admit_dial(self._hook.settings.max_wait)))
        except Error as error:
            await self._end()
            # This makes ccxt leave a growing gap before the bot's next try.
            client.dial_failed = True
            client.on_error(socket_refusal(self._hook.exchange, error))
        except ConnectionError:
            pass
        else:
            await self._original("open")(session, 0)
            self._timer = asyncio.ensure_future(self._run_timer(socket))

    async def create_connection(self, session: Any) -> Any:
        socket = self._open_socket()
        try:
            with run_proxy.bypassed():
                connection = await self._original("create_connection")(session)
        except Exception as error:
            if isinstance(status := getattr(error, "status", None), int) and 200 <= status <= 999:
                storing = socket.not_opened(_native.Reply(status, getattr(error, "headers", None)))
                if storing is not None:
                    await decision(storing)
            elif never_connected(error):
                socket.not_opened(None)
            raise
        socket.opened()
        connection.ping, connection.pong = self._counted(connection.ping), self._counted(connection.pong)
        return connection

    async def send(self, message: Any) -> None:
        text = message if isinstance(message, str) else self._hook.exchange.json(message)
        socket = self._open_socket()
        if not self._knows_aliases and quirks.INSTRUMENT_CODE in text:
            self._knows_aliases = True
            for code, name in quirks.instrument_codes(self._hook.exchange):
                socket.learn_alias(code, name)
        outbound = socket.on_outbound(text)
        if outbound.kind == "call":
            await self._call(outbound, message)
            return
        async with self._order_lock if outbound.kind == "other" else contextlib.nullcontext():
            try:
                await self._admitted(outbound)
            except Error as error:
                if error.kind != "never_fits":
                    # ccxt takes the topic as subscribed, and forgets that only with the whole connection.
                    raise socket_refusal(self._hook.exchange, error) from error
                self._client.handle_text_or_binary_message(outbound.refusal)
            else:
                await self._original("send")(message)

    async def _call(self, outbound: _native.Message, message: Any) -> None:
        """Orders and cancels go by priority, as over REST, and not at all once their caller has gone."""
        answer = self._client.futures.get(outbound.id)
        if answer is not None:
            answer.add_done_callback(lambda _: outbound.abandon())
        try:
            await self._admitted(outbound, answer)
        except ConnectionError:
            if answer is None:
                raise
        except Error as error:
            if error.kind == "in_doubt" and answer is not None:
                self._client.reject(socket_refusal(self._hook.exchange, error), outbound.id)
            else:
                # ccxt finds who is waiting for this answer, and raises what the venue's refusal would.
                self._client.handle_text_or_binary_message(outbound.refusal)
        else:
            recorder = current_recorder(self._hook.exchange)
            if recorder is not None and (placement := outbound.take_placement()) is not None:
                recorder.socket_placements.append(placement)
                if answer is not None:
                    self._time_out(answer, str(outbound.id))
            await self._original("send")(message)

    def _time_out(self, answer: asyncio.Future[object], request_id: str) -> None:
        """ccxt would wait for ever for an order's answer. As over REST, its timeout starts the search."""
        exchange = self._hook.exchange
        if (seconds := internals.timeout_of(exchange)) is None:
            return

        def give_up() -> None:
            if self._client.futures.get(request_id) is answer and not answer.done():
                error = internals.errors().RequestTimeout(
                    f"{exchange.id} gave no answer to an order on its socket"
                )
                self._client.reject(error, request_id)

        timer = asyncio.get_running_loop().call_later(seconds, give_up)
        answer.add_done_callback(lambda _: timer.cancel())

    async def _admitted(
        self, outbound: _native.Message, answer: asyncio.Future[object] | None = None
    ) -> None:
        admitting = self._open_socket().admit(outbound, self._hook.settings.max_wait)
        await self._unless_ended(decision(admitting), answer)

    async def throttle(self, cost: float | None = None) -> None:
        """Does nothing, since the wait for a permit replaces ccxt's throttle."""

    def handle_message(self, message: Any) -> None:
        if self._socket is not None:
            if isinstance(message.data, str):
                self._store_ban(self._socket.on_inbound(message.data))
            elif message.type.name == "BINARY":
                self._store_ban(self._socket.on_inbound_binary(bytes(message.data)))
            elif message.type.name == "CLOSE":
                self._socket.closed(message.data)
        self._original("handle_message")(message)

    def _store_ban(self, storing: _native.Pending | None) -> None:
        """A bot that sees a ban may restart at once, so the store must know first. ccxt cannot await here,
        so the event loop is blocked: once for each connection, and for half a second at most."""
        if storing is not None and not self._has_stored_ban:
            self._has_stored_ban = True
            storing.block()

    async def aiohttp_close(self) -> None:
        await self._end()
        await self._original("aiohttp_close")()

    async def _find_socket(self) -> _native.Socket | None:
        """None if there is no file for the venue, or a gateway will do the counting."""
        exchange, settings = self._hook.exchange, self._hook.settings
        limiter, stock_url, possible_gateway = settings.router.route_stream(exchange, self._client)
        if possible_gateway is not None:
            gateway = gateway_at(possible_gateway, chosen=False)
            if gateway.needs_probe():
                await workers.run(gateway.probe)
            if gateway.is_up:
                return None
        watch = None if settings.router.is_observing else settings.router.watch.get()
        credential = quirks.dialect_of(exchange, settings.router).account({})
        return limiter and _native.Socket(limiter, watch, stock_url, settings.bot, credential)

    def _counted(self, send_frame: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        async def counted(*payload: bytes) -> None:
            with contextlib.suppress(ConnectionError):
                await self._unless_ended(decision(self._open_socket().admit_ping()))
                await send_frame(*payload)

        return counted

    async def _run_timer(self, socket: _native.Socket) -> None:
        with contextlib.suppress(ConnectionError):
            while not self._client.closed():
                await self._unless_ended(decision(socket.on_timer()))
                await self._unless_ended(asyncio.sleep(socket.TIMER_INTERVAL))
        await self._end()

    async def _unless_ended(
        self, wait: Awaitable[object], other_end: asyncio.Future[object] | None = None
    ) -> None:
        """A wait that the connection does not outlast is given up, and so costs nothing."""
        waiting = asyncio.ensure_future(wait)
        try:
            await asyncio.wait(
                {waiting, self._ended, other_end or self._ended}, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            waiting.cancel()
            log_warnings()
        if not waiting.done():
            raise ConnectionError("the connection was closed before this was sent")
        waiting.result()

    def _open_socket(self) -> _native.Socket:
        if self._socket is None:
            raise ConnectionError("the connection is closed")
        return self._socket

    async def _end(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            self._ended.set_result(None)
            await decision(socket.close())

    def _original(self, name: str) -> Any:
        return getattr(type(self._client), name).__get__(self._client)
