"""The recipes for ccxt, in Python and in JavaScript, trade through the gateway."""

import asyncio
import json
from contextlib import ExitStack

import ccxt
import ccxt.async_support
import pytest
from harness import (
    VENUES,
    Gateway,
    Simulator,
    binary,
    settings,
)
from venue_table import ROWS

from .support import (
    JS,
    SYMBOLS,
    USDM,
    admitted,
    arrived,
    classes_in_ccxts_table,
    drive,
    error_classes,
    every_venue,
    executed,
    other_venues_with,
    output_of,
    prepared,
    recipe,
    require_token,
    result_of,
    sync_and_async,
    with_token,
)


def ccxt_from_recipe(library, venue, gateway):
    names = executed(recipe("ccxt", venue, gateway))
    exchange = names["exchange"]
    if library is not ccxt:
        exchange = names["through_tidegate"](getattr(library, exchange.id)())
    # ccxt's pace is tested apart, and loading markets at it takes seconds.
    exchange.rateLimit = 1
    exchange.throttle = (lambda _: None) if library is ccxt else (lambda _: asyncio.sleep(0))
    return exchange


@every_venue
@sync_and_async
def test_ccxt_trades_through_the_gateway(gateway, simulators, library, venue):
    async def trade(exchange):
        order = await result_of(exchange.create_order(SYMBOLS[venue], "limit", "buy", 1, 1000))
        await result_of(exchange.cancel_order(order["id"], SYMBOLS[venue]))

    exchange = prepared(ccxt_from_recipe(library, venue, gateway), venue=venue)
    drive(exchange, trade)
    assert not exchange.enableRateLimit
    assert simulators[venue].stats()["cancels"] == 1
    assert admitted(gateway) == arrived(simulators)


@sync_and_async
def test_ccxt_keeps_the_exception_classes_that_a_bare_url_swap_loses(gateway, library):
    exchange = prepared(ccxt_from_recipe(library, USDM, gateway))
    swapped_only = prepared(library.binanceusdm({"urls": exchange.urls, "enableRateLimit": False}))
    assert drive(exchange, error_classes) == classes_in_ccxts_table()
    assert not drive(swapped_only, error_classes).items() & classes_in_ccxts_table().items()


@with_token
@sync_and_async
def test_ccxt_sends_the_token_to_the_gateway_alone(gateway, elsewhere, library):
    async def call_both(exchange):
        await result_of(exchange.publicGetPing())
        await result_of(exchange.privateGetAccount())
        await result_of(exchange.eapiPublicGetPing())

    exchange = prepared(ccxt_from_recipe(library, "binance", gateway))
    exchange.urls["api"]["eapiPublic"] = elsewhere.url
    drive(exchange, call_both)
    assert (admitted(gateway), elsewhere.tokens) == (2, [None])


@pytest.mark.parametrize("is_limited", [True, False])
def test_ccxt_keeps_its_own_pace_but_no_cancel_waits_behind_reads(is_limited):
    through_tidegate = executed(output_of(binary(), "setup", "ccxt", "bybit"))["through_tidegate"]
    # At this pace a second call in either queue would wait for far longer than the test lasts.
    config = {"enableRateLimit": is_limited, "rateLimit": 600_000, **settings("bybit", "key")}
    exchange, sent = ccxt.async_support.bybit(config), []

    async def note(_url, method, *_):
        sent.append(method)

    async def read_and_cancel(exchange):
        calls = [exchange.publicGetV5MarketKline] * 3 + [exchange.privatePostV5OrderCancel] * 2
        await asyncio.wait([asyncio.ensure_future(call({})) for call in calls], timeout=0.3)

    exchange.fetch = note
    drive(through_tidegate(exchange), read_and_cancel)
    assert (sent.count("GET"), sent.count("POST")) == ((1, 1) if is_limited else (3, 2))


def test_ccxt_on_a_host_that_the_recipe_does_not_route_is_an_error():
    through_tidegate = executed(output_of(binary(), "setup", "ccxt", "okx"))["through_tidegate"]
    with pytest.raises(ValueError, match="none of the hosts"):
        through_tidegate(ccxt.myokx())


def trade_in_js(venues, gateway, elsewhere, folder):
    assert (JS / "node_modules" / "ccxt").is_dir(), f"run `npm ci` in {JS}"
    (folder / "node_modules").symlink_to(JS / "node_modules")
    jobs = []
    for venue in venues:
        file = folder / f"{venue}.mjs"
        file.write_text(recipe("ccxt-js", venue, gateway))
        jobs.append({"file": str(file), "symbol": SYMBOLS[venue], "keys": settings(venue, "key")})
    return json.loads(output_of("node", JS / "drive.mjs", elsewhere.url, json.dumps(jobs)))


# Node takes seconds to load ccxt, so the venues that are always tested share one process.
JS_VENUES = [
    tuple(venue for venue in other_venues_with("ccxt_js") if not ROWS[venue].is_sampled),
    *((venue,) for venue in other_venues_with("ccxt_js") if ROWS[venue].is_sampled),
]


@with_token
@pytest.mark.parametrize("venues", JS_VENUES, ids="+".join)
def test_ccxt_js_trades_beyond_binance(venues, token, elsewhere, tmp_path, monkeypatch):
    require_token(token, tmp_path, monkeypatch)
    with ExitStack() as stack:
        simulators = {}
        for venue in venues:
            simulators |= stack.enter_context(Simulator(venue)).of_venue
        gateway = stack.enter_context(
            Gateway(tmp_path, {venue: sim.url for venue, sim in simulators.items()})
        )
        results = trade_in_js(venues, gateway, elsewhere, tmp_path)
        assert all(result["paced"] and not result["limiter"] for result in results)
        assert {simulators[venue].stats()["cancels"] for venue in venues} == {1}
        assert (admitted(gateway), elsewhere.tokens) == (arrived(simulators), [])


@with_token
def test_ccxt_js_trades_and_keeps_its_exception_classes(gateway, simulators, elsewhere, tmp_path):
    results = trade_in_js(VENUES, gateway, elsewhere, tmp_path)
    assert [(result["status"], result["limiter"]) for result in results] == [("canceled", False)] * len(
        VENUES
    )
    usdm = results[VENUES.index(USDM)]
    assert usdm["recipe"] == usdm["table"]
    assert set(usdm["swappedOnly"].values()) == {"ExchangeError"} != set(usdm["table"].values())
    assert admitted(gateway) == arrived(simulators)
    assert elsewhere.tokens == [None]
