"""The hook's background search must not disturb the bot whose exchange it borrows."""

import asyncio
import gc
import itertools
import shlex
import subprocess
import weakref

import ccxt
import pytest
from harness import Gateway, Simulator, binary
from hook.support import Blocking, eventually, python
from stream_harness import disturb, trading_client

import tidegate
from tidegate._ccxt.orders.search import Wanted
from tidegate._ccxt.orders.twin import twin_of

from .markets import FUTURES, SPOT, guard, market_at
from .test_holds import is_look_up, sell
from .test_search import LOSE_THE_REPLY, errors, hide_orders, hooked, states
from .test_watch import buy


def lose_a_sell(bot, network, client_id="out"):
    """Returns the fault that hides the order from look-ups."""
    network.add()
    hidden = hide_orders(network)
    with pytest.raises(ccxt.NetworkError):
        sell(bot, clientOrderId=client_id)
    return hidden


def test_a_search_ends_with_its_exchange_and_leaves_nothing_on_the_event_loop():
    with Simulator("binance") as venue:
        printed = python(f"""
            import asyncio, ccxt, logging, tidegate
            from journal.markets import SPOT
            from tidegate._ccxt.orders import background

            logging.getLogger("tidegate").setLevel(logging.CRITICAL)

            async def main():
                async with tidegate.attach(SPOT.exchange("{venue.url}", True)) as bot:
                    await bot.load_markets()
                    await bot.fetch("{venue.url}/_sim/faults", "POST", None, '{{"lose": "reply"}}')
                    try:
                        await bot.create_order(SPOT.symbol, "market", "sell", 1)
                    except ccxt.NetworkError:
                        pass
                    waiting = asyncio.Event()

                    # Closing the session does not end a search that is waiting, as it does for budget.
                    def look_up(*_):
                        waiting.set()
                        yield asyncio.sleep(60)

                    background.look_up = look_up
                    await waiting.wait()
                print(len(asyncio.all_tasks()))

            loop = asyncio.new_event_loop()
            loop.run_until_complete(main())
            loop.close()
        """)
    assert printed == "1"


def test_an_event_loop_that_is_not_running_does_not_hold_up_the_search(caplog):
    """freqtrade has a sync and an async exchange, and runs the event loop only now and then."""
    with SPOT.network() as network, Blocking(hooked(SPOT, network.url, True)) as idle:
        idle.fetch_balance()
        bot = hooked(SPOT, network.url)
        lose_a_sell(bot, network).times = 0
        eventually(lambda: errors(caplog))


def test_a_search_uses_connections_of_its_own_with_the_settings_of_the_bots(caplog):
    """A connection that it left in the bot's pool would be shared by every worker that the bot forks."""
    with SPOT.network() as network:
        lose_a_sell(tidegate.attach(first := SPOT.exchange(network.url), bot="grid"), network).times = 0
        tidegate.detach(first)
        bot, peers = hooked(SPOT, network.url), set()
        pools = bot.session.get_adapter(network.url).poolmanager
        pools.connection_pool_kw["source_address"] = ("127.0.0.1", 0)
        bot.session.hooks["response"] = [
            lambda reply, **_: peers.add(reply.raw._pool.conn_kw.get("source_address"))
        ]
        eventually(lambda: errors(caplog))
        assert (peers, len(pools.pools)) == ({("127.0.0.1", 0)}, 0)


def test_a_search_takes_its_nonces_from_the_bots_own_counter(monkeypatch):
    class Counting(ccxt.kraken):
        last = 1000

        def nonce(self):
            self.last += 1
            return self.last

    monkeypatch.setattr(ccxt, "kraken", Counting)
    market = market_at("kraken")
    with Simulator("kraken") as venue:
        bot = hooked(market, venue.url)
        bot.fetch_balance()
        with twin_of(bot) as twin:
            twin.fetch_balance()
        bot.fetch_balance()
        assert venue.stats()["nonce_errors"] == 0


def test_a_method_that_the_bot_has_wrapped_does_not_make_the_search_its_own(caplog):
    """The bot's own look-up would acknowledge the orphan, and nobody would be told."""
    with SPOT.network() as network:
        bot = SPOT.exchange(network.url)
        fetch_order = bot.fetch_order
        bot.fetch_order = lambda *args: fetch_order(*args)
        lose_a_sell(tidegate.attach(bot, bot="grid"), network).times = 0
        eventually(lambda: errors(caplog) or states() == [])
        assert states() == ["orphan"]


def test_a_search_follows_settings_that_change_after_it_has_loaded_the_markets(caplog):
    with SPOT.network() as network:
        hidden = lose_a_sell(first := hooked(SPOT, network.url), network)
        tidegate.detach(first)
        heir, seen, before = hooked(SPOT, network.url), [], sum(map(is_look_up, network.calls))
        heir.session.hooks["response"] = [lambda reply, **_: seen.append(reply.request.headers["User-Agent"])]
        eventually(lambda: sum(map(is_look_up, network.calls)) > before)
        heir.userAgent = "changed"
        eventually(lambda: "changed" in seen)
        hidden.times = 0
        eventually(lambda: errors(caplog))
        assert sum("exchangeInfo" in call.target for call in network.calls) == 2


