"""`tidegate.attach`, on real ccxt against the simulator."""

import asyncio
import copy
import hashlib
import inspect
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ccxt
import ccxt.pro
import harness
import pytest
from harness import Gateway, Simulator

import tidegate
from tidegate._ccxt.internals import Request
from tidegate._ccxt.routing import router_for

from .support import SPOT_ONLY, Blocking, admitted, eventually, view, with_new_host

Connect = Callable[..., Blocking]
BID = {
    "symbol": "ETHUSDT",
    "side": "BUY",
    "type": "LIMIT",
    "timeInForce": "GTC",
    "quantity": 1,
    "price": 1000,
}


@pytest.fixture(params=["sync", "async"])
def connect(request: pytest.FixtureRequest) -> Iterator[Connect]:
    """Makes exchanges, which are attached unless `plain`."""
    with ExitStack() as cleanup:

        def make(
            bases: dict[str, str],
            exchange_id: str = "binance",
            *,
            plain: bool = False,
            config: dict[str, Any] | None = None,
            **settings: Any,
        ) -> Blocking:
            config = SPOT_ONLY | {"enableRateLimit": not plain} | (config or {})
            exchange = harness.client(
                exchange_id, bases, asynchronous=request.param == "async", config=config
            )
            return cleanup.enter_context(
                Blocking(exchange if plain else tidegate.attach(exchange, **settings))
            )

        yield make


def raised_by(call: Callable[..., object], *args: object) -> type:
    with pytest.raises(ccxt.BaseError) as raised:
        call(*args)
    return raised.type


def test_results_and_exception_classes_are_those_of_plain_ccxt(connect: Connect, spot: Simulator) -> None:
    def session(bot: Blocking) -> list[object]:
        order = bot.create_order("ETH/USDT", "limit", "buy", 0.01, 1000)
        return [
            bot.fetch_ohlcv("ETH/USDT", "1m", 1_700_000_000_000, 5),
            [order[field] for field in ("status", "price", "amount")],
            bot.cancel_order(order["id"], "ETH/USDT")["status"],
            raised_by(bot.cancel_order, order["id"], "ETH/USDT"),
            raised_by(bot.create_order, "ETH/USDT", "limit", "buy", 9000, 1000),
            raised_by(bot.publicGetDepth, {"symbol": "NONE"}),
        ]

    bases = {"binance": spot.url}
    assert session(connect(bases)) == session(connect(bases, plain=True))


@pytest.mark.parametrize("throttled", [True, False])
def test_every_send_is_counted_with_ccxts_limiter_on_or_off(
    connect: Connect, spot: Simulator, throttled: bool
) -> None:
    # ccxt's own throttle would take hours over these.
    bot = connect({"binance": spot.url}, config={"enableRateLimit": throttled, "rateLimit": 10_000_000})
    for _ in range(5):
        bot.publicGetTime()
    assert admitted(view(spot.url)) == spot.stats()["calls"] == 5


def test_a_wait_longer_than_the_signature_lasts_comes_before_signing(
    connect: Connect, spot: Simulator
) -> None:
    bot, limiter = connect({"binance": spot.url}), view(spot.url)
    limiter.report(verdict="banned", retry_after=4.5)
    limiter.flush()
    assert "balances" in bot.privateGetAccount({"recvWindow": 4000})
    assert spot.stats()["stale_signatures"] == 0


def test_a_ban_outlives_the_exchange_and_raises_the_venues_class(connect: Connect, spot: Simulator) -> None:
    spot.ban(600)
    venues_own = raised_by(connect({"binance": spot.url}).publicGetTime)
    assert view(spot.url).snapshot().bans
    with pytest.raises(venues_own, match="Tidegate did not send") as refused:
        connect({"binance": spot.url}).publicGetTime()
    assert refused.value.__cause__.kind == "banned"
    assert spot.stats()["sent_into_ban"] == 1


def test_a_new_exchange_keeps_the_budget_in_memory_too(connect: Connect, spot: Simulator) -> None:
    spot.ban(600)
    for _ in range(2):
        assert raised_by(connect({"binance": spot.url}, store="memory").publicGetTime) is ccxt.DDoSProtection
    assert spot.stats()["sent_into_ban"] == 1


def test_each_inner_retry_has_a_permit_and_what_never_left_is_refunded(connect: Connect) -> None:
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        retrying = {"options": {"maxRetriesOnFailure": 2}}
        plain = raised_by(connect({"binance": url}, plain=True, config=retrying).publicGetTime)
        assert raised_by(connect({"binance": url}, config=retrying).publicGetTime) is plain
    limiter = view(url)
    assert admitted(limiter) == 3
    eventually(lambda: all(pool.used + pool.held == 0 for pool in limiter.snapshot().pools))


