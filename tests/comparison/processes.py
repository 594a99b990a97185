"""The processes in which a run's bots live. Each ends with the run."""

from __future__ import annotations

import logging
import multiprocessing
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from harness import ROOT
from proxy.network import Network

# A process that says nothing for this long is taken to hang. In an outage, three lost entries take 35 s each.
SILENCE_SECONDS = 150

# Importing ccxt takes longer than most runs, so it is done once.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["ccxt", "ccxt.async_support", "tidegate"])


@dataclass(frozen=True)
class Child:
    """A process that runs `main`, which gets a connection to this one as its first argument."""

    pid: int
    connection: Connection

    @staticmethod
    def forked(cleanup: ExitStack, folder: Path, main: Callable[..., None], *arguments: Any) -> Child:
        ours, theirs = _processes.Pipe()
        process = _processes.Process(target=_enter_forked, args=(theirs, folder, main, arguments))
        with theirs:
            process.start()
        for undo in ours.close, process.join, process.kill:
            cleanup.callback(undo)
        return Child(process.pid, ours)

    @staticmethod
    def inside(
        cleanup: ExitStack,
        network: Network,
        prefix: Sequence[str | Path],
        main: Callable[..., None],
        *arguments: Any,
    ) -> Child:
        """A new interpreter in the private network, which `prefix` starts."""
        ours, theirs = _processes.Pipe()
        with theirs:
            process = network.start(
                *(*prefix, sys.executable, "-c", f"import {__name__}; {__name__}.enter({theirs.fileno()})"),
                variables={"PYTHONPATH": str(ROOT / "tests")},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        for undo in ours.close, process.wait, process.kill:
            cleanup.callback(undo)
        ours.send((main, arguments))
        return Child(process.pid, ours)

    def receive(self) -> Any:
        if not self.connection.poll(SILENCE_SECONDS):
            raise RuntimeError(f"it hung for {SILENCE_SECONDS} s")
        if isinstance(message := self.connection.recv(), RuntimeError):
            raise message
        return message


def enter(descriptor: int) -> None:
    parent = Connection(descriptor)
    _run(parent, *parent.recv())


def _enter_forked(
    parent: Connection, folder: Path, main: Callable[..., None], arguments: Sequence[Any]
) -> None:
    # The user's own settings and proxies must not redirect a run.
    for name in [name for name in os.environ if re.search(r"(?i)^tidegate_|_proxy$", name)]:
        del os.environ[name]
    os.chdir(folder)
    _run(parent, main, arguments)


def _run(parent: Connection, main: Callable[..., None], arguments: Sequence[Any]) -> None:
    logging.disable()
    try:
        main(parent, *arguments)
    except Exception:
        parent.send(RuntimeError(traceback.format_exc(limit=-2)))
