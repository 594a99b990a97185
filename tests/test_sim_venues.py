"""Real ccxt and pybit work against the simulators of OKX, Bybit, Bitget and Kraken, by each frontend."""

import asyncio
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import ccxt
import pytest
from harness import OTHER_VENUES, Gateway, Simulator, binary, client, pybit_client
from journal.markets import Market, markets_with
from venue_table import ROWS, TIER_SETTINGS

import tidegate

BID = 1000


MARKETS = [market for market in markets_with() if market.venue in OTHER_VENUES]
ONE_PER_VENUE = [Market(venue, max(ROWS[venue].symbols), ROWS[venue].bots[0]) for venue in OTHER_VENUES]


def on(markets):
    return pytest.mark.parametrize("market", markets, ids=str)


def by_each_frontend(markets, *features):
    """A venue that has no base URL is not called through the gateway."""
    cases = [
        (market, frontend)
        for market in markets
        for frontend in ("direct", "gateway", "hook")
        if market.row.has(*features) and (frontend != "gateway" or market.row.has("base_url"))
    ]
    return pytest.mark.parametrize(("market", "frontend"), cases, indirect=["frontend"], ids=str)


def error_class(market, usual):
    return usual if market.row.has_error_classes else ccxt.ExchangeError


@dataclass
class Frontend:
    """A way to the simulator: the base URLs for a bot's name, and what to do to each new ccxt client."""

    bases: Callable[[str], dict[str, str]]
    prepare: Callable[[object, str], object] = field(default=lambda exchange, bot: None)


@pytest.fixture
def simulator(market):
    with market.simulator("--gzip") as running:
        yield running


@pytest.fixture
def frontend(request, market, simulator, tmp_path, monkeypatch):
    if request.param == "direct":
        yield Frontend(lambda bot: simulator.bases)
        return
    (tmp_path / "tidegate.toml").write_text(TIER_SETTINGS)
    with Gateway(tmp_path, simulator.bases) as gateway:
        if request.param == "gateway":
            yield Frontend(gateway.bases)
        else:
            # The gateway only watches the store that the hook writes to.
            monkeypatch.setenv("TIDEGATE_CONFIG", str(tmp_path / "tidegate.toml"))
            store = f"sqlite:{tmp_path}"
            yield Frontend(
                lambda bot: simulator.bases,
                lambda exchange, bot: tidegate.attach(exchange, store, bot),
            )
        # Venues with one budget and one simulator have a single entry.
        entries, own = gateway.ask("GET", "/status")["venues"], market.own(simulator.url)
        statuses = [entry for entry in entries if entry["name"].partition("@")[0] in own]
    assert_no_complaints(simulator)
    assert sum(bot["admitted"] for status in statuses for bot in status["bots"]) == simulator.stats()["calls"]
    notices = [notice for status in statuses for notice in status["notices"]]
    assert [notice["subject"] for notice in notices if notice["kind"] == "unlisted_route"] == []


def unthrottled(market, bases, bot=None, config=None, **choices):
    options = {
        "defaultType": "swap" if market.is_contract else "spot",
        "fetchOrder": {**market.row.fetch_order_params},
    }
    config = {"enableRateLimit": False, "options": options, **(config or {})}
    return client(market.venue, bases, bot=bot or market.bot, config=config, **choices)


@pytest.fixture
def connect(market, frontend):
    def connected(**choices):
        exchange = unthrottled(market, frontend.bases(market.bot), **choices)
        frontend.prepare(exchange, market.bot)
        return exchange

    return connected


@pytest.fixture
def straight(market, simulator):
    """Clients with nothing in their way, for the tests that break the venue's rules on purpose."""
    return lambda **choices: unthrottled(market, simulator.bases, **choices)


def assert_no_complaints(simulator):
    stats = simulator.stats()
    assert [stats[count] for count in ("refused", "bans", "stale_signatures", "nonce_errors")] == [0] * 4


