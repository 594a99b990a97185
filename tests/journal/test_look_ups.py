"""Stops, replacements and the orders of a batch are found by their client ids, on every market."""

import contextlib
import time
from dataclasses import replace
from decimal import Decimal

import pytest
from harness import Simulator

import tidegate
from tidegate._ccxt.orders.dialects import OrderQuery
from tidegate._ccxt.orders.look_up import Absent, Failed, look_up
from tidegate._ccxt.quirks import dialect_of
from tidegate._ccxt.routing import router_for
from tidegate._ccxt.trace import RequestRecorder
from tidegate._runtime.steps import run

from .markets import FUTURES, MARKETS, Market, market_at, markets_with

MAX_WAIT = 30.0
BITGET = [market for market in MARKETS if market.venue == "bitget"]


class Bot:
    """An attached bot that holds 2 ETH, bought at 3,000."""

    def __init__(self, market: Market, simulator: Simulator):
        self.market, self.simulator = market, simulator
        self.exchange = tidegate.attach(market.exchange(simulator.bases))
        self.dialect = dialect_of(self.exchange, router_for(None))
        self.move(3000)
        self.exchange.create_order(market.symbol, "limit", "buy", 2, 3010)

    def move(self, price):
        self.simulator.set_price("ETH", price)

    def query(self, client_id, **fields):
        params = fields.get("params", {})
        fields["params"] = params | self.dialect.implied_routing(params)
        return OrderQuery(
            self.market.symbol, self.market.row.client_id(client_id), time.time(), Decimal(1), **fields
        )

    def stop(self, client_id, trigger, limit=None, order_type=None, param=None):
        """Places a stop that sells 1 ETH, and returns the query that finds it."""
        row = self.market.row
        params, sent_id = {param or row.stop_param: trigger}, row.client_id(client_id)
        order_type = order_type or ("limit" if limit else row.stop_type)
        arguments = (
            order_type,
            "sell",
            1,
            limit or row.stop_price(trigger),
            params | {row.client_id_param: sent_id},
        )
        assert self.sent_ids(self.exchange.create_order, self.market.symbol, *arguments) == [sent_id]
        is_conditional = self.dialect.is_conditional(None, order_type, params)
        return self.query(client_id, params=params, is_conditional=is_conditional)

    def sent_ids(self, method, *arguments):
        """Calls a ccxt method, and returns the client ids of the orders that the venue's file sees placed."""
        with RequestRecorder(self.exchange).recording() as recorder:
            method(*arguments)
        placements = [trace.call for trace in recorder.traces if trace.call.places]
        assert all(call.can_be_found for call in placements)
        return [client_id for call in placements for client_id in call.client_ids]

    def find(self, query):
        return run(look_up(self.dialect, query, MAX_WAIT))

    def status(self, query):
        found = self.find(query)
        assert isinstance(found, dict), found
        assert found["clientOrderId"] == query.client_id
        return found["status"]


@contextlib.contextmanager
def bot_at(market):
    with market.simulator() as simulator:
        yield Bot(market, simulator)


@pytest.fixture
def bot(request):
    with bot_at(request.param) as bot:
        yield bot


def on(markets):
    return pytest.mark.parametrize("bot", markets, indirect=True, ids=str)


@on(markets_with("watch", "stops"))
def test_a_stop_is_found_in_every_state_and_cancelled_by_its_client_id(bot):
    kept, cancelled = bot.stop("kept", 2900), bot.stop("cancelled", 2800)
    assert bot.status(kept) == "open"
    bot.dialect.cancel(cancelled)
    bot.move(2700)
    assert [bot.status(kept), bot.status(cancelled)] == ["closed", "canceled"]
    assert isinstance(bot.find(replace(kept, client_id=bot.market.row.client_id("unknown"))), Absent)


@on(markets_with("watch", "stops", "stop_look_up_faults"))
def test_a_lagging_venue_misses_a_stop_and_a_failing_one_proves_nothing(bot):
    stop = bot.stop("stop1", 2900)
    bot.simulator.fault(lag_ms=600_000)
    assert isinstance(bot.find(stop), Absent)
    bot.simulator.fault(**bot.market.row.look_up, status=500, times=1)
    assert isinstance(bot.find(stop), Failed)


