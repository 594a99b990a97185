"""Real ccxt.pro under the hook, on a gzipped socket that is on the REST host and has a token in its URL."""

import pytest

from .support import python

VENUE = """
[venues.mine]
hosts.live = "http://HOST"
pools.calls = {{ limit = 100, period = "1h" }}
reply.code = "code"
reply.rules = [{{ code = 4000, verdict = "rate_limited", pauses = "topics_sent" }}]

[venues.mine.streams]
{hosts}
id = "id"
pools.topics_sent = {{ limit = 100, period = "1h", cooldown = "1h" }}
sockets.market = {{ gzip = true }}
messages."*?sub" = {{ subscribes = "sub", cost = {{ topics_sent = 1 }} }}
messages."*?pong" = {{ pong = true, cost = {{ topics_sent = 1 }} }}
"""
BOT = """
import asyncio, gzip, logging, os, pathlib
import ccxt.pro, tidegate
from aiohttp import web

logging.disable(logging.WARNING)

async def main():
    received, seen = asyncio.Queue(), asyncio.Queue()

    async def serve(request):
        socket = web.WebSocketResponse()
        if not socket.can_prepare(request):
            return web.json_response({})
        await socket.prepare(request)
        async for message in socket:
            received.put_nowait(message.data)
            await socket.send_bytes(gzip.compress(b'{"id":1,"code":4000}'))
        return socket

    app = web.Application()
    app.router.add_get("/{path}", serve)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    host = f"127.0.0.1:{runner.addresses[0][1]}"
    pathlib.Path("mine.toml").write_text(VENUE.replace("HOST", host))
    os.environ["TIDEGATE_CONFIG"] = "mine.toml"

    class Mine(ccxt.pro.bingx):
        def sign(self, path, *args, **kwargs):
            return {"url": f"http://{host}/{path}", "method": "GET", "headers": None, "body": None}

        def handle_message(self, client, message):
            seen.put_nowait(message)

    async with tidegate.attach(Mine(), max_wait=1) as exchange:
        await exchange.fetch2("token")
        client = exchange.client(f"ws://{host}/market?token=secret")
        await client.connect(exchange.session)
        await client.send({"sub": "a", "id": 1})
        print(await received.get(), await seen.get())
        try:
            await client.send({"sub": "b", "id": 2})
        except ccxt.RateLimitExceeded:
            print("paused")
        await client.send({"pong": 5})
        print(await received.get())
    await runner.cleanup()

asyncio.run(main())
"""


@pytest.mark.parametrize("hosts", ['hosts.live = "ws://HOST"', ""], ids=["listed", "named by a reply"])
def test_a_gzipped_refusal_reaches_ccxt_and_pauses_subscriptions_but_not_pongs(hosts: str) -> None:
    assert python(f"VENUE = {VENUE.format(hosts=hosts)!r}\n{BOT}").splitlines() == [
        """{"sub":"a","id":1} {'id': 1, 'code': 4000}""",
        "paused",
        '{"pong":5}',
    ]
