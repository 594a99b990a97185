"""One run: a simulator, a store, the bot and any neighbour."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field

from . import bot, neighbours
from .bot import Step
from .cases import CASES, MARKETS
from .frontends import Loopback, RealHosts
from .libraries import supports
from .stores import FAILURES


@dataclass(frozen=True)
class Trial:
    venue: str
    case: str
    asynchronous: bool
    seed: int = 1
    library: str = "ccxt"

    @property
    def is_possible(self) -> bool:
        suits = CASES[self.case].suits(MARKETS[self.venue])
        return suits and supports(self.library, self.venue, self.asynchronous)

    @property
    def has_real_hosts(self) -> bool:
        return self.library != "ccxt" or CASES[self.case].disruption is not None

    @property
    def arms(self) -> tuple[str, ...]:
        if self.has_real_hosts:
            return ("direct", "run")
        return (
            ("direct", "hook", "gateway") if MARKETS[self.venue].row.has("base_url") else ("direct", "hook")
        )

    def __str__(self) -> str:
        style = "async" if self.asynchronous else "sync"
        return f"{self.venue} {self.case} {style} {self.library} seed {self.seed}"


@dataclass
class Run:
    steps: list[Step] = field(default_factory=list)
    # Why the bot did not get through all of its steps.
    breakdown: str = ""


def _play(trial: Trial, arm: str, steps: list[Step], cleanup: ExitStack) -> None:
    case = CASES[trial.case]
    frontend = (RealHosts if trial.has_real_hosts else Loopback)(trial.venue, case, arm, cleanup)
    trader = frontend.start(bot.main, trial.library, trial.case, trial.seed, trial.asynchronous)
    trader.receive()
    frontend.check_protection()
    if case.neighbour:
        frontend.start(neighbours.main, case.neighbour).receive()
    if arm != "direct":
        FAILURES[case.store_failure].later(frontend.folder / "store", frontend.store_users(trader), cleanup)
    trader.connection.send("go on")
    trader.receive()
    frontend.disrupt()
    trader.connection.send("go on")
    for _ in MARKETS[trial.venue].exit_steps:
        steps.append(trader.receive())
        if not steps[-1].is_done:
            return


def run(trial: Trial, arm: str) -> Run:
    result = Run()
    with ExitStack() as cleanup:
        try:
            _play(trial, arm, result.steps, cleanup)
        except (RuntimeError, EOFError) as error:
            result.breakdown = str(error).strip() or "its process died"
    return result