def test_a_call_that_timed_out_stays_charged(connect: Connect) -> None:
    with Simulator("binance", "--delay=2000-2000") as slow:
        assert (
            raised_by(connect({"binance": slow.url}, config={"timeout": 300}).publicGetTime)
            is ccxt.RequestTimeout
        )
        weight = view(slow.url).snapshot().pool("weight")
    assert weight is not None and weight.used + weight.held == 1


def test_one_exchange_spans_venues_and_names_its_account(connect: Connect, upstreams: dict[str, str]) -> None:
    bot = connect(upstreams)
    bot.privatePostOrder(BID)
    bot.fapiPublicGetTime()
    bot.dapiDataGetOpenInterestHist({"pair": "BTCUSD", "period": "5m", "contractType": "ALL"})
    spot, futures = view(upstreams["binance"]), view(upstreams["binance-usdm"], "binance-usdm")
    assert (admitted(spot), admitted(futures), futures.snapshot().notices) == (1, 2, ())
    orders = spot.snapshot().pool("orders_10s")
    assert orders is not None and orders.scope == f"account=key-{hashlib.sha256(b'bot').hexdigest()[:16]}"


@pytest.mark.parametrize(
    ("sandbox", "api", "venue", "ledger"),
    [
        (False, "public", "binance", "binance"),
        (True, "public", "binance", "binance@testnet"),
        (True, "dapiPublic", "binance-coinm", "binance-futures@testnet"),
        (False, "eapiPublic", "binance-options", "binance-options"),
        (False, "papi", "binance-portfolio", "binance-portfolio"),
    ],
)
def test_stock_urls_find_their_ledgers(sandbox: bool, api: str, venue: str | None, ledger: str) -> None:
    # These are real hosts, so only the router is asked: the exchange makes no call.
    exchange = ccxt.binance({"apiKey": "bot", "secret": harness.SECRET})
    exchange.set_sandbox_mode(sandbox)
    group = [api] if isinstance(inspect.signature(exchange.fetch2).parameters["api"].default, list) else api
    routed = router_for("memory").route(Request(exchange, ("time", group), {}), "bot", None)
    assert (routed.venue, routed.limiter.ledger()) == (venue, ledger)


def test_a_host_with_no_file_is_paced_by_ccxts_costs(spot: Simulator) -> None:
    bot = tidegate.attach(with_new_host("eapiPublic")({"rateLimit": 3_600_000 / 4}), max_wait=0)
    bot.urls = harness.client_urls(bot, {})
    bot.urls["api"]["eapiPublic"] = f"{spot.url}/api/v3"
    assert "serverTime" in bot.eapiPublicGetTime()
    assert raised_by(bot.eapiPublicGetTime) is ccxt.DDoSProtection
    assert spot.stats()["calls"] == 1


def test_attaching_twice_counts_once_and_detaching_restores(connect: Connect, spot: Simulator) -> None:
    bot = connect({"binance": spot.url}, plain=True)
    before = dict(vars(bot.exchange))
    tidegate.attach(tidegate.attach(bot.exchange, bot="first"))
    bot.publicGetTime()
    tidegate.detach(bot.exchange)
    bot.publicGetTime()
    assert [(seen.name, seen.admitted) for seen in view(spot.url).snapshot().bots] == [("first", 1)]
    assert not [name for name in vars(bot.exchange).keys() - before if "fetch" in name or "tidegate" in name]


def test_a_copy_of_an_exchange_is_attached_in_its_own_right(spot: Simulator) -> None:
    original = tidegate.attach(harness.client("binance", {"binance": spot.url}))
    twin = copy.deepcopy(original)
    twin.publicGetTime()
    assert (admitted(view(spot.url)), original.last_json_response or original.last_http_response) == (1, None)


def test_a_cancel_passes_500_downloads_on_a_pro_exchange() -> None:
    async def scenario(url: str) -> int:
        exchange = tidegate.attach(ccxt.pro.binance({"apiKey": "bot", "secret": harness.SECRET}))
        exchange.urls = harness.client("binance", {"binance": url}).urls
        page = {"symbol": "ETHUSDT", "interval": "1m", "startTime": 1_700_000_000_000, "limit": 1}
        async with exchange:
            order = await exchange.privatePostOrder(BID)
            downloads = [asyncio.create_task(exchange.publicGetKlines(page)) for _ in range(500)]
            await asyncio.sleep(0)
            await exchange.privateDeleteOrder({"symbol": "ETHUSDT", "orderId": order["orderId"]})
            done = sum(download.done() for download in downloads)
            for download in downloads:
                download.cancel()
            await asyncio.wait(downloads)
        return done

    with Simulator("binance", "--delay=100-100") as venue:
        assert asyncio.run(scenario(venue.url)) < 100


