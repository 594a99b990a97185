"""The recipe for freqtrade works with ccxt as freqtrade builds it."""

import json

import ccxt
import ccxt.async_support
import pytest
from harness import (
    binary,
    closed_url,
    settings,
)
from venue_table import ROWS, venue_at

from .support import (
    SYMBOLS,
    USDM,
    admitted,
    arrived,
    classes_in_ccxts_table,
    confined,
    drive,
    error_classes,
    is_routed,
    other_venues_with,
    recipe,
    result_of,
    run,
)


def ccxt_as_freqtrade_builds_it(library, venue, gateway, upstreams):
    """Calls that the recipe leaves alone keep their URL up to the wire, and then go to a simulator."""
    printed = json.loads(recipe("freqtrade", venue, gateway))["exchange"]
    config = printed["ccxt_config"] | (printed["ccxt_async_config"] if library is not ccxt else {})
    exchange = getattr(library, printed["name"])(settings(venue, "key", config))
    fetch, handle_errors = exchange.fetch, exchange.handle_errors
    originals = {}

    def fetch_on_loopback(url, *rest):
        landing = confined(url, upstreams.get(venue_at(url), closed_url()))
        originals[landing] = url
        return fetch(landing, *rest)

    exchange.fetch = fetch_on_loopback
    exchange.handle_errors = lambda code, reason, url, *rest: handle_errors(
        code, reason, originals[url], *rest
    )
    return exchange


@pytest.mark.parametrize(
    ("venue", "library"), [("binance", ccxt), (USDM, ccxt.async_support), ("binance-us", ccxt)]
)
def test_freqtrade_routes_public_calls_and_paces_private_ones(gateway, upstreams, simulators, library, venue):
    async def read_and_trade(exchange):
        await result_of(exchange.load_markets())
        before = admitted(gateway)
        await result_of(exchange.fetch_ohlcv(SYMBOLS[venue], limit=5))
        assert admitted(gateway) == before + 1
        order = await result_of(exchange.create_order(SYMBOLS[venue], "limit", "buy", 1, 1000))
        await result_of(exchange.cancel_order(order["id"], SYMBOLS[venue]))
        assert admitted(gateway) == before + 1

    exchange = ccxt_as_freqtrade_builds_it(library, venue, gateway, upstreams)
    assert exchange.enableRateLimit
    # ccxt's pacing is not under test, and takes seconds.
    exchange.enableRateLimit = False
    drive(exchange, read_and_trade)
    assert simulators[venue].stats()["cancels"] == 1


@pytest.mark.parametrize("venue", other_venues_with("freqtrade"))
def test_freqtrade_routes_every_call_beyond_binance(gateway, upstreams, simulators, venue):
    exchange = ccxt_as_freqtrade_builds_it(ccxt, venue, gateway, upstreams)
    urls = exchange.urls["api"]
    assert {key for key in urls if not is_routed(urls[key], gateway)} <= set(ROWS[venue].other_urls)
    assert not exchange.enableRateLimit
    assert ccxt_as_freqtrade_builds_it(ccxt.async_support, venue, gateway, upstreams).enableRateLimit
    assert exchange.fetch_ohlcv(SYMBOLS[venue], limit=5)
    order = exchange.create_order(SYMBOLS[venue], "limit", "buy", 1, 1000)
    exchange.cancel_order(order["id"], SYMBOLS[venue])
    assert simulators[venue].stats()["cancels"] == 1
    assert admitted(gateway) == arrived(simulators)


def test_freqtrade_keeps_the_exception_classes_of_orders(gateway, upstreams):
    exchange = ccxt_as_freqtrade_builds_it(ccxt, USDM, gateway, upstreams)
    assert drive(exchange, error_classes) == classes_in_ccxts_table()


@pytest.mark.parametrize(
    ("venue", "advice"),
    [("binance", "Only public calls"), ("okx", "tidegate run --"), ("kraken", "overtaken")],
)
def test_freqtrade_is_told_what_to_expect(venue, advice):
    assert advice in run(binary(), "setup", "freqtrade", venue).stderr
