"""The bot under test. It starts with a position and a resting order, trades a little, and then gets out."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from harness import OrderRecord

from .cases import CASES, MARKETS, ORDINARY_ROUNDS, ORDINARY_STEPS, Attempt, leaves_doubt
from .client import Site, result_of
from .libraries import LIBRARIES, LOW_PRICE, NAME, Library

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
    def __init__(self, site: Site, library: Library, case: str, seed: int) -> None:
        self.case, self.market, self.seed = CASES[case], MARKETS[site.venue], seed
        self.library, self.simulator, self.tries = library, site.simulator(), itertools.count()

    def has_taken_effect(self, step: str) -> bool:
        """Whether the venue has done what the step is for. A read leaves no trace."""
        tests: dict[str, Callable[[OrderRecord], bool]] = {
            "cancel": lambda order: order["limit"] == LOW_PRICE and order["status"].startswith("cancel"),
            "stop": lambda order: order["trigger"] is not None,
            "close": lambda order: order["side"] == "sell" and order["status"] == "filled",
        }
        return step in tests and any(map(tests[step], self.simulator.orders(self.market.row.account(NAME))))

    async def attempt(self, step: str, number: int) -> tuple[Exception | None, dict[str, Any] | None]:
        """Makes one try. Gives its error, and the fault that it met."""
        fault = self.case.plan(Attempt(self.market, step, number, self.seed))
        # The fault selects this try's calls by their label, so no other traffic can use it up.
        label = self.library.headers["X-Sim-Bot"] = f"try-{next(self.tries)}"
        if fault:
            self.simulator.fault(bot=label, **fault)
        error = None
        try:
            await result_of(self.library.call(step, number))
        # The libraries' parsers raise Python's own errors for a reply that is garbage.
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
            await self.library.enter()
            await result_of(self.library.call("candles", 0))
            parent.send("started")
            parent.recv()
            for number, step in itertools.product(range(ORDINARY_ROUNDS), ORDINARY_STEPS):
                await self.attempt(step, number)
            parent.send("about to exit")
            parent.recv()
            decided = time.monotonic()
            for name in self.market.exit_steps:
                parent.send(await self.exit_step(name, decided))
        finally:
            await result_of(self.library.close())


def _is_hold(error: Exception | None) -> bool:
    """The hook's error has the cause. The gateway's has the venue's format, so only its words tell, or its
    header in pybit, which drops the body."""
    return (
        getattr(getattr(error, "__cause__", None), "kind", None) == "in_doubt"
        or "this order was NOT sent" in str(error)
        or (getattr(error, "resp_headers", None) or {}).get("Tidegate-Refused") == "in_doubt"
    )


def main(parent: Connection, site: Site, library: str, case: str, seed: int, asynchronous: bool) -> None:
    # An async client must be made inside its event loop.
    async def live() -> None:
        await Bot(site, LIBRARIES[library](site, CASES[case], asynchronous), case, seed).live(parent)

    site.check_confinement()
    asyncio.run(live())
