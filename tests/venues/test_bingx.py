"""What only BingX has: a limit on errors, blocks of one endpoint, and stops with no client id."""

import json
import time

import ccxt
import pytest
from hook.support import eventually
from journal.markets import Market, guard
from venue_table.row import SPOT, SWAP

import tidegate


def test_look_ups_that_keep_missing_give_way_to_lists_which_find_an_order_but_prove_nothing():
    market = Market("bingx", SPOT)
    with market.network() as network:
        with tidegate.Orders(market.exchange(network.bases), reconcile_every=None) as orders:
            network.add(executes=False, answer=market.timeout)
            orders.place("absent", SPOT, "buy", "limit", 1, 1000, timeout=0)
            assert {orders.look_up("absent").state for _ in range(10)} == {"pending"}
            network.add(answer=market.timeout)
            assert orders.place("placed", "BTC/USDT", "buy", "limit", 1, 1000).state == "open"
        assert sum("trade/query" in call.target for call in network.calls) == 8


@pytest.mark.parametrize(
    ("code", "words"), [(100410, "will be unblocked after"), (109429, "can retry after time:")]
)
def test_a_block_holds_one_endpoint_until_the_time_in_its_message(code, words):
    limiter, query = tidegate.Limiter("bingx", "memory"), "/openApi/spot/v1/trade/query"
    reply = {"code": code, "msg": f"{words} {round(time.time() + 200) * 1000}"}
    limiter.try_acquire("GET", query, api_key="a").finish(200, {}, json.dumps(reply))
    with pytest.raises(tidegate.Error) as refused:
        limiter.try_acquire("GET", query, api_key="a")
    assert 150 < refused.value.retry_after < 210
    limiter.try_acquire("GET", "/openApi/spot/v1/trade/openOrders", api_key="a").finish(200, {}, '{"code":0}')


@pytest.mark.parametrize("symbol", [SPOT, SWAP])
def test_a_lost_stop_gets_no_client_id_and_is_recognised_among_the_open_orders(symbol):
    market = Market("bingx", symbol)
    with market.network() as network:
        network.simulator.set_price("ETH", 3000)
        exchange = tidegate.attach(market.exchange(network.bases))
        exchange.create_order(symbol, "market", "buy", 1)
        network.add(answer=market.timeout)
        with pytest.raises(ccxt.OperationFailed):
            exchange.create_order(symbol, "market", "sell", 1, None, {"stopLossPrice": 2800})
        assert ["lientOrderId" in call.target for call in network.placed] == [True, False]

        def states():
            return [entry["state"] for entry in json.loads(guard("list", "--json"))["entries"]]

        [stop] = exchange.fetch_open_orders(symbol)
        eventually(lambda: states() == ["orphan"])
        network.simulator.set_price("ETH", 2750)
        assert exchange.fetch_order(stop["id"], symbol)["filled"] == 1
        eventually(lambda: states() == [])


@pytest.mark.parametrize("symbol", [SPOT, SWAP])
def test_the_hook_finds_each_order_of_a_lost_batch(symbol):
    market = Market("bingx", symbol)
    bid = {"symbol": symbol, "type": "limit", "side": "buy", "amount": 1}
    with market.network() as network:
        exchange = tidegate.attach(market.exchange(network.bases))
        network.add(applies=lambda call: call.places_batch, answer=market.timeout)
        placed = exchange.create_orders([bid | {"price": 1000}, bid | {"price": 1001}])
        assert [(order["price"], order["status"]) for order in placed] == [(1000, "open"), (1001, "open")]
        exchange.cancel_orders([placed[0]["id"]], symbol)
        assert [order["status"] for order in network.simulator.orders()] == ["cancelled", "open"]
