"""A network that loses requests and replies, in front of a simulator."""

import http.client
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from harness import TIMEOUT_SECONDS
from venue_table import ROWS
from venue_table.row import Row


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    body: str
    bot: str
    row: Row = field(repr=False, compare=False)

    @property
    def places(self) -> bool:
        return self._matches(self.row.places)

    @property
    def places_batch(self) -> bool:
        return self._matches(self.row.places_batch)

    @property
    def cancels(self) -> bool:
        return self._matches(self.row.cancels)

    @property
    def reads(self) -> bool:
        return self._matches(self.row.reads)

    def _matches(self, pattern: str) -> bool:
        return re.match(pattern, f"{self.method} {self.target.partition('?')[0]} {self.body}") is not None


@dataclass
class Fault:
    """What happens to the next `times` calls that it applies to."""

    # Whether the simulator gets the call.
    executes: bool = True
    # A status and a body to answer with. With none, the connection is closed.
    answer: tuple[int, str] | None = None
    # The connection is kept open and silent until `release` is set.
    hangs: bool = False
    applies: Callable[[Call], bool] = lambda call: call.places
    times: int = 1
    met: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


class FaultyNetwork:
    """Passes calls on to `upstream`, a loopback URL, except as its faults say. Use it in a `with` block."""

    def __init__(self, upstream: str, venue: str = "binance") -> None:
        self._row = ROWS[venue]
        self.calls: list[Call] = []
        # Those that reached the simulator.
        self.arrived: list[Call] = []
        # Without the venue's time, a test can move Tidegate's clock by hand.
        self.hides_date = False
        self._upstream, self._faults, self._lock = urlsplit(upstream).netloc, [], threading.Lock()
        network = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                network._serve(self)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_: object) -> None:
                """Clients that are killed reset their connections."""

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def placed(self) -> list[Call]:
        """The placements that reached the simulator."""
        return [call for call in self.arrived if call.places]

    def add(self, **how: object) -> Fault:
        self._faults.append(fault := Fault(**how))
        return fault

    def _serve(self, client: BaseHTTPRequestHandler) -> None:
        body = client.rfile.read(int(client.headers.get("Content-Length", 0)))
        call = Call(
            client.command, client.path, body.decode(), client.headers.get("X-Sim-Bot", ""), self._row
        )
        with self._lock:
            self.calls.append(call)
            fault = next((fault for fault in self._faults if fault.times > 0 and fault.applies(call)), None)
            if fault is not None:
                fault.times -= 1
        reply = self._forward(client, call, body) if fault is None or fault.executes else None
        if fault is not None:
            fault.met.set()
            if fault.hangs:
                fault.release.wait(TIMEOUT_SECONDS)
            reply = fault.answer and (fault.answer[0], [], fault.answer[1].encode())
        if reply is None:
            client.close_connection = True
            return
        status, headers, text = reply
        client.send_response_only(status)
        for name, value in [*headers, ("Content-Length", str(len(text)))]:
            client.send_header(name, value)
        client.end_headers()
        client.wfile.write(text)

    def _forward(self, client: BaseHTTPRequestHandler, call: Call, body: bytes) -> tuple[int, list, bytes]:
        venue = http.client.HTTPConnection(self._upstream, timeout=TIMEOUT_SECONDS)
        try:
            venue.request(call.method, call.target, body or None, dict(client.headers))
            reply = venue.getresponse()
            self.arrived.append(call)
            left_out = {"content-length", *(["date"] if self.hides_date else [])}
            return (
                reply.status,
                [pair for pair in reply.getheaders() if pair[0].lower() not in left_out],
                reply.read(),
            )
        finally:
            venue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for fault in self._faults:
            fault.release.set()
        self._server.shutdown()
        self._server.server_close()
