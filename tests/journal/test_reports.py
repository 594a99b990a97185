"""Lists of orders and fills, cancels and stream events all settle an order whose reply was lost."""

import asyncio
import contextlib
import json
import re
from unittest import mock

import ccxt
import pytest
from harness import Gateway
from hook.support import eventually
from stream_harness import OrderWatcher, trading_client

import tidegate

from .markets import guard, markets_with

RESTS, FILLS = 2000, 3010


def states():
    """The state of each entry in `tidegate guard list`, by its order's quantity."""
    entries = json.loads(guard("list", "--json"))["entries"]
    return {int(entry["order"].split()[1]): entry["state"] for entry in entries}


async def assert_states(expected):
    await asyncio.to_thread(eventually, lambda: states() == expected)


@contextlib.contextmanager
def simulator_for(market):
    with market.simulator() as simulator:
        simulator.set_price("ETH", 3000)
        yield simulator


@contextlib.contextmanager
def without_client_ids(bot):
    """Keeps out the client id that ccxt makes up on Binance and OKX, and a null one on Bitvavo."""

    def encode_without_nulls(body):
        return json.dumps({name: value for name, value in body.items() if value is not None})

    def encode(body):
        return re.sub(r'"clOrdId": "\w+"', '"clOrdId": ""', json.dumps(body))

    with contextlib.ExitStack() as patches:
        if bot.id == "okx":
            patches.enter_context(mock.patch.object(bot, "json", encode))
        elif bot.id == "bitvavo":
            patches.enter_context(mock.patch.object(bot, "json", encode_without_nulls))
        elif bot.id.startswith("binance"):
            patches.enter_context(mock.patch.object(bot, "generate_client_order_id", return_value=""))
        yield


async def lose_two(simulator, bot, market, side, amounts, price, **params):
    """Places an order with a client id and one without, and loses both replies.

    Each order of a test has another amount, so that none is a copy of another.
    """
    for amount, client_id in zip(amounts, (market.row.client_id(f"id{amounts[0]}"), None), strict=True):
        simulator.fault(**market.row.placement, lose="reply", times=1)
        with (
            pytest.raises(ccxt.NetworkError),
            contextlib.nullcontext() if client_id else without_client_ids(bot),
        ):
            # A `clientOrderId` of None keeps the hook from adding one.
            named = {market.row.client_id_param if client_id else "clientOrderId": client_id}
            await bot.create_order(market.symbol, "limit", side, amount, price, params | named)
        placed = simulator.orders()[-1]
        given_id = "" if not client_id and market.row.is_made_up(placed["client_id"]) else placed["client_id"]
        assert (placed["quantity"], given_id) == (amount, client_id or "")


@pytest.mark.parametrize("market", markets_with("watch", "base_url", "order_events"), ids=str)
def test_each_kind_of_report_settles_a_doubt_at_the_gateway(market, tmp_path):
    async def trade(simulator, bot):
        await lose_two(simulator, bot, market, "buy", (1, 2), RESTS)
        await lose_two(simulator, bot, market, "buy", (3, 4), FILLS)
        await assert_states(dict.fromkeys((1, 2, 3, 4), "in_doubt"))

        listed = await bot.fetch_open_orders(market.symbol)
        await assert_states({1: "orphan", 2: "orphan", 3: "in_doubt", 4: "in_doubt"})
        await bot.fetch_my_trades(market.symbol)
        await assert_states(dict.fromkeys((1, 2, 3, 4), "orphan"))
        for order in listed:
            await bot.cancel_order(order["id"], market.symbol)
        await assert_states({3: "orphan", 4: "orphan"})

        if not market.row.has("routed_streams"):
            return
        async with OrderWatcher(bot, market.symbol, simulator):
            # An order that gets its reply keeps the route's breaker closed, and is not taken for a lost one.
            await bot.create_order(market.symbol, "limit", "buy", 6, RESTS)
            await lose_two(simulator, bot, market, "buy", (5, 6), RESTS)
            await assert_states(dict.fromkeys((3, 4, 5, 6), "orphan"))

    with simulator_for(market) as simulator, Gateway(tmp_path, simulator.bases) as gateway:
        bot = trading_client(market, gateway.bases(market.bot))
        asyncio.run(closing(bot, trade(simulator, bot)))


@pytest.mark.parametrize("market", markets_with("watch", "hooked_order_events"), ids=str)
def test_a_stream_event_shows_the_hook_an_order_that_its_searches_miss(market):
    async def trade(simulator, bot):
        await bot.create_order(market.symbol, "limit", "buy", 9, FILLS)
        async with OrderWatcher(bot, market.symbol, simulator):
            simulator.fault(lag_ms=600_000)
            # The hook searches only briefly for an exit.
            params = {"reduceOnly": True} if ":" in market.symbol else {}
            await lose_two(simulator, bot, market, "sell", (1, 2), 4000, **params)
            await assert_states({1: "orphan", 2: "orphan"})

    with simulator_for(market) as simulator:
        bot = tidegate.attach(trading_client(market, simulator.bases))
        asyncio.run(closing(bot, trade(simulator, bot)))


async def closing(bot, trade):
    async with bot:
        await bot.load_markets()
        await trade
