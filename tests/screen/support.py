"""What the tests of the dashboard, the status, the metrics and the audit log share."""

import contextlib
import http.client
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from harness import TIMEOUT_SECONDS, Gateway, binary
from prometheus_client.parser import text_string_to_metric_families

FITS = "document.documentElement.scrollWidth <= innerWidth"
SMALL_CONTROLS = """[...document.querySelectorAll("button, a")]
    .filter((node) => Math.min(node.offsetWidth, node.offsetHeight) < 44).map((node) => node.innerText)"""
PING = "/api/v3/ping"
DEPTH = "/api/v3/depth?symbol=BTCUSDT"
# Room for one call to DEPTH.
TIGHT = '[venues.binance.pools.weight]\nshape = "sliding"\nlimit = 5\nperiod = "200s"\nfloor = 0\n'


def call(
    gateway: Gateway, target: str, method: str = "GET", **headers: str
) -> tuple[http.client.HTTPResponse, str]:
    address = urlsplit(gateway.url).netloc
    with contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, target, headers={k.replace("_", "-"): v for k, v in headers.items()})
        reply = connection.getresponse()
        return reply, reply.read().decode()


@contextlib.contextmanager
def waiting(gateway: Gateway, target: str) -> Iterator[None]:
    """A patient call whose reply is never read."""
    with socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port or 0)) as connection:
        connection.sendall(
            f"GET {target} HTTP/1.1\r\nHost: localhost\r\nTidegate-Max-Wait: 600\r\n\r\n".encode()
        )
        yield


def status(*flags: str) -> str:
    return subprocess.check_output([binary(), "status", *flags], text=True, timeout=TIMEOUT_SECONDS)


def fill_history(folder: Path, bots: int, venues: int, days: int, minutes: int) -> None:
    """Gives the store in `folder` the history of bots that called every few `minutes`, and have long stopped.

    Seven hours ago the first venue banned `backfill` for 18 minutes. There were pauses 15 and 80 hours ago.
    """
    program, numbers = binary().parent / "examples" / "fill_history", (bots, venues, days, minutes)
    subprocess.run([program, f"sqlite:{folder}", *map(str, numbers)], check=True)
    for file in folder.glob("budgets.db*"):
        file.unlink()


def paste(command: str, folder: Path) -> str:
    """Runs a command as a user would in a new terminal: in another folder, and with no store set."""
    folder.mkdir(exist_ok=True)
    env = {name: value for name, value in os.environ.items() if name != "TIDEGATE_STORE"}
    env["PATH"] = f"{binary().parent}{os.pathsep}{env['PATH']}"
    return subprocess.check_output(
        ["sh", "-c", command], cwd=folder, env=env, text=True, timeout=TIMEOUT_SECONDS
    )


def metric(gateway: Gateway, name: str, **labels: str) -> list[float]:
    """The values of the samples that have these labels, as Prometheus's own parser reads them."""
    families = text_string_to_metric_families(call(gateway, "/metrics")[1])
    samples = (sample for family in families for sample in family.samples)
    return [
        one.value
        for one in samples
        if one.name == f"tidegate_{name}" and one.labels.items() >= labels.items()
    ]
