"""`Orders` over real ccxt, sync and async, on every venue that has a file."""

import asyncio
import contextlib
import time
from decimal import Decimal
from pathlib import Path

import ccxt
import pytest
from faults import FaultyNetwork
from hook.support import eventually
from venue_table import TIER_SETTINGS

import tidegate
from tidegate._ccxt.orders.adapter import CcxtAdapter
from tidegate._ccxt.orders.dialects import Rules
from tidegate._ccxt.routing import Router

from .markets import FUTURES, MARKETS, SPOT, Driven, guard, market_at, markets_with

ONE = Decimal(1)
BID = Decimal(1000)
NOT_FOUND = (400, '{"code":-2013,"msg":"Order does not exist."}')


@pytest.fixture(autouse=True)
def roomy_tiers(store):
    Path("tidegate.toml").write_text(TIER_SETTINGS)


@contextlib.contextmanager
def trading(market, asynchronous=False, **settings):
    with market.network() as network:
        exchange = market.exchange(network.bases, asynchronous, maxRetriesOnFailure=2)
        kind = tidegate.AsyncOrders if asynchronous else tidegate.Orders
        with Driven(kind(exchange, **settings), exchange) as orders:
            yield orders, network


def buy(orders, market, operation, amount=ONE, **more):
    price = market.row.market_price("buy")
    return orders.place(operation, market.symbol, "buy", "market", amount, price, **more)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("market", markets_with("Orders"), ids=str)
def test_each_venue_places_cancels_and_finds_what_a_lost_reply_hid(market, asynchronous):
    with trading(market, asynchronous) as (orders, network):
        bid = orders.place("bid", symbol=market.symbol, side="buy", type="limit", amount=ONE, price=BID)
        assert (bid.state, bid.filled, bid.reason) == ("open", 0, None)
        assert bid.client_id in network.placed[0].target + network.placed[0].body
        assert orders.cancel("bid").state == "cancelled"

        network.add(answer=market.timeout) if asynchronous else network.add()
        filled = buy(orders, market, "lost")
        assert (filled.state, filled.order_id is None) == ("filled", False)
        assert buy(orders, market, "lost") == filled
        assert len(network.placed) == 2

        rejected = buy(orders, market, "too much", Decimal(9_000_000))
        assert (rejected.state, rejected.reason[:15]) == ("rejected", "permanent: HTTP")


@pytest.mark.parametrize("market", markets_with("Orders", "expiry"), ids=str)
def test_each_venue_proves_that_a_timed_out_order_was_not_placed_only_after_its_expiry(market):
    clock = tidegate.ManualClock()
    with trading(market, clock=clock, reconcile_every=None) as (orders, network):
        network.hides_date = True
        network.add(executes=False, answer=market.timeout)
        buy_now = lambda: clock.set_wall_clock(time.time() + 25) or buy(orders, market, "op", timeout=0)  # noqa: E731
        assert buy_now().state == "pending"
        clock.advance(120)
        assert orders.look_up("op").state == "not_placed"
        assert buy_now().state in ("filled", "open")
        assert len(network.placed) == 1


@pytest.mark.parametrize("market", markets_with("Orders", "expiry"), ids=str)
def test_a_sender_that_stalls_after_journalling_cannot_place_late(market):
    clock = tidegate.ManualClock()
    with trading(market, clock=clock, reconcile_every=None) as (orders, _):
        clock.set_wall_clock(time.time() - 120)
        assert buy(orders, market, "op", timeout=0).state == market.row.expired_state
        assert orders.look_up("op").order_id is None


def test_kraken_futures_finds_an_order_that_its_status_route_has_forgotten():
    market = market_at("kraken-futures")
    with trading(market) as (orders, network):
        forgotten = (200, '{"result":"success","orders":[]}')
        network.add(applies=lambda call: "orders/status" in call.target, answer=forgotten, times=99)
        network.add()
        assert (buy(orders, market, "op").state, orders.get("op").filled) == ("filled", ONE)


def test_kraken_futures_reply_with_no_event_is_no_rejection():
    market = market_at("kraken-futures")
    with trading(market) as (orders, network):
        network.add(answer=(200, '{"result":"success","sendStatus":{"status":"placed","orderEvents":[]}}'))
        assert orders.place("op", market.symbol, "buy", "limit", ONE, BID).state == "open"


