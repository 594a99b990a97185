"""The hook searches for a lost order until it is settled: in the call, behind it, and after a restart."""

import asyncio
import json
import logging
import subprocess
import time
from pathlib import Path

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, Gateway, Simulator, binary
from hook.support import Blocking, eventually, python
from stream_harness import disturb, trading_client

import tidegate
from tidegate._ccxt.orders.search import Search

from .markets import FUTURES, MARKETS, SPOT, guard, market_at, markets_with
from .test_holds import BAD_GATEWAY, KRAKEN, is_look_up, kraken_searches, sell
from .test_watch import NOT_FOUND, buy, in_doubt

LOSE_THE_REPLY = {"method": "POST", "lose": "reply", "times": 1}
STATUS_UNKNOWN = {"method": "POST", "status": 408, "body": SPOT.timeout[1], "execute": True, "times": 1}
# Signatures last 2 s, so the search for an entry ends after 7 s.
BRIEF = {"recvWindow": 2000}


def states():
    return [entry["state"] for entry in in_doubt()]


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]


def hooked(market, url, asynchronous=False, **options):
    return tidegate.attach(market.exchange(url, asynchronous, **options), bot="grid")


def hide_orders(network):
    """Look-ups miss until the returned fault's `times` is set to 0."""
    return network.add(applies=is_look_up, answer=NOT_FOUND, times=10**6)


@pytest.mark.parametrize(
    "market, loss, trouble",
    [
        (SPOT, STATUS_UNKNOWN, {"lag_ms": 3000}),
        (SPOT, LOSE_THE_REPLY, {"lose": "request", "seconds": 8}),
        (SPOT, LOSE_THE_REPLY, {"lose": "request", "silent": True, "seconds": 3}),
        (FUTURES, STATUS_UNKNOWN, {"lag_ms": 3000}),
        (FUTURES, LOSE_THE_REPLY, {"status": 502, "seconds": 8}),
        (market_at("bybit"), LOSE_THE_REPLY | {"path": "/v5/order/create"}, {"lag_ms": 8000}),
    ],
    ids=["spot-lag", "spot-blip", "spot-silence", "futures-lag", "futures-outage", "bybit-lag"],
)
def test_a_bot_that_retries_at_another_size_buys_once_and_gets_its_order(market, loss, trouble, caplog):
    """Scenario 60. On one-way futures, only the position shows that the order is an entry."""
    with Simulator(market.venue) as venue:
        bot = hooked(market, venue.url)
        bot.fetch_positions([market.symbol]) if ":" in market.symbol else bot.load_markets()
        venue.fault(**loss)
        venue.fault(method="GET", **trouble)
        try:
            order = buy(bot, market, 1)
        except ccxt.BaseError:
            order = buy(bot, market, 1.01)
        assert (order["status"], order["amount"], len(venue.orders())) == ("closed", 1, 1)
        eventually(lambda: in_doubt() == [])
        assert errors(caplog) == []


@pytest.mark.parametrize(
    "trouble, lists",
    [
        ({}, ["OpenOrders"]),
        ({"answer": (200, '{"error":[],"result":{"open":{}}}')}, ["OpenOrders", "OpenOrders"]),
        ({"answer": BAD_GATEWAY}, ["OpenOrders", "OpenOrders"]),
    ],
    ids=["shown", "lagging", "failing"],
)
def test_a_costly_search_reads_one_list_for_a_whole_batch_at_once_and_again_at_the_end(trouble, lists):
    """More would use up Kraken's read counter, and the bot's next exit would wait for it."""
    with KRAKEN.network() as network:
        bot = hooked(KRAKEN, network.url)
        network.add(applies=is_batch)
        if trouble:
            network.add(applies=lambda call: call.target.endswith("OpenOrders"), **trouble)
        assert [order["status"] for order in bot.create_orders(ladder(KRAKEN))] == ["open"] * 3
        assert kraken_searches(network) == lists


