"""Real ccxt works against the simulators, directly and through the gateway."""

import asyncio
import re
import subprocess

import ccxt
import pytest
from harness import binary, client

UNTHROTTLED = {"enableRateLimit": False}
MARKETS = [
    ("binance", "binance", "ETH/USDT"),
    ("binanceusdm", "binance-usdm", "ETH/USDT:USDT"),
    ("binancecoinm", "binance-coinm", "ETH/USD:ETH"),
    ("binanceus", "binance-us", "ETH/USDT"),
]
every_market = pytest.mark.parametrize(("exchange_id", "venue", "symbol"), MARKETS)
futures_markets = pytest.mark.parametrize(("exchange_id", "venue", "symbol"), MARKETS[1:3])


@every_market
def test_a_bot_without_keys_reads_the_market(bases, simulators, exchange_id, venue, symbol):
    exchange = client(exchange_id, bases, keys=False, config=UNTHROTTLED)
    assert exchange.load_markets()[symbol]["active"]
    now = exchange.fetch_time()
    assert exchange.fetch_ticker(symbol)["last"] > 0
    assert exchange.fetch_tickers([symbol])[symbol]["quoteVolume"] > 0
    assert len(exchange.fetch_trades(symbol, limit=3)) == 3

    book = exchange.fetch_order_book(symbol, 5)
    assert len(book["bids"]) == 5
    assert book["bids"][0][0] < book["asks"][0][0]

    since = (now // 60_000 - 30) * 60_000
    candles = exchange.fetch_ohlcv(symbol, "1m", since, 20)
    assert [candle[0] for candle in candles] == list(range(since, since + 20 * 60_000, 60_000))
    assert any(window["by_bot"].get("bot") for window in simulators[venue].stats()["windows"])


@every_market
def test_a_bot_places_finds_and_cancels(bases, simulators, exchange_id, venue, symbol):
    exchange = client(exchange_id, bases, config=UNTHROTTLED)
    placed = [exchange.create_order(symbol, "limit", "buy", 1, price) for price in (1000, 1001, 1002)]
    found = exchange.fetch_order(placed[0]["id"], symbol)
    assert (found["status"], found["price"], found["amount"]) == ("open", 1000, 1)
    assert found["clientOrderId"] == placed[0]["clientOrderId"]
    assert exchange.fetch_balance()[exchange.market(symbol)["settle"] or "USDT"]["used"] > 0

    assert exchange.cancel_order(placed[0]["id"], symbol)["status"] == "canceled"
    assert len(exchange.fetch_open_orders(symbol)) == 2
    exchange.cancel_all_orders(symbol)
    assert exchange.fetch_open_orders(symbol) == []
    with pytest.raises(ccxt.OrderNotFound):
        exchange.cancel_order(placed[0]["id"], symbol)

    filled = exchange.create_order(symbol, "market", "buy", 1)
    assert (filled["status"], filled["filled"]) == ("closed", 1)
    assert [trade["order"] for trade in exchange.fetch_my_trades(symbol)] == [filled["id"]]
    stats = simulators[venue].stats()
    assert (stats["cancels"], stats["refused"], stats["stale_signatures"]) == (2, 0, 0)


@every_market
def test_an_async_bot_trades_too(bases, simulators, exchange_id, venue, symbol):
    async def trade():
        async with client(exchange_id, bases, asynchronous=True, config=UNTHROTTLED) as exchange:
            order, candles = await asyncio.gather(
                exchange.create_order(symbol, "limit", "sell", 1, 9000), exchange.fetch_ohlcv(symbol, limit=7)
            )
            await exchange.cancel_order(order["id"], symbol)
            return candles

    assert len(asyncio.run(trade())) == 7
    assert simulators[venue].stats()["cancels"] == 1


@futures_markets
def test_a_position_is_opened_protected_and_closed(bases, exchange_id, venue, symbol):
    exchange = client(exchange_id, bases, config=UNTHROTTLED)
    exchange.set_margin_mode("isolated", symbol)
    exchange.set_leverage(5, symbol)
    exchange.create_order(symbol, "market", "buy", 2)
    [position] = exchange.fetch_positions([symbol])
    assert (position["side"], position["contracts"], position["leverage"]) == ("long", 2, 5)

    def stop_at(price):
        return exchange.create_order(symbol, "market", "sell", 2, None, {"stopLossPrice": price})

    # Codes, not classes: ccxt chooses its error table by the host, which is not Binance's here.
    with pytest.raises(ccxt.ExchangeError, match="-2021"):
        stop_at(9000)
    with pytest.raises(ccxt.ExchangeError, match="-2019"):
        exchange.create_order(symbol, "market", "buy", 1_000_000)
    stop, conditional = stop_at(1000), {"trigger": True}
    assert exchange.fetch_order(stop["id"], symbol, conditional)["triggerPrice"] == 1000
    exchange.cancel_order(stop["id"], symbol, conditional)
    assert exchange.fetch_open_orders(symbol, params=conditional) == []

    exchange.create_order(symbol, "market", "sell", 2, None, {"reduceOnly": True})
    assert exchange.fetch_positions([symbol]) == []


@futures_markets
def test_a_batch_is_placed_and_cancelled(bases, exchange_id, venue, symbol):
    exchange = client(exchange_id, bases, config=UNTHROTTLED)
    bid = {"symbol": symbol, "type": "limit", "side": "buy", "amount": 1, "price": 1000}
    ids = [order["id"] for order in exchange.create_orders([bid, bid])]
    assert [order["status"] for order in exchange.cancel_orders(ids, symbol)] == ["canceled"] * 2


def test_what_freqtrade_asks_of_futures_is_served(bases):
    exchange = client("binance", bases, config={**UNTHROTTLED, "options": {"defaultType": "swap"}})
    symbol = "BTC/USDT:USDT"
    assert exchange.fetch_leverage_tiers()[symbol][0]["maxLeverage"] > 1
    assert exchange.fapiPrivateGetPositionSideDual()["dualSidePosition"] is False
    assert exchange.fapiPrivateGetMultiAssetsMargin()["multiAssetsMargin"] is False
    assert exchange.fetch_balance()["USDT"]["free"] > 0
    assert exchange.fetch_positions() == []
    assert exchange.fetch_bids_asks()[symbol]["bid"] > 0
    assert exchange.fetch_funding_rate(symbol)["markPrice"] > 0
    assert len(exchange.fetch_funding_rate_history(symbol, limit=3)) == 3
    assert len(exchange.fetch_mark_ohlcv(symbol, "1h", limit=499)) == 499


def test_a_ban_reaches_the_bot(bases, simulators):
    simulators["binance"].ban(60)
    with pytest.raises(ccxt.DDoSProtection, match="banned until"):
        client("binance", bases).fetch_time()
    assert simulators["binance"].stats()["sent_into_ban"] == 1


@every_market
def test_no_url_of_a_client_leaves_loopback(exchange_id, venue, symbol):
    assert set(re.findall(r"://([^:/']+)", repr(client(exchange_id, {}).urls))) == {"127.0.0.1"}


@pytest.mark.parametrize(
    "arguments", ["nowhere", "binance --delay 80-5", "binance --outsider 101", "binance --window 0"]
)
def test_a_wrong_call_is_explained(arguments):
    command = [binary(), "sim", *arguments.split(), "--listen", "127.0.0.1:0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert result.returncode == 2
    assert arguments.split()[-1] in result.stderr
