"""The order watch never keeps a bot in a position, and holds only the bot that lost a reply."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, Gateway, pybit_client
from hook.support import Blocking, eventually, python, view
from pybit.exceptions import FailedRequestError

import tidegate

from .markets import FUTURES, SPOT, guard, market_at
from .test_close_calls import locked_journal
from .test_watch import HELD, NOT_FOUND, TRY_LATER, buy, in_doubt

pytestmark = pytest.mark.usefixtures("brief_searches")

BAD_GATEWAY = (502, "<html>Bad Gateway</html>")
BYBIT, KRAKEN = market_at("bybit"), market_at("kraken")


def is_look_up(call):
    return "origClientOrderId" in call.target


def sell(exchange, market=SPOT, **params):
    return exchange.create_order(market.symbol, "market", "sell", 1, None, params)


def sends(network):
    return sum(call.places for call in network.calls)


@pytest.fixture(params=["gateway", "hook"])
def bots(request, tmp_path):
    """Gives a market's network, and a function that makes a bot of that name on the one account."""
    with contextlib.ExitStack() as stack:

        def open_market(market):
            network = stack.enter_context(market.network())
            if request.param == "hook":
                return network, lambda name="bot", **options: tidegate.attach(
                    market.exchange(network.url, **options), bot=name
                )
            gateway = stack.enter_context(Gateway(tmp_path, {market.venue: network.url}))
            return network, lambda name="bot", **options: market.exchange(
                gateway.bases(name)[market.venue], **options
            )

        yield open_market


@pytest.mark.parametrize("retries", [0, 3])
def test_the_copy_of_a_reduce_only_order_goes_by_hand_or_by_ccxts_retry(bots, retries, caplog):
    network, make = bots(FUTURES)
    bot = make(maxRetriesOnFailure=retries)
    buy(bot, FUTURES)
    network.add(executes=False, answer=BAD_GATEWAY)
    if not retries:
        with pytest.raises(ccxt.NetworkError):
            sell(bot, FUTURES, reduceOnly=True, clientOrderId="stop")
    assert sell(bot, FUTURES, reduceOnly=True, clientOrderId="stop")["status"] == "closed"
    assert (sends(network), "is held" in caplog.text) == (3, False)


@pytest.mark.parametrize("retries", [0, 3])
def test_the_copy_of_another_exit_waits_and_is_then_sent_with_no_error(bots, retries):
    network, make = bots(SPOT)
    bot = make(maxRetriesOnFailure=retries)
    network.add(executes=False, answer=BAD_GATEWAY, times=max(1, retries))
    if not retries:
        with pytest.raises(ccxt.NetworkError):
            sell(bot, clientOrderId="out")
    assert (sell(bot, clientOrderId="out")["status"], len(network.placed)) == ("closed", 1)


def test_a_futures_close_without_reduce_only_goes_soon_after_the_first_has_expired(bots):
    network, make = bots(FUTURES)
    bot = make(recvWindow=3000)
    buy(bot, FUTURES)
    network.add(executes=False, answer=BAD_GATEWAY)
    with pytest.raises(ccxt.NetworkError):
        sell(bot, FUTURES)
    with pytest.raises(TRY_LATER, match=HELD) as refusal:
        sell(bot, FUTURES)
    cause = refusal.value.__cause__
    wait = cause.retry_after if cause else int(bot.last_response_headers["retry-after"])
    assert wait <= 6
    time.sleep(wait + 0.05)
    sell(bot, FUTURES)
    assert (len(network.placed), bot.fetch_positions([FUTURES.symbol])) == (2, [])
    assert view(network.url, FUTURES.venue).snapshot().refusals == {"in_doubt": 1}