@pytest.mark.parametrize("has_sold_since", [False, True])
def test_a_run_of_failures_is_searched_through_only_if_the_order_is_known_to_open_a_position(has_sold_since):
    def is_read(call):
        return call.method == "GET"

    with FUTURES.network() as network:
        bot = hooked(FUTURES, network.url, recvWindow=3000)
        # The hook reads the position after two look-ups have missed.
        network.add()
        network.add(applies=is_look_up, answer=NOT_FOUND, times=2)
        buy(bot, FUTURES, 1)
        if has_sold_since:
            bot.create_order(FUTURES.symbol, "market", "sell", 9)

        network.add(applies=is_read, answer=BAD_GATEWAY, times=10**6)
        for amount in 2, 3:
            network.calls.clear()
            network.add(executes=False, answer=BAD_GATEWAY)
            with pytest.raises(ccxt.ExchangeNotAvailable):
                buy(bot, FUTURES, amount)
        assert (sum("position" in call.target for call in network.calls) > 1) != has_sold_since


@pytest.mark.parametrize("garbled_positions", [0, 1])
def test_a_futures_close_is_not_searched_for_as_an_entry(garbled_positions):
    with FUTURES.network() as network:
        bot = hooked(FUTURES, network.url)
        buy(bot, FUTURES)
        network.add(executes=False, answer=BAD_GATEWAY)
        network.add(
            applies=lambda call: "positionRisk" in call.target, answer=(200, "[{"), times=garbled_positions
        )
        with pytest.raises(ccxt.ExchangeNotAvailable):
            sell(bot, FUTURES)
        assert sum(map(is_look_up, network.calls)) <= 2 + garbled_positions


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_order_that_turns_up_after_its_failure_is_an_orphan_until_acknowledged(asynchronous, caplog):
    with SPOT.network() as network, Blocking(hooked(SPOT, network.url, asynchronous)) as bot:
        network.add()
        hidden = hide_orders(network)
        with pytest.raises(ccxt.NetworkError):
            sell(bot, clientOrderId="out")
        headers, hidden.times = bot.exchange.last_response_headers, 0
        eventually(lambda: bot.sleep(10) or errors(caplog))

        (logged,) = errors(caplog)
        for part in "bot grid", "sell 1 ETHUSDT market", "order id 1", "/out --as placed":
            assert part in logged
        assert "ORPHANED: 1 order" in subprocess.check_output([binary(), "status"], text=True)
        assert (states(), "cancel it" in guard("show", "out")) == (["orphan"], True)
        # Nothing was cancelled or traded, and the bot's own exchange was not used.
        assert [call.method for call in network.calls if call.method != "GET"] == ["POST"]
        assert bot.exchange.last_response_headers is headers

        # Nor does a new order with the same id hide it.
        sell(bot, clientOrderId="out", newOrderRespType="ACK")
        (orphan,) = eventually_one()
        guard("resolve", orphan["id"], "--as", "placed")
        assert in_doubt() == []


def test_the_background_search_stays_away_from_a_venue_that_has_just_failed_the_bots_look_ups(caplog):
    with SPOT.network() as network:
        bot = hooked(SPOT, network.url)
        network.add()
        failing = network.add(applies=is_look_up, answer=BAD_GATEWAY, times=10**6)
        began = time.monotonic()
        with pytest.raises(ccxt.NetworkError):
            sell(bot)
        failing.times = 0
        eventually(lambda: errors(caplog))
        assert time.monotonic() - began >= 5


def eventually_one():
    eventually(lambda: len(json.loads(guard("list", "--all", "--json"))["entries"]) == 1)
    return in_doubt()


def test_an_order_that_was_never_placed_leaves_the_list_by_itself(caplog):
    Path("tidegate.toml").write_text('[venues.binance.orders]\nlag = "1s"\n')
    with SPOT.network() as network:
        network.add(executes=False, answer=BAD_GATEWAY)
        # The search must outlive an exchange that its bot has dropped.
        with pytest.raises(ccxt.ExchangeNotAvailable):
            buy(hooked(SPOT, network.url, **BRIEF), clientOrderId="mine")
        assert "order mine got no clear reply" in caplog.text
        eventually(lambda: in_doubt() == [])
        assert (errors(caplog), network.placed) == ([], [])


