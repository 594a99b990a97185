"""Real ccxt can rehearse an exit on every simulator: limits fill, stops trigger and positions close."""

import ccxt
import pytest
from journal.markets import Market, markets_with
from venue_table.row import SPOT, SWAP

CONTRACTS = [market for market in markets_with() if market.is_contract]
WITH_STOPS = [market for market in markets_with("stops") if market.row.stop_param == "stopLossPrice"]


class Rehearsal:
    """A bot that holds 2 ETH, bought at 3,000."""

    def __init__(self, simulator, market):
        self.simulator, self.venue, self.symbol, self.row = simulator, market.venue, market.symbol, market.row
        self.bot = market.exchange(simulator.bases)
        self.bot.enableRateLimit = False
        self.move(3000)
        self.bot.create_order(self.symbol, "limit", "buy", 2, 3010)

    def move(self, price):
        self.simulator.set_price("ETH", price)

    def sell(self, amount=2, price=None, **params):
        trigger = params.get("stopLossPrice")
        kind = "limit" if price else self.row.stop_type if trigger else "market"
        price = price or (self.row.stop_price(trigger) if trigger else self.row.market_price("sell"))
        return self.bot.create_order(self.symbol, kind, "sell", amount, price, params)

    def held(self):
        return sum(position["quantity"] for position in self.simulator.positions())

    def fill_prices(self):
        return [fill["fill_price"] for fill in self.simulator.fills()]


@pytest.fixture
def trade(request):
    with request.param.simulator() as simulator:
        yield Rehearsal(simulator, request.param)


def on(*markets):
    return pytest.mark.parametrize("trade", markets, indirect=True, ids=str)


@on(*markets_with())
def test_a_limit_order_fills_when_the_price_reaches_it(trade):
    trade.sell(price=3100)
    trade.move(3099.99)
    assert trade.bot.fetch_order_book(trade.symbol)["bids"][0][0] == 3099.99
    assert trade.held() == 2
    trade.move(3200)
    assert (trade.held(), trade.fill_prices()) == (0, [3000, 3100])
    assert trade.bot.fetch_open_orders(trade.symbol) == []


@on(*WITH_STOPS)
def test_a_stop_can_be_listed_and_cancelled_and_closes_the_position_when_it_triggers(trade):
    stops = dict(trade.row.stop_params)
    lists = stops | dict(trade.row.stop_list_params)
    first = trade.sell(stopLossPrice=2950)
    [listed] = trade.bot.fetch_open_orders(trade.symbol, params=lists)
    assert (listed["id"], listed["status"]) == (first["id"], trade.row.open_stop_status)
    trade.bot.cancel_order(first["id"], trade.symbol, stops)

    trade.sell(stopLossPrice=2900)
    for price in (3500, 2901):
        trade.move(price)
    assert trade.held() == 2
    trade.move(2890)
    assert (trade.held(), trade.fill_prices()) == (0, [3000, 2890])
    assert trade.bot.fetch_open_orders(trade.symbol, params=lists) == []
    assert len(trade.bot.fetch_my_trades(trade.symbol)) == 2


# Each of these venues has a route and fields of its own for this.
@on(*(m for m in markets_with() if m.venue in ("okx", "bybit", "bitget", "kraken", "kraken-futures")))
def test_a_stop_can_be_moved(trade):
    name = trade.row.stop_param
    stop = trade.sell(**{name: 2900})
    moved = {"stopPrice" if trade.venue == "kraken-futures" else name: 2950}
    moved |= {"newSlOrdPx": -1} if trade.venue == "okx" else {}
    trade.bot.edit_order(
        stop["id"], trade.symbol, "conditional" if trade.venue == "okx" else "market", "sell", 2, None, moved
    )
    trade.move(2940)
    assert (trade.held(), trade.fill_prices()) == (0, [3000, 2940])


