"""Orders that meet a ban, a cancel or a locked journal on their way out."""

import asyncio
import contextlib
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ccxt
import pytest
from faults import FaultyNetwork
from harness import TIMEOUT_SECONDS, Gateway, Simulator
from hook.support import SPOT_ONLY, admitted, eventually, view
from stream_harness import pro_client

import tidegate
from tidegate._ccxt.orders.dialects import Rules
from tidegate._ccxt.routing import Router

from .markets import SPOT, guard

pytestmark = pytest.mark.usefixtures("brief_searches")

BAN = (418, '{"code":-1003,"msg":"Way too much request weight used; IP banned."}')
HOLD = """
import sqlite3, sys
journal = sqlite3.connect("journal.db", 60)
journal.execute("BEGIN IMMEDIATE")
print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def locked_journal():
    """By another process, since two copies of SQLite in one would undo each other's locks."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", HOLD], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline()
        yield


def bid(exchange, client_id, price=1000):
    return exchange.create_order(SPOT.symbol, "limit", "buy", 1, price, {"clientOrderId": client_id})


@pytest.fixture(params=["gateway", "hook"])
def bots(request, tmp_path):
    """Two exchanges of one account behind one frontend, which has its journal open. Then their network."""
    with SPOT.network() as network, contextlib.ExitStack() as stack:
        if request.param == "gateway":
            url = stack.enter_context(Gateway(tmp_path, {"binance": network.url})).bases("bot")["binance"]
            pair = [SPOT.exchange(url, recvWindow=60_000) for _ in range(2)]
        else:
            pair = [tidegate.attach(SPOT.exchange(network.url, recvWindow=60_000)) for _ in range(2)]
        for number, exchange in enumerate(pair):
            exchange.cancel_order(bid(exchange, f"warm-{number}")["id"], SPOT.symbol)
        network.arrived.clear()
        yield *pair, network


@contextlib.contextmanager
def until_admitted(network):
    limiter = view(network.url)
    before = admitted(limiter)
    yield
    eventually(lambda: admitted(limiter) > before)


def test_an_order_that_waits_for_the_journal_is_not_left_open_by_its_cancel(bots):
    placer, canceller, network = bots
    with ThreadPoolExecutor() as threads, locked_journal():
        with until_admitted(network):
            threads.submit(bid, placer, "mine")
        with contextlib.suppress(ccxt.OrderNotFound):
            canceller.cancel_order("", SPOT.symbol, {"clientOrderId": "mine"})
    assert placer.fetch_open_orders(SPOT.symbol) == []


def test_an_order_that_waits_for_the_journal_is_not_sent_into_a_ban(bots):
    placer, reader, network = bots
    network.add(applies=lambda call: "/time" in call.target, executes=False, answer=BAN)
    with ThreadPoolExecutor() as threads, locked_journal():
        began = time.monotonic()
        with until_admitted(network):
            threads.submit(bid, placer, "mine")
        with pytest.raises(ccxt.DDoSProtection):
            reader.fetch_time()
        took = time.monotonic() - began
    # After 2 s the order goes on without the journal, so on a stalled machine it may be ahead of the ban.
    assert network.placed == [] or took >= 2


def test_an_answered_order_is_not_left_in_doubt_by_a_write_that_fails(tmp_path):
    with SPOT.network() as network, Gateway(tmp_path, {"binance": network.url}) as gateway:
        bot = SPOT.exchange(gateway.bases("bot")["binance"])
        reply = network.add(hangs=True, answer=(200, '{"symbol":"ETHUSDT","orderId":1,"status":"NEW"}'))
        with ThreadPoolExecutor() as threads:
            placing = threads.submit(bid, bot, "mine")
            assert reply.met.wait(TIMEOUT_SECONDS)
            with locked_journal():
                reply.release.set()
                assert placing.result()["status"] == "open"
                # A write waits for 5 s.
                time.sleep(5.5)
        eventually(lambda: not gateway.ask("GET", "/status")["in_doubt"])


def test_a_lost_order_is_found_though_the_venues_clock_is_far_behind():
    with Simulator("binance", "--clock-offset=-15000") as venue, FaultyNetwork(venue.url) as network:
        bot = tidegate.attach(SPOT.exchange(network.url, timeDifference=15_000))
        network.add()
        assert bot.create_order(SPOT.symbol, "market", "buy", 1)["status"] == "closed"


def test_an_order_that_the_hook_takes_for_another_leaves_the_doubt_standing():
    earlier = (200, '{"symbol":"ETHUSDT","orderId":1,"clientOrderId":"once","status":"FILLED","time":1000}')
    with SPOT.network() as network:
        bot = tidegate.attach(SPOT.exchange(network.url))
        network.add()
        network.add(applies=lambda call: "origClientOrderId" in call.target, answer=earlier, times=2)
        with pytest.raises(ccxt.NetworkError):
            bid(bot, "once")
    assert "once  in_doubt" in guard("list")