@pytest.mark.parametrize("sender", ["hook", "gateway"])
def test_the_next_process_with_the_keys_finds_the_order_of_one_that_was_killed(sender, tmp_path, caplog):
    with FUTURES.network() as network:
        network.add(hangs=sender == "hook")
        with Gateway(tmp_path, {FUTURES.venue: network.url}) as gateway:
            url = network.url if sender == "hook" else gateway.bases("grid")[FUTURES.venue]
            python(f"""
                import ccxt, os, threading, tidegate, urllib.request
                from journal.markets import FUTURES

                def die_once_placed():
                    while b"arrived_ms" not in urllib.request.urlopen("{network.url}/_sim/orders").read():
                        pass
                    os._exit(0)

                bot = FUTURES.exchange("{url}")
                if {sender == "hook"}:
                    tidegate.attach(bot, bot="grid")
                    threading.Thread(target=die_once_placed).start()
                try:
                    bot.create_order(FUTURES.symbol, "market", "buy", 1, None, {{"positionSide": "LONG"}})
                except ccxt.NetworkError:
                    pass
            """)
        stranger = tidegate.attach(FUTURES.exchange(network.url))
        stranger.apiKey = "another account"
        stranger.fetch_balance()
        heir = hooked(FUTURES, network.url)
        eventually(lambda: errors(caplog))
        assert (states(), heir.markets, len(errors(caplog))) == (["orphan"], None, 1)


def test_the_background_search_passes_a_gateway_without_acknowledging_the_orphan(tmp_path, caplog):
    with SPOT.network() as network, Gateway(tmp_path, {"binance": network.url}) as gateway:
        bot = hooked(SPOT, gateway.bases("grid")["binance"])
        network.add()
        hidden = hide_orders(network)
        with pytest.raises(ccxt.NetworkError):
            sell(bot, clientOrderId="out")
        hidden.times = 0
        eventually(lambda: states() == ["orphan"])
        assert "tidegate-search" in [each["name"] for each in gateway.status("binance")["bots"]]

        bot.fetch_order("", SPOT.symbol, {"clientOrderId": "out"})
        eventually(lambda: in_doubt() == [])


def ladder(market, prices=(1000, 1001, 1002)):
    return [
        {"symbol": market.symbol, "type": "limit", "side": "buy", "amount": 1, "price": at} for at in prices
    ]


def is_batch(call):
    return call.places_batch


@pytest.mark.parametrize("market", markets_with("watch", "batches"), ids=str)
def test_a_batch_whose_reply_is_lost_is_returned(market):
    with (
        market.network() as network,
        Blocking(hooked(market, network.bases, MARKETS.index(market) % 2)) as bot,
    ):
        network.add(applies=is_batch)
        orders = bot.create_orders(ladder(market, (1000, 1001)))
        assert [order["status"] for order in orders] == ["open", "open"]
        listed = bot.fetch_open_orders(market.symbol)
        assert sorted(order["id"] for order in orders) == sorted(order["id"] for order in listed)
        eventually(lambda: in_doubt() == [])


def test_a_batch_gives_the_orders_that_were_found_and_marks_the_others():
    with FUTURES.network() as network:
        bot = hooked(FUTURES, network.url, **BRIEF)
        network.add(applies=is_batch)
        orders = ladder(FUTURES, (1000, 1001))
        orders[0] |= {"amount": 9_000_000}
        assert [order["status"] for order in bot.create_orders(orders)] == ["rejected", "open"]
        assert states() == ["in_doubt"]

        # One item of a reply can be in doubt while the others are not.
        answer = (200, json.dumps([json.loads(FUTURES.timeout[1]), {"orderId": 99, "status": "NEW"}]))
        network.add(applies=is_batch, answer=answer)
        orders = bot.create_orders(ladder(FUTURES, (1002, 1003)))
        assert {(order["id"] == "99", order["price"]) for order in orders} == {(False, 1002), (True, None)}


