"""What the hook counts that a request does not show."""

import asyncio
from contextlib import ExitStack

import ccxt
import harness
import pytest
from faults import FaultyNetwork
from harness import Simulator

import tidegate

from .support import Blocking, admitted, view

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


def test_aiohttp_does_not_repeat_the_request_that_opens_its_session(spot):
    async def buy(url):
        exchange = tidegate.attach(harness.client("deribit", {}, asynchronous=True), store="memory")
        exchange.urls["api"] = {"rest": url}
        with pytest.raises(ccxt.NetworkError):
            await exchange.privateGetBuy({"instrument_name": "BTC-PERPETUAL", "amount": 10})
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
