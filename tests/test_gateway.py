"""`tidegate serve` as a real process: signals, restarts, a shared store and real ccxt."""

import http.client
import json
import re
import resource
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, Gateway, Simulator, binary, client

PING = "/binance/api/v3/ping"


@pytest.fixture
def spot() -> Iterator[Simulator]:
    with Simulator("binance") as simulator:
        yield simulator


@pytest.fixture
def slow_venue() -> Iterator[socket.socket]:
    """A venue that answers only when the test does."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT_SECONDS)
        yield listener


def url_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def call(gateway: Gateway, target: str, method: str = "GET", **headers: str) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection(urlsplit(gateway.url).netloc, timeout=TIMEOUT_SECONDS)
    try:
        connection.request(method, target, headers={k.replace("_", "-"): v for k, v in headers.items()})
        reply = connection.getresponse()
        reply.read()
        return reply
    finally:
        connection.close()


def refusal(reply: http.client.HTTPResponse) -> tuple[int, str | None]:
    return reply.status, reply.getheader("Tidegate-Refused")


def command(folder: Path, *arguments: str) -> str:
    """The output of a command on the gateway's store."""
    line = [str(binary()), *arguments, "--store", f"sqlite:{folder}"]
    return subprocess.check_output(line, text=True, cwd=folder, timeout=TIMEOUT_SECONDS)


def limit_weight(folder: Path, limit: int, period: str) -> None:
    pool = f'shape = "sliding"\nlimit = {limit}\nperiod = "{period}"\nfloor = 0'
    (folder / "tidegate.toml").write_text(f"[venues.binance.pools.weight]\n{pool}")


def eventually(holds: Callable[[], Any]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)


def test_sigterm_lets_calls_that_are_out_finish_and_refuses_those_that_wait(
    tmp_path: Path, slow_venue: socket.socket
) -> None:
    limit_weight(tmp_path, 1, "1m")
    with ThreadPoolExecutor() as pool, Gateway(tmp_path, {"binance": url_of(slow_venue)}) as gateway:
        out = pool.submit(call, gateway, PING)
        with slow_venue.accept()[0] as venue:
            venue.recv(4096)
            waiting = pool.submit(call, gateway, PING, Tidegate_Max_Wait="300")
            eventually(lambda: gateway.ask("GET", "/status")["venues"][0]["waiting"] == 1)

            gateway.child.send_signal(signal.SIGTERM)
            assert refusal(waiting.result()) == (429, "shutting_down")
            venue.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
            assert out.result().status == 200
        assert gateway.child.wait(TIMEOUT_SECONDS) == 0

    pools = json.loads(command(tmp_path, "status", "--json"))["venues"][0]["pools"]
    assert [(pool["used"], pool["held"]) for pool in pools if pool["name"] == "weight"] == [(1, 0)]


def test_a_second_signal_stops_at_once_and_says_so(
    tmp_path: Path, slow_venue: socket.socket, capfd: pytest.CaptureFixture[str]
) -> None:
    (tmp_path / "tidegate.toml").write_text('upstream_timeout = "10m"')
    with ThreadPoolExecutor() as pool, Gateway(tmp_path, {"binance": url_of(slow_venue)}) as gateway:
        pool.submit(call, gateway, PING)
        with slow_venue.accept()[0]:
            eventually(lambda: gateway.child.send_signal(signal.SIGINT) or gateway.child.poll() is not None)
        assert gateway.child.returncode == 1
    assert "stopped before" in capfd.readouterr().err


def test_nothing_is_sent_into_a_ban_however_often_tidegate_is_killed(tmp_path: Path, spot: Simulator) -> None:
    spot.ban(120)
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        assert refusal(call(gateway, PING)) == (418, None)
        gateway.kill()
    left = []
    for _ in range(2):
        with Gateway(tmp_path, {"binance": spot.url}) as gateway:
            for method, path in [("GET", "exchangeInfo"), ("POST", "order"), ("DELETE", "order")]:
                reply = call(gateway, f"/binance@restarted/api/v3/{path}", method)
                assert refusal(reply) == (429, "banned")
                left.append(int(reply.headers["Retry-After"]))
            gateway.kill()
    assert left == sorted(left, reverse=True)
    assert 60 < left[-1] <= left[0] <= 122
    assert spot.stats()["calls"] == 1


