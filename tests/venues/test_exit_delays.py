"""Exits that are no ordinary orders, and refusals that state no wait and must not hold an exit long."""

import json
import subprocess

import ccxt
import pytest
from harness import TIMEOUT_SECONDS, Simulator, binary, client

import tidegate

TRAIL = "/api/v4/futures/usdt/autoorder/v1/trail/create"


@pytest.mark.parametrize(
    ("venue", "path", "body", "priority"),
    [
        ("hyperliquid", "/exchange", {"action": {"type": "trailingStop"}}, "exit"),
        ("hyperliquid", "/exchange", {"action": {"type": "twapOrder", "twap": {"r": True}}}, "exit"),
        ("hyperliquid", "/exchange", {"action": {"type": "twapOrder", "twap": {"r": False}}}, "order"),
        ("mexc", "/api/v1/private/trackorder/place", {"side": 4}, "exit"),
        ("mexc", "/api/v1/private/trackorder/place", {"side": 1}, "order"),
        ("gate", TRAIL, {"reduce_only": True}, "exit"),
        ("gate", TRAIL, {"reduce_only": False}, "order"),
    ],
)
def test_a_trailing_stop_or_a_twap_order_that_closes_is_an_exit(venue, path, body, priority):
    call = [venue, "POST", path, "--body", json.dumps(body)]
    command = [binary(), "cost", *call, "--json", "--store", "memory"]
    assert json.loads(subprocess.check_output(command, timeout=TIMEOUT_SECONDS))["priority"] == priority


def test_a_429_at_hyperliquid_holds_a_cancel_for_about_a_second():
    limiter = tidegate.Limiter("hyperliquid", "memory")
    read = limiter.try_acquire("POST", "/info", body='{"type":"meta"}')
    assert read.finish(429, {}, "null").verdict == "rate_limited"
    cancel = json.dumps({"action": {"type": "cancel", "cancels": [{"a": 1, "o": 7}]}})
    assert limiter.wait_time("POST", "/exchange", body=cancel) < 2


def test_a_429_at_coinbase_holds_a_read_of_balances_for_about_a_second():
    limiter = tidegate.Limiter("coinbase", "memory")
    read = limiter.try_acquire("GET", "/v2/accounts", api_key="key")
    assert read.finish(429, {}, '{"errors":[{"id":"rate_limit_exceeded"}]}').verdict == "rate_limited"
    assert limiter.wait_time("GET", "/v2/accounts", api_key="key") < 2


def test_no_breaker_holds_a_ticker_that_ccxt_reads_from_a_list_of_markets():
    with Simulator("hyperliquid") as venue:
        exchange = tidegate.attach(client("hyperliquid", venue.bases), store="memory")
        exchange.load_markets()
        venue.fault(status=502, times=7)
        for _ in range(7):
            with pytest.raises(ccxt.ExchangeNotAvailable) as raised:
                exchange.fetch_ticker("ETH/USDC:USDC")
            assert "Tidegate did not send" not in str(raised.value)
        assert exchange.fetch_ticker("ETH/USDC:USDC")["last"] > 0