@pytest.mark.parametrize("frontend", ["gateway", "hook"])
def test_a_bot_that_lists_a_lost_batch_and_cancels_each_order_has_settled_them(frontend, tmp_path, caplog):
    """Scenario 61."""
    with FUTURES.network() as network, Gateway(tmp_path, {FUTURES.venue: network.url}) as gateway:
        if frontend == "hook":
            bot = hooked(FUTURES, network.url, **BRIEF)
        else:
            bot = FUTURES.exchange(gateway.bases("grid")[FUTURES.venue])
        network.add(applies=is_batch)
        hide_orders(network)
        with pytest.raises(ccxt.NetworkError):
            bot.create_orders(ladder(FUTURES))
        assert states() == ["in_doubt"] * 3
        for order in bot.fetch_open_orders(FUTURES.symbol):
            bot.cancel_order(order["id"], FUTURES.symbol)
        assert [order["status"] for order in bot.create_orders(ladder(FUTURES))] == ["open"] * 3
        eventually(lambda: in_doubt() == [])


def with_no_hurry(one_round):
    return lambda search, deadline: one_round(search, deadline + TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    "market", [m for m in markets_with("watch") if m.row.has("edits") or m.row.has("stops")], ids=str
)
def test_a_stop_and_an_edit_whose_replies_are_lost_are_returned(market, monkeypatch):
    # A busy machine must not pass for a venue that is slow to answer.
    monkeypatch.setattr("tidegate._ccxt.orders.search._AMENDMENT_CHECK", TIMEOUT_SECONDS)
    for name in "_look_up_each", "_read_lists":
        monkeypatch.setattr(Search, name, with_no_hurry(getattr(Search, name)))
    with market.simulator() as venue:
        bot, row = hooked(market, venue.bases), market.row
        buy(bot, market)
        resting = bot.create_order(market.symbol, "limit", "buy", 1, 1000)

        if row.has("edits"):
            venue.fault(lose="reply", times=1, contains="1234")
            edit = (resting["id"], market.symbol, "limit", "buy", 1, 1234)
            if row.has("open_prices"):
                edited = bot.edit_order(*edit)
                assert (edited["price"], edited["status"]) == (1234, "open")
            else:
                # The bot has to repeat an amendment that the hook cannot confirm.
                with pytest.raises(ccxt.NetworkError):
                    bot.edit_order(*edit)

        if row.has("stops"):
            venue.fault(lose="reply", times=1, contains="1111")
            stop = (market.symbol, row.stop_type, "sell", 1, row.stop_price(1111), {row.stop_param: 1111})
            assert bot.create_order(*stop)["id"]
        assert {fault["hits"] for fault in venue.faults()} == {1}
        assert [order["status"] for order in venue.orders()].count("open") == 1 + row.has("stops")
        eventually(lambda: in_doubt() == [])


# A venue's markets share its socket, so the last of them is enough.
SOCKET_MARKETS = list({market.venue: market for market in markets_with("watch", "socket_orders")}.values())


@pytest.mark.parametrize("market", SOCKET_MARKETS, ids=str)
@pytest.mark.parametrize("is_cut", [True, False], ids=["cut", "unanswered"])
def test_a_socket_order_that_gets_no_answer_is_returned(market, is_cut):
    async def trade(venue):
        async with tidegate.attach(trading_client(market, venue.bases)) as bot:
            await bot.create_order_ws(market.symbol, "limit", "buy", 1, 1000)
            disturb(venue, fault="unanswered")
            bot.timeout = 1000 * (TIMEOUT_SECONDS if is_cut else 2)
            placing = asyncio.ensure_future(bot.create_order_ws(market.symbol, "limit", "buy", 1, 1001))
            await asyncio.to_thread(eventually, lambda: len(venue.orders()) == 2)
            if is_cut:
                disturb(venue, fault="cut")
            return await placing

    with market.simulator() as venue:
        assert (asyncio.run(trade(venue))["price"], len(venue.orders())) == (1001, 2)
        eventually(lambda: in_doubt() == [])