def test_an_exchange_that_lacks_the_orders_market_leaves_the_search_to_another(caplog):
    with SPOT.network() as spot, FUTURES.network() as network:
        first = hooked(SPOT, spot.url)
        first.fetch_balance()
        bot = hooked(FUTURES, network.url)
        buy(bot, FUTURES)
        network.add()
        hidden = hide_orders(network)
        with pytest.raises(ccxt.NetworkError):
            sell(bot, FUTURES, reduceOnly=True)
        hidden.times = 0
        eventually(lambda: errors(caplog))


def test_the_search_asks_in_the_orders_market_whatever_the_options_of_its_exchange(caplog):
    """On Bybit, ETHUSDT names a spot market and a contract. A miss in the wrong one would clear the doubt."""
    market = market_at("bybit")
    with Simulator("bybit") as venue:
        bot = hooked(market, venue.url, defaultType="swap")
        bot.create_order("ETHUSDT", "market", "buy", 1)
        venue.fault(method="POST", lose="reply", times=1)
        venue.fault(method="GET", lose="request")
        with pytest.raises(ccxt.NetworkError):
            bot.create_order("ETHUSDT", "market", "sell", 1, None, {"reduceOnly": True})
        tidegate.detach(bot)
        venue.clear_faults()
        heir = hooked(market, venue.url, defaultType="spot")
        eventually(lambda: errors(caplog))
        assert heir.markets is None


def test_a_socket_order_is_searched_for_as_soon_as_its_bot_has_given_up(caplog):
    async def trade(venue):
        async with tidegate.attach(trading_client(SPOT, venue.url)) as bot:
            await bot.create_order_ws(SPOT.symbol, "limit", "buy", 1, 1000)
            disturb(venue, fault="unanswered")
            order = bot.create_order_ws(SPOT.symbol, "limit", "buy", 1, 1001, {"clientOrderId": "late"})
            placing = asyncio.ensure_future(order)
            await asyncio.to_thread(eventually, lambda: len(venue.orders()) == 2)
            placing.cancel()
            await asyncio.to_thread(eventually, lambda: errors(caplog))
            assert "no answer came on its socket" not in guard("show", "late")

    with Simulator("binance") as venue:
        asyncio.run(trade(venue))


def test_only_one_exchange_is_kept_alive_for_a_bot_that_makes_one_for_each_call():
    with SPOT.network() as network:
        made = weakref.WeakSet()
        for client_id in "abc":
            made.add(bot := hooked(SPOT, network.url))
            lose_a_sell(bot, network, client_id)
            bot.create_order(SPOT.symbol, "limit", "buy", 1, 1000)
        del bot
        eventually(lambda: gc.collect() is not None and len(made) == 1)


def test_an_order_that_its_call_is_still_searching_for_through_a_gateway_is_no_orphan(tmp_path, monkeypatch):
    """The gateway cannot know that the call is still going on, and would report what the thread finds."""
    look_up, rounds = Wanted.look_up, itertools.count()

    def late(wanted, *args):
        return (yield from look_up(wanted, *args)) if next(rounds) >= 5 else None

    monkeypatch.setattr(Wanted, "look_up", late)
    with Simulator("binance") as venue, Gateway(tmp_path, {"binance": venue.url}) as gateway:
        bot = hooked(SPOT, gateway.bases("grid")["binance"])
        venue.fault(**LOSE_THE_REPLY)
        assert buy(bot)["status"] == "closed"
        assert "tidegate-search" not in [each["name"] for each in gateway.status("binance")["bots"]]


def test_a_signal_handler_can_cancel_while_the_bot_is_inside_the_hook():
    with Simulator("binance") as venue:
        python(f"""
            import faulthandler, tidegate
            from journal.markets import SPOT
            from tidegate._ccxt.orders import background

            faulthandler.dump_traceback_later(25, exit=True)
            bot = tidegate.attach(SPOT.exchange("{venue.url}"))
            order = bot.create_order(SPOT.symbol, "limit", "buy", 1, 1000)
            with background._searcher.get()._lock:
                bot.cancel_order(order["id"], SPOT.symbol)
        """)


def test_an_amount_that_ccxt_ignores_need_not_be_a_number():
    with Simulator("binance") as venue:
        bot = hooked(SPOT, venue.url)
        assert bot.create_order(SPOT.symbol, "market", "buy", "all", None, {"quoteOrderQty": 3000})["id"]


def test_the_command_in_each_orphans_message_works_when_pasted(tmp_path, caplog):
    """The store is not the default one, two accounts use one client id, and another looks like a flag."""
    store = f"sqlite:{tmp_path / 'my store'}"
    with Simulator("binance") as venue:
        bots = []
        for key, client_id in ("one", "out"), ("two", "out"), ("three", "-7"):
            bots.append(bot := tidegate.attach(SPOT.exchange(venue.url), store))
            bot.apiKey = key
            venue.fault(**LOSE_THE_REPLY)
            with pytest.raises(ccxt.NetworkError):
                order = {"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": 1}
                bot.privatePostOrder(order | {"newClientOrderId": client_id})
        eventually(lambda: len(errors(caplog)) == 3)
    for message in errors(caplog):
        command = message.partition("Then run: tidegate ")[2]
        key = shlex.split(command)[2]
        assert f"guard resolve {key} --as placed" in guard("show", key, "--store", store)
        subprocess.run([binary(), *shlex.split(command)], check=True)
    assert guard("list", "--store", store).startswith("Nothing")
