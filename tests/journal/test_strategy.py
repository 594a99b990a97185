"""Stops, batches and edits of `Orders` over real ccxt, on every market, through lost requests and replies."""

import contextlib
import json
import sys
import time
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs

import ccxt
import pytest
from venue_table import TIER_SETTINGS

import tidegate
from tidegate._ccxt.orders.dialects import Rules
from tidegate._ccxt.quirks.bitget import Bitget

from .markets import FUTURES, MARKETS, SPOT, Driven, market_at, markets_with

BITGET = [market for market in MARKETS if market.venue == "bitget"]
WITH_ORDERS = markets_with("Orders")
WITH_BATCHES = markets_with("Orders", "batches")
# ccxt 4.5.76 cannot find a stop on COIN-M, so `Orders` refuses it there. A test below checks that.
FINDS_COINM_STOPS = hasattr(ccxt.binance, "dapiPrivateGetAlgoOrder")
WITH_STOPS = [m for m in markets_with("Orders", "stops") if m.venue != "binance-coinm" or FINDS_COINM_STOPS]
WITH_LIMIT_STOPS = [market for market in WITH_STOPS if market.row.has("limit_stops")]
WITH_MARKET_STOPS = [market for market in WITH_STOPS if market.row.has("market_stops")]
WITH_AMENDMENTS = markets_with("Orders", "amendments")


def changes(call):
    return not call.reads


def places(call):
    return changes(call) and not call.cancels


class Bot:
    """A bot that trades through `Orders` alone, while ETH is at 3,000."""

    def __init__(self, market, simulator, network, orders):
        self.market, self.simulator, self.network, self.orders = market, simulator, network, orders
        self.move(3000)

    def move(self, price):
        self.simulator.set_price("ETH", price)

    def enter(self):
        assert self.orders.place("entry", self.market.symbol, "buy", "limit", 4, 3010).state == "filled"

    def exit(self, operation, type, price=None, **more):
        is_contract = ":" in self.market.symbol
        return self.orders.place(
            operation, self.market.symbol, "sell", type, 1, price, reduce_only=is_contract, **more
        )

    def bid(self, operation, price, amount=1):
        order = {"operation": operation, "symbol": self.market.symbol, "side": "buy", "type": "limit"}
        return order | {"amount": amount, "price": price}

    def statuses(self):
        """Those of all the orders that the simulator has, oldest first."""
        return [order["status"] for order in self.simulator.orders()]


@pytest.fixture(autouse=True)
def roomy_tiers(store):
    """The lowest tiers' limits would make these tests wait."""
    Path("tidegate.toml").write_text(TIER_SETTINGS)


@contextlib.contextmanager
def bot_at(market, asynchronous=False, **settings):
    with market.network() as network:
        exchange = market.exchange(network.bases, asynchronous, maxRetriesOnFailure=2)
        kind = tidegate.AsyncOrders if asynchronous else tidegate.Orders
        with Driven(
            kind(exchange, **{"reconcile_every": None, "timeout": 30} | settings), exchange
        ) as orders:
            yield Bot(market, network.simulator, network, orders)


def states(orders):
    return [order.state for order in orders]


def on(markets):
    return pytest.mark.parametrize("market", markets, ids=str)


@on(WITH_MARKET_STOPS)
@pytest.mark.parametrize("is_lossy", [False, True], ids=["sync", "async and every reply lost"])
def test_a_position_is_protected_its_stop_is_trailed_and_the_stop_closes_it(market, is_lossy):
    with bot_at(market, asynchronous=is_lossy) as bot:
        bot.enter()
        bot.network.add(applies=changes, times=99 * is_lossy)
        stop = bot.exit("stop", "stop_loss", trigger_price=2800)
        assert states([stop, bot.exit("profit", "take_profit", trigger_price=3300)]) == ["open", "open"]
        trailed = bot.orders.edit("stop", "1", trigger_price=2950)
        assert (trailed.state, trailed.trigger_price, trailed.reason) == ("open", 2950, None)
        assert bot.exit("stop", "stop_loss", trigger_price=2800) == trailed
        assert bot.statuses().count("open") == 2

        bot.move(2940)
        late = bot.orders.edit("stop", "2", trigger_price=2900)
        assert (late.state, late.filled, late.trigger_price) == ("filled", 1, 2950)
        assert bot.orders.cancel("profit").state == "cancelled"
        assert [order["quantity"] for order in bot.simulator.orders() if order["status"] != "cancelled"] == [
            4,
            1,
        ]


