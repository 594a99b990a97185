"""What only Coinbase needs: a JWT for each call, and orders that no route finds by their client id."""

import time

import ccxt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import client
from journal.markets import market_at

import tidegate

MARKET = market_at("coinbase")


@pytest.fixture
def simulator():
    with MARKET.simulator() as running:
        yield running


def test_an_es256_key_reads_its_balance_under_v2_until_its_token_expires(simulator):
    secret = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    config = {"secret": secret.decode(), "options": {"fetchBalance": "v2PrivateGetAccounts"}}
    exchange = client("coinbase", simulator.bases, config=config)
    assert exchange.fetch_balance()["ETH"]["total"] > 0
    exchange.seconds = lambda: int(time.time()) - 121
    with pytest.raises(ccxt.AuthenticationError, match="expired"):
        exchange.fetch_balance()


def test_a_lost_order_is_found_in_the_list_by_the_id_that_ccxt_made_up(simulator):
    exchange = tidegate.attach(MARKET.exchange(simulator.bases))
    simulator.fault(method="POST", lose="reply", times=1)
    order = exchange.create_order(MARKET.symbol, "limit", "buy", 1, 1000, {"clientOrderId": "dropped"})
    [placed] = simulator.orders()
    assert order["clientOrderId"] == placed["client_id"] != "dropped"


def test_an_order_that_is_missing_from_the_list_is_never_called_not_placed(simulator):
    clock = tidegate.ManualClock()
    with tidegate.Orders(MARKET.exchange(simulator.bases), clock=clock, reconcile_every=None) as orders:
        clock.set_wall_clock(time.time())
        simulator.fault(method="POST", lose="request")
        orders.place("entry", MARKET.symbol, "buy", "limit", 1, 1000, timeout=0)
        clock.advance(3600)
        assert orders.look_up("entry").state == "unknown"
