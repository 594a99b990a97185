"""An exchange with no venue file is never worse off than with plain ccxt."""

import asyncio
import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ccxt
import ccxt.async_support
import harness
import pytest
from faults import FaultyNetwork
from harness import TIMEOUT_SECONDS

import tidegate
from tidegate._ccxt.orders import intent as _intent

from .support import Blocking

HOUR_MS = 3_600_000
SWAP = "ETH/USDT:USDT"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """These exchanges are answered in the process, or on loopback."""

    def resolve(host, *rest, resolve=socket.getaddrinfo, **more):
        assert host == "127.0.0.1", f"a call to {host}"
        return resolve(host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


def answered(exchange, reply=lambda url: (200, {}, "{}")):
    """Gives the exchange's requests to `reply`, and not to the network. Returns the list of their URLs."""
    urls = []

    def fetch(url, method="GET", headers=None, body=None):
        urls.append(url)
        status, reply_headers, text = reply(url)
        exchange.on_rest_response(status, "", url, method, reply_headers, text, headers, body)
        exchange.handle_http_status_code(status, "", url, method, text)
        return json.loads(text)

    async def fetch_async(*request):
        return fetch(*request)

    exchange.fetch = fetch if exchange.synchronous else fetch_async
    return urls


class Anywhere(ccxt.bitstamp):
    """An exchange with no file, each of whose methods makes one request."""

    def _request(self, *_, **__):
        return self.privatePostBalance()

    cancel_order = create_order = create_orders = close_position = fetch_balance = fetch_my_trades = _request


def anywhere(reply=lambda url: (200, {}, "{}"), key="key", max_wait=0, **config):
    exchange = Anywhere({"apiKey": key, "secret": "secret", "uid": "1"} | config)
    exchange.sent = answered(exchange, reply)
    return tidegate.attach(exchange, max_wait=max_wait)


@pytest.mark.parametrize("module", [ccxt, ccxt.async_support], ids=["sync", "async"])
def test_every_ccxt_exchange_starts(module, caplog):
    def trouble_of(exchange_id):
        exchange = getattr(module, exchange_id)({"rateLimit": 1, "timeout_on_exit": 0})
        exchange.urls = harness.client_urls(exchange, {})
        urls = answered(exchange)
        with Blocking(tidegate.attach(exchange, store="memory")) as bot:
            try:
                bot.load_markets()
            except Exception as error:
                # An empty reply is nonsense to many, and a few need keys. Plain ccxt raises the same.
                # To a venue that has a file, it looks like an outage.
                if getattr(error.__cause__, "kind", "outage") != "outage" or not (
                    urls or isinstance(error, ccxt.BaseError)
                ):
                    return repr(error)
        return None

    assert {name: trouble for name in ccxt.exchanges if (trouble := trouble_of(name))} == {}
    assert "could not be priced" not in caplog.text


@pytest.mark.parametrize("asynchronous", [False, True])
def test_mexc_loads_its_markets_though_it_changes_its_rate_limit(asynchronous):
    exchange = harness.client("mexc", {}, keys=False, asynchronous=asynchronous)
    urls = answered(exchange, lambda _: (200, {}, '{"symbols": [], "data": []}'))
    with Blocking(tidegate.attach(exchange)) as bot:
        assert bot.load_markets() == {}
    assert len(urls) == 2


def test_each_key_has_ccxts_pace_and_bots_on_one_key_share_it():
    def bitstamp(key):
        exchange = harness.client("bitstamp", {}, bot=key, config={"rateLimit": HOUR_MS})
        answered(exchange)
        return tidegate.attach(exchange, max_wait=0)

    bitstamp("first").privatePostBalance()
    bitstamp("second").privatePostBalance()
    bitstamp("third").publicGetTicker()
    with pytest.raises(ccxt.RateLimitExceeded, match="Tidegate did not send"):
        bitstamp("first").publicGetTicker()


def test_with_ccxts_limiter_off_nothing_is_paced():
    anywhere(rateLimit=HOUR_MS).fetch_my_trades()
    unlimited = anywhere(rateLimit=HOUR_MS, enableRateLimit=False)
    for _ in range(20):
        unlimited.fetch_my_trades()
    assert len(unlimited.sent) == 20


def test_a_throttle_that_allows_bursts_still_does():
    config = {"rateLimit": HOUR_MS, "tokenBucket": {"capacity": 50, "tokens": 50}}
    exchange = harness.client("bitstamp", {}, asynchronous=True, config=config)
    urls = answered(exchange)
    with Blocking(tidegate.attach(exchange, max_wait=0)) as bot:
        for _ in range(20):
            bot.publicGetCurrencies()
    assert len(urls) == 20


def test_a_cancel_does_not_wait_for_the_cost_of_a_read():
    exchange = anywhere(rateLimit=HOUR_MS)
    exchange.fetch_my_trades()
    exchange.cancel_order("1")
    with pytest.raises(ccxt.RateLimitExceeded, match="pool `exits`"):
        exchange.cancel_order("2")


@pytest.mark.parametrize("failure", ["lost", "500"])
def test_lost_replies_and_rejections_sent_as_500_hold_back_no_call(failure):
    def fail(url):
        if failure == "lost":
            raise ccxt.RequestTimeout(url)
        return 500, {}, '{"error": "insufficient funds"}'

    # Had a call's cost stayed held, the next would wait for seconds.
    exchange = anywhere(fail, rateLimit=30, max_wait=1)
    for _ in range(15):
        for call in exchange.fetch_my_trades, lambda: exchange.create_order("ETH/USDT", "limit", "buy", 1, 1):
            with pytest.raises(ccxt.NetworkError):
                call()
    assert len(exchange.sent) == 30


def test_slow_replies_do_not_lower_the_pace():
    all_out = threading.Barrier(10, timeout=TIMEOUT_SECONDS)
    exchange = anywhere(lambda _: (all_out.wait() * 0 + 200, {}, "{}"), rateLimit=60, max_wait=10)
    with ThreadPoolExecutor(10) as threads:
        assert list(threads.map(exchange.fetch_my_trades, range(10))) == [{}] * 10


def test_a_call_is_counted_once_and_with_its_real_reply(monkeypatch):
    monkeypatch.setenv("TIDEGATE_AUDIT", "audit.jsonl")
    exchange = anywhere(lambda _: (500, {}, "{}"), rateLimit=75)
    with pytest.raises(ccxt.NetworkError):
        exchange.fetch_my_trades()
    [limiter] = tidegate._ccxt.routing.router_for(None)._limiters.values()
    limiter.flush()
    [line] = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    assert (line["status"], line["costs"]["rate"]) == (500, 75)
    assert {name: count for name, count in limiter.snapshot().replies.items() if count} == {"ambiguous": 1}


@pytest.mark.parametrize("status", [403, 429, 502])
def test_no_guess_holds_a_call_that_serves_an_exit(status):
    is_down = True
    exchange = anywhere(lambda _: (status if is_down else 200, {}, "{}"), rateLimit=0, max_wait=0.5)
    for _ in range(12):
        with contextlib.suppress(ccxt.BaseError):
            exchange.fetch_my_trades()
    is_down = False
    exchange.fetch_balance()
    exchange.cancel_order("1")
    exchange.create_order(SWAP, "market", "sell", 1, None, {"reduceOnly": True})
    exchange.create_order(SWAP, "limit", "sell", 1, 1000)


@pytest.mark.parametrize(
    ("method", "arguments", "kind"),
    [
        ("cancel_order", ["1"], "cancel"),
        ("close_position", [SWAP], "exit"),
        ("create_order", [SWAP, "limit", "buy", 1, 1, {"reduceOnly": True}], "exit"),
        ("create_order", [SWAP, "limit", "buy", 1, 1, {"reduceOnly": "false"}], "possible_exit"),
        ("create_order", [SWAP, "market", "sell", 1, None, {"stopLossPrice": 900}], "exit"),
        ("create_order", [SWAP, "STOP_MARKET", "sell", 1], "exit"),
        ("create_order", [SWAP, "limit", "buy", 1, 1, {"positionSide": "SHORT"}], "exit"),
        ("create_order", [SWAP, "limit", "buy", 1, 1, {"positionSide": "LONG"}], "entry"),
        ("create_order", ["ETH/USDT", "market", "sell", 1], "exit"),
        ("create_order", ["ETH/USDT", "limit", "sell", 1, 1], "possible_exit"),
        ("create_order", ["ETH/USDT", "limit", "buy", 1, 1], "entry"),
        ("create_order", ["ETH/USDT", "market", "buy", 1, None, {"marginMode": "cross"}], "possible_exit"),
        ("create_order", [["ETH/USDT:USDT"], 7, None, 1, 1, "nonsense"], "possible_exit"),
        ("create_reduce_only_order", [SWAP, "market", "sell", 1], "exit"),
        ("create_orders", [[{"symbol": SWAP}, {"symbol": SWAP, "params": {"reduce_only": 1}}]], "exit"),
        ("create_orders", [None], "possible_exit"),
        ("fetch_balance", [], "read"),
        ("fetch_my_trades", [], None),
    ],
)
def test_the_method_that_the_bot_called_tells_what_serves_an_exit(method, arguments, kind):
    seen = []
    exchange = anywhere(lambda _: seen.append(_intent.kind(exchange)) or (200, {}, "{}"))
    exchange.has["createReduceOnlyOrder"] = True
    getattr(exchange, method)(*arguments)
    assert seen == [kind]


def test_an_exit_and_its_reads_pass_a_queue_of_downloads():
    async def downloads_before_the_exit(url):
        exchange = harness.client("bitstamp", {}, asynchronous=True, config={"rateLimit": 100})
        exchange.urls["api"] = dict.fromkeys(exchange.urls["api"], url)
        exchange.fetch_balance = exchange.close_position = exchange.privatePostBalance
        async with tidegate.attach(exchange):
            downloads = [asyncio.ensure_future(exchange.publicGetCurrencies()) for _ in range(200)]
            await downloads[0]
            await exchange.fetch_balance()
            await exchange.close_position()
            done = sum(download.done() for download in downloads)
            for download in downloads:
                download.cancel()
            await asyncio.wait(downloads)
        return done

    with FaultyNetwork(harness.closed_url()) as network:
        network.add(applies=lambda _: True, executes=False, answer=(200, "{}"), times=999)
        assert asyncio.run(downloads_before_the_exit(network.url)) < 50