def test_a_bot_is_not_held_for_another_bots_lost_request_nor_for_a_slow_reply(bots):
    network, make = bots(SPOT)
    ann, bob, also_bob = make("ann"), make("bob"), make("bob")
    network.add(executes=False, answer=BAD_GATEWAY)
    with pytest.raises(ccxt.NetworkError):
        buy(ann)
    buy(bob)

    slow = network.add(hangs=True, answer=(200, '{"symbol":"ETHUSDT","orderId":1,"status":"NEW"}'))
    with ThreadPoolExecutor() as threads:
        first = threads.submit(buy, bob)
        assert slow.met.wait(TIMEOUT_SECONDS)
        time.sleep(2.5)
        buy(also_bob)
        slow.release.set()
        assert first.result()["status"] == "open"
    # The name is what counts, so a restart does not free the bot that lost its request.
    with pytest.raises(TRY_LATER, match=HELD):
        buy(make("ann"))


def test_an_exit_passes_a_journal_that_a_frozen_neighbour_keeps_locked(bots):
    network, make = bots(FUTURES)
    bot = make()
    buy(bot, FUTURES, 9)
    with locked_journal():
        network.add(executes=False, answer=BAD_GATEWAY)
        with pytest.raises(ccxt.NetworkError):
            sell(bot, FUTURES, reduceOnly=True, clientOrderId="lost")
        for params in {"reduceOnly": True}, {}:
            assert sell(bot, FUTURES, **params)["status"] == "closed"
    # What could not be written then is written afterwards.
    eventually(lambda: [case["id"] for case in in_doubt()] == ["lost"])


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_held_copy_is_not_sent_if_the_hook_finds_the_first_meanwhile(asynchronous):
    with SPOT.network() as network:
        exchange = tidegate.attach(SPOT.exchange(network.url, asynchronous, maxRetriesOnFailure=1))
        network.add()
        network.add(applies=is_look_up, answer=NOT_FOUND)
        with Blocking(exchange) as bot:
            order = bot.create_order(SPOT.symbol, "limit", "sell", 1, 9000)
        assert (order["status"], len(network.placed)) == ("open", 1)
        eventually(lambda: in_doubt() == [])


def kraken_searches(network):
    return [call.target.rpartition("/")[2] for call in network.calls if call.target.endswith("Orders")]


@pytest.mark.parametrize("retries", [0, 1])
def test_a_costly_search_is_made_once_for_a_lost_order_even_while_its_copy_is_held(retries, caplog):
    with KRAKEN.network() as network:
        bot = tidegate.attach(KRAKEN.exchange(network.url, maxRetriesOnFailure=retries))
        network.add(executes=False, answer=BAD_GATEWAY)
        if not retries:
            with pytest.raises(ccxt.NetworkError):
                sell(bot, KRAKEN)
        sell(bot, KRAKEN)
        assert ("is held" in caplog.text, len(network.placed)) == (True, 1)
        assert kraken_searches(network) == ["OpenOrders", "ClosedOrders"]


def test_a_costly_search_that_got_no_answer_is_made_again_for_a_held_copy():
    with KRAKEN.network() as network:
        bot = tidegate.attach(KRAKEN.exchange(network.url))
        network.add(answer=BAD_GATEWAY)
        network.add(applies=lambda call: call.target.endswith("ClosedOrders"), answer=BAD_GATEWAY)
        with pytest.raises(ccxt.NetworkError):
            sell(bot, KRAKEN)
        assert (sell(bot, KRAKEN)["status"], len(network.placed)) == ("closed", 1)


def test_ccxts_retry_never_sends_an_entry_again():
    with SPOT.network() as network:
        bot = tidegate.attach(SPOT.exchange(network.url, maxRetriesOnFailure=3))
        network.add(executes=False, answer=BAD_GATEWAY)
        with pytest.raises(ccxt.ExchangeNotAvailable):
            buy(bot)
        assert sends(network) == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_look_ups_that_hang_do_not_keep_the_bot_from_its_next_try(asynchronous):
    with FUTURES.network() as network:
        exchange = tidegate.attach(FUTURES.exchange(network.url, asynchronous))
        exchange.timeout = timeout = 2000 * TIMEOUT_SECONDS
        network.add(applies=is_look_up, hangs=True, times=9)
        with Blocking(exchange) as bot:
            buy(bot, FUTURES)
            network.add(executes=False, answer=BAD_GATEWAY)
            began = time.monotonic()
            with pytest.raises(ccxt.ExchangeNotAvailable):
                sell(bot, FUTURES)
        # Left to itself the look-up would have hung for all of this time.
        assert time.monotonic() - began < TIMEOUT_SECONDS / 2
        assert exchange.timeout == timeout


