"""What `tidegate setup` prints is run, as it is, by real clients through the gateway."""

import asyncio
import inspect
import json
import os
import re
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

import ccxt
import ccxt.async_support
import pytest
from binance.base_client import BaseClient
from harness import (
    OTHER_VENUES,
    ROOT,
    SECRET,
    TIMEOUT_SECONDS,
    VENUES,
    Gateway,
    Simulator,
    binary,
    closed_url,
    settings,
)
from venue_table import ROWS, venue_at

import binance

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


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch, tmp_path):
    # It may be a relative path.
    monkeypatch.setenv("TIDEGATE_BIN", str(binary()))
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if re.search(r"(?i)^tidegate_(?!bin$)|_proxy$", name):
            monkeypatch.delenv(name)


@pytest.fixture
def token():
    return None


@pytest.fixture
def simulators(simulators, request):
    """Binance's, and that of the test's own venue."""
    venue = request.getfixturevalue("venue") if "venue" in request.fixturenames else None
    with ExitStack() as stack:
        yield simulators | (stack.enter_context(Simulator(venue)).of_venue if venue in OTHER_VENUES else {})


def require_token(token, folder, monkeypatch):
    (folder / "tidegate.toml").write_text(f'token = "{token}"')
    monkeypatch.setenv("TIDEGATE_TOKEN", token)


@pytest.fixture
def gateway(tmp_path, upstreams, token, monkeypatch):
    if token:
        require_token(token, tmp_path, monkeypatch)
    with Gateway(tmp_path, upstreams) as running:
        yield running


@pytest.fixture
def elsewhere():
    """Stands in for the hosts that a recipe leaves alone, and notes the token that each call brings."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.tokens.append(self.headers["Tidegate-Token"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokens, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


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


def ccxt_from_recipe(library, venue, gateway):
    names = executed(recipe("ccxt", venue, gateway))
    exchange = names["exchange"]
    if library is not ccxt:
        exchange = names["through_tidegate"](getattr(library, exchange.id)())
    # ccxt's pace is tested apart, and loading markets at it takes seconds.
    exchange.rateLimit = 1
    exchange.throttle = (lambda _: None) if library is ccxt else (lambda _: asyncio.sleep(0))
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


@pytest.mark.parametrize("client", CLIENTS)
def test_a_configured_token_is_explained_and_never_printed(client, tmp_path):
    (tmp_path / "tidegate.toml").write_text(f'token = "{TOKEN}"')
    result = run(binary(), "setup", client, "bybit" if client == "pybit" else "binance")
    assert result.returncode == 0
    assert "TIDEGATE_TOKEN" in result.stderr
    assert TOKEN not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("listen", "flags", "url"),
    [
        (None, [], "http://127.0.0.1:8418"),
        ("0.0.0.0:9000", [], "http://127.0.0.1:9000"),
        ("[::]:9000", [], "http://[::1]:9000"),
        ("127.0.0.1:9000", ["--gateway", "HTTPS://localhost/gate/"], "https://localhost/gate"),
    ],
)
def test_the_gateways_url_follows_the_flag_or_else_the_config(tmp_path, listen, flags, url):
    if listen:
        (tmp_path / "tidegate.toml").write_text(f'listen = "{listen}"')
    assert f"'{url}/binance'" in output_of(binary(), "setup", "curl", "binance", *flags)


def test_a_venue_that_signs_its_host_gets_no_recipe_that_changes_it(tmp_path):
    (tmp_path / "tidegate.toml").write_text("venues.okx.clients.signs_host = true")
    result = run(binary(), "setup", "ccxt", "okx")
    assert (result.returncode, result.stdout) == (2, "")
    assert "tidegate setup proxy" in result.stderr
    assert "/okx" in output_of(binary(), "setup", "curl", "okx")


def test_names_are_taken_in_any_spelling():
    usual = output_of(binary(), "setup", "ccxt", USDM)
    assert output_of(binary(), "setup", "CCXT-Python", "Binance.UM") == usual


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["freqtrade", "binance-coinm"], "does not trade COIN-M"),
        (["pybit", "okx"], "only bybit"),
        (["python-binance", "bybit"], "only binance, binance-coinm"),
        (["ccxt", "bybit", "--bot", "openapi-grid"], "openapi"),
        (["cxxt", "binance"], "ccxt-js"),
        (["ccxt", "binanse"], "did you mean `binance`"),
        (["ccxt", "binance", "--bot", ""], "--bot"),
        (["ccxt", "binance", "--bot", "two\nlines"], "--bot"),
        (["ccxt", "binance", "--gateway", "127.0.0.1:8418"], "--gateway"),
        (["ccxt", "binance", "--gateway", "http://127.0.0.1:99999"], "--gateway"),
        (["curl", "binance", "--gateway", "http://127.0.0.1/'$(exit)"], "--gateway"),
    ],
)
def test_a_wrong_call_is_explained_and_prints_no_recipe(arguments, hint):
    result = run(binary(), "setup", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert hint in result.stderr
