"""Gateways, the program and Python bots on one Redis."""

import contextlib
import gc
import http.client
import json
import logging
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT_SECONDS, Simulator, binary, client, closed_url
from servers import DURABLE, FleetGateway, Redis, eventually

import tidegate

from . import test_process
from .support import SPOT_ONLY, run, view


@pytest.fixture
def redis(monkeypatch: pytest.MonkeyPatch) -> Iterator[Redis]:
    """The default store. A busy machine must not pass for an outage."""
    with Redis(*DURABLE) as server:
        monkeypatch.setenv("TIDEGATE_STORE", f"{server.url}?timeout_ms=30000")
        monkeypatch.setattr("tidegate._ccxt.routing._routers", routers := {})
        yield server
        # A limiter that lived on would keep dialling this port, which another test's server may be given.
        routers.clear()
        gc.collect()


@contextlib.contextmanager
def gateways(count: int, redis: Redis, spot: Simulator) -> Iterator[list[FleetGateway]]:
    with contextlib.ExitStack() as cleanup:
        url, upstreams = f"{redis.url}?timeout_ms=30000", {"binance": spot.url}
        yield [cleanup.enter_context(FleetGateway(url, upstreams, Path.cwd())) for _ in range(count)]


def ask_time(gateway: FleetGateway) -> tuple[int, str | None]:
    connection = http.client.HTTPConnection(urlsplit(gateway.url).netloc, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request("GET", "/binance/api/v3/time")
        reply = connection.getresponse()
        return reply.status, reply.getheader("Tidegate-Refused")


def test_a_ban_that_one_gateway_meets_stops_all_three_and_outlives_them_and_the_server(
    redis: Redis, spot: Simulator
) -> None:
    with gateways(3, redis, spot) as three:
        assert [ask_time(gateway) for gateway in three] == [(200, None)] * 3
        spot.ban(600)
        ask_time(three[0])
        assert [ask_time(gateway) for gateway in three] == [(429, "banned")] * 3
        for process in (*three, redis):
            process.kill()
    redis.start()
    with gateways(3, redis, spot) as three:
        assert [ask_time(gateway) for gateway in three] == [(429, "banned")] * 3
    assert spot.stats()["sent_into_ban"] == 1
    assert "lifted 1 pause" in run([binary(), "resume", "binance"]).stdout


def test_status_says_that_a_gateway_is_degraded_until_its_spending_is_written_back(
    redis: Redis, spot: Simulator
) -> None:
    with gateways(1, redis, spot) as [gateway]:
        assert ask_time(gateway) == (200, None) and not gateway.is_degraded("binance")
        redis.kill()
        assert ask_time(gateway) == (200, None) and gateway.is_degraded("binance")
        assert "refuses connections" in run([binary(), "status"]).stderr
        redis.start()
        eventually("it is back", lambda: not gateway.is_degraded("binance"))
        [venue] = json.loads(run([binary(), "status", "--json"]).stdout)["venues"]
        assert {pool["name"]: pool["used"] for pool in venue["pools"]}["raw"] == 2


def test_hosts_that_name_their_ips_share_account_pools_only(
    redis: Redis, spot: Simulator, monkeypatch: pytest.MonkeyPatch
) -> None:
    def place(**settings: str) -> None:
        limiter = tidegate.Limiter("binance", upstream=spot.url, ip=settings.get("ip"))
        limiter.try_acquire("POST", "/api/v3/order", account="main").finish()
        limiter.flush()

    Path("tidegate.toml").write_text('ip = "file"')
    place()
    monkeypatch.setenv("TIDEGATE_IP", "Variable")
    place()
    place(ip="argument")
    pools = view(spot.url).snapshot().pools
    assert [pool.scope for pool in pools if pool.name == "raw"] == ["ip=argument", "ip=file", "ip=variable"]
    assert [pool.used for pool in pools if pool.name == "orders_10s"] == [3]
    monkeypatch.setenv("TIDEGATE_IP", " ")
    assert "TIDEGATE_IP" in run([binary(), "serve", "--listen", "127.0.0.1:0"]).stderr


def test_the_password_reaches_a_bot_that_is_run_but_no_message(
    monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    with Redis(*DURABLE, "requirepass hunter2") as server:
        url = server.url.replace("//", "//:hunter2@") + "?timeout_ms=30000"
        bot = "import tidegate; tidegate.Limiter('binance').try_acquire('GET', '/api/v3/time').finish()"
        assert run([binary(), "run", "--store", url, "--", sys.executable, "-c", bot]).returncode == 0
        Path("tidegate.toml").write_text(f'store = "{url}"')
        monkeypatch.delenv("TIDEGATE_STORE")
        status = json.loads(run([binary(), "status", "--json"]).stdout)
        assert (status["store"], status["venues"][0]["bots"][0]["admitted"]) == (server.url, 1)

        for wrong, exit_status, cause in [
            (url.replace("hunter2", "hunter3"), 1, "refuses the user or the password"),
            (closed_url().replace("http://", "redis://:hunter2@"), 1, "refuses connections"),
            (url.replace("hunter2", "hunter/2"), 2, "%2F"),
        ]:
            ended = run([binary(), "status", "--store", wrong])
            assert ended.returncode == exit_status and cause in ended.stderr and "hunter" not in ended.stderr
            with pytest.raises((tidegate.Error, ValueError), match=cause) as caught:
                tidegate.Guard(wrong).claim("operation")
            assert "hunter" not in repr(caught.value) + caplog.text


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (DURABLE, None),
        ((), "set `appendonly yes`"),
        (("appendonly yes",), "set `appendfsync always`"),
        ((*DURABLE, "no-appendfsync-on-rewrite yes"), "set `no-appendfsync-on-rewrite no`"),
        ((*DURABLE, "maxmemory-policy allkeys-lru"), "set `maxmemory-policy noeviction`"),
        ((*DURABLE, "user default on nopass ~* +@all -config"), "`appendfsync` is unchecked"),
    ],
)
def test_settings_that_could_lose_the_journal_are_warned_of(
    settings: tuple[str, ...], advice: str | None, caplog: pytest.LogCaptureFixture
) -> None:
    with Redis(*settings) as server, caplog.at_level(logging.WARNING, "tidegate"):
        url = f"{server.url}?timeout_ms=30000"
        tidegate.Store(url)
        logged = "".join(message for message in caplog.messages if server.url in message)
        for said in logged, run([binary(), "status", "--store", url]).stderr:
            assert advice in said if advice else said == ""