def test_two_gateways_on_one_store_share_a_budget(tmp_path: Path, spot: Simulator) -> None:
    limit_weight(tmp_path, 10, "1h")
    with Gateway(tmp_path, {"binance": spot.url}) as one, Gateway(tmp_path, {"binance": spot.url}) as other:
        replies = [refusal(call(gateway, PING)) for gateway in [one, other] * 8]
    # Reads leave two calls of the ten for cancels and exits.
    assert replies == [(200, None)] * 8 + [(429, "budget")] * 8
    assert spot.stats()["calls"] == 8


def test_two_gateways_on_one_store_share_a_ban_until_it_is_lifted(tmp_path: Path, spot: Simulator) -> None:
    with Gateway(tmp_path, {"binance": spot.url}) as one, Gateway(tmp_path, {"binance": spot.url}) as other:
        assert call(other, "/binance@grid/api/v3/ping").status == 200
        spot.ban(120)
        assert call(one, PING).status == 418
        assert refusal(call(other, PING)) == (429, "banned")
        assert spot.stats()["sent_into_ban"] == 1
        assert "BANNED" in command(tmp_path, "status")
        # Each gateway writes its bots' figures in its own time.
        eventually(lambda: re.search(r"(?m)^ *grid +1 +0\b", command(tmp_path, "status")))

        assert "lifted 1 pause" in command(tmp_path, "resume", "Binance")
        assert "BANNED" not in command(tmp_path, "status")
        assert refusal(call(other, PING)) == (418, None)


def test_no_more_than_ten_thousand_calls_wait_for_a_venue(tmp_path: Path, spot: Simulator) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    spot.ban(280)
    cancel = b"DELETE /binance/api/v3/order HTTP/1.1\r\nTidegate-Max-Wait: 600\r\n\r\n"
    with Gateway(tmp_path, {"binance": spot.url}) as gateway, ExitStack() as clients:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240), hard))
        clients.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        assert call(gateway, PING).status == 418
        for _ in range(10_000):
            connection = socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port), TIMEOUT_SECONDS)
            clients.enter_context(connection).sendall(cancel)
        eventually(lambda: gateway.ask("GET", "/status")["venues"][0]["waiting"] == 10_000)
        assert refusal(call(gateway, PING, Tidegate_Max_Wait="600")) == (429, "overloaded")
    assert spot.stats()["calls"] == 1


def test_ccxt_reads_a_wait_past_its_timeout_as_a_rate_limit(tmp_path: Path, spot: Simulator) -> None:
    limit_weight(tmp_path, 1, "40s")
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        exchange = client("binance", gateway.bases("bot"))
        exchange.publicGetPing()
        with pytest.raises((ccxt.DDoSProtection, ccxt.RateLimitExceeded), match="Tidegate did not send"):
            exchange.publicGetPing()
    assert spot.stats()["calls"] == 1


def test_no_key_or_signature_reaches_the_log_the_status_or_the_store(
    tmp_path: Path, spot: Simulator, slow_venue: socket.socket, capfd: pytest.CaptureFixture[str]
) -> None:
    # The simulator must answer within this too.
    (tmp_path / "tidegate.toml").write_text('upstream_timeout = "4s"')

    def signed(venue: str, method: str, path: str) -> int:
        target = f"/{venue}{path}?symbol=BTCUSDT&timestamp={time.time_ns() // 10**6}&signature=Confidential"
        return call(gateway, target, method, X_MBX_APIKEY="ConfidentialKey").status

    def files() -> bytes:
        return b"".join(file.read_bytes() for file in tmp_path.iterdir())

    with Gateway(tmp_path, {"binance": spot.url, "binance-us": url_of(slow_venue)}) as gateway:
        # Each of the ways in which a call is logged: unlisted, unreachable, unanswered and banned.
        assert signed("binance", "POST", "/api/v3/order") == 400
        assert signed("binance", "GET", "/api/v3/unlisted") == 404
        assert signed("binance-usdm", "POST", "/fapi/v1/order") == 429
        assert signed("binance-us", "POST", "/api/v3/order") == 504
        spot.ban(120)
        assert signed("binance", "GET", "/api/v3/account") == 418
        page, stored = json.dumps(gateway.ask("GET", "/status")), files()
    log = capfd.readouterr().err

    assert all(event in log for event in ["/api/v3/unlisted", "not sent", "unknown", "banned"])
    assert "account=key-" in page
    assert b"account=key-" in stored
    for text in [log.encode(), page.encode(), command(tmp_path, "status").encode(), stored, files()]:
        assert b"confidential" not in text.lower()
