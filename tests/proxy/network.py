"""A private network in which the venues' real host names lead to simulators, and which nothing can leave.

It is a Linux network and mount namespace with only loopback and its own /etc/hosts. A user namespace makes
root needless. front.py runs inside it, and commands join it through `nsenter`, which keeps their process id.
"""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import certifi
from harness import ROOT, Process, Simulator, binary
from venue_table import ROWS

from .certificates import Certificates

# A host that is no venue's. It answers every request with 200.
OTHER_HOST = "news.example"
# The front sees a connection come from one of these addresses.
DIRECT, THROUGH_USER_PROXY = "127.0.0.1", "127.0.0.3"
# A proxy of the user's own, which wants this login.
USER_PROXY = f"http://ann:p%40ss@{THROUGH_USER_PROXY}:3128"
RUN_SECONDS = 120.0


@dataclass(frozen=True)
class Arrival:
    """A request as it reached the front. Each character of `head` and `body` is one byte."""

    source: str
    server_name: str | None
    port: int
    head: str
    body: str

    @property
    def line(self) -> str:
        return self.head.partition("\r\n")[0]

    @property
    def headers(self) -> list[str]:
        return self.head.strip().split("\r\n")[1:]


def kill(*processes: int) -> None:
    """Returns once every thread of each process has ended, and so its sockets are closed."""
    for process in processes:
        with open(os.pidfd_open(process)) as ended, selectors.DefaultSelector() as selector:
            selector.register(ended, selectors.EVENT_READ)
            os.kill(process, signal.SIGKILL)
            assert selector.select(RUN_SECONDS)


class Network:
    """The namespace, with a simulator for each of `venues`, which maps a venue to its simulator's flags.

    `trust` says who knows the authority that signs the hosts' certificates. With "public" it is in the
    system's list and in certifi's, as a real one is; Node's list is built in, so it gets NODE_EXTRA_CA_CERTS.
    With "certifi" it is in that list alone. With "nobody" a bot has to be given `certificates.authority`.
    """

    def __init__(
        self,
        venues: Mapping[str, Sequence[str]] | None = None,
        trust: Literal["public", "certifi", "nobody"] = "public",
    ) -> None:
        venues = {"binance": ()} if venues is None else venues
        # A host that two of these venues share leads to the first of them.
        rows = [ROWS[called] for venue in venues for called in ROWS[venue].venues][::-1]
        hosts = {
            host.partition("/")[0]: row.venue for row in rows for host in (*row.hosts, *row.stream_hosts)
        }
        hosts |= {OTHER_HOST: None}
        self.folder = Path(tempfile.mkdtemp(prefix="tidegate-network-"))
        self.certificates = Certificates.create(self.folder, list(hosts))
        # Nothing is inherited, so the machine's own proxy, trust and Tidegate settings cannot reach a bot.
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "LANG": "C.UTF-8",
        }
        if trust == "public":
            self.variables["NODE_EXTRA_CA_CERTS"] = str(self.certificates.authority)

        files = {"/etc/hosts": f"127.0.0.1 localhost\n127.0.0.2 {' '.join(hosts)}\n"}
        lists = [certifi.where(), ssl.get_default_verify_paths().openssl_cafile]
        for path in lists[: {"public": 2, "certifi": 1, "nobody": 0}[trust]]:
            files[path] = f"{Path(path).read_text()}\n{self.certificates.authority.read_text()}"
        self._lock = threading.Lock()
        self._front = self._start_front({"venues": venues, "hosts": hosts, "files": files})
        self._namespace = os.readlink(f"/proc/{self._front.child.pid}/ns/net")
        self.simulators = {venue: _Simulator(self, url) for venue, url in self._call("simulators").items()}

    def _start_front(self, settings: dict[str, object]) -> Process:
        (self.folder / "network.json").write_text(json.dumps(settings))
        unshare = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
        variables = [f"PYTHONPATH={ROOT / 'tests'}", f"TIDEGATE_BIN={binary()}"]
        python = ["env", *variables, sys.executable, "-m", "proxy.front"]
        front = Process([*unshare, *python, self.folder, USER_PROXY])
        try:
            front.read_line()
        except RuntimeError as error:
            shutil.rmtree(self.folder)
            raise RuntimeError(
                "the private network did not start; its error is on stderr. It needs Linux with user "
                f"namespaces allowed: `{' '.join(unshare)} true` must succeed"
            ) from error
        return front

    def command(self, *command: str | Path) -> list[str | Path]:
        """`command`, made to run inside the network, in its folder."""
        enter = ["nsenter", f"--target={self._front.child.pid}", "--user", "--net", "--mount"]
        return [*enter, "--preserve-credentials", "env", f"--chdir={self.folder}", *command]

    def start(
        self, *command: str | Path, variables: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts `command` inside the network. `options` are those of `Popen`."""
        environment = self.variables | dict(variables or {})
        return subprocess.Popen(self.command(*command), env=environment, text=True, **options)

    def run(
        self, *command: str | Path, variables: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs `command` inside the network, until it and all that share its output have ended."""
        return subprocess.run(
            self.command(*command),
            env=self.variables | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=RUN_SECONDS,
        )

    def processes(self) -> dict[int, list[str]]:
        """The arguments of each process inside the network, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(folder / "ns/net") == self._namespace:
                    found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
        return found

    def take_arrivals(self) -> list[Arrival]:
        """The requests that have reached any host since the last call, oldest first."""
        return [Arrival(**fields) for fields in self._call("take_arrivals")]

    def ask(self, url: str, method: str = "GET", body: object = None) -> Any:
        """The JSON that a plain HTTP page inside the network answers with."""
        return self._call("ask", url, method, body)

    def _call(self, *request: object) -> Any:
        with self._lock:
            self._front.write_line(json.dumps(request))
            reply = json.loads(self._front.read_line())
        if "error" in reply:
            raise RuntimeError(f"{request} failed: {reply['error']}")
        return reply["result"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        self._front.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class _Simulator(Simulator):
    """A simulator inside the network, which starts and stops it."""

    def __init__(self, network: Network, url: str) -> None:
        self._network, self.url = network, url

    def ask(self, method: str, target: str, body: object = None) -> Any:
        return self._network.ask(self.url + target, method, body)