@on([FUTURES, market_at("okx"), BITGET[1]])
def test_a_stop_that_has_triggered_is_open_until_its_limit_order_ends(bot):
    stop = bot.stop("stop1", 2900, limit=2890)
    bot.move(2800)
    found = bot.find(stop)
    assert (found["status"], found["filled"]) == ("open", 0)
    bot.dialect.cancel(stop.as_ordinary(bot.dialect.triggered_order_id(found)))
    assert bot.status(stop) == "canceled"


@on([FUTURES])
def test_a_stop_that_the_route_for_stops_has_forgotten_is_found_among_ordinary_orders(bot):
    stop = bot.stop("stop1", 2900, order_type="stop_market", param="stopPrice")
    bot.move(2800)
    bot.simulator.fault(
        path="/fapi/v1/algoOrder", status=400, body={"code": -2013, "msg": "Order does not exist."}
    )
    assert bot.status(stop) == "closed"


@on([market_at("kraken-futures")])
def test_a_cancelled_stop_that_the_status_route_has_forgotten_is_in_the_history_of_triggers(bot):
    stop = bot.stop("stop1", 2900)
    bot.dialect.cancel(stop)
    bot.simulator.fault(
        path="/derivatives/api/v3/orders/status", status=200, body={"result": "success", "orders": []}
    )
    assert bot.status(stop) == "canceled"


@on([BITGET[1]])
def test_each_plan_type_is_found_without_the_params_that_chose_it(bot):
    for param, trigger in ("triggerPrice", 2900), ("takeProfitPrice", 3100):
        stop = bot.stop(param, trigger, param=param)
        assert bot.status(replace(stop, params={})) == "open"
        bot.dialect.cancel(stop)
        assert bot.status(stop) == "canceled"


@on([BITGET[3]])
def test_a_full_page_of_other_stops_proves_nothing(bot):
    rows = [{"orderId": str(number), "clientOid": "other", "symbol": "BTCUSDT"} for number in range(100)]
    body = {"code": "00000", "data": {"list": rows}}
    bot.simulator.fault(path="/api/v3/trade/history-strategy-orders", status=200, body=body)
    assert isinstance(bot.find(bot.query("stop1", is_conditional=True)), Failed)


@pytest.mark.parametrize(
    ("venue", "route", "order_type", "params", "expected"),
    [
        # ccxt's class for Binance spot trades futures too, as in freqtrade.
        ("binance", "POST /fapi/v1/algoOrder", "market", {}, True),
        ("binance", "POST /api/v3/order", "stop_loss_limit", {"stopPrice": 1}, False),
        ("okx", None, "conditional", {}, True),
        ("okx", None, "limit", {"stopLoss": {"triggerPrice": 1}, "stopPrice": None}, False),
        ("bybit", "POST /v5/order/create", "market", {"triggerPrice": 1}, True),
        ("bitget", None, "market", {"triggerPrice": 1, "uta": True}, False),
        ("bitget", "POST /api/v2/mix/order/modify-order", "limit", {}, False),
        ("kraken-futures", "POST /derivatives/api/v3/sendorder", "stp", {}, True),
        ("kraken-futures", "POST /derivatives/api/v3/sendorder", "limit", {}, False),
    ],
)
def test_the_route_or_else_the_arguments_show_a_stop(venue, route, order_type, params, expected):
    dialect = dialect_of(market_at(venue).exchange("http://127.0.0.1:1"), router_for(None))
    assert dialect.is_conditional(route, order_type, params) is expected


@on(markets_with("watch"))
def test_the_orders_of_a_batch_and_an_order_that_replaces_another_have_client_ids(bot):
    exchange, market, row = bot.exchange, bot.market, bot.market.row
    bid = {"symbol": market.symbol, "type": "limit", "side": "buy", "amount": 1, "price": 1000}
    first, second, new = map(row.client_id, ("first", "second", "new"))
    if row.has("batches"):
        batch = [bid | {"params": {"clientOrderId": name}} for name in (first, second)]
        assert bot.sent_ids(exchange.create_orders, batch) == [first, second]
    else:
        assert bot.sent_ids(exchange.create_order, *bid.values(), {row.client_id_param: first}) == [first]
    placed = bot.find(bot.query("first"))
    assert placed["amount"] == 1

    if row.has("edits"):
        param, edit = row.replacement_id_param, (placed["id"], market.symbol, "limit", "buy", 2, 1001)
        assert bot.sent_ids(exchange.edit_order, *edit, {param: new} if param else {}) == (
            [new] if param else []
        )
        assert bot.find(bot.query("new" if param else "first"))["amount"] == 2
