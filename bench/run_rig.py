"""Starts the bots of clients/ in a private network, in which Binance's real host names lead to simulators."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import BOT_PATIENCE_SECONDS

# isort: split
from proxy.network import Network  # `rig` puts it on the path.
from proxy.support import warnings_in

CLIENTS = Path(__file__).resolve().with_name("clients")
NODE_CLIENTS = ("fetch", "node-binance")


class Bot:
    """One bot, under a plain `run` of `tidegate` if that program is given."""

    def __init__(self, network: Network, client: str, name: str, tidegate: Path | None) -> None:
        command = [*([tidegate, "run", "--"] if tidegate else []), *_program(network, client), client, name]
        pipe = subprocess.PIPE
        self.name, self._log = name, network.folder / f"{name}.log"
        with self._log.open("w") as log:
            self._process = network.start(*command, stdin=pipe, stdout=pipe, stderr=log)

    def send(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def read_line(self) -> str:
        assert self._process.stdout
        watchdog = threading.Timer(BOT_PATIENCE_SECONDS, self._process.kill)
        watchdog.start()
        line = self._process.stdout.readline()
        watchdog.cancel()
        if not line:
            raise RuntimeError(f"the bot {self.name} ended with no answer:\n{self._log.read_text()}")
        return line

    def receive(self) -> Any:
        return json.loads(self.read_line())

    def ask(self, line: str) -> Any:
        self.send(line)
        return self.receive()

    def stop(self) -> None:
        """Also shows any warning, since one may mean that the bot was not protected."""
        with self._process:
            self._process.kill()
        for warning in warnings_in(self._log.read_text()):
            print(f"{self.name}: {warning}", file=sys.stderr)


def _program(network: Network, client: str) -> list[str | Path]:
    if client in NODE_CLIENTS:
        return ["node", CLIENTS / "bot.mjs"]
    if client != "go":
        return [sys.executable, CLIENTS / "bot.py"]
    if not (built := network.folder / "go-bot").exists():
        subprocess.run(["go", "build", "-o", built, CLIENTS / "bot.go"], check=True)
    return [built]


@contextlib.contextmanager
def running(network: Network, clients: dict[str, str], tidegate: Path | None) -> Iterator[list[Bot]]:
    """Bots that are ready. `clients` gives the client of each, by its name."""
    with contextlib.ExitStack() as cleanup:
        bots = []
        for name, client in clients.items():
            bots.append(Bot(network, client, name, tidegate))
            cleanup.callback(bots[-1].stop)
        for bot in bots:
            bot.read_line()
        yield bots
