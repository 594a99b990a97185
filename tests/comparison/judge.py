"""Whether the bot was worse off with Tidegate than without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .bot import Step
from .cases import CASES, MARKETS
from .run import Run, Trial, run

# The waits that Tidegate may add after an order was left in doubt.
HOOK_LOOK_UP_SECONDS = 1
EXIT_HOLD_SECONDS = 3
AFTER_EXPIRY_SECONDS = 5


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    arm: str
    # What went worse than without Tidegate, apart from time.
    faults: list[str]
    # The most that Tidegate added to a cancel or an exit, and the same less the bounded holds.
    later_seconds: float
    unexcused_seconds: float

    def complaints(self, most_seconds: float) -> list[str]:
        late = [f"{self.unexcused_seconds:.1f} s late"] if self.unexcused_seconds > most_seconds else []
        return [f"{self.trial}, {self.arm}: {complaint}" for complaint in self.faults + late]


def longest_hold(trial: Trial, step: str) -> float:
    """For how long the order watch may hold a copy of this step's order."""
    market = MARKETS[trial.venue]
    if step not in ("stop", "close"):
        return 0
    if market.is_spot:
        return EXIT_HOLD_SECONDS
    is_reduce_only = step == "stop" or CASES[trial.case].says_reduce_only
    return 0 if is_reduce_only else market.row.signature_seconds + AFTER_EXPIRY_SECONDS


def step_faults(trial: Trial, plain: Step, step: Step) -> Iterator[str]:
    if plain.is_done and not step.is_done:
        yield f"{step.name} never passed"
    if len(step.errors) > len(plain.errors):
        yield f"{step.name} failed {len(step.errors)} times with no fault to explain it: {step.errors[0]}"
    if step.holds and not (step.doubts and longest_hold(trial, step.name)):
        yield f"{step.name} was held {step.holds} times by the order watch"


def has_got_out(trial: Trial, run: Run) -> bool:
    return [step.name for step in run.steps if step.is_done] == MARKETS[trial.venue].exit_steps


def judge(trial: Trial, arm: str, direct: Run, other: Run) -> Verdict:
    faults = [f"the bot broke down: {other.breakdown}"] if other.breakdown else []
    # A neighbour can lock a plain bot out. Tidegate must then get it out, or the trial has shown nothing.
    if direct.breakdown or not (has_got_out(trial, direct) or has_got_out(trial, other)):
        faults.append(f"there is nothing to compare with, since the bot failed without Tidegate: {direct}")
    excused, delays = 0.0, [(0.0, 0.0)]
    for plain, step in zip(direct.steps, other.steps, strict=False):
        faults += step_faults(trial, plain, step)
        looks_up = trial.library == "ccxt" and arm != "gateway" and step.name in ("stop", "close")
        excused += step.doubts * (longest_hold(trial, step.name) + looks_up * HOOK_LOOK_UP_SECONDS)
        if step.name in ("cancel", "stop", "close"):
            delays.append((step.seconds - plain.seconds, step.seconds - plain.seconds - excused))
    return Verdict(trial, arm, faults, *map(max, zip(*delays, strict=True)))


def compare(trials: Sequence[Trial], at_once: int) -> Iterator[Verdict]:
    """Runs each trial in all arms, `at_once` runs at a time, and judges those with Tidegate."""
    with ThreadPoolExecutor(at_once) as threads:
        started = [(trial, {arm: threads.submit(run, trial, arm) for arm in trial.arms}) for trial in trials]
        try:
            for trial, runs in started:
                direct = runs.pop("direct").result()
                yield from (judge(trial, arm, direct, other.result()) for arm, other in runs.items())
        finally:
            threads.shutdown(cancel_futures=True)