def test_a_cancel_sent_right_behind_a_socket_order_does_not_overtake_it():
    async def trade(url):
        async with tidegate.attach(pro_client("binance", {"binance": url}, config=SPOT_ONLY)) as exchange:
            await exchange.create_order_ws(SPOT.symbol, "market", "buy", 1)
            for number in range(10):
                named = {"clientOrderId": f"mine-{number}"}
                order = exchange.create_order_ws(SPOT.symbol, "limit", "buy", 1, 1000 + number, named)
                placing = asyncio.ensure_future(order)
                await asyncio.sleep(0.001)
                cancelling = exchange.cancel_order_ws("", SPOT.symbol, named)
                await asyncio.gather(placing, cancelling, return_exceptions=True)
            return await exchange.fetch_open_orders(SPOT.symbol)

    with Simulator("binance") as venue:
        assert asyncio.run(trade(venue.url)) == []


def test_the_gateway_sends_a_late_socket_cancel_but_no_late_order(tmp_path):
    async def trade(url):
        async with pro_client("okx", {"okx": url}, config={"enableRateLimit": False}) as exchange:
            order = await exchange.create_order_ws("ETH/USDT", "limit", "buy", 1, 1000)
            (socket,) = exchange.clients.values()
            for channel in "account", "positions":
                await socket.send({"op": "subscribe", "args": [{"channel": channel, "instType": "ANY"}]})
            cancelling = asyncio.ensure_future(exchange.cancel_order_ws(order["id"], "ETH/USDT"))
            with pytest.raises(ccxt.BaseError, match="waited too long"):
                await exchange.create_order_ws("ETH/USDT", "limit", "buy", 1, 1001)
            await cancelling
            return await exchange.fetch_open_orders("ETH/USDT")

    settings = 'max_wait = "1s"\n[venues.okx.streams.pools.requests]\nlimit = 1\nperiod = "2s"'
    (tmp_path / "tidegate.toml").write_text(settings)
    with Simulator("okx") as venue, Gateway(tmp_path, {"okx": venue.url}) as gateway:
        assert asyncio.run(trade(gateway.bases("bot")["okx"])) == []


def test_a_cancel_needs_none_of_the_threads_that_a_slow_journal_may_have_taken():
    async def trade(url):
        loop, freed = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        async with SPOT.exchange(url, True) as exchange, tidegate.AsyncOrders(exchange) as orders:
            await orders.place("open", SPOT.symbol, "buy", "limit", "1", "1000")
            stalled = loop.run_in_executor(None, freed.wait, TIMEOUT_SECONDS)
            cancelled = await orders.cancel("open")
            freed.set()
            return cancelled.state, await stalled

    with SPOT.network() as network:
        assert asyncio.run(trade(network.url)) == ("cancelled", True)


def test_a_run_of_cancels_waits_for_a_locked_journal_only_once(caplog):
    with (
        SPOT.network() as network,
        tidegate.Orders(SPOT.exchange(network.url), reconcile_every=None) as orders,
    ):
        for name in "ab":
            orders.place(name, SPOT.symbol, "buy", "limit", "1", "1000")
        with locked_journal():
            assert [orders.cancel(name).state for name in "ab"] == ["cancelled"] * 2
        assert caplog.text.count("is not journalled") == 1
        assert [order.state for order in orders.reconcile()] == ["cancelled"] * 2


def test_on_an_exchange_with_no_file_an_outage_is_no_sign_that_an_open_order_has_gone(monkeypatch):
    monkeypatch.setattr(Router, "rules_of", lambda *_: Rules())
    clock = tidegate.ManualClock()
    with (
        SPOT.network() as network,
        tidegate.Orders(SPOT.exchange(network.url), clock=clock, reconcile_every=None) as orders,
    ):
        orders.place("open", SPOT.symbol, "buy", "limit", "1", "1000")
        network.add(applies=lambda _: True, answer=(503, "down"), times=100)
        for _ in range(2):
            assert orders.look_up("open").state == "open"
            clock.advance(600)


def test_an_order_that_closes_with_nothing_filled_is_not_called_filled():
    with SPOT.network() as network, tidegate.Orders(SPOT.exchange(network.url)) as orders:
        order = orders.place("open", SPOT.symbol, "buy", "limit", "1", "1000")
        order = orders.observe({"clientOrderId": order.client_id, "status": "closed", "filled": 0.0})
    assert (order.state, order.filled) == ("cancelled", 0)
