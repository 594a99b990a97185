"""Real ccxt.pro, under the hook and through the gateway, and `Feed`, against the simulators."""

import asyncio
import contextlib
import copy
import json
import threading
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import ccxt
import ccxt.pro
import pytest
from harness import TIMEOUT_SECONDS, Gateway, Simulator
from stream_harness import disturb, pro_client, streams

import tidegate

from .support import SPOT_ONLY, eventually, python, view

RATE_LIMITS = (ccxt.RateLimitExceeded, ccxt.DDoSProtection)
# Each venue's class in ccxt, and a market there.
CLIENTS = {
    "binance": ("binance", "ETH/USDT"),
    "binance-usdm": ("binanceusdm", "ETH/USDT:USDT"),
    "okx": ("okx", "ETH/USDT"),
    "bybit": ("bybit", "ETH/USDT:USDT"),
    "bitget": ("bitget", "ETH/USDT"),
    "kraken": ("kraken", "ETH/USD"),
    "kraken-futures": ("krakenfutures", "ETH/USD:USD"),
}
OPTIONS = {
    "binance": SPOT_ONLY,
    "binance-usdm": {"options": {"fetchCurrencies": False}},
    # A socket order is signed before it waits, and 5 s leave a busy machine little to spare.
    "bybit": {"options": {"recvWindow": 30_000}},
}
TRADES = {"method": "SUBSCRIBE", "params": ["btcusdt@trade"], "id": 1}


@pytest.fixture(params=["hook", "gateway"])
def frontend(request):
    return request.param


@contextlib.contextmanager
def connected(frontend, venue, folder):
    """A simulator, and a ccxt.pro exchange that reaches it by this frontend, or with "neither" unguarded."""
    with contextlib.ExitStack() as running:
        simulator = running.enter_context(Simulator(venue))
        bases = {venue: simulator.url}
        if frontend == "gateway":
            bases = running.enter_context(Gateway(folder, bases)).bases("bot")
        config = {"enableRateLimit": False, **OPTIONS.get(venue, {})}
        exchange = pro_client(CLIENTS[venue][0], bases, config=config)
        yield simulator, tidegate.attach(exchange) if frontend == "hook" else exchange


def drive(exchange, work):
    async def driven():
        async with exchange:
            await exchange.load_markets()
            return await asyncio.wait_for(work(), TIMEOUT_SECONDS)

    return asyncio.run(driven())


def all_at_once(calls):
    return asyncio.gather(*calls, return_exceptions=True)


def used(simulator, venue, pool):
    return sum(one.used + one.held for one in view(simulator.url, venue).snapshot().pools if one.name == pool)


@pytest.mark.parametrize(
    ("frontend", "venue"),
    [
        ("hook", "binance-usdm"),
        ("hook", "bitget"),
        ("hook", "kraken-futures"),
        ("gateway", "bybit"),
        ("gateway", "kraken"),
    ],
)
def test_ccxt_pro_gets_trades_and_its_dial_is_charged_once(frontend, venue, tmp_path):
    with connected(frontend, venue, tmp_path) as (simulator, exchange):
        symbol = CLIENTS[venue][1]
        trades = drive(exchange, lambda: exchange.watch_trades(symbol))
        assert trades[0]["symbol"] == symbol
        eventually(lambda: used(simulator, venue, "dials") == 1)
        assert (streams(simulator)["dials"], streams(simulator)["refused"]) == (1, 0)


@pytest.mark.parametrize("frontend", ["hook", "gateway", "neither"])
def test_a_burst_of_subscriptions_that_costs_the_connection_unguarded_is_paced(frontend, tmp_path):
    with connected(frontend, "binance", tmp_path) as (simulator, exchange):
        exchange.options["streamLimits"]["spot"] = 1
        results = drive(exchange, lambda: all_at_once(map(exchange.watch_trades, exchange.symbols[:9])))
        failed = [result for result in results if isinstance(result, Exception)]
        assert (bool(failed), streams(simulator)["disconnects"]) == (
            frontend == "neither",
            frontend == "neither",
        )