@pytest.mark.parametrize(
    "answer", [(499, ""), (400, "<html>"), (400, '{"code":-9999,"msg":"New kind of timeout"}')]
)
def test_a_4xx_that_the_file_does_not_know_hides_no_fill(answer):
    with trading(SPOT) as (orders, network):
        network.add(answer=answer)
        assert buy(orders, SPOT, "op").state == "filled"


def test_a_price_does_not_resize_a_market_order_and_a_corrected_clock_does_not_stop_it():
    with SPOT.network() as network:
        exchange = SPOT.exchange(network.url, timeDifference=-900)
        with tidegate.Orders(exchange, timeout=0) as orders:
            order = orders.place("op", SPOT.symbol, "buy", "market", ONE, BID)
        assert (order.state, order.filled) == ("filled", ONE)


@pytest.mark.parametrize("change", ["detached", "margin", "another key"])
def test_a_change_to_the_exchange_never_makes_a_lost_order_not_placed(change):
    clock = tidegate.ManualClock()
    with SPOT.network() as network:
        exchange, network.hides_date = SPOT.exchange(network.url), True
        orders = tidegate.Orders(exchange, clock=clock, timeout=100, reconcile_every=None)
        clock.set_wall_clock(time.time() + 25)
        if change == "detached":
            tidegate.detach(exchange)

        def meanwhile(call):
            if call.places and change == "margin":
                exchange.options["defaultMarginMode"] = "cross"
            if "origClientOrderId" in call.target and change == "another key":
                exchange.apiKey = "another account"
            return "origClientOrderId" in call.target

        network.add(applies=meanwhile, answer=NOT_FOUND, times=99)
        network.add()
        assert buy(orders, SPOT, "op").state in ("pending", "unknown")


def test_another_host_can_find_an_order_but_neither_disown_it_nor_take_it_for_its_own():
    clock = tidegate.ManualClock()
    with SPOT.network() as live, SPOT.network() as paper, FaultyNetwork(live.url) as proxy:
        live.hides_date = paper.hides_date = True
        ours, simulated, proxied = (
            tidegate.Orders(SPOT.exchange(way.url), account="main", clock=clock, reconcile_every=None)
            for way in (live, paper, proxy)
        )
        clock.set_wall_clock(time.time() + 25)
        assert buy(simulated, SPOT, "rehearsed", position="paper").state == "filled"
        with pytest.raises(tidegate.OrderConflict, match="to another host"):
            buy(ours, SPOT, "rehearsed", position="paper")

        live.add()
        live.add(applies=lambda call: "origClientOrderId" in call.target, answer=NOT_FOUND)
        assert buy(ours, SPOT, "lost", timeout=0).state == "pending"
        clock.advance(90)
        assert simulated.look_up("lost").state == "pending"
        assert (buy(proxied, SPOT, "lost").state, len(live.placed)) == ("filled", 1)


def host_of(exchange):
    return CcxtAdapter(exchange, Router(None, None)).host()


@pytest.mark.parametrize("market", markets_with("Orders"), ids=str)
def test_a_changed_url_makes_another_host(market):
    # This one has its real URLs, and makes no call.
    assert host_of(getattr(ccxt, market.row.ccxt_id)()) is None
    bases = dict.fromkeys(market.row.venues, "http://user:secret@127.0.0.1:7/prefix")
    assert host_of(market.exchange(bases)) == "127.0.0.1:7"


def test_only_a_changed_url_for_orders_makes_another_host():
    exchange = ccxt.binance()
    exchange.urls["api"]["public"] = "http://127.0.0.1:7"
    assert host_of(exchange) is None
    exchange.set_sandbox_mode(True)
    assert "testnet.binance.vision" in host_of(exchange)


