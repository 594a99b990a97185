"""A bot's proxy names its IP scope, and its network's trouble stays its own."""

import asyncio
import contextlib
from pathlib import Path

import ccxt
import ccxt.async_support
import harness
import pytest
from faults import FaultyNetwork
from harness import Simulator
from stream_harness import pro_client

import tidegate
from tidegate._ccxt import proxies as _proxies

from .support import SPOT_ONLY, Blocking, view

SALE = {"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": "0.01"}
both_kinds = pytest.mark.parametrize("asynchronous", [False, True])


def bot(url, asynchronous, name="bot", config=None, **settings):
    exchange = harness.client("binance", {"binance": url}, bot=name, asynchronous=asynchronous, config=config)
    return Blocking(tidegate.attach(exchange, bot=name, **settings))


def addresses(url):
    return {pool.scope for pool in view(url).snapshot().pools if pool.scope.startswith("ip=")}


def label_of(proxy):
    return f"ip=proxy-{proxy.removeprefix('http://')}"


@both_kinds
def test_a_ban_on_one_proxys_address_stops_only_its_bot(spot, asynchronous):
    # Each proxy leads to a simulator of its own, as each address has its own standing at the venue.
    with (
        Simulator("binance") as banning,
        FaultyNetwork(banning.url) as first,
        FaultyNetwork(spot.url) as second,
        bot(spot.url, asynchronous, "banned", {"httpProxy": first.url}) as banned,
        bot(spot.url, asynchronous, "spared", {"httpProxy": second.url}) as spared,
    ):
        banning.ban(600)
        for _ in range(2):
            with pytest.raises(ccxt.DDoSProtection):
                banned.publicGetTime()
        assert len(first.calls) == 1
        assert spared.privatePostOrder(SALE)["status"] == "FILLED"

        banned.exchange.httpProxy = second.url
        assert "serverTime" in banned.publicGetTime()


def test_a_proxys_password_is_in_no_label(spot):
    with FaultyNetwork(spot.url) as proxy:
        with bot(spot.url, False, config={"httpProxy": proxy.url.replace("//", "//me:hunter2@")}) as trader:
            trader.publicGetTime()
        [address] = [scope for scope in addresses(spot.url) if scope != "ip=default"]
    assert address.startswith(label_of(proxy.url)) and "hunter2" not in address


@pytest.mark.parametrize("given_in", ["argument", "variable", "config"])
def test_the_users_label_outranks_the_proxy(spot, given_in, monkeypatch):
    if given_in == "variable":
        monkeypatch.setenv("TIDEGATE_IP", "office")
    Path("tidegate.toml").write_text('ip = "office"' if given_in == "config" else "")
    settings = {"ip": "office"} if given_in == "argument" else {}
    with (
        FaultyNetwork(spot.url) as proxy,
        bot(spot.url, False, config={"httpProxy": proxy.url}, **settings) as trader,
    ):
        trader.publicGetTime()
    assert addresses(spot.url) - {"ip=default"} == {"ip=office"}


@pytest.mark.parametrize(
    ("module", "settings", "is_used"),
    [
        (ccxt, {"httpProxy": "PROXY"}, False),
        (ccxt, {"https_proxy": "PROXY"}, True),
        (ccxt, {"socksProxy": "PROXY"}, True),
        (ccxt, {"proxies": {"https": "PROXY"}}, True),
        (ccxt, {"proxies": {"http": "PROXY"}}, False),
        (ccxt, {"proxyUrl": "PROXY"}, True),
        (ccxt, {"wsProxy": "PROXY"}, False),
        (ccxt.async_support, {"httpProxy": "PROXY"}, True),
        (ccxt.async_support, {"aiohttp_proxy": "PROXY"}, True),
        (ccxt.async_support, {"proxies": {"https": "PROXY"}}, False),
    ],
)
def test_a_setting_that_ccxt_does_not_use_for_https_names_no_scope(module, settings, is_used):
    proxy = _proxies.for_request(module.binance(settings), "https://127.0.0.1/api/v3/time")
    assert proxy == ("PROXY" if is_used else None)


@pytest.mark.parametrize("module", [ccxt, ccxt.async_support])
def test_the_environments_proxy_counts_only_where_ccxt_trusts_it(module, monkeypatch):
    monkeypatch.setenv("https_proxy", harness.closed_url())
    found = [
        _proxies.for_request(
            module.binance({"requests_trust_env": on, "aiohttp_trust_env": on}), "https://127.0.0.1/"
        )
        for on in (True, False)
    ]
    assert found == [harness.closed_url(), None]


def test_a_socket_is_counted_under_its_own_proxy(spot):
    async def dial(proxy):
        async with tidegate.attach(
            pro_client("binance", {"binance": spot.url}, config=SPOT_ONLY)
        ) as exchange:
            exchange.wsProxy = proxy
            with pytest.raises(ccxt.BaseError):
                await exchange.watch_trades("ETH/USDT")

    with FaultyNetwork(spot.url) as proxy:
        proxy.add(applies=lambda _: True, executes=False, answer=(502, ""), times=9)
        asyncio.run(dial(proxy.url))
    assert proxy.calls
    assert label_of(proxy.url) in addresses(spot.url)


def test_a_bot_that_keeps_changing_its_proxy_leaves_few_limiters_behind(spot, monkeypatch):
    monkeypatch.setattr("tidegate._ccxt.routing._MOST_PROXIES", 3)
    with FaultyNetwork(spot.url) as proxy, bot(spot.url, False) as trader:
        for user in "abcde":
            trader.exchange.httpProxy = proxy.url.replace("//", f"//{user}:secret@")
            trader.publicGetTime()
    assert len(tidegate._ccxt.routing.router_for(None)._limiters_of_proxies) == 3


@both_kinds
def test_an_order_that_a_dead_proxy_never_took_is_not_in_doubt(spot, asynchronous):
    purchase = SALE | {"side": "BUY", "newClientOrderId": "once"}
    with bot(spot.url, asynchronous, config={"httpProxy": harness.closed_url()}) as trader:
        with pytest.raises(ccxt.BaseError):
            trader.privatePostOrder(purchase)
        trader.exchange.httpProxy = None
        assert trader.privatePostOrder(purchase)["status"] == "FILLED"


@both_kinds
@pytest.mark.parametrize(
    "trouble", [{"httpProxy": harness.closed_url()}, {"timeout": 30}], ids=["proxy", "timeout"]
)
def test_a_neighbours_dead_proxy_or_short_timeout_touches_no_other_bot(spot, asynchronous, trouble):
    # With one label, the proxy's own scope cannot be what spares the other bot.
    with (
        FaultyNetwork(spot.url) as network,
        bot(network.url, asynchronous, "troubled", trouble, ip="shared", max_wait=0.1) as troubled,
        bot(network.url, asynchronous, "healthy", ip="shared", max_wait=5) as healthy,
    ):
        network.add(applies=lambda call: call.bot == "troubled", executes=False, hangs=True, times=99)
        for turn in range(8):
            with contextlib.suppress(ccxt.BaseError):
                troubled.publicGetTime()
            with contextlib.suppress(ccxt.BaseError):
                troubled.privatePostOrder(SALE | {"quantity": 1 + turn})
            assert healthy.privatePostOrder(SALE)["status"] == "FILLED"
            assert "serverTime" in healthy.publicGetTime()
