"""ccxt reaches Portfolio Margin and Options through the class for spot and futures."""

import time
from decimal import Decimal

import ccxt
import pytest
from hook.conftest import store  # noqa: F401
from journal.markets import market_at

import tidegate
from tidegate._ccxt.orders.dialects import OrderQuery
from tidegate._ccxt.orders.look_up import Absent, Failed, look_up
from tidegate._ccxt.quirks import dialect_of
from tidegate._ccxt.routing import router_for
from tidegate._runtime.steps import run

PORTFOLIO, OPTIONS = market_at("binance-portfolio"), market_at("binance-options")
IN_PORTFOLIO = {"portfolioMargin": True}


def unthrottled(market, bases, **options):
    exchange = tidegate.attach(market.exchange(bases, **options))
    exchange.enableRateLimit = False
    exchange.load_markets()
    return exchange


def query(symbol, params, is_conditional=False):
    return OrderQuery(symbol, "mine", time.time(), Decimal(1), params, None, is_conditional)


def test_a_miss_counts_only_at_the_api_that_the_order_went_to():
    with PORTFOLIO.simulator() as simulator:
        dialect = dialect_of(unthrottled(PORTFOLIO, simulator.bases), router_for(None))

        def found(*arguments):
            return type(run(look_up(dialect, query(*arguments), 30)))

        assert found(PORTFOLIO.symbol, IN_PORTFOLIO) is Absent
        assert found(PORTFOLIO.symbol, {"portfolioMargin": False}) is Absent
        # This order went to USD-M, before the bot's options named Portfolio Margin.
        assert found(PORTFOLIO.symbol, {}) is Failed
        # ccxt cannot ask for every stop outside USD-M.
        assert found("ETH/USDT", IN_PORTFOLIO, True) is Failed


def test_orders_follows_an_order_after_the_options_have_changed():
    with PORTFOLIO.simulator() as simulator:
        exchange = unthrottled(PORTFOLIO, simulator.bases)
        with tidegate.Orders(exchange) as orders:
            orders.place("bid", PORTFOLIO.symbol, "buy", "limit", 1, 1000)
            del exchange.options["portfolioMargin"]
            orders.cancel("bid")
        assert [order["status"] for order in simulator.orders()] == ["cancelled"]


@pytest.mark.parametrize(
    ("market", "params"), [(PORTFOLIO, IN_PORTFOLIO), (OPTIONS, {})], ids=["portfolio", "options"]
)
def test_the_hook_reads_the_position_that_a_lost_order_could_close(market, params):
    with market.simulator() as simulator:
        exchange = unthrottled(market, simulator.bases, portfolioMargin=False, fetchPositions={})
        exchange.create_order(market.symbol, "limit", "buy", 2, 4000, params)
        dialect = dialect_of(exchange, router_for(None))
        [position] = dialect.fetch_positions([market.symbol], query(market.symbol, params))
        assert (position["symbol"], position["side"], position["contracts"]) == (market.symbol, "long", 2)


def test_the_options_simulator_refuses_the_31st_order_in_ten_seconds():
    with OPTIONS.simulator() as simulator:
        exchange = OPTIONS.exchange(simulator.bases)
        bids = exchange.json([{"symbol": "none"}] * 31)
        with pytest.raises(ccxt.DDoSProtection, match="30 orders per TEN_SECONDS"):
            exchange.eapiPrivatePostBatchOrders({"orders": bids})