def test_a_url_that_points_at_a_gateway_is_charged_once_and_keeps_its_classes(
    connect: Connect, gateway: Gateway, upstreams: dict[str, str]
) -> None:
    bot = connect(gateway.bases("bot"))
    assert raised_by(bot.fapiPrivatePostOrder, BID | {"quantity": 9_000_000}) is ccxt.InsufficientFunds
    ledgers = [view(url, "binance-usdm") for url in (upstreams["binance-usdm"], gateway.url)]
    assert [admitted(ledger) for ledger in ledgers] == [1, 0]


def test_unsigned_reads_go_by_the_gateway_while_it_is_up(connect: Connect, tmp_path: Path) -> None:
    # On a store of its own, the gateway shows which calls it took.
    (tmp_path / "apart").mkdir()
    with (
        Simulator("binance-usdm") as venue,
        Gateway(tmp_path / "apart", {"binance-usdm": venue.url}) as gateway,
    ):
        bases, direct = {"binance-usdm": venue.url}, view(venue.url, "binance-usdm")
        bot = connect(bases, gateway=gateway.url, bot="reader")
        seen, handle = [], bot.exchange.get_exceptions_by_url
        bot.exchange.get_exceptions_by_url = lambda url, how: seen.append(url) or handle(url, how)
        assert raised_by(bot.fapiPublicGetDepth, {"symbol": "NONE"}) is ccxt.BadSymbol
        assert set(seen) == {f"{venue.url}/fapi/v1/depth?symbol=NONE"}
        bot.fapiPrivateGetOpenOrders()
        bots = [bot for ledger in gateway.ask("GET", "/status")["venues"] for bot in ledger["bots"]]
        assert ([(bot["name"], bot["admitted"]) for bot in bots], admitted(direct)) == ([("reader", 1)], 1)

        gateway.kill()
        assert "serverTime" in bot.fapiPublicGetTime()
        assert (admitted(direct), venue.stats()["calls"]) == (2, 3)


def test_a_gateway_to_another_host_is_not_used(connect: Connect, spot: Simulator, tmp_path: Path) -> None:
    with Simulator("binance") as other, Gateway(tmp_path, {"binance": other.url}) as gateway:
        connect({"binance": spot.url}, gateway=gateway.url).publicGetTime()
        assert (spot.stats()["calls"], other.stats()["calls"]) == (1, 0)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"exchange": "binance"}, TypeError),
        ({"exchange": ccxt.binance}, TypeError),
        ({"store": 7}, TypeError),
        ({"bot": ""}, ValueError),
        ({"gateway": "127.0.0.1:8418"}, ValueError),
        ({"max_wait": -1}, ValueError),
    ],
)
def test_a_wrong_argument_is_named_at_once(settings: dict[str, Any], kind: type[Exception]) -> None:
    with pytest.raises(kind, match=next(iter(settings))):
        tidegate.attach(**{"exchange": harness.client("binance", {})} | settings)


def test_a_call_that_need_not_wait_is_signed_once_unless_it_has_a_nonce(
    connect: Connect, spot: Simulator, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("tidegate._ccxt.internals._DRAFT_LASTS_SECONDS", 3600)

    def signings(exchange_id: str, url: str, method: str) -> int:
        bot, signed = connect({exchange_id: url}, exchange_id, plain=True), []
        sign = bot.exchange.sign
        bot.exchange.sign = lambda *arguments: signed.append(1) or sign(*arguments)
        tidegate.attach(bot.exchange)
        getattr(bot, method)()
        return len(signed)

    assert signings("binance", spot.url, "privateGetAccount") == 1
    with Simulator("kraken") as kraken:
        assert signings("kraken", kraken.url, "privatePostBalance") == 2


def test_what_a_users_own_fetch2_changes_is_sent(
    connect: Connect, spot: Simulator, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("tidegate._ccxt.internals._DRAFT_LASTS_SECONDS", 3600)
    bot = connect({"binance": spot.url}, plain=True)
    fetch2 = bot.exchange.fetch2
    bot.exchange.fetch2 = lambda path, api, method, params, *rest: fetch2(
        path, api, method, params | {"symbol": "ETHUSDT"}, *rest
    )
    tidegate.attach(bot.exchange)
    assert bot.publicGetTickerPrice({"symbol": "BTCUSDT"})["symbol"] == "ETHUSDT"
