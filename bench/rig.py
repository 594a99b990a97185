"""One simulated Binance, its bots and, in one arm of the benchmark, the gateway between them."""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import ROOT, Gateway, Process, Simulator, WindowStats

DELAY_MS = "5-80"
CLOCK_OFFSET_MS = 300
WINDOW_SECONDS = 60
# The most that a bot may take to prepare, or to report once its time is up.
BOT_PATIENCE_SECONDS = 180.0

NETWORK = f"One-way delay {DELAY_MS} ms, venue clock {CLOCK_OFFSET_MS} ms ahead."

T = TypeVar("T")
Windows = Sequence[WindowStats]


def require_release_build(parser: argparse.ArgumentParser) -> None:
    """Points the harness at the release build, unless `TIDEGATE_BIN` names another."""
    if not Path(
        os.environ.setdefault("TIDEGATE_BIN", str(ROOT / "target" / "release" / "tidegate"))
    ).is_file():
        parser.error(f"{os.environ['TIDEGATE_BIN']} is missing; run `cargo build --release` first")


def parse_cases(
    parser: argparse.ArgumentParser, by_name: Mapping[str, T]
) -> tuple[argparse.Namespace, list[T]]:
    """The arguments, and the cases that they choose by name."""
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(by_name)} (default: all)")
    arguments = parser.parse_args()
    for name in set(arguments.cases) - set(by_name):
        parser.error(f"there is no case {name!r}; choose from {', '.join(by_name)}")
    require_release_build(parser)
    return arguments, [case for name, case in by_name.items() if name in (arguments.cases or by_name)]


def machine() -> str:
    return (
        f"ccxt {importlib.metadata.version('ccxt')}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores."
    )


def print_table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = [columns, ["---"] * len(columns), *rows]
    print(heading, "", *(f"| {' | '.join(row)} |" for row in table), "", sep="\n", flush=True)


@dataclass(frozen=True)
class Arm:
    """The conditions under which a case runs."""

    gated: bool
    # What a bot that has no gateway paces itself with: a key of `bots.LIMITERS`.
    limiter: str = "ccxt"


@dataclass(frozen=True)
class Run:
    reports: list[dict[str, Any]]
    # The whole windows during which the bots ran.
    windows: Windows


class Rig:
    def __init__(self, arm: Arm, cleanup: contextlib.ExitStack, simulator_flags: Sequence[str]) -> None:
        self.arm = arm
        self._cleanup = cleanup
        self._store = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
        flags = [f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}"]
        self.venue = cleanup.enter_context(Simulator("binance", *flags, *simulator_flags))
        self._bots: list[Process] = []
        self._gateway = self._start_gateway()

    def _start_gateway(self) -> Gateway | None:
        if not self.arm.gated:
            return None
        return self._cleanup.enter_context(Gateway(self._store, {"binance": self.venue.url}))

    def add_bot(self, role: str, name: str, **settings: int) -> None:
        """Starts one of the roles in bots.py. It waits for `start`."""
        bases = self._gateway.bases(name) if self._gateway else None
        identity = {"name": name, "simulator_url": self.venue.url, "gateway_bases": bases}
        identity |= {"limiter": self.arm.limiter, "store": f"sqlite:{self._store}"}
        command = [sys.executable, str(Path(__file__).with_name("bots.py")), role]
        self._bots.append(self._cleanup.enter_context(Process([*command, json.dumps(identity | settings)])))

    def add_readers(self, count: int) -> list[str]:
        names = [f"reader-{number}" for number in range(1, count + 1)]
        for name in names:
            self.add_bot("reader", name, count=2)
        return names

    def start(self, seconds: float) -> None:
        self._await_bots()
        self._release_bots(seconds)

    def run(self, seconds: float) -> list[dict[str, Any]]:
        """Runs the bots at once, and returns their reports in the order that they were added."""
        self.start(seconds)
        return self._reports(seconds)

    def run_windows(self, count: int) -> Run:
        """Runs the bots from the start of the venue's next window to the end of `count` whole ones."""
        self._await_bots()
        window_ms, now_ms = WINDOW_SECONDS * 1000, self.venue.stats()["now_ms"]
        first_ms = (now_ms // window_ms + 1) * window_ms
        time.sleep((first_ms - now_ms) / 1000)
        seconds = count * WINDOW_SECONDS
        self._release_bots(seconds)
        time.sleep(seconds)
        reports = self._reports(0)
        span = range(first_ms, first_ms + count * window_ms)
        return Run(
            reports, [window for window in self.venue.stats()["windows"] if window["start_ms"] in span]
        )

    def crash(self) -> None:
        """Kills the bots and the gateway with SIGKILL, and starts a new gateway on the same store."""
        for process in filter(None, [self._gateway, *self._bots]):
            process.kill()
        self._bots.clear()
        self._gateway = self._start_gateway()

    def _await_bots(self) -> None:
        for bot in self._bots:
            bot.read_line(BOT_PATIENCE_SECONDS)

    def _release_bots(self, seconds: float) -> None:
        for bot in self._bots:
            bot.write_line(str(seconds))

    def _reports(self, seconds: float) -> list[dict[str, Any]]:
        return [json.loads(bot.read_line(seconds + BOT_PATIENCE_SECONDS)) for bot in self._bots]


@contextlib.contextmanager
def rigged(arm: Arm, *simulator_flags: str) -> Iterator[Rig]:
    """A fresh rig, whose processes and store are gone when the block ends."""
    with contextlib.ExitStack() as cleanup:
        yield Rig(arm, cleanup, simulator_flags)
