"""Starts bots and the program in ways that every system has."""

import json
import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import TIMEOUT_SECONDS

PATIENCE = 4 * TIMEOUT_SECONDS
TIDEGATE = [sys.executable, "-m", "tidegate"]
SPOT_ONLY = {"options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False}}


def bot(code: str, *arguments: str) -> list[str]:
    """The command that runs this code."""
    path = Path("bot.py")
    if not path.exists():
        path.write_text(textwrap.dedent(code))
    return [sys.executable, str(path), *arguments]


def run(*command: str, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def output(*command: str, **options: Any) -> str:
    """What a command prints, which must succeed."""
    ended = run(*command, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout.strip()


@contextmanager
def started(*command: str) -> Iterator[subprocess.Popen[str]]:
    """A process that has printed its first line. It is killed at the end."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def status() -> Any:
    return json.loads(output(*TIDEGATE, "status", "--json"))


def admitted() -> dict[str, int]:
    """How many calls the store has counted for each bot."""
    return {bot["name"]: bot["admitted"] for venue in status()["venues"] for bot in venue["bots"]}


def companion_at(port: int) -> int | None:
    """The id of the companion on this port, from the registry of gateways."""
    state = {
        "win32": os.environ.get("LOCALAPPDATA"),
        "darwin": Path.home() / "Library" / "Application Support",
    }.get(sys.platform) or os.environ["XDG_STATE_HOME"]
    # The newest is last.
    for file in sorted(Path(state, "tidegate-run", "gateways").glob("[!.]*"), reverse=True):
        try:
            entry = json.loads(file.read_text())
        except OSError:
            continue
        if entry["url"].endswith(f":{port}"):
            return int(entry["process"])
    return None
