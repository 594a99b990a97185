"""A slice of the storm on real sockets, and what it has found."""

import asyncio
import json

import ccxt
import harness
import pytest
import storm
from journal.markets import SPOT

import tidegate
from tidegate._ccxt.routing import router_for

# On SQLite, a machine that is busy for long enough is an outage of the store.
OKX_ON_REDIS = 13


def test_three_frontends_on_one_store_keep_every_promise_through_kills_and_an_outage() -> None:
    found = storm.run(OKX_ON_REDIS, longest_gap=0.3)
    assert (found.venue, found.store, found.breaches) == ("okx", "Redis", [])


def test_a_read_whose_connection_is_dropped_is_sent_again_under_a_permit_of_its_own() -> None:
    async def read_twice(url: str) -> None:
        async with tidegate.attach(SPOT.exchange(url, asynchronous=True), store="memory") as exchange:
            await exchange.fetch_time()
            assert await exchange.fetch_time()

    with SPOT.network() as network:
        network.add(applies=lambda _: len(network.calls) == 2)
        asyncio.run(read_twice(network.url))
        limiter = router_for("memory")._limiter("binance", network.url)
        assert json.loads(limiter.snapshot_json())["calls"]["admitted"] == len(network.calls) == 3


def test_a_signed_get_to_an_exchange_with_no_file_is_never_sent_twice() -> None:
    async def buy(url: str) -> None:
        exchange = harness.client("bit2c", {}, asynchronous=True)
        exchange.urls["api"] = {"rest": url}
        async with tidegate.attach(exchange, store="memory"):
            with pytest.raises(ccxt.NetworkError):
                await exchange.privateGetAccountBalance()

    with SPOT.network() as network:
        network.add(applies=lambda _: True)
        asyncio.run(buy(network.url))
        assert len(network.calls) == 1
