"""The bots of venues.py. One process plays one bot in each of several cases, which spares the CPU.

It gets a JSON list of assignments on the command line, and speaks as the bots of bots.py do.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import json
import sys
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import ccxt  # type: ignore[import-untyped, unused-ignore]

from bots import BACKOFF_SECONDS, ROWS, Bot, Call, starting_gun
from venue_cases import KEY

# isort: split
import harness  # On the path only once `bots` is imported.

LOAD_ATTEMPTS = 20
PYBIT_THREADS = 64


def order_cycle(place: Callable[[], Awaitable[str]], cancel: Callable[[str], Awaitable[Any]]) -> Call:
    """Places an order and cancels it. One whose cancel failed is cancelled before another is placed."""
    resting: list[str] = []

    async def cycle(_turn: int) -> None:
        order_id = resting.pop() if resting else await place()
        try:
            await cancel(order_id)
        except ccxt.OrderNotFound:
            raise
        except ccxt.BaseError:
            resting.append(order_id)
            raise

    return cycle


@dataclass
class VenueBot(Bot):
    """`count` is the number of calls that it keeps outstanding for each workload."""

    venue: str = ""
    simulator_bases: dict[str, str] = field(default_factory=dict)
    symbol: str = ""
    bid: int = 0
    amount: float = 0
    uses_pybit: bool = False
    turns_limiter_off: bool = False
    workloads: list[str] = field(default_factory=list)
    hook_store: str | None = None
    not_sent: int = 0

    @property
    def bases(self) -> dict[str, str]:
        return self.gateway_bases or self.simulator_bases

    def note_reply(self, headers: Mapping[str, str]) -> None:
        self.not_sent += any(name.lower() == "tidegate-refused" for name in headers)

    def connect(self) -> Any:
        """Default ccxt, with or without the hook; or, behind a gateway, ccxt with its own limiter off."""
        is_limited = self.gateway_bases is None and not (self.hook_store and self.turns_limiter_off)
        config = {**harness.settings(self.venue, KEY), "enableRateLimit": is_limited}
        exchange = harness.client(self.venue, self.bases, bot=self.name, asynchronous=True, config=config)
        self.exchanges.append(exchange)
        if self.hook_store:
            importlib.import_module("tidegate").attach(exchange, store=self.hook_store, bot=self.name)
        elif self.gateway_bases:
            read_reply = exchange.on_rest_response

            def noting(*reply: Any) -> Any:
                self.note_reply(reply[4])
                return read_reply(*reply)

            exchange.on_rest_response = noting
        return exchange

    async def calls(self) -> list[Call]:
        """One call for each workload. Each has a client of its own, so that none waits for another."""
        if self.uses_pybit:
            return [self.pybit_call(workload) for workload in self.workloads]
        first, *others = exchanges = [self.connect() for _ in self.workloads]
        for _ in range(LOAD_ATTEMPTS):
            if await self.attempt(first.load_markets(reload=True)):
                break
            await asyncio.sleep(BACKOFF_SECONDS)
        else:
            raise RuntimeError(f"{self.name} could not load the markets of {self.venue}")
        for exchange in others:
            exchange.set_markets(first.markets, first.currencies)
            # Loading is also when ccxt finds out the kind of account.
            exchange.options.update(first.options)
        return list(map(self.ccxt_call, exchanges, self.workloads))

    def ccxt_call(self, exchange: Any, workload: str) -> Call:
        async def place() -> str:
            return str(
                (await exchange.create_order(self.symbol, "limit", "buy", self.amount, self.bid))["id"]
            )

        # The public read is the book, which a gateway never answers with another call's reply.
        calls: dict[str, Call] = {
            "book": lambda _: exchange.fetch_order_book(self.symbol, ROWS),
            "ticker": lambda _: exchange.fetch_ticker(self.symbol),
            "balance": lambda _: exchange.fetch_balance(),
            "open orders": lambda _: exchange.fetch_open_orders(self.symbol),
            "positions": lambda _: exchange.fetch_positions([self.symbol]),
            "orders": order_cycle(place, lambda order_id: exchange.cancel_order(order_id, self.symbol)),
        }
        return calls[workload]

    def pybit_call(self, workload: str) -> Call:
        session = harness.pybit_client(self.bases, bot=self.name, key=KEY)
        session.client.hooks["response"].append(lambda reply, **_: self.note_reply(reply.headers))
        errors = importlib.import_module("pybit.exceptions")

        async def ask(method: Any, **params: Any) -> Any:
            try:
                return await asyncio.to_thread(method, category="linear", symbol=self.symbol, **params)
            # pybit raises ValueError when the reset time of a refusal has already passed.
            except (errors.FailedRequestError, errors.InvalidRequestError, ValueError, OSError) as error:
                raise ccxt.ExchangeError(str(error)) from error

        async def place() -> str:
            order = {"side": "Buy", "orderType": "Limit", "qty": str(self.amount), "price": str(self.bid)}
            return str((await ask(session.place_order, **order))["result"]["orderId"])

        cancel = functools.partial(ask, session.cancel_order)
        calls: dict[str, Call] = {
            "book": lambda _: ask(session.get_orderbook, limit=ROWS),
            "positions": lambda _: ask(session.get_positions),
            "orders": order_cycle(place, lambda order_id: cancel(orderId=order_id)),
        }
        return calls[workload]


async def main(assignments: str) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(PYBIT_THREADS))
    bots = [VenueBot(**assignment) for assignment in json.loads(assignments)]
    try:
        prepared = await asyncio.gather(*(bot.calls() for bot in bots))
        seconds = await starting_gun()
        async with contextlib.AsyncExitStack() as running:
            for bot, calls in zip(bots, prepared, strict=True):
                for call in calls:
                    await running.enter_async_context(bot.repeating(call, bot.count))
            await asyncio.sleep(seconds)
        print(json.dumps([{"failures": bot.failures, "not_sent": bot.not_sent} for bot in bots]), flush=True)
    finally:
        await asyncio.gather(*(exchange.close() for bot in bots for exchange in bot.exchanges))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
