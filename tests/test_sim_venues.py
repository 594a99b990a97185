"""Real ccxt and pybit work against the simulators of OKX, Bybit, Bitget and Kraken, by each frontend."""

import asyncio
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import ccxt
import pytest
from harness import OTHER_VENUES, Gateway, Simulator, binary, client, pybit_client
from venue_table import ROWS

import tidegate

BID = 1000


@dataclass(frozen=True)
class Market:
    venue: str
    symbol: str
    # The bot's name and API key. On Bitget it also chooses the kind of account.
    bot: str = "bot"

    @property
    def exchange_id(self):
        return ROWS[self.venue].ccxt_id

    @property
    def is_contract(self):
        return ":" in self.symbol

    def error_class(self, usual):
        """ccxt has no classes for the codes of Bitget's unified account."""
        return ccxt.ExchangeError if self.bot.startswith("uta") else usual


MARKETS = [
    Market(venue, symbol, bot)
    for venue in OTHER_VENUES
    for bot in ROWS[venue].bots
    for symbol in sorted(ROWS[venue].symbols)
]
ONE_PER_VENUE = list({market.venue: market for market in MARKETS if market.bot == "bot"}.values())


def on(markets):
    return pytest.mark.parametrize("market", markets, ids=lambda m: f"{m.venue}-{m.symbol}-{m.bot}")


@dataclass
class Frontend:
    """A way to the simulator: the base URLs for a bot's name, and what to do to each new ccxt client."""

    bases: Callable[[str], dict[str, str]]
    prepare: Callable[[object, str], object] = field(default=lambda exchange, bot: None)


@pytest.fixture
def simulator(market):
    with Simulator(market.venue, "--gzip", *ROWS[market.venue].tier_flags) as running:
        yield running


@pytest.fixture(params=["direct", "gateway", "hook"])
def frontend(request, market, simulator, tmp_path, monkeypatch):
    """Every test that uses `connect` or this fixture runs once for each of its parameters."""
    if request.param == "direct":
        yield Frontend(lambda bot: {market.venue: simulator.url})
        return
    settings = [f'venues.{venue}.tier = "{row.tier}"' for venue, row in ROWS.items() if row.tier]
    (tmp_path / "tidegate.toml").write_text("\n".join(settings))
    with Gateway(tmp_path, {market.venue: simulator.url}) as gateway:
        if request.param == "gateway":
            yield Frontend(gateway.bases)
        else:
            # The gateway only watches the store that the hook writes to.
            monkeypatch.setenv("TIDEGATE_CONFIG", str(tmp_path / "tidegate.toml"))
            store = f"sqlite:{tmp_path}"
            yield Frontend(
                lambda bot: {market.venue: simulator.url},
                lambda exchange, bot: tidegate.attach(exchange, store, bot),
            )
        status = gateway.status(market.venue)
    assert_no_complaints(simulator)
    assert sum(bot["admitted"] for bot in status["bots"]) == simulator.stats()["calls"]
    assert [notice["subject"] for notice in status["notices"] if notice["kind"] == "unlisted_route"] == []


def unthrottled(market, bases, bot=None, config=None, **choices):
    options = {"defaultType": "swap" if market.is_contract else "spot", "fetchOrder": {"acknowledged": True}}
    config = {"enableRateLimit": False, "options": options, **(config or {})}
    return client(market.exchange_id, bases, bot=bot or market.bot, config=config, **choices)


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
    return lambda **choices: unthrottled(market, {market.venue: simulator.url}, **choices)


def assert_no_complaints(simulator):
    stats = simulator.stats()
    assert [stats[count] for count in ("refused", "bans", "stale_signatures", "nonce_errors")] == [0] * 4


def find_by_client_id(exchange, market, client_id):
    symbol = market.symbol
    match market.venue:
        case "okx" | "bitget":
            return exchange.fetch_order(None, symbol, {"clientOrderId": client_id})
        case "bybit":
            [order] = exchange.fetch_open_orders(symbol, params={"orderLinkId": client_id})
        case "kraken":
            [order] = exchange.fetch_open_orders(symbol, params={"clientOrderId": client_id})
        case _:
            [order] = exchange.fetch_orders(symbol, params={"cliOrdIds": client_id})
    return order


