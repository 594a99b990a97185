"""The processes of one run: its bots and any gateway. Each ends with the run."""

from __future__ import annotations

import logging
import multiprocessing
import os
import re
import subprocess
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from harness import OTHER_VENUES, VENUES, Service, binary, closed_url

from .client import Site

# A process that says nothing for this long is taken to hang.
SILENCE_SECONDS = 90

# Importing ccxt takes longer than most runs, so it is done once.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["ccxt", "ccxt.async_support", "tidegate"])


class Child:
    """A process that runs `main`, which gets a connection to this one as its first argument."""

    def __init__(self, cleanup: ExitStack, folder: Path, main: Callable[..., None], *arguments: Any) -> None:
        self.connection, theirs = _processes.Pipe()
        self.process = _processes.Process(target=_enter, args=(theirs, folder, main, arguments))
        self.process.start()
        theirs.close()
        for undo in self.connection.close, self.process.join, self.process.kill:
            cleanup.callback(undo)

    def receive(self) -> Any:
        if not self.connection.poll(SILENCE_SECONDS):
            raise RuntimeError(f"it hung for {SILENCE_SECONDS} s")
        if isinstance(message := self.connection.recv(), RuntimeError):
            raise message
        return message


def _enter(parent: Connection, folder: Path, main: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    # The user's own settings and proxies must not redirect a run.
    for name in [name for name in os.environ if re.search(r"(?i)^tidegate_|_proxy$", name)]:
        del os.environ[name]
    os.chdir(folder)
    logging.disable()
    try:
        main(parent, *arguments)
    except Exception:
        parent.send(RuntimeError(traceback.format_exc(limit=-2)))


def open_site(
    direct: Site, arm: str, store: str, bots: Sequence[str], folder: Path, cleanup: ExitStack
) -> tuple[Site, Service | None]:
    """Puts the arm's frontend before a simulator. Also gives the gateway, if it has started one."""
    if arm != "gateway":
        return replace(direct, store=store if arm == "hook" else None), None
    upstreams = dict.fromkeys(VENUES + OTHER_VENUES, closed_url()) | {direct.venue: direct.simulator_url}
    routes = [f"--upstream={venue}={url}" for venue, url in upstreams.items()]
    with open(os.devnull, "w") as nowhere:
        gateway = Service("serve", "--store", store, *routes, cwd=folder, log=nowhere)
    cleanup.callback(gateway.kill)

    def recipe(bot: str) -> str:
        command = [binary(), "setup", "ccxt", direct.venue, "--bot", bot, "--gateway", gateway.url]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, cwd=folder, env={})

    return replace(direct, recipes={bot: recipe(bot) for bot in bots}), gateway
