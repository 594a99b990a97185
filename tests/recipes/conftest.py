"""A gateway before simulators, and a server that stands for every other host."""

import os
import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import (
    OTHER_VENUES,
    Gateway,
    Simulator,
    binary,
)

from .support import require_token


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch, tmp_path):
    # It may be a relative path.
    monkeypatch.setenv("TIDEGATE_BIN", str(binary()))
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if re.search(r"(?i)^tidegate_(?!bin$)|_proxy$", name):
            monkeypatch.delenv(name)


@pytest.fixture
def token():
    return None


@pytest.fixture
def simulators(simulators, request):
    """Binance's, and that of the test's own venue."""
    venue = request.getfixturevalue("venue") if "venue" in request.fixturenames else None
    with ExitStack() as stack:
        yield simulators | (stack.enter_context(Simulator(venue)).of_venue if venue in OTHER_VENUES else {})


@pytest.fixture
def gateway(tmp_path, upstreams, token, monkeypatch):
    if token:
        require_token(token, tmp_path, monkeypatch)
    with Gateway(tmp_path, upstreams) as running:
        yield running


@pytest.fixture
def elsewhere():
    """Stands in for the hosts that a recipe leaves alone, and notes the token that each call brings."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.tokens.append(self.headers["Tidegate-Token"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokens, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