@pytest.mark.parametrize("setting", ["no watch", "a regional class"])
def test_absence_is_proven_all_the_same_with(setting):
    market, clock = next(market for market in MARKETS if market.venue == "bybit"), tidegate.ManualClock()
    if setting == "no watch":
        Path("tidegate.toml").write_text("[venues.bybit.orders]\nwatch = false\n")
    with market.network() as network:
        exchange, network.hides_date = market.exchange(network.url), True
        if setting == "a regional class":
            exchange.id = "bybit-of-a-new-country"
        orders = tidegate.Orders(exchange, clock=clock, timeout=120, reconcile_every=None)
        clock.set_wall_clock(time.time() + 25)
        network.add(executes=False)
        assert buy(orders, market, "op").state == "not_placed"


def test_a_partial_fill_that_bybit_has_cancelled_is_not_called_filled():
    market = next(market for market in MARKETS if market.venue == "bybit")
    with trading(market) as (orders, _):
        bid = orders.place("op", market.symbol, "buy", "limit", ONE, BID)
        info = {"orderStatus": "PartiallyFilledCanceled"}
        order = orders.observe(
            {"clientOrderId": bid.client_id, "status": "closed", "filled": 0.1, "info": info}
        )
        assert (order.state, order.filled) == ("cancelled", Decimal("0.1"))


def test_an_early_not_found_settles_nothing():
    with trading(SPOT) as (orders, network):
        network.add()
        network.add(applies=lambda call: "origClientOrderId" in call.target, answer=NOT_FOUND, times=3)
        assert (buy(orders, SPOT, "op").state, len(network.placed)) == ("filled", 1)


def test_an_unsettled_order_holds_its_position_until_an_operator_resolves_it():
    with trading(SPOT, timeout=0.1, reconcile_every=None) as (orders, network):
        network.add()
        network.add(applies=lambda call: "origClientOrderId" in call.target, answer=NOT_FOUND, times=99)
        lost = buy(orders, SPOT, "first")
        assert (lost.state, "no reply" in lost.reason) == ("pending", True)
        assert "can still be executed" in guard("resolve", "first", "--as", "not_placed", status=1)
        assert "GET /api/v3/order with origClientOrderId=" + lost.client_id in guard("show", lost.client_id)

        with pytest.raises(tidegate.Error, match="`first`") as raised:
            buy(orders, SPOT, "second")
        assert raised.value.kind == "unsettled"
        assert orders.place("exit", SPOT.symbol, "sell", "market", ONE).state == "filled"

        guard("resolve", "first", "--as", "filled")
        assert [buy(orders, SPOT, name).state for name in ("first", "second")] == ["filled", "filled"]
        assert len(network.placed) == 3


