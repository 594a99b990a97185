"""What real ccxt under the hook can count on at every venue."""

import json
import subprocess
from pathlib import Path

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, binary
from hook.conftest import store  # noqa: F401
from hook.support import Blocking, admitted, view
from journal.markets import MARKETS, market_at
from venue_table import ROWS, TIER_SETTINGS

import tidegate

pytestmark = [pytest.mark.essential]
every_venue = pytest.mark.parametrize("market", [*map(market_at, ROWS)], ids=str)


def unthrottled(market, bases, asynchronous=False):
    exchange = market.exchange(bases, asynchronous)
    exchange.enableRateLimit = False
    return exchange


@every_venue
def test_a_hooked_bot_trades_and_each_of_its_calls_is_listed_and_counted(market):
    Path("tidegate.toml").write_text(TIER_SETTINGS)
    symbol, asynchronous = market.symbol, MARKETS.index(market) % 2 == 0
    with market.simulator() as simulator:
        with Blocking(tidegate.attach(unthrottled(market, simulator.bases, asynchronous))) as bot:
            assert bot.fetch_order_book(symbol)["bids"]
            placed = bot.create_order(symbol, "limit", "buy", 1, 1000)
            assert [order["id"] for order in bot.fetch_open_orders(symbol)] == [placed["id"]]
            bot.cancel_order(placed["id"], symbol)
            assert bot.fetch_open_orders(symbol) == []
        limiters = {
            view(simulator.url, venue)._native.get().ledger(): venue for venue in market.own(simulator.url)
        }
        limiters = [view(simulator.url, venue) for venue in limiters.values()]
        stats = simulator.stats()
        assert (stats["refused"], stats["cancels"], stats["calls"]) == (0, 1, sum(map(admitted, limiters)))
        notices = [notice for limiter in limiters for notice in limiter.snapshot().notices]
        assert [notice.subject for notice in notices if notice.kind == "unlisted_route"] == []


@every_venue
def test_a_breach_pauses_its_pools_and_no_others(market):
    row = market.row
    # The pause must outlast the test, however slow the machine.
    cooldowns = [f'venues.{market.venue}.pools.{pool}.cooldown = "10m"\n' for pool in row.paused]
    Path("tidegate.toml").write_text("".join(cooldowns))
    with market.simulator() as simulator:
        exchange = tidegate.attach(unthrottled(market, simulator.bases))
        simulator.fault(**row.breach)
        with pytest.raises(ccxt.BaseError):
            row.read_balance(exchange)
        pools = view(simulator.url, market.venue).snapshot().pools
        assert {pool.name for pool in pools if pool.paused_for} == set(row.paused)


def priority_of(market, call):
    command = [binary(), "cost", market.venue, call.method, call.target, "--body", call.body, "--json"]
    price = json.loads(subprocess.check_output(command, timeout=TIMEOUT_SECONDS))
    assert price["known"], call
    return price["priority"]


@every_venue
def test_an_entry_a_cancel_and_an_exit_have_their_priorities(market):
    with market.network() as network:
        exchange, symbol = unthrottled(market, network.bases), market.symbol
        network.simulator.set_price("ETH", 3000)
        exchange.create_order(symbol, "limit", "buy", 1, 3010)
        exchange.cancel_order(exchange.create_order(symbol, "limit", "buy", 1, 1000)["id"], symbol)
        closing = {"reduceOnly": True} if market.is_contract else {}
        exchange.create_order(symbol, "market", "sell", 1, market.row.market_price("sell"), closing)
        calls = [call for call in network.calls if call.places or call.cancels][1:]
        assert [priority_of(market, call) for call in calls] == ["order", "cancel", "exit"]
