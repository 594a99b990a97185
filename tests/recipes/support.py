"""Gets a recipe from `tidegate setup`, runs it, and sees where its calls have gone."""

import asyncio
import inspect
import json
import re
import subprocess
from urllib.request import Request, urlopen

import ccxt
import ccxt.async_support
import pytest
from harness import (
    OTHER_VENUES,
    ROOT,
    TIMEOUT_SECONDS,
    VENUES,
    binary,
    closed_url,
    settings,
)
from venue_table import ROWS

TOKEN = "a-token-for-these-tests"
# Unescaped, it would end a string or run a command in each of the recipes' languages.
BOT = "a\"b'c\\ $(exit)`x` {0}{{host}} %41/?#é"
SYMBOLS = {venue: row.symbols[0] for venue, row in ROWS.items()}
USDM = "binance-usdm"
CLIENTS = ["ccxt", "ccxt-js", "freqtrade", "python-binance", "pybit", "curl"]
JS = ROOT / "tests" / "js"


def other_venues_with(feature):
    return [venue for venue in OTHER_VENUES if ROWS[venue].has(feature)]


every_venue = pytest.mark.parametrize("venue", [*VENUES, *other_venues_with("base_url")])
sync_and_async = pytest.mark.parametrize("library", [ccxt, ccxt.async_support], ids=["sync", "async"])
with_token = pytest.mark.parametrize("token", [TOKEN], ids=["token"])
every_venue_and_a_token = pytest.mark.parametrize(
    ("venue", "token"), [*((venue, None) for venue in VENUES), (USDM, TOKEN)]
)


def require_token(token, folder, monkeypatch):
    (folder / "tidegate.toml").write_text(f'token = "{token}"')
    monkeypatch.setenv("TIDEGATE_TOKEN", token)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=2 * TIMEOUT_SECONDS, check=False)


def output_of(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def recipe(client, venue, gateway):
    return output_of(binary(), "setup", client, venue, "--bot", BOT, "--gateway", gateway.url)


def executed(code):
    names = {}
    exec(code, names)
    return names


def admitted(gateway):
    """How many of the bot's calls the gateway has let through."""
    request = Request(f"{gateway.url}/status", headers={"Tidegate-Token": TOKEN})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
        venues = json.load(reply)["venues"]
    return sum(bot["admitted"] for venue in venues for bot in venue["bots"] if bot["name"] == BOT)


def arrived(simulators):
    return sum(simulator.stats()["calls"] for simulator in set(simulators.values()))


def confined(urls, stand_in):
    """`urls`, with every host but loopback replaced."""
    if isinstance(urls, dict):
        return {key: confined(value, stand_in) for key, value in urls.items()}
    return urls and re.sub(r"^\w+://(?!127\.0\.0\.1:)[^/]+", stand_in, urls)


def is_routed(urls, gateway):
    return (
        all(is_routed(url, gateway) for url in urls.values())
        if isinstance(urls, dict)
        else urls.startswith(gateway.url)
    )


def prepared(exchange, stand_in=None, venue=None):
    config = settings(venue or exchange.id, "key")
    exchange.options.update(config.pop("options"))
    exchange.urls = exchange.deep_extend(exchange.urls, config.pop("urls", {}))
    vars(exchange).update(config)
    exchange.urls["api"] = confined(exchange.urls["api"], stand_in or closed_url())
    return exchange


async def result_of(call):
    return await call if inspect.isawaitable(call) else call


def drive(exchange, steps):
    """Runs an async function on a ccxt exchange of either kind."""

    async def run_and_close():
        try:
            return await steps(exchange)
        finally:
            await result_of(exchange.close())

    return asyncio.run(run_and_close())


async def error_classes(exchange):
    orders = {
        "-2021": ("sell", 1, None, {"stopLossPrice": 9000}),
        "-2019": ("buy", 1_000_000),
    }
    classes = {}
    for code, order in orders.items():
        with pytest.raises(ccxt.BaseError, match=code) as raised:
            await result_of(exchange.create_order(SYMBOLS[USDM], "market", *order))
        classes[code] = raised.type
    return classes


def classes_in_ccxts_table():
    table = ccxt.binanceusdm().exceptions["linear"]["exact"]
    return {code: table[code] for code in ("-2021", "-2019")}
