"""One table of faults against every frontend. Each sends one order, and must store the same result."""

import asyncio
import contextlib
import json
import subprocess
import threading
import time
from dataclasses import dataclass

import aiohttp
import ccxt
import harness
import pytest
import requests
from aiohttp import web
from stream_harness import pro_client

import tidegate

from .support import eventually, view

pytestmark = pytest.mark.usefixtures("brief_searches")

ORDER = {"symbol": "BTCUSDT", "side": "BUY", "type": "MARKET", "quantity": "0.01"}
FILLED = {"orderId": 1, "status": "FILLED", "executedQty": "0.01"}
BANNED = {"code": -1003, "msg": "RoutedCall too much request weight used; IP banned."}


@dataclass(frozen=True)
class Fault:
    # What the venue does. With no status it hangs up, or is not there at all.
    status: int | None = None
    body: dict | None = None
    is_cut_off: bool = False
    is_reachable: bool = True
    # What must be in the store afterwards. `counted_as` lists the kinds of reply that may stand for it.
    counted_as: tuple[str, ...] = ()
    is_banned: bool = False
    is_in_doubt: bool = False


FAULTS = {
    "confirmed": Fault(200, FILLED, counted_as=("ok",)),
    "rejected": Fault(400, {"code": -2010, "msg": "Insufficient balance."}, counted_as=("permanent",)),
    "outcome unknown": Fault(
        504, {"code": -1007, "msg": "Send status unknown."}, counted_as=("ambiguous",), is_in_doubt=True
    ),
    "ban": Fault(418, BANNED, is_banned=True),
    "ban cut off": Fault(418, BANNED, is_cut_off=True, is_banned=True),
    "confirmation cut off": Fault(
        200, FILLED, is_cut_off=True, counted_as=("ambiguous", "none"), is_in_doubt=True
    ),
    "reply lost": Fault(counted_as=("none",), is_in_doubt=True),
    "no connection": Fault(is_reachable=False),
}


class Venue:
    """Meets every order with one fault, over HTTP or on a WebSocket. A look-up finds the order."""

    def __init__(self, fault):
        self.fault, self.orders, self.loop = fault, 0, asyncio.new_event_loop()
        app = web.Application()
        app.router.add_post("/api/v3/order", self.place)
        app.router.add_get("/api/v3/order", self.look_up)
        app.router.add_get("/ws-api/v3", self.socket)
        self.runner = web.AppRunner(app, shutdown_timeout=0.1)
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.TCPSite(self.runner, "127.0.0.1", 0).start())
        port = self.runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{port}" if fault.is_reachable else harness.closed_url()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    async def look_up(self, request):
        return web.json_response(FILLED)

    async def place(self, request):
        await request.read()
        self.orders += 1
        fault, body = self.fault, json.dumps(self.fault.body).encode()
        reply = web.StreamResponse(
            status=fault.status or 200, headers={"Retry-After": "600"} if fault.is_banned else {}
        )
        if fault.status is not None:
            reply.content_length, reply.content_type = len(body), "application/json"
            await reply.prepare(request)
            await reply.write(body[:5] if fault.is_cut_off else body)
        if fault.status is None or fault.is_cut_off:
            request.transport.close()
        return reply

    async def socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            self.orders += 1
            if self.fault.status is None:
                request.transport.close()
                break
            part = "result" if self.fault.status == 200 else "error"
            await socket.send_json(
                {"id": message.json()["id"], "status": self.fault.status, part: self.fault.body}
            )
        return socket


def signed():
    return ORDER | {"newClientOrderId": "one", "timestamp": int(time.time() * 1000), "signature": "00"}


def socket_order():
    return {"id": "1", "method": "order.place", "params": signed() | {"apiKey": "key"}}


def through_gateway(url, folder, fault):
    with harness.Gateway(folder, {"binance": url}) as gateway:
        requests.post(f"{gateway.url}/binance/api/v3/order", signed(), headers={"X-MBX-APIKEY": "key"})
        if fault.is_banned:
            gateway.kill()


def through_gateway_socket(url, folder, fault):
    async def place(gateway):
        async with aiohttp.ClientSession() as session:
            with contextlib.suppress(aiohttp.WSServerHandshakeError):
                async with session.ws_connect(f"{gateway.url}/binance/ws-api/v3") as socket:
                    await socket.send_json(socket_order())
                    await socket.receive()
                    if fault.is_banned:
                        gateway.kill()

    with harness.Gateway(folder, {"binance": url}) as gateway:
        asyncio.run(place(gateway))


