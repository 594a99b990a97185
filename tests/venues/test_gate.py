"""What only Gate has: a look-up that forgets orders, and stops with no client id."""

import json
import time

import ccxt
import pytest
from hook.support import eventually
from journal.markets import Market, guard
from venue_table.row import SPOT, SWAP

import tidegate


@pytest.mark.parametrize(("rows", "age", "state"), [(1000, 0, "unknown"), (100, 3600, "not_placed")])
def test_a_miss_proves_an_order_absent_only_if_the_finished_orders_reach_back_to_it(rows, age, state):
    market, clock = Market("gate", SPOT), tidegate.ManualClock()
    other = {
        "id": "7",
        "text": "api",
        "currency_pair": "ETH_USDT",
        "update_time": str(int(time.time()) - age),
    }
    with market.network() as network:
        network.hides_date = True
        with tidegate.Orders(market.exchange(network.bases), clock=clock, reconcile_every=None) as orders:
            network.add(executes=False, answer=market.timeout)
            clock.set_wall_clock(time.time() + 25)
            assert orders.place("op", SPOT, "buy", "limit", 1, 1000, timeout=0).state == "pending"
            page = (200, json.dumps([other] * rows))
            network.add(applies=lambda call: "status=finished" in call.target, answer=page, times=2)
            clock.advance(120)
            assert orders.look_up("op").state == state


def test_an_order_whose_id_is_not_known_is_cancelled_by_its_client_id_and_alone():
    market = Market("gate", SPOT)
    with market.network() as network:
        exchange = market.exchange(network.bases)
        with tidegate.Orders(exchange, reconcile_every=None) as orders:
            orders.place("other", SPOT, "buy", "limit", 1, 900)
            network.add(answer=market.timeout)
            network.add(applies=lambda call: call.reads, answer=market.timeout, times=99)
            lost = orders.place("op", SPOT, "buy", "limit", 1, 1000, timeout=0)
            assert (lost.order_id, orders.cancel("op").state) == (None, "cancelled")
        assert [order["status"] for order in network.simulator.orders()] == ["open", "cancelled"]


@pytest.mark.parametrize(("symbol", "became"), [(SPOT, "fired_order_id"), (SWAP, "trade_id")])
def test_a_lost_stop_gets_no_client_id_and_is_recognised_in_the_list_of_stops(symbol, became):
    market, trigger = Market("gate", symbol), {"trigger": True}
    with market.network() as network:
        network.simulator.set_price("ETH", 3000)
        exchange = tidegate.attach(market.exchange(network.bases))
        exchange.create_order(symbol, "limit", "buy", 1, 3010)
        network.add(answer=market.timeout)
        with pytest.raises(ccxt.ExchangeNotAvailable):
            exchange.create_order(symbol, "limit", "sell", 1, 2700, {"stopPrice": 2800})
        assert ["text" in call.body for call in network.placed] == [True, False]

        def states():
            return [entry["state"] for entry in json.loads(guard("list", "--json"))["entries"]]

        [stop] = exchange.fetch_open_orders(symbol, params=trigger)
        eventually(lambda: states() == ["orphan"])
        network.simulator.set_price("ETH", 2750)
        order_id = exchange.fetch_order(stop["id"], symbol, trigger)["info"][became]
        assert exchange.fetch_order(str(order_id), symbol)["filled"] == 1
        eventually(lambda: states() == [])