@on(Market("binance", SPOT))
def test_each_step_of_a_cancel_and_replace_can_fail(trade):
    def replace(order, amount):
        return trade.bot.edit_order(order["id"], SPOT, "limit", "sell", amount, 3200)

    first = trade.sell(price=3100)
    second = replace(first, 1)
    with pytest.raises(ccxt.BaseError, match=r"-2022.*NOT_ATTEMPTED"):
        replace(first, 1)
    with pytest.raises(ccxt.BaseError, match=r"-2021.*insufficient balance"):
        replace(second, 5000)
    assert [order["status"] for order in trade.simulator.orders()] == ["filled", "cancelled", "cancelled"]


@on(*WITH_STOPS)
def test_a_take_profit_with_a_limit_rests_once_it_has_triggered(trade):
    trade.sell(price=3200, takeProfitPrice=3100)
    for price in (2000, 3100, 3000):
        trade.move(price)
    assert (trade.held(), len(trade.bot.fetch_open_orders(trade.symbol))) == (2, 1)
    trade.move(3300)
    assert (trade.held(), trade.fill_prices()) == (0, [3000, 3200])


@on(Market("bitget", SPOT), Market("bitget", SWAP), Market("okx", SWAP), Market("bybit", SPOT))
def test_a_trigger_with_no_direction_waits_for_the_price_to_come_to_it(trade):
    trade.sell(1, triggerPrice=2900)
    trade.sell(1, triggerPrice=3100)
    for price, held in [(3050, 2), (3100, 1), (2900, 0)]:
        trade.move(price)
        assert trade.held() == held


@on(*(market for market in CONTRACTS if market in WITH_STOPS))
def test_reduce_only_orders_never_open_a_position(trade):
    trade.sell(stopLossPrice=2900, reduceOnly=True)
    trade.sell(price=3100, reduceOnly=True)
    trade.sell(1, reduceOnly=True)
    for price in (2800, 3200):
        trade.move(price)
    assert sorted(fill["quantity"] for fill in trade.simulator.fills()) == [1, 1, 2]
    assert [order["status"] for order in trade.simulator.orders()].count("cancelled") == 1
    with pytest.raises(ccxt.ExchangeError):
        trade.sell(reduceOnly=True)
    assert trade.held() == 0


@on(Market("okx", SWAP), Market("bitget", SWAP), Market("bitget", SWAP, "uta-bot"))
def test_a_position_is_closed_by_its_own_route(trade):
    trade.bot.close_position(trade.symbol)
    assert (trade.held(), trade.fill_prices()) == (0, [3000, 3000])


@on(Market("binance-usdm", SWAP))
def test_a_close_position_stop_closes_what_is_held_by_then_and_names_its_order(trade):
    stop = trade.sell(stopLossPrice=2900, closePosition=True)
    trade.bot.create_order(SWAP, "market", "buy", 1)
    trade.move(2900)
    finished = trade.bot.fetch_order(stop["id"], SWAP, {"trigger": True})
    actual = trade.bot.fetch_order(finished["info"]["actualOrderId"], SWAP)
    assert (finished["status"], actual["filled"], trade.held()) == ("closed", 3, 0)


@on(Market("bybit", SWAP))
def test_a_trading_stop_replaces_the_last_one(trade):
    where = {"category": "linear", "symbol": "ETHUSDT", "tpslMode": "Full"}
    trade.bot.privatePostV5PositionTradingStop({**where, "stopLoss": "2950", "takeProfit": "3100"})
    trade.bot.privatePostV5PositionTradingStop({**where, "stopLoss": "2900", "takeProfit": "0"})
    trade.sell(0.5, stopLossPrice=2950, tradingStopEndpoint=True)
    for price, held in [(3200, 2), (2940, 1.5), (2900, 0)]:
        trade.move(price)
        assert trade.held() == held


@on(Market("binance", SPOT))
def test_a_price_is_checked_and_can_move_by_itself_again(trade):
    for coin, price in [("NONE", 1), ("ETH", 0), ("ETH", "nan"), ("ETH", 1e300), ("ETH", "")]:
        with pytest.raises(RuntimeError, match=r"400.*give a listed coin"):
            trade.simulator.set_price(coin, price)
    trade.move(10)
    assert trade.bot.fetch_ticker(SPOT)["last"] == 10
    trade.move(None)
    assert 2900 < trade.bot.fetch_ticker(SPOT)["last"] < 3100
