"""Calls that the hook cannot price at first, and that plain ccxt would send."""

import hashlib

import ccxt
import ccxt.async_support
import harness
import pytest
from faults import FaultyNetwork

import tidegate

from .support import Blocking, admitted, view

both_kinds = pytest.mark.parametrize("asynchronous", [False, True])


class Vaulted(ccxt.binance):
    def fetch2(self, *args, **kwargs):
        self.apiKey, self.secret = "vault", harness.SECRET
        try:
            return super().fetch2(*args, **kwargs)
        finally:
            self.apiKey = self.secret = None


class AsyncVaulted(ccxt.async_support.binance):
    async def fetch2(self, *args, **kwargs):
        self.apiKey, self.secret = "vault", harness.SECRET
        try:
            return await super().fetch2(*args, **kwargs)
        finally:
            self.apiKey = self.secret = None


def pricing_warnings(caplog):
    """The limiters of earlier tests may still be warning of their stores."""
    return [message for message in caplog.messages if "could not be priced" in message]


def vaulted(url, asynchronous, **config):
    exchange = (AsyncVaulted if asynchronous else Vaulted)(config)
    exchange.urls = harness.client_urls(exchange, {"binance": url})
    return Blocking(tidegate.attach(exchange))


@both_kinds
def test_keys_that_are_set_inside_the_bots_own_fetch2_work_and_are_counted(spot, asynchronous, caplog):
    with vaulted(spot.url, asynchronous) as bot:
        bot.privatePostOrder({"symbol": "ETHUSDT", "side": "BUY", "type": "MARKET", "quantity": "0.01"})
    limiter = view(spot.url)
    assert (admitted(limiter), spot.stats()["calls"], pricing_warnings(caplog)) == (1, 1, [])
    assert limiter.snapshot().pool("orders_10s").scope.endswith(hashlib.sha256(b"vault").hexdigest()[:16])


@both_kinds
def test_such_a_call_is_retried_as_often_as_ccxt_would(spot, asynchronous):
    with FaultyNetwork(spot.url) as network:
        network.add(applies=lambda _: True, answer=(503, ""), times=99)
        bot = vaulted(network.url, asynchronous, options={"maxRetriesOnFailure": 2})
        with bot, pytest.raises(ccxt.ExchangeNotAvailable):
            bot.privateGetAccount()
    assert admitted(view(network.url)) == len(network.calls) == 3


@both_kinds
def test_missing_keys_raise_what_ccxt_raises(spot, asynchronous, caplog):
    exchange = harness.client("binance", {"binance": spot.url}, keys=False, asynchronous=asynchronous)
    with Blocking(tidegate.attach(exchange)) as bot, pytest.raises(ccxt.AuthenticationError) as raised:
        bot.privateGetAccount()
    assert (raised.value.__context__, pricing_warnings(caplog)) == (None, [])


@both_kinds
def test_a_fault_in_pricing_warns_and_leaves_the_call_to_ccxts_throttle(
    spot, asynchronous, monkeypatch, caplog
):
    def fail(*_):
        raise KeyError("a secret")

    monkeypatch.setattr("tidegate._ccxt.routing.Router.route", fail)
    monkeypatch.setattr("tidegate._ccxt.unpriced._next_warning", {})
    exchange, costs = harness.client("binance", {"binance": spot.url}, asynchronous=asynchronous), []
    exchange.throttle = costs.append
    with Blocking(tidegate.attach(exchange)) as bot:
        assert all("serverTime" in bot.publicGetTime() for _ in range(2))
    [warning] = pricing_warnings(caplog)
    assert "UNPROTECTED" in warning and "KeyError" in warning and "secret" not in warning
    assert len(costs) == 2
