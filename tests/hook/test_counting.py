"""Whose budget a hooked call spends, and at what priority, where its request does not show that."""

import asyncio
import copy
import json
from contextlib import ExitStack

import ccxt
import harness
import pytest
from faults import FaultyNetwork
from harness import Simulator
from stream_harness import pro_client

import tidegate
from tidegate._ccxt.routing import router_for

from .support import Blocking, admitted, view, with_new_host

ENDINGS = {
    "cancel": lambda bot, order: bot.cancel_order(order, "BTC/USD"),
    "camel case, by keyword": lambda bot, order: bot.cancelOrder(order, symbol="BTC/USD"),
    "batch": lambda bot, order: bot.cancel_orders([order], "BTC/USD"),
    "amendment": lambda bot, order: bot.edit_order(order, "BTC/USD", "limit", "buy", 0.02, 1000),
}


def counters_charged_by(ending, asynchronous):
    """Kraken's, for an order that another process has placed."""
    with Simulator("kraken") as venue, ExitStack() as stack:
        other = harness.client("kraken", {"kraken": venue.url}, config={"enableRateLimit": False})
        order = other.create_order("BTC/USD", "limit", "buy", 0.01, 1000)["id"]
        exchange = harness.client("kraken", {"kraken": venue.url}, asynchronous=asynchronous)
        exchange.set_markets_from_exchange(other)
        # Two calls of one key in a millisecond would share a nonce.
        exchange.nonce = lambda: other.nonce() + 1
        ending(stack.enter_context(Blocking(tidegate.attach(exchange))), order)
        pools = view(venue.url, "kraken").snapshot().pools
    return [
        pool.scope.partition("pair=")[2] for pool in pools if pool.name == "engine" and "pair=" in pool.scope
    ]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_unknown_kraken_order_is_charged_to_the_pair_of_the_bots_symbol(ending, asynchronous):
    assert counters_charged_by(ENDINGS[ending], asynchronous) == ["XBTUSD"]


@pytest.mark.parametrize("symbol", [None, "NO/SUCH", ["BTC/USD"]])
def test_a_symbol_that_ccxt_passes_over_stops_no_cancel(symbol):
    assert counters_charged_by(lambda bot, order: bot.cancel_order(order, symbol), False) == [""]


@pytest.mark.parametrize(
    ("exchange_id", "signed_get"),
    [("bit2c", "privateGetAccountBalance"), ("deribit", "privateGetBuy")],
    ids=["no file", "a file"],
)
def test_aiohttp_does_not_repeat_the_request_that_opens_its_session(spot, exchange_id, signed_get):
    async def buy(url):
        exchange = tidegate.attach(harness.client(exchange_id, {}, asynchronous=True), store="memory")
        exchange.urls["api"] = {"rest": url}
        with pytest.raises(ccxt.NetworkError):
            await getattr(exchange, signed_get)({"instrument_name": "BTC-PERPETUAL", "amount": 10})
        await exchange.close()

    with FaultyNetwork(spot.url) as network:
        network.add(applies=lambda _: True)
        asyncio.run(buy(network.url))
        assert len(network.calls) == 1


def test_a_bot_whose_working_folder_has_been_deleted_is_still_counted(spot, tmp_path, monkeypatch):
    (folder := tmp_path / "last-release").mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    tidegate.attach(harness.client("binance", {"binance": spot.url})).publicGetTime()
    assert admitted(view(spot.url)) == 1


@pytest.mark.parametrize("make", [harness.client, pro_client])
def test_a_shallow_copy_sends_with_its_own_keys_and_is_counted(spot, make):
    original = tidegate.attach(make("binance", {"binance": spot.url}))
    with Blocking(copy.copy(original)) as twin:
        twin.exchange.apiKey = "twin"
        twin.privateGetAccount()
    assert (twin.exchange.last_request_headers["X-MBX-APIKEY"], admitted(view(spot.url))) == ("twin", 1)


def test_with_no_file_a_call_has_the_priority_of_the_method_that_makes_it(spot):
    class Bot(with_new_host("papi")):
        def cancel_order(self, *_):
            return self.papiPostListenKey()

        create_order = cancel_order

    stock = harness.client("binance", {})
    bot = tidegate.attach(Bot({"apiKey": "bot", "secret": harness.SECRET}))
    bot.urls = stock.urls
    with FaultyNetwork(spot.url) as network:
        bot.urls["api"]["papi"] = f"{network.url}/papi/v1"
        network.add(applies=lambda _: True, executes=False, answer=(200, "{}"), times=3)
        for call in bot.cancelOrder, bot.create_order, bot.papiPostListenKey:
            call()
        limiter = router_for(None)._limiter("ccxt-binance", network.url)
    waits = json.loads(limiter.snapshot_json())["waits"]
    assert [wait["priority"] for wait in waits] == ["cancel", "order", "account"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_hooked_method_keeps_its_name_and_kind(asynchronous):
    method = tidegate.attach(harness.client("binance", {}, asynchronous=asynchronous)).cancel_order
    assert (method.__name__, asyncio.iscoroutinefunction(method)) == ("cancel_order", asynchronous)


def test_a_ban_on_one_ip_label_spares_another(spot):
    banned, spared = (tidegate.attach(harness.client("binance", {"binance": spot.url}), ip=ip) for ip in "ab")
    limiter = tidegate.Limiter("binance", upstream=spot.url, ip="a")
    limiter.report(verdict="banned", retry_after=600)
    limiter.flush()
    assert "serverTime" in spared.publicGetTime()
    with pytest.raises(ccxt.DDoSProtection, match="Tidegate did not send"):
        tidegate.attach(banned, bot="renamed").publicGetTime()
    with pytest.raises(ValueError, match="ip"):
        tidegate.attach(banned, ip="")


def test_a_read_that_would_go_through_a_proxy_is_not_sent_to_the_gateway(spot, tmp_path):
    with FaultyNetwork(spot.url) as proxy, harness.Gateway(tmp_path, {"binance": spot.url}) as gateway:
        proxy.add(applies=lambda _: True, executes=False, answer=(200, "{}"))
        bot = harness.client("binance", {"binance": spot.url}, config={"httpProxy": proxy.url})
        tidegate.attach(bot, gateway=gateway.url).publicGetTime()
    assert [call.target for call in proxy.calls] == [f"{spot.url}/api/v3/time"]
