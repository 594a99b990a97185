"""What the tests of the Python package share."""

import asyncio
import inspect
import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ccxt
import harness
from harness import TIMEOUT_SECONDS

import tidegate

SPOT_ONLY = {"options": {"fetchMarkets": {"types": ["spot"]}, "fetchCurrencies": False}}


def one_an_hour(store: str = "memory", **settings: Any) -> tidegate.Limiter:
    return tidegate.Limiter("api", store, pools={"calls": tidegate.Pool(1, 3600)}, max_wait=7200, **settings)


def view(url: str, venue: str = "binance") -> tidegate.Limiter:
    """A limiter on the ledger of the host at `url`, in the default store."""
    return tidegate.Limiter(venue, upstream=url)


def admitted(limiter: tidegate.Limiter) -> int:
    return sum(bot.admitted for bot in limiter.snapshot().bots)


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


class Blocking:
    """Lets one test drive a sync or an async exchange. Use it in a `with` block."""

    def __init__(self, exchange: Any) -> None:
        self.exchange = exchange
        self._runner = asyncio.Runner()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = getattr(self.exchange, name)(*args, **kwargs)
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call

    def __enter__(self) -> "Blocking":
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self.close()


def environment(*folders: Path) -> dict[str, str]:
    """This one, with `harness` and `folders` on Python's path."""
    path = [*folders, Path(harness.__file__).parent, *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}


def run(command: Sequence[str | Path], *folders: Path) -> subprocess.CompletedProcess[str]:
    env = environment(*folders)
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=2 * TIMEOUT_SECONDS)


def script(code: str, name: str = "bot.py") -> Path:
    path = Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # A child that is still starting must never find its program empty.
    draft = path.with_suffix(".draft")
    draft.write_text(textwrap.dedent(code).lstrip())
    draft.replace(path)
    return path


def python(code: str) -> str:
    """The output of a program that must end well, and with nothing on stderr."""
    ended = run([sys.executable, "-W", "ignore::DeprecationWarning", script(code)])
    assert (ended.returncode, ended.stderr) == (0, ""), f"status {ended.returncode}: {ended.stderr}"
    return ended.stdout.strip()


def with_new_host(group: str) -> Any:
    """ccxt's class for Binance, as if this group of its URLs were on a host that no venue file has."""

    def describe(self: Any) -> Any:
        urls = {"urls": {"api": {group: "https://new.binance.example/v1"}}}
        return self.deep_extend(ccxt.binance.describe(self), urls)

    # The hook takes only the URLs of ccxt's own modules for stock ones.
    return type("moved", (ccxt.binance,), {"describe": describe, "__module__": "ccxt.moved"})
