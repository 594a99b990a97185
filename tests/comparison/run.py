"""One run: a simulator, a store, the bot and any neighbour."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import Simulator

from . import bot, neighbours
from .bot import Step
from .cases import CASES, EXIT_STEPS
from .client import Site
from .processes import Child, open_site
from .stores import FAILURES

ARMS = ("direct", "hook", "gateway")


@dataclass(frozen=True)
class Trial:
    venue: str
    case: str
    asynchronous: bool
    seed: int = 1

    def __str__(self) -> str:
        return f"{self.venue} {self.case} {'async' if self.asynchronous else 'sync'} seed {self.seed}"


@dataclass
class Run:
    steps: list[Step] = field(default_factory=list)
    # Why the bot did not get through all of its steps.
    breakdown: str = ""


def _play(trial: Trial, arm: str, steps: list[Step], cleanup: ExitStack) -> None:
    case = CASES[trial.case]
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-comparison-")))
    (store_folder := folder / "store").mkdir()
    failure = FAILURES[case.store_failure]
    simulator = cleanup.enter_context(Simulator(trial.venue, "--delay=10-10"))
    bots = [bot.NAME, neighbours.NAME] if case.neighbour else [bot.NAME]
    site, gateway = open_site(
        Site(trial.venue, simulator.url), arm, failure.at_start(store_folder), bots, folder, cleanup
    )

    trader = Child(cleanup, folder, bot.main, site, trial.case, trial.seed, trial.asynchronous)
    trader.receive()
    if case.neighbour:
        Child(cleanup, folder, neighbours.main, site, case.neighbour).receive()
    if arm != "direct":
        failure.later(store_folder, gateway.child.pid if gateway else trader.process.pid, cleanup)
    trader.connection.send("go on")
    for _ in EXIT_STEPS:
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