def through_sync_hook(url, folder, fault):
    exchange = tidegate.attach(harness.client("binance", {"binance": url}))
    with contextlib.suppress(ccxt.BaseError):
        exchange.private_post_order(ORDER | {"newClientOrderId": "one"})


async def through_async_hook(url, folder, fault):
    async with tidegate.attach(harness.client("binance", {"binance": url}, asynchronous=True)) as exchange:
        with contextlib.suppress(ccxt.BaseError):
            await exchange.private_post_order(ORDER | {"newClientOrderId": "one"})


async def through_hooked_socket(url, folder, fault):
    async with tidegate.attach(pro_client("binance", {"binance": url})) as exchange:
        answered = {"method": lambda client, message, *_: client.resolve(message, "1")}
        with contextlib.suppress(ccxt.BaseError):
            await exchange.watch(
                exchange.urls["api"]["ws"]["ws-api"]["spot"], "1", socket_order(), "1", answered
            )


def retry(url):
    return tidegate.Retry(view(url), tidegate.Guard("memory", max_attempts=1))


def through_sync_retry(url, folder, fault):
    with contextlib.suppress(tidegate.GaveUp):
        send = lambda: requests.post(f"{url}/api/v3/order", signed(), stream=True)  # noqa: E731
        retry(url).call(send, "POST", "/api/v3/order", params=ORDER)


async def through_async_retry(url, folder, fault):
    async with aiohttp.ClientSession() as session:
        with contextlib.suppress(tidegate.GaveUp):
            send = lambda: session.post(f"{url}/api/v3/order", data=signed())  # noqa: E731
            await retry(url).call_async(send, "POST", "/api/v3/order", params=ORDER)


def through_rust(frontend):
    def place(url, folder, fault):
        bot = harness.binary().parent / "examples" / "frontend_bot"
        command = [bot, frontend, f"sqlite:{folder}", url, *(["die"] if fault.is_banned else [])]
        subprocess.run(command, check=True, timeout=harness.TIMEOUT_SECONDS)

    return place


WATCHED = {
    "gateway": through_gateway,
    "gateway socket": through_gateway_socket,
    "sync hook": through_sync_hook,
    "async hook": through_async_hook,
    "hooked socket": through_hooked_socket,
}
FRONTENDS = WATCHED | {
    "sync retry": through_sync_retry,
    "async retry": through_async_retry,
    **{name: through_rust(name) for name in ("tower", "reqwest", "rust-retry", "binance-adapter")},
}


def can_meet(frontend, fault):
    """A message has no head of its own, and ccxt shows the hook a reply only once all of it has come."""
    if "socket" in frontend:
        return not FAULTS[fault].is_cut_off
    return not ("hook" in frontend and fault == "ban cut off")


def place(frontend, venue, folder):
    if asyncio.iscoroutine(placing := FRONTENDS[frontend](venue.url, folder, venue.fault)):
        asyncio.run(placing)


def orders_in_doubt():
    listed = subprocess.run([harness.binary(), "guard", "list", "--json"], check=True, capture_output=True)
    return len(json.loads(listed.stdout)["entries"])


@pytest.mark.parametrize(
    ("frontend", "name"),
    [(frontend, name) for frontend in FRONTENDS for name in FAULTS if can_meet(frontend, name)],
)
def test_every_frontend_stores_the_same_result(frontend, name, tmp_path):
    fault = FAULTS[name]
    with contextlib.closing(Venue(fault)) as venue:
        store = view(venue.url)
        place(frontend, venue, tmp_path)

    assert bool(store.snapshot().bans) == fault.is_banned, "a ban is stored before the bot hears of it"
    assert venue.orders == int(fault.is_reachable)
    if frontend in WATCHED and not fault.is_banned:
        eventually(lambda: orders_in_doubt() == int(fault.is_in_doubt))
    # A process that is killed loses its counts, which are written once a second.
    if not fault.is_banned:
        eventually(lambda: store.snapshot().calls.admitted > 0)
        if fault.is_reachable:
            eventually(lambda: any(store.snapshot().replies.get(kind) for kind in fault.counted_as))
        else:
            eventually(lambda: all(pool.used == 0 for pool in store.snapshot().pools))


@pytest.mark.parametrize("frontend", WATCHED)
def test_the_copy_of_a_lost_order_is_not_sent_and_counts_as_refused(frontend, tmp_path):
    with contextlib.closing(Venue(FAULTS["reply lost"])) as venue:
        place(frontend, venue, tmp_path)
        eventually(orders_in_doubt)
        place(frontend, venue, tmp_path)
    assert venue.orders == 1
    eventually(lambda: view(venue.url).snapshot().refusals == {"in_doubt": 1})
