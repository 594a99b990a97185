"""`tidegate serve` when the machine runs short: of files, of disk, or of anyone to read its log."""

import fcntl
import json
import os
import resource
import selectors
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT_SECONDS, Gateway, Simulator
from test_gateway import PING, call, command, eventually, refusal

ORDER = "/binance/api/v3/order?symbol=BTCUSDT"
EXIT = f"{ORDER}&side=SELL&type=MARKET"
PATIENT = "Tidegate-Max-Wait: 600"
FEW_FILES = (160, 160)


@pytest.fixture
def spot() -> Iterator[Simulator]:
    with Simulator("binance") as simulator:
        yield simulator


def connect(gateway: Gateway, clients: ExitStack, text: str) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port), TIMEOUT_SECONDS)
    clients.enter_context(connection).sendall(text.encode())
    return connection


def answer(connection: socket.socket) -> bytes:
    """Nothing, if it was closed for seeming idle before the gateway got round to reading it."""
    with suppress(ConnectionResetError):
        return connection.recv(4096)
    return b""


def limit_files(gateway: Gateway) -> None:
    resource.prlimit(gateway.child.pid, resource.RLIMIT_NOFILE, FEW_FILES)


def test_cancels_and_exits_pass_when_waiting_calls_want_every_file(tmp_path: Path, spot: Simulator) -> None:
    pool = 'shape = "sliding"\nlimit = 300\nperiod = "4m"\nfloor = 50'
    (tmp_path / "tidegate.toml").write_text(f"[venues.binance.pools.weight]\n{pool}")
    with Gateway(tmp_path, {"binance": spot.url}) as gateway, ExitStack() as clients:
        limit_files(gateway)
        assert call(gateway, "/binance/api/v3/depth?symbol=BTCUSDT&limit=5000").status == 200
        lines = [f"GET {PING}"] * 100 + [f"POST {ORDER}&side=BUY"] * 100
        first, *rest = (f"{line} HTTP/1.1\r\n{PATIENT}\r\n\r\n" for line in lines)
        asking = [connect(gateway, clients, first)]
        eventually(lambda: gateway.status("binance")["waiting"] == 1)
        # Which of these are turned away depends on how quickly the gateway reads them. It may be all.
        asking += [connect(gateway, clients, text) for text in rest]
        with selectors.DefaultSelector() as answers:
            for connection in asking:
                answers.register(connection, selectors.EVENT_READ)
            eventually(lambda: len(answers.select(0)) + gateway.status("binance")["waiting"] == len(asking))
            answered = {key.fileobj for key, _ in answers.select(0)}
        assert 100 < len(answered) < len(asking)
        assert any(b"overloaded" in answer(connection) for connection in asking if connection in answered)
        assert refusal(call(gateway, ORDER, "DELETE"))[1] is None
        assert refusal(call(gateway, EXIT, "POST"))[1] != "overloaded"
    assert spot.stats()["calls"] >= 2


def test_idle_and_slow_clients_lose_their_files_to_a_cancel(tmp_path: Path, spot: Simulator) -> None:
    beginnings = ["", "GET /bin", f"POST {ORDER} HTTP/1.1\r\nContent-Length: 9\r\n\r\na"]
    with Gateway(tmp_path, {"binance": spot.url}) as gateway, ExitStack() as clients:
        limit_files(gateway)
        idle = [connect(gateway, clients, text) for text in beginnings * 55]
        assert refusal(call(gateway, ORDER, "DELETE"))[1] is None
        assert [connection.recv(10) for connection in idle[:3]] == [b"", b"", b"HTTP/1.1 4"]
    assert spot.stats()["calls"] == 1


def test_a_full_disk_stops_no_call_and_loses_no_budget_or_ban(tmp_path: Path, spot: Simulator) -> None:
    def degraded() -> bool:
        return any(notice["kind"] == "store_unreachable" for notice in gateway.status("binance")["notices"])

    (tmp_path / "tidegate.toml").write_text('venues.binance.pools.raw.shape = "sliding"')
    order = f"{ORDER}&side=BUY&type=MARKET&quantity=1"
    with Gateway(tmp_path, {"binance": spot.url}, "--audit=audit.jsonl") as gateway:
        assert refusal(call(gateway, order, "POST", X_MBX_APIKEY="key"))[1] is None
        _, most = resource.prlimit(gateway.child.pid, resource.RLIMIT_FSIZE)
        before = resource.prlimit(gateway.child.pid, resource.RLIMIT_FSIZE, (0, most))
        for method in ["POST", "DELETE"]:
            assert refusal(call(gateway, f"{order}0", method, X_MBX_APIKEY="key"))[1] is None
        spot.ban(120)
        assert [refusal(call(gateway, PING)) for _ in range(2)] == [(418, None), (429, "banned")]
        assert degraded()
        eventually(lambda: gateway.ask("GET", "/status")["gateway"]["audit_dropped"] >= 4)

        resource.prlimit(gateway.child.pid, resource.RLIMIT_FSIZE, before)
        eventually(lambda: not degraded())
        call(gateway, PING)
    [venue] = json.loads(command(tmp_path, "status", "--json"))["venues"]
    assert len(venue["bans"]) == 1
    assert [pool["used"] for pool in venue["pools"] if pool["name"] == "raw"] == [4]
    assert '"dropped"' in (tmp_path / "audit.jsonl").read_text()


def test_a_log_that_nobody_reads_stops_no_call(tmp_path: Path, spot: Simulator) -> None:
    unread, log = os.pipe()
    fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
    own = os.dup(2)
    with ExitStack() as cleanup:
        for descriptor in (unread, log, own):
            cleanup.callback(os.close, descriptor)
        os.dup2(log, 2)
        try:
            gateway = cleanup.enter_context(Gateway(tmp_path, {"binance": spot.url}))
        finally:
            os.dup2(own, 2)
        # Each of these is logged, since it goes to a closed port.
        for _ in range(60):
            assert refusal(call(gateway, "/binance-us/api/v3/order", "DELETE")) == (429, "unreachable")
        assert refusal(call(gateway, ORDER, "DELETE"))[1] is None
    assert gateway.child.returncode == 0
