"""The order watch, in the hook and in the gateway, with bots that retry blindly."""

import asyncio
import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, Gateway
from hook.support import Blocking, eventually

import tidegate

from .markets import FUTURES, MARKETS, SPOT, guard, markets_with

pytestmark = pytest.mark.usefixtures("brief_searches")

NOT_FOUND = (400, '{"code":-2013,"msg":"Order does not exist."}')
HELD = "this order was NOT sent"
# What ccxt raises for a rate limit. Bots take neither to mean that the order is at the venue.
TRY_LATER = (ccxt.DDoSProtection, ccxt.RateLimitExceeded)


def in_doubt():
    return json.loads(guard("list", "--json"))["entries"]


def buy(exchange, market=SPOT, amount=1, **params):
    price = market.row.market_price("buy")
    return exchange.create_order(market.symbol, "market", "buy", amount, price, params)


@pytest.fixture(params=["gateway", "hook"])
def frontend(request, tmp_path):
    """Gives a bot on a market, and its network. The hook's own look-ups fail, so that a doubt stays."""
    with contextlib.ExitStack() as stack:

        def open_frontend(market=SPOT):
            network = stack.enter_context(market.network())
            if request.param == "gateway":
                gateway = stack.enter_context(Gateway(tmp_path, {market.venue: network.url}))
                return market.exchange(gateway.bases("bot")[market.venue]), network
            network.add(applies=lambda call: "origClientOrderId" in call.target, answer=NOT_FOUND, times=2)
            return tidegate.attach(market.exchange(network.url)), network

        yield open_frontend


def test_a_copy_with_a_new_id_is_held_after_a_lost_reply_and_there_is_one_fill(frontend):
    bot, network = frontend()
    network.add()
    with pytest.raises(ccxt.NetworkError):
        buy(bot)
    with pytest.raises(TRY_LATER, match=HELD):
        buy(bot)
    assert len(network.placed) == 1

    bot.create_order(SPOT.symbol, "market", "sell", 1)
    assert buy(bot, amount=2)["status"] == "closed"


def test_an_empty_list_and_an_early_not_found_settle_nothing_but_a_look_up_by_id_does(frontend):
    bot, network = frontend()
    network.add()
    with pytest.raises(ccxt.NetworkError):
        buy(bot, clientOrderId="mine")
    assert bot.fetch_open_orders(SPOT.symbol) == []
    network.add(applies=lambda call: "origClientOrderId" in call.target, answer=NOT_FOUND)
    with pytest.raises(ccxt.OrderNotFound):
        bot.fetch_order("", SPOT.symbol, {"clientOrderId": "mine"})
    with pytest.raises(TRY_LATER, match="with this client id"):
        buy(bot, amount=2, clientOrderId="mine")

    assert bot.fetch_order("", SPOT.symbol, {"clientOrderId": "mine"})["status"] == "closed"
    eventually(lambda: in_doubt() == [])
    assert buy(bot)["status"] == "closed"


def test_an_exit_is_never_held_and_an_operator_can_release_an_id(frontend):
    bot, network = frontend(FUTURES)
    buy(bot, FUTURES, 5)
    network.add()
    with pytest.raises(ccxt.NetworkError):
        bot.create_order(
            FUTURES.symbol, "market", "sell", 1, None, {"reduceOnly": True, "clientOrderId": "out"}
        )
    bot.create_order(FUTURES.symbol, "market", "sell", 1, None, {"reduceOnly": True})

    eventually(lambda: "sell 1 ETHUSDT market" in guard("list"))
    guard("resolve", "out", "--as", "placed")
    assert buy(bot, FUTURES, clientOrderId="out")["status"] == "closed"


@pytest.mark.parametrize("market", markets_with("watch", "base_url"), ids=str)
def test_the_venues_own_timeout_is_always_in_doubt_and_a_rejection_for_funds_never(market, tmp_path):
    with market.network() as network, Gateway(tmp_path, network.bases) as gateway:
        bot = market.exchange(gateway.bases("bot"))
        with pytest.raises(ccxt.ExchangeError):
            buy(bot, market, 9_000_000)
        for amount, executes in (1, True), (2, False):
            network.add(executes=executes, answer=market.timeout)
            with pytest.raises(ccxt.BaseError):
                buy(bot, market, amount)
            with pytest.raises(TRY_LATER, match=HELD):
                buy(bot, market, amount)
        eventually(lambda: len(in_doubt()) == 2)


