"""A bot on each of many Python clients, none of which knows of Tidegate.

Each argument names a function below, or each line of input does if there is none. The function makes one call
that carries its own name, and the bot prints that name and "ok" or the error. Most calls place an order.
`NAME@HOST` sends a plain client's call to another host.
"""

import asyncio
import hashlib
import hmac
import inspect
import os
import ssl
import sys
import time
from typing import Any
from urllib.parse import urlencode

KEY, SECRET = "key", "sim-secret"
HEADERS = {"X-MBX-APIKEY": KEY, "Content-Type": "application/x-www-form-urlencoded"}
# These are for the clients that have a pin or a proxy in their code.
AUTHORITY, FINGERPRINT, PROXY = (os.environ.get(f"BOT_{name}", "") for name in ("CA", "PIN", "PROXY"))


class Call:
    def __init__(self, argument: str) -> None:
        self.function, _, host = argument.partition("@")
        self.name = f"-{self.function}-"
        self.host = host or "api.binance.com"
        # A proxy that decoded or normalised the query would change this one, and so break the signature.
        self.query = "symbol=ETH%55SDT&side=BUY"
        self.url = f"https://{self.host}/api/v3/order?{self.query}"
        self.stream = f"wss://stream.binance.com:9443/ws/ethusdt@trade?id={self.name}"
        self.order = {"type": "MARKET", "quantity": "0.01", "newClientOrderId": self.name}
        self.whole_order = {"symbol": "ETHUSDT", "side": "BUY", **self.order}

    def body(self, is_query_normalised: bool = False) -> bytes:
        """requests and aiohttp decode `%55` themselves."""
        query = self.query.replace("%55", "U") if is_query_normalised else self.query
        body = urlencode(self.order | {"recvWindow": 60_000, "timestamp": int(time.time() * 1000)})
        signature = hmac.new(SECRET.encode(), (query + body).encode(), hashlib.sha256).hexdigest()
        return f"{body}&signature={signature}".encode()


# Plain HTTP clients.


def requests_plain(call: Call, **settings: Any) -> None:
    import requests

    with requests.Session() as session:
        if adapter := settings.pop("adapter", None):
            session.mount("https://", adapter)
        vars(session).update(settings)
        session.post(call.url, call.body(True), headers=HEADERS).raise_for_status()


def requests_no_env(call: Call) -> None:
    requests_plain(call, trust_env=False)


def httpx_sync(call: Call, **settings: Any) -> None:
    import httpx

    httpx.post(call.url, content=call.body(), headers=HEADERS, **settings).raise_for_status()


async def httpx_async(call: Call, **settings: Any) -> None:
    import httpx

    async with httpx.AsyncClient(**settings) as client:
        (await client.post(call.url, content=call.body(), headers=HEADERS)).raise_for_status()


async def aiohttp_plain(call: Call, trust_env: bool = False, connector: Any = None, **settings: Any) -> None:
    import aiohttp

    async with (
        aiohttp.ClientSession(trust_env=trust_env, connector=connector) as session,
        session.post(call.url, data=call.body(True), headers=HEADERS, **settings) as reply,
    ):
        reply.raise_for_status()


async def aiohttp_env(call: Call) -> None:
    await aiohttp_plain(call, trust_env=True)


def aiohttp_uvloop(call: Call) -> None:
    import uvloop

    uvloop.run(aiohttp_plain(call))