@by_each_frontend(MARKETS)
def test_a_bot_reads_the_market(connect, simulator, market):
    # Only a key can tell ccxt to use Bitget's unified routes.
    exchange, symbol = connect(keys=market.bot != "bot" or market.row.reads_need_keys), market.symbol
    assert exchange.load_markets()[symbol]["active"] is not False
    now = exchange.fetch_time() if exchange.has.get("fetchTime") else exchange.milliseconds()
    assert abs(now - exchange.milliseconds()) < 30_000
    assert exchange.fetch_ticker(symbol)["last"] > 0
    assert exchange.fetch_tickers([symbol])[symbol][market.row.ticker_price] > 0
    if market.row.has("public_trades"):
        assert [trade["price"] > 0 for trade in exchange.fetch_trades(symbol, limit=3)] == [True] * 3

    book = exchange.fetch_order_book(symbol, market.row.book_depth)
    assert len(book["bids"]) >= 5
    assert book["bids"][0][0] < book["asks"][0][0]

    if market.row.has("candles"):
        since = (now // 60_000 - 30) * 60_000
        candles = exchange.fetch_ohlcv(symbol, "1m", since, 20)
        assert [candle[0] for candle in candles] == list(range(since, since + 20 * 60_000, 60_000))
    assert_no_complaints(simulator)


@by_each_frontend(MARKETS)
def test_a_bot_places_finds_amends_and_cancels(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    client_id = market.row.client_id("first1")
    placed = exchange.create_order(symbol, "limit", "buy", 1, BID, {market.row.client_id_param: client_id})
    found = exchange.fetch_order(placed["id"], symbol)
    shown_id = client_id if market.row.has("shown_client_ids") else None
    assert (found["status"], found["amount"], found["clientOrderId"]) == ("open", 1, shown_id)
    if market.row.has("client_ids"):
        assert market.row.find_by_client_id(exchange, symbol, client_id)["id"] == placed["id"]
    if market.row.has("used_funds"):
        assert exchange.fetch_balance()[exchange.market(symbol)["quote"]]["used"] > 0

    if market.row.has("edits"):
        exchange.edit_order(placed["id"], symbol, "limit", "buy", 2, BID + 1)
    [listed] = exchange.fetch_open_orders(symbol)
    assert listed["amount"] == (2 if market.row.has("edits") else 1)
    exchange.cancel_order(listed["id"], symbol)
    assert exchange.fetch_open_orders(symbol) == []
    with pytest.raises(error_class(market, ccxt.InvalidOrder)):
        exchange.cancel_order(listed["id"], symbol)
    assert_no_complaints(simulator)


@by_each_frontend(MARKETS, "batches")
def test_a_batch_is_placed_and_cancelled(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    bid = {"symbol": symbol, "type": "limit", "side": "buy", "amount": 1, "price": BID}
    ids = [order["id"] for order in exchange.create_orders([bid] * 3)]
    if market.row.has("batch_cancels"):
        exchange.cancel_orders(ids[:2], symbol)
    else:
        for order_id in ids[:2]:
            exchange.cancel_order(order_id, symbol)
    assert [order["id"] for order in exchange.fetch_open_orders(symbol)] == ids[2:]
    if exchange.has.get("cancelAllOrders"):
        exchange.cancel_all_orders(symbol)
    else:
        exchange.cancel_orders(ids[2:], symbol)
    assert exchange.fetch_open_orders(symbol) == []
    assert simulator.stats()["cancels"] == (2 if market.row.has("batch_cancels") else 3)
    assert_no_complaints(simulator)


@by_each_frontend(MARKETS)
def test_a_market_order_fills_and_one_without_funds_is_rejected(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    filled = exchange.create_order(symbol, "market", "sell", 2, market.row.market_price("sell"))
    found = exchange.fetch_order(filled["id"], symbol)
    assert (found["status"], found["filled"]) == ("closed", 2)
    assert [trade["order"] for trade in exchange.fetch_my_trades(symbol)] == [filled["id"]]
    if market.is_contract or market.venue == "kraken":
        held = [(position["side"], position["contracts"]) for position in exchange.fetch_positions([symbol])]
        assert held == [("short", 2)] * market.is_contract
    with pytest.raises(error_class(market, ccxt.InsufficientFunds)):
        exchange.create_order(symbol, "limit", "buy", 1_000_000, BID)
    assert simulator.stats()["rejected_orders"] == 1


@by_each_frontend(ONE_PER_VENUE, "candles")
def test_an_async_bot_trades_too(connect, simulator, market):
    async def trade():
        async with connect(asynchronous=True) as exchange:
            order, candles = await asyncio.gather(
                exchange.create_order(market.symbol, "limit", "buy", 1, BID),
                exchange.fetch_ohlcv(market.symbol, limit=7),
            )
            await exchange.cancel_order(order["id"], market.symbol)
            return candles

    assert len(asyncio.run(trade())) == 7
    assert simulator.stats()["cancels"] == 1
    assert_no_complaints(simulator)


@on([Market("bybit", "ETHUSDT")])
@pytest.mark.parametrize("frontend", ["direct", "gateway"], indirect=True)
def test_pybit_reads_and_trades(frontend, simulator, market):
    session = pybit_client(frontend.bases(market.bot))
    where = {"category": "linear", "symbol": market.symbol}
    assert int(session.get_server_time()["result"]["timeSecond"]) > 0
    for read in session.get_instruments_info, session.get_tickers:
        assert [row["symbol"] for row in read(**where)["result"]["list"]] == [market.symbol]
    assert len(session.get_orderbook(**where, limit=5)["result"]["b"]) == 5
    assert len(session.get_kline(**where, interval=1, limit=7)["result"]["list"]) == 7
    assert session.get_wallet_balance(accountType="UNIFIED")["result"]["list"][0]["coin"]
    assert session.get_positions(**where)["result"]["list"] == []

    bid = {"symbol": market.symbol, "side": "Buy", "orderType": "Limit", "qty": "1", "price": str(BID)}
    placed = session.place_order(category="linear", orderLinkId="first-1", **bid)["result"]
    [found] = session.get_open_orders(**where, orderLinkId="first-1")["result"]["list"]
    assert found["orderId"] == placed["orderId"]
    session.cancel_order(**where, orderId=placed["orderId"])
    batch = session.place_batch_order(category="linear", request=[bid, bid])
    assert [item["code"] for item in batch["retExtInfo"]["list"]] == [0, 0]
    assert len(session.cancel_all_orders(**where)["result"]["list"]) == 2
    assert_no_complaints(simulator)


@on(ONE_PER_VENUE)
def test_ccxt_reads_a_refusal_as_a_rate_limit(straight, simulator, market):
    exchange = straight()
    classes = (ccxt.RateLimitExceeded, ccxt.DDoSProtection)
    with pytest.raises(
        classes if market.row.has_rate_limit_class else (ccxt.ExchangeError, ccxt.OperationFailed)
    ):
        for _ in range(300):
            if read := market.row.tightest_read:
                getattr(exchange, read)(market.symbol)
            else:
                exchange.create_order(market.symbol, "limit", "buy", 0.01, BID)
                exchange.fetch_balance()
    assert simulator.stats()["refused"] == 1


@on(ONE_PER_VENUE)
@pytest.mark.parametrize("fault", ["dead_key", "wrong_secret"])
def test_ccxt_reads_bad_credentials_as_such(straight, market, fault):
    exchange = straight(config=getattr(market.row, fault))
    with pytest.raises(ccxt.ExchangeError, match=r"(?i)key|sign|auth|wallet|credential"):
        exchange.fetch_balance()
        # Where anyone may read a balance, only an order is signed.
        assert not market.row.has("signed_reads")
        exchange.create_order(market.symbol, "limit", "buy", 1, BID)


@pytest.mark.parametrize("venue", OTHER_VENUES)
def test_no_url_of_a_client_leaves_loopback(venue):
    urls = client(venue, {}).urls
    assert set(re.findall(r"://([^:/']+)", repr(urls))) == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("name", "path"), [("OKX", "/api/v5/public/time"), ("krakenfutures", "/derivatives/api/v3/tickers")]
)
def test_a_venue_answers_to_its_other_names(name, path):
    with Simulator(name, "--shape", "fixed") as running:
        running.ask("GET", path)
        assert running.stats()["accepted"] == 1


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ("okx --shape round", "fixed or sliding"),
        ("kraken --tier gold", "starter, intermediate, pro"),
        ("kraken-futures --tier pro", "no tiers"),
        ("bybit --window 5", "--window"),
    ],
)
def test_a_wrong_call_is_explained(arguments, mention):
    command = [binary(), "sim", *arguments.split(), "--listen", "127.0.0.1:0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert result.returncode == 2
    assert mention in result.stderr