@pytest.mark.parametrize("fault", [{"answer": (504, "Gateway Timeout")}, {"hangs": True}])
def test_an_order_is_still_in_doubt_with_its_id_after_the_gateway_is_killed(fault, tmp_path):
    with SPOT.network() as network, ThreadPoolExecutor() as threads:
        met = network.add(**fault).met
        with Gateway(tmp_path, {"binance": network.url}) as gateway:
            bot = SPOT.exchange(gateway.bases("bot")["binance"])
            buying = threads.submit(buy, bot, clientOrderId="mine")
            assert met.wait(TIMEOUT_SECONDS)
            wait([] if "hangs" in fault else [buying])
            gateway.kill()
            assert isinstance(buying.exception(), ccxt.NetworkError)
        with Gateway(tmp_path, {"binance": network.url}) as gateway:
            with pytest.raises(TRY_LATER, match=HELD):
                buy(SPOT.exchange(gateway.bases("bot")["binance"]))
            (listed,) = gateway.ask("GET", "/status")["in_doubt"]
        assert (listed["client_id"], listed["bot"], len(network.placed)) == ("mine", "bot", 1)


@pytest.mark.essential
@pytest.mark.parametrize("market", markets_with("watch"), ids=str)
def test_the_hook_names_an_order_and_returns_it_when_its_reply_is_lost(market):
    asynchronous = MARKETS.index(market) % 2 == 1
    with market.network() as network:
        exchange = tidegate.attach(market.exchange(network.bases, asynchronous, maxRetriesOnFailure=3))
        network.add(answer=market.timeout) if asynchronous else network.add()
        with Blocking(exchange) as bot:
            order = buy(bot, market)
        assert (order["status"], order["symbol"], len(network.placed)) == ("closed", market.symbol, 1)
        assert order["clientOrderId"] in network.placed[0].target + network.placed[0].body
        eventually(lambda: in_doubt() == [])


def test_the_hook_never_returns_an_earlier_order_that_had_the_same_id():
    with SPOT.network() as network:
        bot = tidegate.attach(SPOT.exchange(network.url))
        buy(bot, clientOrderId="again")
        network.add(executes=False)
        with pytest.raises(ccxt.NetworkError):
            buy(bot, clientOrderId="again")
        assert len(in_doubt()) == 1


def test_identical_orders_that_are_answered_all_go_and_a_cancelled_task_leaves_its_order_in_doubt():
    async def trade(network):
        async with tidegate.attach(SPOT.exchange(network.url, True)) as exchange:
            await asyncio.gather(*(exchange.createOrder(SPOT.symbol, "market", "buy", 1) for _ in range(10)))
            fault = network.add(hangs=True)
            task = asyncio.ensure_future(buy(exchange))
            await asyncio.to_thread(fault.met.wait, TIMEOUT_SECONDS)
            task.cancel()
            await asyncio.wait([task])
            await asyncio.to_thread(eventually, in_doubt)
            with pytest.raises(TRY_LATER, match=HELD):
                await buy(exchange)

    with SPOT.network() as network:
        asyncio.run(trade(network))
        assert len(network.placed) == 11


def test_orders_pass_and_the_log_says_so_when_the_journal_is_damaged_or_locked(tmp_path, caplog):
    with SPOT.network() as network:
        (tmp_path / "journal.db").write_text("damaged")
        assert buy(tidegate.attach(SPOT.exchange(network.url)))["status"] == "closed"
        assert "orders pass unwatched" in caplog.text

        tidegate.Guard("sqlite:locked").close()
        # Another process, since two copies of SQLite in one would undo each other's locks.
        hold = "import sqlite3; (c := sqlite3.connect('locked/journal.db')).execute('BEGIN IMMEDIATE')\n"
        hold += "print(); input()"
        with subprocess.Popen([sys.executable, "-u", "-c", hold], stdin=-1, stdout=-1, stderr=-3) as holder:
            holder.stdout.readline()
            assert buy(tidegate.attach(SPOT.exchange(network.url), "sqlite:locked"))["status"] == "closed"
        assert "the journal does not answer" in caplog.text


def test_the_watch_can_be_switched_off(frontend):
    Path("tidegate.toml").write_text("[venues.binance.orders]\nwatch = false\n")
    bot, network = frontend()
    network.add()
    with pytest.raises(ccxt.NetworkError):
        buy(bot)
    assert (buy(bot)["status"], len(network.placed)) == ("closed", 2)