@pytest.mark.parametrize(
    ("frontend", "venue", "orders"), [("hook", "okx", 70), ("gateway", "okx", 70), ("hook", "bybit", 16)]
)
def test_rest_and_socket_orders_share_one_budget_with_no_refusal(frontend, venue, orders, tmp_path):
    with connected(frontend, venue, tmp_path) as (simulator, exchange):
        ways = [exchange.create_order, exchange.create_order_ws] * (orders // 2)
        bid = (CLIENTS[venue][1], "limit", "buy", 0.01)
        placed = drive(
            exchange, lambda: asyncio.gather(*(place(*bid, 1000 + n) for n, place in enumerate(ways)))
        )
        assert len({order["id"] for order in placed}) == orders
        assert (simulator.stats()["refused"], streams(simulator)["refused"]) == (0, 0)


def test_a_kraken_token_spends_its_keys_counter_and_a_cancel_is_priced_by_its_pair(frontend, tmp_path):
    with connected(frontend, "kraken", tmp_path) as (simulator, exchange):

        async def trade():
            bid = ("ETH/USD", "limit", "buy", 0.01, 1000)
            orders = [await exchange.create_order(*bid), await exchange.create_order_ws(*bid)]
            for order in orders:
                await exchange.cancel_order_ws(order["id"])

        drive(exchange, trade)
        eventually(lambda: used(simulator, "kraken", "engine") > 10)
        engines = [pool for pool in view(simulator.url, "kraken").snapshot().pools if pool.name == "engine"]
        assert [pool.scope.split()[-1] for pool in engines] == ["pair=ETHUSD"]
        assert simulator.stats()["cancels"] == 2


def test_a_socket_order_with_no_budget_raises_what_the_venues_refusal_would(frontend, tmp_path):
    # A fixed window would end at midnight.
    (tmp_path / "tidegate.toml").write_text("[venues.binance.pools.orders_1d]\nlimit = 2\nshape = 'sliding'")
    with connected(frontend, "binance", tmp_path) as (simulator, exchange):

        async def trade():
            bid = ("ETH/USDT", "limit", "buy", 0.01, 1000)
            await exchange.create_order(*bid)
            order = await exchange.create_order_ws(*bid)
            with pytest.raises(RATE_LIMITS, match=r"Tidegate did not send.*orders_1d"):
                await exchange.create_order_ws(*bid)
            return await exchange.cancel_order_ws(order["id"], "ETH/USDT")

        assert drive(exchange, trade)["status"] == "canceled"
        assert streams(simulator)["messages"] == 2


@pytest.mark.parametrize(
    ("frontend", "venue"), [("hook", "binance"), ("hook", "okx"), ("gateway", "bybit"), ("gateway", "kraken")]
)
@pytest.mark.usefixtures("brief_searches")
def test_an_order_whose_answer_is_lost_with_the_socket_is_not_placed_twice(frontend, venue, tmp_path):
    with connected(frontend, venue, tmp_path) as (simulator, exchange):

        async def trade():
            symbol = CLIENTS[venue][1]
            for _ in range(2):
                await exchange.create_order_ws(symbol, "limit", "buy", 0.01, 1000)
            disturb(simulator, fault="unanswered")
            calls = simulator.stats()["calls"]
            placing = asyncio.ensure_future(exchange.create_order_ws(symbol, "limit", "buy", 0.01, 1000))
            await asyncio.to_thread(eventually, lambda: simulator.stats()["calls"] > calls)
            simulator.fault(method="GET", status=502)
            disturb(simulator, fault="cut")
            with pytest.raises(ccxt.NetworkError):
                await placing

            simulator.clear_faults()
            disturb(simulator, fault="none")
            with pytest.raises(ccxt.BaseError, match="this order was NOT sent"):
                await exchange.create_order_ws(symbol, "limit", "buy", 0.01, 1000)
            if frontend == "hook":
                with pytest.raises(ccxt.NetworkError, match="this order was NOT sent"):
                    await exchange.create_order(symbol, "limit", "buy", 0.01, 1000)
            await exchange.create_order_ws(symbol, "limit", "buy", 0.02, 1000)
            return await exchange.fetch_open_orders(symbol)

        assert len(drive(exchange, trade)) == 4


@pytest.mark.usefixtures("brief_searches")
def test_a_copy_is_held_when_its_bot_has_given_up_on_an_answer_that_is_still_out(tmp_path):
    with connected("hook", "binance", tmp_path) as (simulator, exchange):

        async def trade():
            bid = ("ETH/USDT", "limit", "buy", 0.01, 1000)
            await exchange.create_order_ws(*bid)
            disturb(simulator, fault="unanswered")
            calls = simulator.stats()["calls"]
            placing = asyncio.ensure_future(exchange.create_order_ws(*bid))
            await asyncio.to_thread(eventually, lambda: simulator.stats()["calls"] > calls)
            placing.cancel()
            await asyncio.wait([placing])
            with pytest.raises(ccxt.NetworkError, match="this order was NOT sent"):
                await exchange.create_order(*bid)
            return await exchange.fetch_open_orders("ETH/USDT")

        assert len(drive(exchange, trade)) == 2


def test_okx_orders_of_one_millisecond_are_all_sent_whatever_digits_ccxt_draws():
    with Simulator("okx") as simulator:
        exchange = pro_client("okx", {"okx": simulator.url})
        del exchange.request_id
        tidegate.attach(exchange)

        async def trade():
            now = exchange.milliseconds()
            exchange.milliseconds, exchange.rand_number = lambda: now, lambda size: 7
            bid = ("ETH/USDT", "limit", "buy", 0.01)
            return await asyncio.gather(*(exchange.create_order_ws(*bid, 1000 + n) for n in range(3)))

        assert len({order["id"] for order in drive(exchange, trade)}) == 3
        tidegate.detach(exchange)
        assert exchange.request_id() == exchange.request_id()


def test_a_socket_order_whose_caller_gives_up_while_it_waits_is_never_sent(tmp_path):
    with connected("hook", "okx", tmp_path) as (simulator, exchange):

        async def trade():
            limiter = view(simulator.url, "okx")
            await exchange.authenticate()
            limiter.report(api_key="bot", verdict="rate_limited", retry_after=20)
            limiter.flush()
            placing = asyncio.ensure_future(exchange.create_order_ws("ETH/USDT", "limit", "buy", 0.01, 1000))
            await asyncio.to_thread(eventually, lambda: limiter.snapshot().waiting == 1)
            placing.cancel()
            await asyncio.to_thread(eventually, lambda: limiter.snapshot().waiting == 0)
            limiter.resume()
            await exchange.create_order_ws("ETH/USDT", "limit", "buy", 0.02, 1000)
            return await exchange.fetch_open_orders("ETH/USDT")

        assert [order["amount"] for order in drive(exchange, trade)] == [0.02]


def test_bots_that_dial_at_once_share_the_budget_and_one_that_is_closed_meanwhile_never_dials():
    async def watch(simulator):
        bots = [tidegate.attach(pro_client("okx", {"okx": simulator.url}, keys=False)) for _ in range(8)]
        async with contextlib.AsyncExitStack() as running:
            markets = await bots[0].load_markets()
            for bot in bots:
                (await running.enter_async_context(bot)).set_markets(markets)
            await asyncio.gather(*(bot.watch_trades("ETH/USDT") for bot in bots[:-1]))

            limiter = view(simulator.url, "okx")
            limiter.report(verdict="banned", retry_after=200)
            limiter.flush()
            last = asyncio.ensure_future(bots[-1].watch_trades("ETH/USDT"))
            await asyncio.to_thread(eventually, lambda: limiter.snapshot().waiting == 1)
            await bots[-1].close()
            await all_at_once([last])
            await asyncio.to_thread(eventually, lambda: limiter.snapshot().waiting == 0)

    with Simulator("okx") as simulator:
        asyncio.run(asyncio.wait_for(watch(simulator), TIMEOUT_SECONDS))
        assert (streams(simulator)["dials"], streams(simulator)["refused"]) == (7, 0)


def test_a_refused_handshake_pauses_dials_so_that_the_next_try_stays_at_home(tmp_path):
    with connected("hook", "kraken", tmp_path) as (simulator, exchange):
        handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "x"}

        async def watch():
            # Someone else on this address has used up the dials.
            for _ in range(150):
                (await exchange.session.get(f"{simulator.url}/v2", headers=handshake)).close()
            with pytest.raises(ccxt.NetworkError, match="429"):
                await exchange.watch_trades("ETH/USD")
            with pytest.raises(ccxt.RateLimitExceeded, match="`dials` is paused") as raised:
                await exchange.watch_trades("ETH/USD")
            return raised.value.__cause__

        assert drive(exchange, watch).retry_after > 500
        assert streams(simulator)["dials"] == 151


