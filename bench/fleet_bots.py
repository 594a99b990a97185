"""The fleet benchmark's own processes. They are started and report as those in bots.py do."""

from __future__ import annotations

import asyncio
import contextlib
import json
import sys
import time
from decimal import Decimal
from typing import Any

from bots import Report, paced, starting_gun

# isort: split
import harness

import tidegate

SPOT_ONLY = {"options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False}}


def roomy_limiter(store: str) -> tidegate.Limiter:
    """One whose budget is never spent, so that any wait is for the store."""
    return tidegate.Limiter("api", store, pools={"calls": tidegate.Pool(100_000_000, 60)})


async def timed_call(limiter: tidegate.Limiter, priority: Any, waits_ms: list[float]) -> None:
    asked = time.perf_counter()
    async with limiter.acquire("call", priority=priority) as permit:
        waits_ms.append((time.perf_counter() - asked) * 1000)
        permit.finish()


async def steady(store: str, reads: int, cancels: int) -> Report:
    """Makes so many calls a second, however long each waits."""
    limiter = roomy_limiter(store)
    seconds = await starting_gun()
    waits_ms: dict[str, list[float]] = {"market": [], "cancel": []}
    async with asyncio.TaskGroup() as group:

        async def keep_up(priority: str, rate: int) -> None:
            async for _ in paced(int(rate * seconds), seconds):
                group.create_task(timed_call(limiter, priority, waits_ms[priority]))

        group.create_task(keep_up("market", reads))
        group.create_task(keep_up("cancel", cancels))
    return {**waits_ms, "notices": len(limiter.snapshot().notices)}


async def greedy(store: str, loops: int) -> Report:
    """Keeps `loops` calls asking, as fast as they are admitted."""
    limiter = roomy_limiter(store)
    seconds = await starting_gun()
    ends, waits_ms = time.monotonic() + seconds, list[float]()

    async def loop() -> None:
        while time.monotonic() < ends:
            await timed_call(limiter, "market", waits_ms)

    await asyncio.gather(*(loop() for _ in range(loops)))
    await limiter.flush_async()
    return {"market": waits_ms}


async def trader(store: str, simulator_url: str) -> Report:
    """Places an order for each half second, and asks again for each of the four before. So does its twin."""
    exchange = harness.client("binance", {"binance": simulator_url}, bot="trader", config=SPOT_ONLY)
    tidegate.attach(exchange, store=store)
    exchange.load_markets()
    orders, refused = tidegate.Orders(exchange, store=store), 0
    ends = await starting_gun() + time.monotonic()
    while time.monotonic() < ends:
        latest = int(time.time() * 2)
        for signal in range(latest - 4, latest + 1):
            try:
                orders.place(
                    f"signal-{signal}", symbol="ADA/USDT", side="buy", type="market", amount=Decimal(10)
                )
            except tidegate.Error as error:
                refused += error.kind == "store"
        time.sleep(max(0, (latest + 1) / 2 - time.time()))
    return {"refused": refused}


async def relay(port: int, round_trip_ms: int) -> Report:
    """Puts a distance between its own port, which it prints, and the server's."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while chunk := await reader.read(1 << 20):
                await asyncio.sleep(round_trip_ms / 2000)
                writer.write(chunk)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()
    return {}


ROLES = {role.__name__: role for role in (steady, greedy, trader, relay)}

if __name__ == "__main__":
    print(json.dumps(asyncio.run(ROLES[sys.argv[1]](**json.loads(sys.argv[2])))), flush=True)
