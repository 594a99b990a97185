"""The hook adds no client id that would change an order, or that ccxt or the venue would refuse."""

import pytest
from journal.markets import market_at
from venue_table.row import SPOT, SWAP

from tidegate._ccxt.orders.arguments import OrderCall
from tidegate._ccxt.quirks import dialect_of
from tidegate._ccxt.routing import router_for


def bid(symbol, order_type="limit", **params):
    return {"symbol": symbol, "type": order_type, "side": "buy", "amount": 1, "price": 9, "params": params}


@pytest.mark.parametrize(
    ("venue", "orders", "added"),
    [
        ("hyperliquid", [bid(SWAP), bid(SWAP)], 2),
        ("hyperliquid", [bid(SWAP), bid(SWAP, stopLoss={"triggerPrice": 8})], 0),
        ("mexc", [bid(SPOT, postOnly=True)], 1),
        ("mexc", [bid(SPOT, type="LIMIT_MAKER")], 0),
        ("htx", [bid("ETH/USDT:USDT", stopLossPrice=8)], 1),
        ("htx", [bid("ETH/USD:ETH", stopLossPrice=8)], 0),
        ("htx", [bid(SPOT)], 0),
        ("bingx", [bid(SWAP, "MARKET")], 1),
        ("bingx", [bid(SWAP, "TRAILING_STOP_MARKET", price=5)], 0),
    ],
)
def test_only_orders_that_can_take_a_client_id_get_one(venue, orders, added):
    dialect = dialect_of(market_at(venue).exchange("http://127.0.0.1:1"), router_for(None))
    sent = OrderCall("create_orders", (orders,), {}).with_client_ids(dialect).orders()
    assert sum("clientOrderId" in order["params"] for order in sent) == added