def test_an_attached_exchange_that_is_pointed_at_a_gateway_is_charged_once(tmp_path):
    with connected("gateway", "binance", tmp_path) as (simulator, exchange):
        drive(tidegate.attach(exchange), lambda: exchange.watch_trades("ETH/USDT"))
        ledgers = {pool.scope for pool in view(exchange.urls["api"]["public"]).snapshot().pools}
        eventually(lambda: used(simulator, "binance", "dials") == 1)
        assert ledgers == {""}


@pytest.mark.parametrize(
    ("name", "url", "ledger"),
    [
        ("binance", "wss://stream.binance.com:9443/ws/0", "binance"),
        ("binance", "wss://fstream.binance.com/market/ws/0", "binance-futures"),
        ("binance", "wss://ws-api.testnet.binance.vision/ws-api/v3", "binance@testnet"),
        ("binance", "wss://testnet.binancefuture.com/ws-dapi/v1", "binance-futures@testnet"),
        ("binance", "wss://nbstream.binance.com/equity/ws", None),
        ("binanceus", "wss://stream.binance.us:9443/ws/0", "binance-us"),
        ("okx", "wss://ws.okx.com:443/ws/v5/private", "okx"),
        ("okx", "wss://ws.okx.com:8443/ws/v5/public", "okx"),
        ("bybit", "wss://stream-demo.bybit.com/v5/private", "bybit@demo"),
        ("bitget", "wss://ws.bitget.com/v3/ws/public", "bitget"),
        ("kraken", "wss://ws-auth.kraken.com/v2", "kraken"),
        ("krakenfutures", "wss://futures.kraken.com/ws/v1", "kraken-futures"),
    ],
)
def test_a_stock_stream_url_belongs_to_the_ledger_of_its_rest_host(name, url, ledger):
    exchange = tidegate.attach(getattr(ccxt.pro, name)())
    limiter, *_ = exchange._tidegate_hook.settings.router.route_stream(exchange, SimpleNamespace(url=url))
    assert (limiter and limiter.ledger()) == ledger


