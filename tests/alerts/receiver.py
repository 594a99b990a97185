"""A receiver of alerts on loopback, which can be made to fail."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self

from hook.support import eventually

SECRET = "Zq7kV2xWp9Lm4Rt8"


@dataclass(frozen=True)
class Post:
    target: str
    headers: Message
    body: str
    arrived: float = field(default_factory=time.monotonic)

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver:
    """`failures` says what the next requests meet: a status, or silence until `wake` is set."""

    def __init__(self, *, is_up: bool = True) -> None:
        self.failures: list[int | Literal["silence"]] = []
        self.wake = threading.Event()
        self.tries: list[Post] = []
        self.taken: list[Post] = []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                if (status := receiver._take(Post(self.path, self.headers, body))) is None:
                    return
                # Servers often repeat the path in an error.
                reply = b"" if status == 200 else f"Cannot POST {self.path}".encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(reply)))
                self.send_header("Location", "/elsewhere")
                if status == 429:
                    self.send_header("Retry-After", "2")
                self.end_headers()
                with contextlib.suppress(OSError):
                    self.wfile.write(reply)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.server_bind()
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}/{SECRET}"
        if is_up:
            self.start()

    def start(self) -> None:
        """Until this is called, connections are refused."""
        self._server.server_activate()
        self._thread.start()

    def _take(self, post: Post) -> int | None:
        status = self.failures.pop(0) if self.failures else 200
        self.tries.append(post)
        if status == "silence":
            self.wake.wait()
            return None
        if status == 200:
            self.taken.append(post)
        return status

    def alerts(self, kind: str, state: str = "started") -> list[Any]:
        """The JSON of each such alert that it has taken as a plain webhook."""
        bodies = [post.json for post in self.taken]
        return [body for body in bodies if (body["kind"], body["state"]) == (kind, state)]

    def wait_for(self, kind: str, state: str = "started") -> Any:
        eventually(lambda: self.alerts(kind, state))
        return self.alerts(kind, state)[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wake.set()
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()