@on(MARKETS)
def test_a_bot_reads_the_market(connect, simulator, market):
    # Only a key can tell ccxt to use Bitget's unified routes.
    exchange, symbol = connect(keys=market.bot != "bot"), market.symbol
    assert exchange.load_markets()[symbol]["active"]
    now = exchange.fetch_time() if exchange.has.get("fetchTime") else exchange.milliseconds()
    assert abs(now - exchange.milliseconds()) < 30_000
    assert exchange.fetch_ticker(symbol)["last"] > 0
    assert exchange.fetch_tickers([symbol])[symbol]["bid"] > 0
    assert [trade["price"] > 0 for trade in exchange.fetch_trades(symbol, limit=3)] == [True] * 3

    book = exchange.fetch_order_book(symbol, 5)
    assert len(book["bids"]) >= 5
    assert book["bids"][0][0] < book["asks"][0][0]

    since = (now // 60_000 - 30) * 60_000
    candles = exchange.fetch_ohlcv(symbol, "1m", since, 20)
    assert [candle[0] for candle in candles] == list(range(since, since + 20 * 60_000, 60_000))
    assert_no_complaints(simulator)


@on(MARKETS)
def test_a_bot_places_finds_amends_and_cancels(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    placed = exchange.create_order(symbol, "limit", "buy", 1, BID, {"clientOrderId": "first1"})
    found = exchange.fetch_order(placed["id"], symbol)
    assert (found["status"], found["amount"], found["clientOrderId"]) == ("open", 1, "first1")
    assert find_by_client_id(exchange, market, "first1")["id"] == placed["id"]
    assert exchange.fetch_balance()[exchange.market(symbol)["quote"]]["used"] > 0

    exchange.edit_order(placed["id"], symbol, "limit", "buy", 2, BID + 1)
    [listed] = exchange.fetch_open_orders(symbol)
    assert listed["amount"] == 2
    exchange.cancel_order(listed["id"], symbol)
    assert exchange.fetch_open_orders(symbol) == []
    with pytest.raises(market.error_class(ccxt.InvalidOrder)):
        exchange.cancel_order(listed["id"], symbol)
    assert_no_complaints(simulator)


@on(MARKETS)
def test_a_batch_is_placed_and_cancelled(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    bid = {"symbol": symbol, "type": "limit", "side": "buy", "amount": 1, "price": BID}
    ids = [order["id"] for order in exchange.create_orders([bid] * 3)]
    exchange.cancel_orders(ids[:2], symbol)
    assert [order["id"] for order in exchange.fetch_open_orders(symbol)] == ids[2:]
    if exchange.has.get("cancelAllOrders"):
        exchange.cancel_all_orders(symbol)
    else:
        exchange.cancel_orders(ids[2:], symbol)
    assert exchange.fetch_open_orders(symbol) == []
    assert simulator.stats()["cancels"] == 2
    assert_no_complaints(simulator)


@on(MARKETS)
def test_a_market_order_fills_and_one_without_funds_is_rejected(connect, simulator, market):
    exchange, symbol = connect(), market.symbol
    filled = exchange.create_order(symbol, "market", "sell", 2)
    found = exchange.fetch_order(filled["id"], symbol)
    assert (found["status"], found["filled"]) == ("closed", 2)
    assert [trade["order"] for trade in exchange.fetch_my_trades(symbol)] == [filled["id"]]
    if market.is_contract or market.venue == "kraken":
        held = [(position["side"], position["contracts"]) for position in exchange.fetch_positions([symbol])]
        assert held == [("short", 2)] * market.is_contract
    with pytest.raises(market.error_class(ccxt.InsufficientFunds)):
        exchange.create_order(symbol, "limit", "buy", 1_000_000, BID)
    assert simulator.stats()["rejected_orders"] == 1


@on(ONE_PER_VENUE)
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
    with pytest.raises((ccxt.RateLimitExceeded, ccxt.DDoSProtection)):
        for _ in range(300):
            exchange.create_order(market.symbol, "limit", "buy", 0.01, BID)
            exchange.fetch_balance()
    assert simulator.stats()["refused"] == 1


@on(ONE_PER_VENUE)
@pytest.mark.parametrize("fault", [{"apiKey": "dead-key"}, {"secret": "d3Jvbmc="}], ids=["key", "secret"])
def test_ccxt_reads_bad_credentials_as_such(straight, market, fault):
    with pytest.raises(ccxt.ExchangeError, match=r"(?i)key|sign|authentication"):
        straight(config=fault).fetch_balance()


@pytest.mark.parametrize("venue", OTHER_VENUES)
def test_no_url_of_a_client_leaves_loopback(venue):
    urls = client(venue.replace("-", ""), {}).urls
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