def test_a_copy_has_a_hook_of_its_own_and_detaching_takes_it_off():
    exchange = tidegate.attach(pro_client("binance", {}))
    twin = copy.deepcopy(exchange)
    assert twin.client._hook.exchange is twin
    tidegate.detach(exchange)
    assert "client" not in vars(exchange)


def test_a_feed_fails_over_and_back_and_tells_each_break(caplog):
    async def read(primary, secondary):
        sources = [tidegate.Source(view(one.url), "/ws/SECRET", TRADES) for one in (primary, secondary)]
        story, faults = [], ["silent", "none"]
        async with tidegate.Feed(*sources, silence=5, return_after=0.5) as feed:
            async for event in feed:
                if event.kind in ("gap", "switch", "live"):
                    story.append(f"{event.source} {event.cause or event.kind}")
                elif event.kind == "message" and story[-1].endswith("live"):
                    story.append(json.loads(event.data)["s"])
                    if not faults:
                        return story
                    disturb(primary, fault=faults.pop(0))

    with Simulator("binance") as primary, Simulator("binance") as secondary:
        assert asyncio.run(asyncio.wait_for(read(primary, secondary), TIMEOUT_SECONDS)) == [
            *("primary live", "BTCUSDT", "primary silent"),
            *("secondary switch", "secondary live", "BTCUSDT", "secondary returning"),
            *("primary switch", "primary live", "BTCUSDT"),
        ]
    assert "primary has failed: nothing has come for 5s" in caplog.text
    assert "SECRET" not in caplog.text


def test_a_feed_logs_in_on_the_readers_thread_and_another_thread_can_close_it():
    def login():
        threads.append(threading.current_thread())
        expires = int(time.time() * 1000) + 60_000
        signature = ccxt.Exchange.hmac(f"GET/realtime{expires}".encode(), b"sim-secret")
        return {"op": "auth", "args": ["ann", expires, signature]}

    threads, kinds = [], []
    with Simulator("bybit") as simulator:
        disturb(simulator, rate=0)
        url = f"ws://{urlsplit(simulator.url).netloc}/v5/private"
        subscriptions = [{"op": "subscribe", "args": ["order"]}, '{"op":"nonsense"}']
        feed = tidegate.Feed(tidegate.Source(view(simulator.url, "bybit"), url, subscriptions, login=login))
        for event in feed:
            kinds.append(event.kind)
            if event.kind == "rejected":
                assert feed.live == "primary"
                threading.Timer(0.05, feed.close).start()
        assert (kinds, threads) == (["live", "restored", "rejected"], [threading.current_thread()])
        eventually(lambda: streams(simulator)["open"] == 0)


def test_a_feed_says_what_is_wrong_with_its_arguments(spot):
    source = tidegate.Source(view(spot.url), "/ws")
    for make, kind, named in [
        (lambda: tidegate.Feed("/ws"), TypeError, "primary must be Source"),
        (lambda: tidegate.Feed(tidegate.Source("binance", "/ws")), TypeError, "limiter must be Limiter"),
        (lambda: tidegate.Feed(tidegate.Source(source.limiter, "/ws", [1])), TypeError, "a message must be"),
        (lambda: tidegate.Feed(tidegate.Source(source.limiter, "ws")), ValueError, "a path such as /ws"),
        (lambda: tidegate.Feed(source, silence=-1), ValueError, "silence"),
        (lambda: tidegate.Feed(source, backlog=-1), ValueError, "backlog"),
    ]:
        with pytest.raises(kind, match=named):
            make()


def test_a_process_with_a_running_feed_can_fork_and_exit(spot):
    code = f"""
        import os, tidegate
        limiter = tidegate.Limiter("binance", upstream="{spot.url}")
        def first_message():
            feed = tidegate.Feed(tidegate.Source(limiter, "/ws/btcusdt@trade"))
            return feed, next(event for event in feed if event.kind == "message")
        running = first_message()
        if os.fork() == 0:
            print("child", first_message()[1].source)
        else:
            print("parent", os.wait()[1])
    """
    assert python(code).splitlines() == ["child primary", "parent 0"]