def test_with_most_calls_failing_every_try_at_an_exit_is_sent_and_few_are_looked_up():
    with FUTURES.network() as network:
        bot, dice = tidegate.attach(FUTURES.exchange(network.url)), random.Random(1)
        buy(bot, FUTURES, 99)
        network.add(applies=lambda _: dice.random() < 0.7, executes=False, answer=BAD_GATEWAY, times=999)
        for _ in range(60):
            with contextlib.suppress(ccxt.ExchangeNotAvailable):
                sell(bot, FUTURES, reduceOnly=True)
        assert sends(network) == 1 + 60
        assert sum(map(is_look_up, network.calls)) <= len(network.placed)


def test_pybit_takes_the_gateways_answer_for_a_failed_request_and_does_not_send_again(tmp_path):
    with BYBIT.network() as network, Gateway(tmp_path, {"bybit": network.url}) as gateway:
        bot = pybit_client(gateway.bases("bot"))
        network.add()
        for status in 504, 409:
            with pytest.raises(FailedRequestError) as failure:
                bot.place_order(category="spot", symbol="ETHUSDT", side="Buy", orderType="Market", qty="100")
            assert failure.value.status_code == status
        assert sends(network) == 1


def test_a_burst_of_orders_takes_few_threads_and_leaves_none_in_doubt_at_exit():
    with SPOT.network() as network:
        printed = python(f"""
            import asyncio, os, tidegate
            from journal.markets import SPOT

            async def trade():
                async with tidegate.attach(SPOT.exchange("{network.url}", True)) as exchange:
                    place = lambda side: exchange.create_order("ETH/USDT", "market", side, 0.01)
                    await place("buy")
                    threads = [len(os.listdir("/proc/self/task"))]
                    orders = asyncio.gather(*map(place, ["buy", "sell"] * 40))
                    while not orders.done():
                        threads.append(len(os.listdir("/proc/self/task")))
                        await asyncio.sleep(0.001)
                    print(len(orders.result()), max(threads) - threads[0])

            asyncio.run(trade())
        """)
    placed, more_threads = map(int, printed.split())
    assert (placed, more_threads <= 12) == (80, True)
    assert '"entries": []' in guard("list", "--all", "--json")


def test_a_forked_child_is_watched_and_outlasts_a_locked_journal():
    with SPOT.network() as network:
        printed = python(f"""
            import os, tidegate
            from journal.markets import SPOT
            from journal.test_close_calls import locked_journal

            bot = tidegate.attach(SPOT.exchange("{network.url}"))
            bot.create_order("ETH/USDT", "market", "buy", 1)
            if os.fork() == 0:
                with locked_journal():
                    sells = [bot.create_order("ETH/USDT", "market", "sell", 0.1) for _ in range(3)]
                print(*(order["status"] for order in sells), flush=True)
                os._exit(0)
            os.wait()
        """)
    assert printed == "closed closed closed"


def test_orders_gives_a_lost_exit_back_as_pending_though_its_look_up_hangs():
    with FUTURES.network() as network:
        exchange = FUTURES.exchange(network.url)
        exchange.timeout = 2000 * TIMEOUT_SECONDS
        with tidegate.Orders(exchange, reconcile_every=None) as orders:
            orders.place("open", FUTURES.symbol, "buy", "market", "1")
            network.add(executes=False, answer=BAD_GATEWAY)
            network.add(applies=is_look_up, hangs=True, times=9)
            began = time.monotonic()
            states = [
                orders.place(name, FUTURES.symbol, "sell", "market", "1", reduce_only=True).state
                for name in ("close", "close-again")
            ]
        assert states == ["pending", "filled"]
        assert time.monotonic() - began < TIMEOUT_SECONDS / 2