@pytest.mark.parametrize(
    ("wrong", "error", "cause"),
    [
        ({"amount": 0.01}, TypeError, "float"),
        ({"price": 1000.0}, TypeError, "float"),
        ({"params": {"cost": 1.5}}, TypeError, "float"),
        ({"amount": Decimal("NaN")}, ValueError, "must be a number"),
        ({"amount": Decimal("1e-999999")}, ValueError, "must be a number"),
        ({"amount": Decimal(-1)}, ValueError, "above zero"),
        ({"amount": Decimal("1.000000001")}, ValueError, "would be sent as 1"),
        ({"type": "trailing_stop"}, ValueError, "no order type `trailing_stop`"),
        ({"params": {"trailingPercent": "1"}}, ValueError, "could not be found again"),
        ({"params": {"stopLossPrice": "9", "takeProfitPrice": "99"}}, ValueError, "one trigger price"),
        ({"params": {"stopLossPrice": 9.5}}, TypeError, "float"),
        ({"type": "stop_loss", "params": {"takeProfitPrice": "9"}}, ValueError, "make a take_profit order"),
        ({"type": "stop_loss"}, ValueError, "needs a trigger_price"),
        ({"trigger_price": "9.000001"}, ValueError, "would be sent as 9"),
        ({"trigger_price": "-9"}, ValueError, "above zero"),
        ({"trigger_price": "9", "price": None}, ValueError, "needs a price"),
        ({"params": {"clientOrderId": "mine"}}, ValueError, "cannot have clientOrderId"),
        ({"params": {"quantity": "2"}}, ValueError, "cannot have quantity"),
        ({"params": {"type": "margin"}}, ValueError, "cannot have type"),
        ({"side": "long"}, ValueError, "not a side"),
        ({"symbol": "NO/SUCH"}, ValueError, "NO/SUCH"),
        ({"operation": ""}, ValueError, "id is empty"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored_or_sent(shared_spot, wrong, error, cause):
    orders, network = shared_spot
    good = {
        "operation": "op",
        "symbol": SPOT.symbol,
        "side": "buy",
        "type": "limit",
        "amount": ONE,
        "price": BID,
    }
    with pytest.raises(error, match=cause):
        orders.place(**good | wrong)
    assert (orders.get("op"), network.placed) == (None, [])


@pytest.fixture(scope="module")
def shared_spot():
    with trading(SPOT, store="memory") as pair:
        yield pair


def test_other_contents_are_a_conflict_and_the_wrong_class_is_named():
    with trading(SPOT, store="json:orders.json") as (orders, network):
        buy(orders, SPOT, "op")
        with pytest.raises(tidegate.OrderConflict, match="amount 1, not 2"):
            buy(orders, SPOT, "op", Decimal(2))
        with pytest.raises(TypeError, match=r"tidegate\.Orders"):
            tidegate.AsyncOrders(SPOT.exchange(network.url))


@pytest.mark.parametrize("asynchronous", [False, True])
def test_changes_at_the_venue_come_in_periodically_and_from_stream_events(asynchronous):
    with trading(FUTURES, asynchronous, reconcile_every=0.05) as (orders, network):
        first, second = (orders.place(name, FUTURES.symbol, "buy", "limit", ONE, BID) for name in "ab")
        FUTURES.exchange(network.url).cancel_order(first.order_id, FUTURES.symbol)
        eventually(lambda: orders.get("a").state == "cancelled")

        event = {"clientOrderId": second.client_id, "status": "closed", "filled": 1.0}
        assert (orders.observe(event).state, orders.observe({"clientOrderId": "other"})) == ("filled", None)


def test_many_async_orders_on_one_position_go_one_after_another():
    async def place_all(url):
        async with FUTURES.exchange(url, True) as exchange, tidegate.AsyncOrders(exchange) as orders:
            return await asyncio.gather(*(buy(orders, FUTURES, f"op-{number // 2}") for number in range(20)))

    with FUTURES.network() as network:
        assert {order.state for order in asyncio.run(place_all(network.url))} == {"filled"}
        assert len(network.placed) == 10


def test_no_key_reaches_the_journal_even_if_the_venue_quotes_it(tmp_path):
    with SPOT.network() as network:
        exchange = SPOT.exchange(network.url)
        exchange.apiKey = key = "a-very-private-key"
        network.add(executes=False, answer=(400, f'{{"code":-1022,"msg":"Bad signature for {key}"}}'))
        with tidegate.Orders(exchange, "json:orders.json") as orders:
            assert buy(orders, SPOT, "op").reason.startswith("auth: HTTP 400")
    assert key not in (tmp_path / "orders.json").read_text()


def test_an_exchange_with_no_file_finds_an_order_but_never_calls_one_not_placed(monkeypatch):
    monkeypatch.setattr(Router, "rules_of", lambda *_: Rules())
    clock = tidegate.ManualClock()
    with trading(SPOT, clock=clock, reconcile_every=None, timeout=90) as (orders, network):
        network.add()
        assert buy(orders, SPOT, "executed").state == "filled"
        assert buy(orders, SPOT, "too much", Decimal(9_000_000)).state == "rejected"
        network.add(executes=False)
        assert buy(orders, SPOT, "dropped").state == "unknown"


def test_on_an_exchange_with_no_file_a_refusal_of_a_later_call_does_not_disown_the_order(monkeypatch):
    monkeypatch.setattr(Router, "rules_of", lambda *_: Rules())
    with SPOT.network() as network:
        exchange = SPOT.exchange(network.url)
        create = exchange.create_order

        def create_and_confirm(*arguments):
            order = create(*arguments)
            return exchange.privatePostOrderTest({"newClientOrderId": order["clientOrderId"]})

        exchange.create_order = create_and_confirm
        refusal = (401, '{"code":-2015,"msg":"Invalid API-key, IP, or permissions for action."}')
        network.add(applies=lambda call: "/order/test" in call.target, executes=False, answer=refusal)
        with tidegate.Orders(exchange) as orders:
            assert buy(orders, SPOT, "op").state == "filled"
