"""The recipes for python-binance, pybit and curl reach the venue through the gateway."""

import asyncio
import json
import re

import pytest
from binance.base_client import BaseClient
from harness import (
    SECRET,
)
from venue_table import ROWS

import binance

from .support import (
    TOKEN,
    USDM,
    admitted,
    arrived,
    confined,
    every_venue_and_a_token,
    executed,
    other_venues_with,
    output_of,
    recipe,
    result_of,
)


@pytest.fixture
def confined_python_binance(monkeypatch, elsewhere):
    """Points every URL at loopback before the recipe runs, and afterwards undoes what the recipe changed."""
    for name, url in list(vars(BaseClient).items()):
        if name.endswith("_URL"):
            monkeypatch.setattr(BaseClient, name, confined(url, elsewhere.url))
    for client_class in (binance.Client, binance.AsyncClient):
        monkeypatch.setattr(client_class, "_request", client_class._request)


@every_venue_and_a_token
@pytest.mark.usefixtures("confined_python_binance")
def test_python_binance_trades_through_the_gateway(gateway, simulators, elsewhere, venue):
    prefix = {USDM: "futures_", "binance-coinm": "futures_coin_"}.get(venue, "")
    symbol = "ETHUSD_PERP" if venue == "binance-coinm" else "ETHUSDT"
    bid = {"side": "BUY", "type": "LIMIT", "timeInForce": "GTC", "quantity": 1, "price": 1000}

    async def trade(client):
        try:
            order = await result_of(getattr(client, f"{prefix}create_order")(symbol=symbol, **bid))
            await result_of(getattr(client, f"{prefix}cancel_order")(symbol=symbol, orderId=order["orderId"]))
            await result_of(client.get_products())
        finally:
            await result_of(client.close_connection())

    async def trade_with_both(tld):
        await trade(binance.Client("key", SECRET, tld=tld))
        await trade(await binance.AsyncClient.create("key", SECRET, tld=tld))

    client = executed(recipe("python-binance", venue, gateway))["client"]
    assert client.get_server_time()["serverTime"] > 0
    asyncio.run(trade_with_both(client.tld))
    assert simulators[venue].stats()["cancels"] == 2
    assert admitted(gateway) == arrived(simulators)
    assert elsewhere.tokens == [None, None]


@pytest.mark.parametrize(
    ("venue", "method"), [("binance-portfolio", "papi_get_balance"), ("binance-options", "options_positions")]
)
@pytest.mark.usefixtures("confined_python_binance")
def test_python_binances_spot_recipe_routes_the_other_products(gateway, simulators, venue, method):
    executed(recipe("python-binance", "binance", gateway))
    assert isinstance(getattr(binance.Client("key", SECRET), method)(), list)
    assert (simulators[venue].stats()["calls"], admitted(gateway)) == (1, arrived(simulators))


@pytest.mark.usefixtures("confined_python_binance")
def test_python_binance_sees_the_venues_own_error_codes(gateway):
    executed(recipe("python-binance", USDM, gateway))
    order = binance.Client("key", SECRET).futures_create_order
    with pytest.raises(binance.BinanceAPIException, match="code=-2021"):
        order(symbol="ETHUSDT", side="SELL", type="STOP_MARKET", quantity=1, stopPrice=9000)
    with pytest.raises(binance.BinanceAPIException, match="code=-2019"):
        order(symbol="ETHUSDT", side="BUY", type="MARKET", quantity=1_000_000)


@every_venue_and_a_token
def test_curl_reaches_the_venue(gateway, simulators, venue):
    assert json.loads(output_of("sh", "-euc", recipe("curl", venue, gateway)))["serverTime"] > 0
    assert admitted(gateway) == simulators[venue].stats()["calls"] == 1


@pytest.mark.parametrize("venue", other_venues_with("curl"))
def test_curl_reaches_a_venue_beyond_binance(gateway, simulators, venue):
    assert re.search(ROWS[venue].time_reply, output_of("sh", "-euc", recipe("curl", venue, gateway)))
    assert admitted(gateway) == simulators[venue].stats()["accepted"] == 1


@pytest.mark.parametrize(("venue", "token"), [("bybit", None), ("bybit", TOKEN)])
def test_pybit_trades_through_the_gateway(gateway, simulators, venue):
    names = executed(recipe("pybit", venue, gateway))
    session, where = names["session"], {"category": "linear", "symbol": "ETHUSDT"}
    assert session.endpoint.startswith(gateway.url)
    session.api_key, session.api_secret = "key", SECRET
    placed = session.place_order(**where, side="Buy", orderType="Limit", qty="1", price="1000")
    session.cancel_order(**where, orderId=placed["result"]["orderId"])
    assert (admitted(gateway), simulators[venue].stats()["cancels"]) == (2, 1)
    with pytest.raises(ValueError, match="testnet"):
        names["through_tidegate"](names["HTTP"](testnet=True))
