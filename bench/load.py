"""For benchmarks of the gateway's own cost: a fast origin, wrk, and a process's CPU time and memory.

They need Linux, `nginx` and `wrk`.
"""

from __future__ import annotations

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import clock_gettime
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import Gateway, Process
from servers import FleetGateway, eventually

BOOK = '{"lastUpdateId":1027024,"bids":[["4.00000000","431.00000000"]],"asks":[["4.00000200","12.00000000"]]}'
NGINX = """
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr error;
events {{ worker_connections 1000; }}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    {shared}
    server {{ listen 127.0.0.1:{port} reuseport; location / {{ {location} }} }}
}}
"""


def program(name: str) -> str:
    # Debian keeps nginx where only root's path looks.
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or sys.exit(f"error: this needs {name}, which comes in the Debian package of that name")


@dataclass(frozen=True)
class Server:
    url: str
    pids: Sequence[int]

    def cpu_seconds(self) -> float:
        """In all threads, those that have ended too. The clock's number is how Linux names a process's."""
        return sum(clock_gettime(~pid << 3 | 2) for pid in self.pids)

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident now, or with `VmHWM` at its peak."""
        status = Path(f"/proc/{self.pids[0]}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", urlsplit(self.url).port or 80), 60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


@contextlib.contextmanager
def nginx(workers: str, location: str, shared: str = "") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
        config = NGINX.format(workers=workers, port=port, location=location, shared=shared)
        Path(folder, "nginx.conf").write_text(config)
        with Process([program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as master:
            url = f"http://127.0.0.1:{port}"
            eventually("nginx starts", Path(folder, "nginx.pid").exists)
            with Server(url, []).connect() as connection:
                ask(connection, "/")
            yield Server(url, _children(master.child.pid))


def _children(pid: int) -> list[int]:
    return [int(child) for child in subprocess.check_output(["pgrep", "-P", str(pid)]).split()]


def origin() -> contextlib.AbstractContextManager[Server]:
    """Answers everything with a small order book, and the usage header that Binance would send."""
    answer = f"default_type application/json; add_header x-mbx-used-weight-1m 5; return 200 '{BOOK}';"
    return nginx("1", answer)


@contextlib.contextmanager
def gateway(store: str, venue: str, upstream: Server, config: str) -> Iterator[tuple[Server, Gateway]]:
    """`tidegate serve` on a fresh store, `memory` or `sqlite`."""
    with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
        Path(folder, "tidegate.toml").write_text(config)
        url = store if store == "memory" else f"sqlite:{folder}"
        with FleetGateway(url, {venue: upstream.url}, Path(folder)) as service:
            yield Server(service.url, [service.child.pid]), service


def request(target: str, *headers: str) -> bytes:
    return "\r\n".join([f"GET {target} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]).encode()


def receive(connection: socket.socket) -> None:
    """Reads one reply, which must be the origin's."""
    reply = b""
    while not reply.endswith(b"}") and (more := connection.recv(65536)):
        reply += more
    if not reply.endswith(BOOK.encode()):
        raise RuntimeError(f"expected the origin's reply, not {reply!r}")


def ask(connection: socket.socket, target: str) -> None:
    connection.sendall(request(target))
    receive(connection)


@dataclass(frozen=True)
class Load:
    per_second: float
    cpu_microseconds: float


def wrk(server: Server, target: str, seconds: int, connections: int) -> Load:
    """As many calls as the server will take. One that fails is an error."""
    command = [program("wrk"), "--threads=1", f"--connections={connections}", f"--duration={seconds}s"]
    before = server.cpu_seconds()
    report = subprocess.check_output([*command, "--timeout=10s", server.url + target], text=True)
    spent = server.cpu_seconds() - before
    found = re.search(r"(\d+) requests in.*Requests/sec: *([\d.]+)", report, re.DOTALL)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"calls to {server.url} failed:\n{report}")
    return Load(float(found[2]), spent / int(found[1]) * 1e6)
