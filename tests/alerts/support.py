"""Bots and commands that the tests of alerts share."""

import json
import os
import sys
from pathlib import Path
from typing import IO, Any

from harness import Process, Simulator, binary
from hook.support import environment, run, script

# Longer than any test, so that only `tidegate resume` ends such a ban.
LONG_BAN = 600

# Each of its processes makes a call for each line of input, and answers with "ok" or the error's class.
FLEET = """
    import harness, multiprocessing, sys, tidegate

    exchange = tidegate.attach(harness.client("binance", {"binance": sys.argv[1]}, keys=False))

    def work(number, pipe):
        tidegate.attach(exchange, bot=f"bot-{number}", max_wait=5)
        while pipe.recv():
            try:
                pipe.send(exchange.publicGetTime() and "ok")
            except Exception as error:
                pipe.send(type(error).__name__)

    forks, pipes = multiprocessing.get_context("fork"), []
    for number in range(int(sys.argv[2])):
        ours, theirs = forks.Pipe()
        forks.Process(target=work, args=(number, theirs)).start()
        pipes.append(ours)
    for _ in sys.stdin:
        for pipe in pipes:
            pipe.send(True)
        print(*{pipe.recv() for pipe in pipes}, flush=True)
    for pipe in pipes:
        pipe.send(False)
"""


class Fleet(Process):
    """Hooked bots that were forked from one parent, with this process's store and receivers."""

    def __init__(self, venue: Simulator, size: int, log: IO[str] | None = None) -> None:
        names = [name for name in os.environ if name.startswith("TIDEGATE_")]
        variables = [f"{name}={environment()[name]}" for name in [*names, "PYTHONPATH"]]
        python = [sys.executable, "-W", "ignore::DeprecationWarning"]
        super().__init__(["env", *variables, *python, script(FLEET), venue.url, str(size)], log=log)

    def call(self) -> set[str]:
        """Has each bot make one call."""
        self.write_line("")
        return set(self.read_line().split())

    def stop(self) -> None:
        """Lets each bot end as it would by itself, so that any alert it still has is sent."""
        self.child.communicate(timeout=60)


def program(*arguments: str | Path) -> str:
    ended = run([binary(), *arguments])
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def events(kind: str) -> list[Any]:
    listed = [json.loads(line) for line in program("events", "--json").splitlines()]
    return [event for event in listed if event["kind"] == kind]