@on(WITH_MARKET_STOPS)
def test_ccxts_own_params_make_the_same_stops(market):
    with bot_at(market) as bot:
        bot.enter()
        triggers = {"stopLossPrice": 2900, "triggerPrice": 2800, "takeProfitPrice": 3100}
        placed = [bot.exit(name, "market", params={name: price}) for name, price in triggers.items()]
        assert [(order.type, order.state) for order in placed] == [
            ("stop_loss", "open"),
            ("trigger", "open"),
            ("take_profit", "open"),
        ]
        assert bot.exit("stopLossPrice", "stop_loss", trigger_price=2900) == placed[0]
        for price, filled in (2850, 1), (2750, 2), (3150, 3):
            bot.move(price)
            assert bot.statuses()[1:] == ["filled"] * filled + ["open"] * (3 - filled)
        assert states(bot.orders.reconcile()) == ["filled"] * 3


@on(WITH_LIMIT_STOPS)
def test_a_stop_that_has_triggered_is_open_until_its_limit_order_ends(market):
    with bot_at(market) as bot:
        bot.enter()
        stop = bot.exit("stop", "stop_loss", 2890, trigger_price=2900)
        assert bot.orders.edit("stop", "1", price=2895, trigger_price=2905).price == 2895
        bot.move(2800)
        event = {"clientOrderId": bot.orders.get("stop").client_id, "status": "closed"}
        assert states([stop, bot.orders.observe(event), bot.orders.cancel("stop")]) == [
            "open",
            "open",
            "cancelled",
        ]
        assert {*bot.statuses()[1:]} == {"cancelled"}


@on([market for market in WITH_LIMIT_STOPS if market.row.has("stops_become_orders")])
def test_an_edit_does_not_cancel_the_limit_order_of_a_stop_that_has_triggered(market):
    with bot_at(market) as bot:
        bot.enter()
        stop = bot.exit("stop", "stop_loss", 2890, trigger_price=2900)
        bot.move(2800)
        spared = bot.orders.edit("stop", "1", amount=2, trigger_price=2950)
        assert (spared.state, spared.client_id, spared.trigger_price) == ("open", stop.client_id, 2900)
        assert spared.reason.endswith("the stop has triggered")
        assert bot.statuses()[1:] == ["open"]


def test_a_stop_is_replaced_with_no_look_up_if_the_reply_to_its_cancel_shows_its_fills():
    with bot_at(SPOT) as bot:
        bot.enter()
        bot.exit("stop", "stop_loss", trigger_price=2800)
        before = len(bot.network.calls)
        assert bot.orders.edit("stop", "1", trigger_price=2900).state == "open"
        assert [call.method for call in bot.network.calls[before:]][:2] == ["DELETE", "POST"]


def test_a_stop_that_is_trailed_past_the_price_and_rejected_is_logged(caplog):
    with bot_at(FUTURES) as bot:
        bot.enter()
        bot.exit("stop", "stop_loss", trigger_price=2800)
        assert bot.orders.edit("stop", "1", trigger_price=3100).state == "rejected"
        assert "`stop`, and its replacement is not placed" in caplog.text
        assert "would immediately trigger" in caplog.text


def test_a_stop_that_ccxt_would_size_in_the_quote_currency_is_refused():
    with bot_at(BITGET[0]) as bot, pytest.raises(ValueError, match="no stops that buy"):
        bot.orders.place("stop", bot.market.symbol, "buy", "trigger", 1, trigger_price=3100)


def test_a_ccxt_that_cannot_follow_stops_still_places_plain_orders(monkeypatch):
    monkeypatch.setattr(sys.modules["ccxt.base.exchange"], "__version__", "4.4.91")
    with bot_at(SPOT) as bot:
        bot.enter()
        with pytest.raises(ValueError, match=r"stops need ccxt 4\.5\.76 or later, not 4\.4\.91"):
            bot.exit("stop", "stop_loss", trigger_price=2800)
        assert bot.statuses() == ["filled"]


def test_a_coinm_stop_is_refused_if_ccxt_could_not_find_it(monkeypatch):
    with bot_at(market_at("binance-coinm")) as bot:
        for kind in ccxt.binancecoinm.__mro__:
            if "dapiPrivateGetAlgoOrder" in vars(kind):
                monkeypatch.delattr(kind, "dapiPrivateGetAlgoOrder")
        with pytest.raises(ValueError, match="could not find such a stop again"):
            bot.exit("stop", "stop_loss", trigger_price=2800)


def test_bitget_needs_no_method_that_older_ccxt_lacks():
    """Before ccxt had `handle_uta_and_params`, it knew the kind of account from its options alone."""
    exchange = SimpleNamespace(options={})
    dialect = Bitget(exchange, SimpleNamespace(rules_of=lambda _: Rules()))
    assert list(dialect.load_account_kind({})) == []


