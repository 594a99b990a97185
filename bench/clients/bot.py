"""The Python bots of bench/run.py. They call Binance's real host names, and know nothing of Tidegate.

The arguments are a client and the bot's name. The bot prints `ready`, and then answers each line of input:

- `read` or `order`: makes one call, and prints the milliseconds that it took.
- `flood SECONDS`: reads as bench/bots.py's reader does, and prints how many calls failed.
- `candles PAIR...`: asks ccxt for all of them at once, and prints when the newest candle of each began.
"""

import asyncio
import hashlib
import hmac
import itertools
import socket
import sys
import time
from typing import Any
from urllib.parse import urlencode

SECRET = "sim-secret"
COINS = ["BTC", "ETH", "BNB", "SOL", "XRP", "ADA"]
READS = ["ticker", "book", "candles", "trades", "open_orders"]
LOOPS, ROWS, BACKOFF_SECONDS = 2, 5, 0.5
BID = {"side": "BUY", "type": "LIMIT", "timeInForce": "GTC", "quantity": "0.01", "price": "1000"}


class Requests:
    def __init__(self, name: str) -> None:
        import requests

        self.session = requests.Session()
        self.session.headers.update({"X-Sim-Bot": name, "X-MBX-APIKEY": name})

    def send(self, method: str, path: str, fields: dict[str, object], is_signed: bool = False) -> Any:
        query = urlencode(fields)
        if is_signed:
            query += f"&timestamp={time.time() * 1000:.0f}"
            query += f"&signature={hmac.new(SECRET.encode(), query.encode(), hashlib.sha256).hexdigest()}"
        reply = self.session.request(method, f"https://api.binance.com/api/v3/{path}?{query}", timeout=10)
        reply.raise_for_status()
        return reply.json()

    async def call(self, kind: str, coin: str) -> Any:
        method, path, fields = {
            "ticker": ("GET", "ticker/24hr", {}),
            "book": ("GET", "depth", {"limit": ROWS}),
            "candles": ("GET", "klines", {"interval": "1m", "limit": ROWS}),
            "trades": ("GET", "aggTrades", {"limit": ROWS}),
            "open_orders": ("GET", "openOrders", {}),
            "order": ("POST", "order", BID),
        }[kind]
        fields = {"symbol": f"{coin}USDT", **fields}
        return await asyncio.to_thread(self.send, method, path, fields, kind in ("open_orders", "order"))

    async def close(self) -> None:
        self.session.close()


class PythonBinance:
    def __init__(self, name: str) -> None:
        from binance import AsyncClient

        self.client = AsyncClient(name, SECRET)
        self.client.session.headers["X-Sim-Bot"] = name

    async def call(self, kind: str, coin: str) -> Any:
        method, fields = {
            "ticker": (self.client.get_ticker, {}),
            "book": (self.client.get_order_book, {"limit": ROWS}),
            "candles": (self.client.get_klines, {"interval": "1m", "limit": ROWS}),
            "trades": (self.client.get_aggregate_trades, {"limit": ROWS}),
            "open_orders": (self.client.get_open_orders, {}),
            "order": (self.client.create_order, BID),
        }[kind]
        return await method(symbol=f"{coin}USDT", **fields)

    async def close(self) -> None:
        await self.client.close_connection()


class Ccxt:
    def __init__(self, name: str, markets: tuple[str, ...] = ("spot",)) -> None:
        import ccxt.async_support

        options = {"fetchMarkets": {"types": list(markets)}}
        self.exchange = ccxt.async_support.binance(
            {"apiKey": name, "secret": SECRET, "headers": {"X-Sim-Bot": name}, "options": options}
        )

    async def call(self, kind: str, coin: str) -> Any:
        method, *arguments = {
            "ticker": (self.exchange.fetch_ticker,),
            "book": (self.exchange.fetch_order_book, ROWS),
            "candles": (self.exchange.fetch_ohlcv, "1m", None, ROWS),
            "trades": (self.exchange.fetch_trades, None, ROWS),
            "open_orders": (self.exchange.fetch_open_orders,),
            "order": (self.exchange.create_order, "limit", "buy", 0.01, 1000),
        }[kind]
        return await method(f"{coin}/USDT", *arguments)

    async def newest_candles(self, pairs: list[str]) -> list[int]:
        charts = await asyncio.gather(*(self.exchange.fetch_ohlcv(pair, "1m", limit=100) for pair in pairs))
        return [chart[-1][0] for chart in charts]

    async def close(self) -> None:
        await self.exchange.close()


CLIENTS = {
    "requests": Requests,
    "python-binance": PythonBinance,
    "ccxt": Ccxt,
    "ccxt-with-futures": lambda name: Ccxt(name, ("spot", "linear")),
}


async def flood(client: Any, seconds: float) -> int:
    turns, end, failures = itertools.count(), time.monotonic() + seconds, 0

    async def loop() -> None:
        nonlocal failures
        while time.monotonic() < end:
            turn = next(turns)
            try:
                await client.call(READS[turn % len(READS)], COINS[turn % len(COINS)])
            # Each client has errors of its own.
            except Exception:
                failures += 1
                await asyncio.sleep(BACKOFF_SECONDS)

    await asyncio.gather(*(loop() for _ in range(LOOPS)))
    return failures


async def answer(client: Any, command: str, *arguments: str) -> object:
    if command == "flood":
        return await flood(client, float(arguments[0]))
    if command == "candles":
        return await client.newest_candles(list(arguments))
    began = time.perf_counter()
    await client.call({"read": "open_orders", "order": "order"}[command], "ETH")
    return (time.perf_counter() - began) * 1000


async def main(kind: str, name: str) -> None:
    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("this bot must run in a network that has only loopback")
    client = CLIENTS[kind](name)
    try:
        print("ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(await answer(client, *line.split()), flush=True)
    finally:
        await client.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