def test_workers_forked_while_threads_are_busy_count_every_call_on_redis(redis: Redis) -> None:
    test_process.test_workers_forked_while_threads_are_busy_count_every_call()


def test_no_order_is_placed_without_the_journal_or_twice_but_cancels_go(
    redis: Redis, spot: Simulator
) -> None:
    exchange = client("binance", {"binance": spot.url}, config=SPOT_ONLY)
    bid = {"symbol": "ETH/USDT", "side": "buy", "type": "limit", "amount": Decimal("0.01"), "price": 1000}

    def place(operation: str, url: str | None = None) -> str:
        try:
            if url not in opened:
                opened[url] = tidegate.Orders(exchange, store=url, reconcile_every=None)
            return str(opened[url].place(operation, **bid).state)
        except tidegate.Error as error:
            return str(error.kind)

    opened: dict[str | None, tidegate.Orders] = {}
    hasty = f"{redis.url}?timeout_ms=300"
    assert place("first") == "open"
    eventually("a hasty bot has started", lambda: place("first", hasty) == "open")
    with redis.paused():
        assert place("paused", hasty) == "store"
        redis.kill()
    opened.pop(hasty).close()
    assert (place("first"), place("killed")) == ("store", "store")
    assert opened[None].cancel("first").state == "cancelled"
    redis.start()
    assert place("killed") == "open"
    assert "not known to have lost" in run([binary(), "guard", "accept-loss"]).stdout
    redis.ask("FLUSHALL")
    assert (place("first"), place("killed"), place("flushed")) == ("store",) * 3
    assert len(exchange.fetch_orders("ETH/USDT")) == 2

    assert "tidegate guard accept-loss" in run([binary(), "guard", "list"]).stderr
    assert "in use again" in run([binary(), "guard", "accept-loss"]).stdout
    # The order watch may notice the loss only now, and note it again.
    eventually(
        "it goes on", lambda: place("flushed") == "open" or not run([binary(), "guard", "accept-loss"])
    )
    opened[None].close()
