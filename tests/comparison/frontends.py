"""What stands between a run's bots and its simulator, in each arm."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import OTHER_VENUES, VENUES, Service, Simulator, binary, closed_url
from proxy.network import Network, kill
from proxy.support import admitted, companions, under_run

from . import libraries, neighbours
from .cases import Case
from .client import Site
from .processes import Child
from .stores import FAILURES

DELAY = "--delay=10-10"


def open_site(
    direct: Site, arm: str, store: str, bots: Sequence[str], folder: Path, cleanup: ExitStack
) -> tuple[Site, Service | None]:
    """Puts the hook or a gateway before a simulator. Also gives the gateway, if it has started one."""
    site = replace(direct, store=store if arm == "hook" else None, is_protected=arm != "direct")
    if arm != "gateway":
        return site, None
    upstreams = dict.fromkeys(VENUES + OTHER_VENUES, closed_url()) | direct.bases
    routes = [f"--upstream={venue}={url}" for venue, url in upstreams.items()]
    with open(os.devnull, "w") as nowhere:
        gateway = Service("serve", "--store", store, *routes, cwd=folder, log=nowhere)
    cleanup.callback(gateway.kill)

    def recipe(bot: str) -> str:
        command = [binary(), "setup", "ccxt", direct.venue, "--bot", bot, "--gateway", gateway.url]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, cwd=folder, env={})

    return replace(site, recipes={bot: recipe(bot) for bot in bots}), gateway


class Loopback:
    """ccxt's URLs are changed to lead to a simulator. The arms are "direct", "hook" and "gateway"."""

    def __init__(self, venue: str, case: Case, arm: str, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-comparison-")))
        simulator = cleanup.enter_context(Simulator(venue, DELAY))
        direct = Site(venue, simulator.url, simulator.bases)
        store = _prepare_store(self.folder, case)
        bots = [libraries.NAME, neighbours.NAME] if case.neighbour else [libraries.NAME]
        self.site, self.gateway = open_site(direct, arm, store, bots, self.folder, cleanup)

    def start(self, main: Callable[..., None], *arguments: Any) -> Child:
        return Child.forked(self.cleanup, self.folder, main, self.site, *arguments)

    def store_users(self, trader: Child) -> list[int]:
        return [self.gateway.child.pid if self.gateway else trader.pid]

    def check_protection(self) -> None:
        """The bot's own code attaches the hook or names the gateway, so no call can go past them."""

    def disrupt(self) -> None:
        """No process of Tidegate's is disrupted in these arms."""


class RealHosts:
    """Unchanged bots call real host names in a private network. The arms are "direct" and "run"."""

    def __init__(self, venue: str, case: Case, arm: str, cleanup: ExitStack) -> None:
        self.cleanup, self.network = cleanup, cleanup.enter_context(Network({venue: [DELAY]}))
        self.folder, self.disruption = self.network.folder, case.disruption if arm == "run" else None
        store = _prepare_store(self.folder, case)
        self.network.variables["TIDEGATE_STORE"] = store
        self.prefix = under_run() if arm == "run" else []
        self.must_count_calls = arm == "run" and not case.store_failure
        url = self.network.simulators[venue].url
        self.site = Site(venue, url, is_protected=arm == "run", has_real_hosts=True)
        if self.disruption == "suspended-sharing":
            # The oldest companion on a store makes the shared reads of all.
            pipe = subprocess.PIPE
            idle = cleanup.enter_context(self.network.start(*self.prefix, "cat", stdin=pipe, stderr=pipe))
            assert idle.stderr and idle.stderr.readline().startswith("Tidegate is protecting")
            (self.sharing,) = companions(self.network)

    def start(self, main: Callable[..., None], *arguments: Any) -> Child:
        return Child.inside(self.cleanup, self.network, self.prefix, main, self.site, *arguments)

    def store_users(self, trader: Child) -> list[int]:
        return [trader.pid, *companions(self.network)]

    def disrupt(self) -> None:
        if self.disruption == "suspended-sharing":
            os.kill(self.sharing, signal.SIGSTOP)
        elif self.disruption:
            (companion,) = companions(self.network)
            if self.disruption == "killed-supervisor":
                kill(_parent_of(companion))
            kill(companion)

    def check_protection(self) -> None:
        """A bot whose calls went past Tidegate would pass every case."""
        if self.must_count_calls and not admitted(self.network):
            raise RuntimeError("Tidegate has seen none of its calls")


def _prepare_store(folder: Path, case: Case) -> str:
    (folder / "store").mkdir()
    return FAILURES[case.store_failure].at_start(folder / "store")


def _parent_of(process: int) -> int:
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