@on([market for market in WITH_STOPS if market not in WITH_LIMIT_STOPS])
def test_a_limit_stop_that_could_not_be_followed_is_refused(market):
    with bot_at(market) as bot, pytest.raises(ValueError, match="could not be followed"):
        bot.exit("stop", "stop_loss", 2890, trigger_price=2900)


@on(WITH_BATCHES)
def test_each_order_of_a_batch_has_its_own_result(market):
    with bot_at(market) as bot:
        ladder = [bot.bid("a", 2000), bot.bid("too much", 2001, 9_000_000), bot.bid("c", 2002)]
        placed = bot.orders.place_batch(ladder)
        assert states(placed) == ["open", "rejected", "open"]
        assert None not in (placed[0].order_id, placed[2].order_id)
        assert bot.orders.place_batch(ladder) == placed
        assert len([*filter(changes, bot.network.arrived)]) == 1

        bot.network.add(applies=changes)
        assert (
            states(bot.orders.place_batch([ladder[0], bot.bid("d", 2003), bot.bid("e", 2004)]))
            == ["open"] * 3
        )
        assert bot.orders.cancel("c").state == "cancelled"
        assert bot.statuses() == ["open", "cancelled", "open", "open"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_kraken_futures_batch_is_a_form_in_the_body_as_kraken_documents(asynchronous):
    with bot_at(market_at("kraken-futures"), asynchronous) as bot:
        for name in "ab":
            ladder = [bot.bid(f"{name}-{price}", price) for price in (2000, 2001)]
            assert states(bot.orders.place_batch(ladder)) == ["open", "open"]
        for call in filter(changes, bot.network.arrived):
            assert call.target == "/derivatives/api/v3/batchorder"
            assert parse_qs(call.body).keys() == {"json", "processBefore", "ProcessBefore"}


def test_a_timeout_of_the_whole_batch_outweighs_what_its_items_say():
    with bot_at(market_at("okx")) as bot:
        refused = {"sCode": "50011", "sMsg": "Too Many Requests"}
        reply = json.dumps({"code": "50004", "msg": "API endpoint request timeout.", "data": [refused] * 2})
        bot.network.add(answer=(400, reply))
        assert states(bot.orders.place_batch([bot.bid("a", 2000), bot.bid("b", 2001)])) == ["open", "open"]


# ccxt's class for Binance spot trades futures too, as in freqtrade.
@pytest.mark.parametrize("ccxt_id", ["binanceusdm", "binance"])
def test_a_batch_is_split_to_the_venues_size_and_its_stops_go_first(ccxt_id):
    with bot_at(replace(FUTURES, ccxt_id=ccxt_id), asynchronous=True) as bot:
        stop = bot.bid("stop", None) | {"side": "sell", "type": "stop_loss", "trigger_price": 2000}
        ladder = [bot.bid(f"bid-{level}", 2000 + level) for level in range(7)]
        assert states(bot.orders.place_batch([*ladder, stop])) == ["open"] * 8
        sent = [call.target.rpartition("/")[2] for call in bot.network.arrived if changes(call)]
        assert sent == ["algoOrder", "batchOrders", "batchOrders"]


def test_a_market_with_no_batch_route_and_a_misspelt_order_are_refused_before_anything_is_sent():
    with bot_at(SPOT) as bot:
        with pytest.raises(ValueError, match="place them one at a time"):
            bot.orders.place_batch([bot.bid("a", 2000), bot.bid("b", 2001)])
        with pytest.raises(TypeError, match=r"orders\[1\]: an order has no argument 'prize'"):
            bot.orders.place_batch([bot.bid("a", 2000), bot.bid("b", 2000) | {"prize": 1}])
        with pytest.raises(TypeError, match="a list of dicts, not dict"):
            bot.orders.place_batch(bot.bid("a", 2000))
        assert (bot.orders.get("a"), bot.statuses()) == (None, [])


@on(WITH_ORDERS)
def test_a_quote_is_moved_once_for_each_edit_and_not_after_it_has_filled(market):
    with bot_at(market) as bot:
        first = bot.orders.place(**bot.bid("bid", 2000))
        moved = bot.orders.edit("bid", "1", price=2100)
        assert (moved.state, moved.price, moved.reason) == ("open", 2100, None)
        assert (moved.client_id == first.client_id) == (market in WITH_AMENDMENTS)

        bot.network.add(applies=changes, times=2)
        moved = bot.orders.edit("bid", "2", price=2200, amount=2)
        assert (moved.state, moved.price, moved.amount) == ("open", 2200, 2)
        assert bot.orders.edit("bid", "1", price=2100) == bot.orders.place(**bot.bid("bid", 2000)) == moved

        bot.move(2150)
        late = bot.orders.edit("bid", "3", price=2000)
        assert (late.state, late.price, late.filled) == ("filled", 2200, 2)
        assert [status for status in bot.statuses() if status != "cancelled"] == ["filled"]


LOST = [(market, "batch") for market in WITH_BATCHES]
LOST += [(market, "stop") for market in WITH_STOPS] + [(market, "edit") for market in WITH_ORDERS]


@pytest.mark.parametrize(("market", "what"), [case for case in LOST if case[0].row.has("expiry")], ids=str)
def test_a_lost_request_is_sent_again_only_after_it_has_expired(market, what):
    clock = tidegate.ManualClock()
    with bot_at(market, clock=clock) as bot:
        bot.network.hides_date = True

        def send(timeout=None):
            clock.set_wall_clock(time.time() + 25)
            if what == "stop":
                return [bot.exit("a", "stop_loss", trigger_price=2800, timeout=timeout)]
            if what == "edit":
                return [bot.orders.edit("a", "1", price=2100, timeout=timeout)]
            return bot.orders.place_batch([bot.bid("a", 2000), bot.bid("b", 2001)], timeout=timeout)

        clock.set_wall_clock(time.time() + 25)
        bot.orders.place(**bot.bid("a", 2000)) if what == "edit" else bot.enter()
        bot.network.add(applies=places, executes=False)
        assert {*states(send(timeout=0))} == {"pending"}
        sent = len([*filter(changes, bot.network.calls)])
        clock.advance(120)
        is_amended = what == "edit" and market in WITH_AMENDMENTS
        assert {*states(bot.orders.reconcile())} == {"open" if is_amended else "not_placed"}
        assert len([*filter(changes, bot.network.calls)]) == sent

        placed = send()
        assert {*states(placed)} == {"open"}
        assert bot.statuses().count("open") == len(placed)
        assert what != "edit" or placed[0].price == 2100


@on(markets_with("Orders", "amendments", "batches", "expiry"))
def test_a_sender_that_stalls_after_journalling_cannot_amend_or_place_a_batch_late(market):
    clock = tidegate.ManualClock()
    with bot_at(market, clock=clock, timeout=0) as bot:
        clock.set_wall_clock(time.time() + 25)
        bot.orders.place(**bot.bid("a", 2000))
        clock.set_wall_clock(time.time() - 120)
        assert bot.orders.edit("a", "1", price=2100).price == 2000
        assert "open" not in states(bot.orders.place_batch([bot.bid("b", 2000), bot.bid("c", 2001)]))
        assert [order["limit"] for order in bot.simulator.orders()] == [2000]


def test_a_stop_is_an_exit_unless_it_surely_opens_a_position():
    for market, side, is_held in (SPOT, "sell", False), (SPOT, "buy", True), (FUTURES, "buy", False):
        with bot_at(market, store="memory", timeout=0) as bot:
            bot.network.add(executes=False)
            assert bot.orders.place(**bot.bid("lost", 2000)).state == "pending"
            stop = bot.bid("stop", None) | {
                "side": side,
                "type": "trigger",
                "trigger_price": 3100 if side == "buy" else 2900,
            }
            with pytest.raises(tidegate.Error, match="`lost`") if is_held else contextlib.nullcontext():
                assert bot.orders.place(**stop).state == "open"


def test_a_venues_own_params_cannot_make_a_stop_that_would_be_looked_for_in_the_wrong_place():
    with bot_at(market_at("okx")) as bot:
        order = bot.exit("op", "market", params={"slTriggerPx": "2900"})
        assert (order.state, "give it a trigger_price" in order.reason, bot.statuses()) == (
            "rejected",
            True,
            [],
        )


def test_an_edit_is_checked_before_anything_is_sent():
    with bot_at(SPOT) as bot:
        bot.orders.place(**bot.bid("bid", 2000))
        for figures, error, cause in [
            ({"price": 2000.5}, TypeError, "float"),
            ({"price": Decimal("2000.0001")}, ValueError, "would be sent as 2000"),
            ({"amount": 0}, ValueError, "above zero"),
            ({"trigger_price": 1}, ValueError, "no trigger price"),
            ({}, ValueError, "an edit needs"),
        ]:
            with pytest.raises(error, match=cause):
                bot.orders.edit("bid", "1", **figures)
        assert bot.statuses() == ["open"]