async def aiohttp_truststore(call: Call) -> None:
    import truststore

    await aiohttp_plain(call, ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def httpx_certifi(call: Call) -> None:
    import certifi

    httpx_sync(call, verify=ssl.create_default_context(cafile=certifi.where()))


def urllib_plain(call: Call) -> None:
    from urllib.request import Request, urlopen

    urlopen(Request(call.url, call.body(), HEADERS)).close()


# Exchanges' libraries.


def python_binance_sync(call: Call) -> None:
    from binance import Client

    Client(KEY, SECRET, ping=False).create_order(**call.whole_order, recvWindow=60_000)


async def python_binance_async(call: Call) -> None:
    from binance import AsyncClient

    client = AsyncClient(KEY, SECRET)
    try:
        await client.create_order(**call.whole_order, recvWindow=60_000)
    finally:
        await client.close_connection()


def pybit(call: Call) -> None:
    from pybit.unified_trading import HTTP

    HTTP(api_key=KEY, api_secret=SECRET, recv_window=60_000).place_order(
        category="linear", symbol="ETHUSDT", side="Buy", orderType="Market", qty="0.01", orderLinkId=call.name
    )


def binance_sdk(call: Call) -> None:
    from binance_sdk_spot.spot import ConfigurationRestAPI, Spot

    settings = ConfigurationRestAPI(api_key=KEY, api_secret=SECRET, timeout=60_000, retries=0)
    Spot(settings).rest_api.new_order(
        "ETHUSDT", "BUY", "MARKET", quantity=0.01, new_client_order_id=call.name, recv_window=60_000
    )


async def hummingbot(call: Call) -> None:
    from hummingbot.connector.exchange.binance.binance_auth import BinanceAuth
    from hummingbot.core.api_throttler.async_throttler import AsyncThrottler
    from hummingbot.core.api_throttler.data_types import RateLimit
    from hummingbot.core.web_assistant.connections.data_types import RESTMethod
    from hummingbot.core.web_assistant.web_assistants_factory import WebAssistantsFactory

    throttler = AsyncThrottler([RateLimit("order", 100, 10)])
    async with WebAssistantsFactory(throttler, auth=BinanceAuth(KEY, SECRET, time)) as factory:
        await (await factory.get_rest_assistant()).execute_request(
            "https://api.binance.com/api/v3/order",
            "order",
            data=call.whole_order | {"recvWindow": 60_000},
            method=RESTMethod.POST,
            is_auth_required=True,
            headers=HEADERS,
        )


def _ccxt_settings(**settings: Any) -> dict[str, Any]:
    return {"apiKey": KEY, "secret": SECRET, "options": {"recvWindow": 60_000}, **settings}


def ccxt_sync(call: Call, **settings: Any) -> None:
    import ccxt

    ccxt.binance(_ccxt_settings(**settings)).privatePostOrder(call.whole_order)


async def ccxt_async(call: Call, **settings: Any) -> None:
    import ccxt.async_support

    async with ccxt.async_support.binance(_ccxt_settings(**settings)) as exchange:
        await exchange.privatePostOrder(call.whole_order)


def ccxt_sync_env(call: Call) -> None:
    ccxt_sync(call, requests_trust_env=True)


async def ccxt_async_env(call: Call) -> None:
    await ccxt_async(call, aiohttp_trust_env=True)


def ccxt_given_env(call: Call) -> None:
    ccxt_sync(call, httpsProxy=os.environ.get("HTTPS_PROXY"))


# WebSockets.


async def ccxt_pro(call: Call, **settings: Any) -> None:
    import ccxt.pro

    async with ccxt.pro.binance(settings) as exchange:
        exchange.handle_message = lambda client, message: client.resolve(message, "any")
        await exchange.watch(call.stream, "any")


async def ccxt_pro_env(call: Call) -> None:
    await ccxt_pro(call, aiohttp_trust_env=True)


async def websockets(call: Call) -> None:
    from websockets.asyncio.client import connect

    async with connect(call.stream) as stream:
        await stream.recv()


def websocket_client(call: Call) -> None:
    import websocket

    stream = websocket.create_connection(call.stream)
    assert stream.recv()
    stream.close()


async def aiohttp_stream(call: Call) -> None:
    import aiohttp

    async with aiohttp.ClientSession() as session, session.ws_connect(call.stream) as stream:
        await stream.receive_str()


# Clients with a pin.


def requests_pinned(call: Call) -> None:
    requests_plain(call, verify=AUTHORITY)


def requests_fingerprint(call: Call) -> None:
    requests_plain(call, adapter=_adapter(assert_fingerprint=FINGERPRINT))


async def aiohttp_fingerprint(call: Call) -> None:
    import aiohttp

    await aiohttp_plain(call, ssl=aiohttp.Fingerprint(bytes.fromhex(FINGERPRINT)))


async def aiohttp_pinned(call: Call) -> None:
    await aiohttp_plain(call, ssl=ssl.create_default_context(cafile=AUTHORITY))


def httpx_pinned(call: Call) -> None:
    httpx_sync(call, verify=ssl.create_default_context(cafile=AUTHORITY))


async def httpx_async_pinned(call: Call) -> None:
    await httpx_async(call, verify=ssl.create_default_context(cafile=AUTHORITY))


# Clients with a route of their own.


def requests_proxy(call: Call) -> None:
    requests_plain(call, proxies={"https": PROXY})


async def aiohttp_proxy(call: Call) -> None:
    await aiohttp_plain(call, proxy=PROXY)


def httpx_proxy(call: Call) -> None:
    httpx_sync(call, proxy=PROXY)


async def httpx_mounted(call: Call) -> None:
    import httpx

    await httpx_async(call, mounts={"all://": httpx.AsyncHTTPTransport(proxy=PROXY)})


def ccxt_proxy(call: Call) -> None:
    ccxt_sync(call, httpsProxy=PROXY)


def requests_source(call: Call) -> None:
    requests_plain(call, adapter=_adapter(source_address=("127.0.0.4", 0)))


async def aiohttp_source(call: Call) -> None:
    import aiohttp

    await aiohttp_plain(call, connector=aiohttp.TCPConnector(local_addr=("127.0.0.4", 0)))


def load_dotenv(_: Call) -> None:
    import dotenv

    dotenv.load_dotenv(".env")


def _adapter(**pool_options: Any) -> Any:
    from requests.adapters import HTTPAdapter

    class Adapter(HTTPAdapter):
        def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
            super().init_poolmanager(*arguments, **options, **pool_options)

    return Adapter()


# Clients that no variable and no shim redirects.


def http_client(call: Call) -> None:
    import http.client

    connection = http.client.HTTPSConnection(call.host)
    connection.request("POST", call.url.partition(call.host)[2], call.body(), HEADERS)
    assert connection.getresponse().status == 200


async def httpx_async_no_env(call: Call) -> None:
    await httpx_async(call, trust_env=False)


if __name__ == "__main__":
    for argument in sys.argv[1:] or map(str.strip, sys.stdin):
        call = Call(argument)
        try:
            if inspect.iscoroutine(result := globals()[call.function](call)):
                asyncio.run(result)
            print(argument, "ok", flush=True)
        except Exception as error:
            print(argument, *repr(error).split(), flush=True)
