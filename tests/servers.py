"""Redis servers on loopback, and gateways that share one. `REDIS_SERVER` names another, such as Valkey's."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from harness import OTHER_VENUES, TIMEOUT_SECONDS, VENUES, Gateway, Service, closed_url

DURABLE = ("appendonly yes", "appendfsync always")


def eventually(what: str, is_so: Callable[[], object], timeout: float = 2 * TIMEOUT_SECONDS) -> None:
    deadline = time.monotonic() + timeout
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"it never came about that {what}")
        time.sleep(0.02)


class Redis:
    """A server, or with a `sentinel monitor` setting a sentinel. It ends with its `with` block."""

    def __init__(self, *settings: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="tidegate-redis-")
        self._flags = ["--sentinel"] if any(line.startswith("sentinel") for line in settings) else []
        # The server can still listen on the port, and nobody else is given it while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        lines = ["bind 127.0.0.1", f"port {self.port}", "logfile log", *settings]
        Path(self._folder.name, "conf").write_text("\n".join(lines))
        self.start()

    def start(self) -> None:
        """Returns once it has loaded its data."""
        program = os.environ.get("REDIS_SERVER", "redis-server")
        self._child = subprocess.Popen([program, "./conf", *self._flags], cwd=self._folder.name)

        def is_up() -> bool:
            if self._child.poll() is not None:
                raise RuntimeError(Path(self._folder.name, "log").read_text())
            return self.ask("PING").startswith(("+PONG", "-NOAUTH"))

        try:
            eventually("the server starts", is_up)
        except BaseException:
            self.kill()
            raise

    def ask(self, line: str) -> str:
        """The answer as it comes over the wire, or nothing if the server is down."""
        address = "127.0.0.1", self.port
        with contextlib.suppress(OSError), socket.create_connection(address, TIMEOUT_SECONDS) as connection:
            connection.sendall(f"{line}\r\n".encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as answer:
                return answer.read().decode(errors="replace")
        return ""

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._reservation.close()
        self._folder.cleanup()


@contextlib.contextmanager
def watched(down_after_ms: int) -> Iterator[tuple[str, Redis]]:
    """A durable primary with two replicas and three sentinels. Gives the store's URL and the primary."""
    with contextlib.ExitStack() as cleanup:
        primary = cleanup.enter_context(Redis(*DURABLE, "repl-diskless-sync-delay 0"))
        for _ in range(2):
            cleanup.enter_context(Redis(*DURABLE, f"replicaof 127.0.0.1 {primary.port}"))
        eventually("the replicas are in step", lambda: primary.ask("INFO").count("state=online") == 2)
        settings = (
            f"sentinel monitor main 127.0.0.1 {primary.port} 2",
            f"sentinel down-after-milliseconds main {down_after_ms}",
            "sentinel failover-timeout main 3000",
        )
        sentinels = [cleanup.enter_context(Redis(*settings)) for _ in range(3)]
        eventually("they meet", lambda: all("slaves=2,sentinels=3" in one.ask("INFO") for one in sentinels))
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
        yield f"redis://{hosts}?sentinel=main&replicas=1", primary


class FleetGateway(Gateway):
    """`tidegate serve` on the store at `url`. A venue with no upstream gets a closed port."""

    def __init__(self, url: str, upstreams: Mapping[str, str], folder: Path) -> None:
        every_upstream = dict.fromkeys(VENUES + OTHER_VENUES, closed_url()) | dict(upstreams)
        self.venues = tuple(every_upstream)
        routes = [f"--upstream={venue}={upstream}" for venue, upstream in every_upstream.items()]
        Service.__init__(self, "serve", "--store", url, *routes, cwd=folder)

    def is_degraded(self, venue: str) -> bool:
        """`/status` answers 503 while the journal is out of reach, but says as much as ever."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET", "/status")
            venues = json.load(connection.getresponse())["venues"]
        [notices] = [entry["notices"] for entry in venues if entry["name"].partition("@")[0] == venue]
        return any(notice["kind"] == "store_unreachable" for notice in notices)
