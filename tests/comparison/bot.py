"""The bot under test. It starts with a position and a resting order, trades a little, and then gets out."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import ccxt
from harness import OrderRecord

from .cases import CASES, EXIT_STEPS, MARKETS, ORDINARY_ROUNDS, ORDINARY_STEPS, Attempt, leaves_doubt
from .client import Site, result_of

NAME = "trader"
AMOUNT = 1
# Far below the market, so that a bid rests and a stop does not trigger.
LOW_PRICE = 1000
RETRY_SECONDS = 0.25
GIVE_UP_SECONDS = 45


@dataclass
class Step:
    """How one step of the exit went."""

    name: str
    is_done: bool = False
    # From the decision to exit until this step's end.
    seconds: float = 0.0
    # The faults after which the bot could not know what the venue had done.
    doubts: int = 0
    # The failures that no injected fault explains.
    errors: list[str] = field(default_factory=list)
    # The tries that the order watch refused.
    holds: int = 0


class Bot:
    def __init__(self, site: Site, case: str, seed: int, asynchronous: bool) -> None:
        self.case, self.market, self.seed = CASES[case], MARKETS[site.venue], seed
        self.simulator, self.tries = site.simulator(), itertools.count()
        earlier_life = site.plain_client(NAME, enableRateLimit=False)
        earlier_life.create_order(self.market.symbol, "market", "buy", AMOUNT)
        self.resting = earlier_life.create_order(self.market.symbol, "limit", "buy", AMOUNT, LOW_PRICE)["id"]
        timeout = self.case.timeout_seconds * 1000
        self.exchange = site.client(NAME, earlier_life, asynchronous=asynchronous, timeout=timeout)

    def call(self, step: str, number: int) -> Any:
        exchange, symbol = self.exchange, self.market.symbol
        reducing = {} if self.market.is_spot else {"reduceOnly": True}
        closing = reducing if self.case.says_reduce_only else {}
        stop = reducing | {"stopLossPrice": LOW_PRICE}
        calls: dict[str, Callable[[], Any]] = {
            "candles": lambda: exchange.fetch_ohlcv(symbol, "1m", limit=5),
            "balance": exchange.fetch_balance,
            "entry": lambda: exchange.create_order(symbol, "limit", "buy", AMOUNT, LOW_PRICE + 1 + number),
            "price": lambda: exchange.fetch_ticker(symbol),
            "look-up": lambda: exchange.fetch_order(self.resting, symbol, _look_up_params(exchange)),
            "cancel": lambda: exchange.cancel_order(self.resting, symbol),
            "stop": lambda: exchange.create_order(symbol, "market", "sell", AMOUNT, None, stop),
            "close": lambda: exchange.create_order(symbol, "market", "sell", AMOUNT, None, closing),
        }
        return calls[step]()

    def has_taken_effect(self, step: str) -> bool:
        """Whether the venue has done what the step is for. A read leaves no trace."""
        tests: dict[str, Callable[[OrderRecord], bool]] = {
            "cancel": lambda order: order["limit"] == LOW_PRICE and order["status"].startswith("cancel"),
            "stop": lambda order: order["trigger"] is not None,
            "close": lambda order: order["side"] == "sell" and order["status"] == "filled",
        }
        return step in tests and any(map(tests[step], self.simulator.orders(NAME)))

    async def attempt(self, step: str, number: int) -> tuple[Exception | None, dict[str, Any] | None]:
        """Makes one try. Gives its error, and the fault that it met."""
        fault = self.case.plan(Attempt(self.market, step, number, self.seed))
        # The fault selects this try's calls by their label, so no other traffic can use it up.
        label = self.exchange.headers["X-Sim-Bot"] = f"try-{next(self.tries)}"
        if fault:
            self.simulator.fault(bot=label, **fault)
        error = None
        try:
            await result_of(self.call(step, number))
        # ccxt's parsers raise Python's own errors for a reply that is garbage.
        except Exception as raised:
            error = raised
        was_met = fault and any(each["hits"] for each in self.simulator.faults() if each["bot"] == label)
        return error, fault if was_met else None

    async def exit_step(self, name: str, decided: float) -> Step:
        step, faults, give_up = Step(name), 0, time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < give_up:
            error, fault = await self.attempt(name, faults)
            if fault:
                faults, step.doubts = faults + 1, step.doubts + leaves_doubt(fault)
            is_read = name in ("price", "look-up")
            # A rejection is as good as a success if an earlier try has done the work.
            step.is_done = (
                not (error or fault) if is_read else not (error and fault) and self.has_taken_effect(name)
            )
            if step.is_done:
                break
            if not fault and _is_hold(error):
                step.holds += 1
            elif not fault:
                step.errors.append(f"{type(error).__name__}: {error}"[:300])
            await asyncio.sleep(RETRY_SECONDS)
        step.seconds = time.monotonic() - decided
        return step

    async def live(self, parent: Connection) -> None:
        try:
            await result_of(self.call("candles", 0))
            parent.send("started")
            parent.recv()
            for number, step in itertools.product(range(ORDINARY_ROUNDS), ORDINARY_STEPS):
                await self.attempt(step, number)
            decided = time.monotonic()
            for name in EXIT_STEPS:
                parent.send(await self.exit_step(name, decided))
        finally:
            await result_of(self.exchange.close())


def _look_up_params(exchange: Any) -> dict[str, bool]:
    return {"acknowledged": True} if exchange.id == "bybit" else {}


def _is_hold(error: Exception | None) -> bool:
    """The hook's error has the cause. The gateway's has the venue's format, so only its words tell."""
    is_gateways = isinstance(error, ccxt.BaseError) and "this order was NOT sent" in str(error)
    return is_gateways or getattr(getattr(error, "__cause__", None), "kind", None) == "in_doubt"


def main(parent: Connection, site: Site, case: str, seed: int, asynchronous: bool) -> None:
    asyncio.run(Bot(site, case, seed, asynchronous).live(parent))
