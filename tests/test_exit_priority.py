"""What real ccxt sends to leave a position has the `exit` priority on every venue, and nothing else has."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT_SECONDS, binary, client

SPOT, SWAP = "BTC/USDT", "BTC/USDT:USDT"
# Each account has a ccxt class, that class's options, a venue, and the venue's name for the market.
ACCOUNTS = {
    "binance spot": ("binance", {}, "binance", "BTCUSDT"),
    "binance swap": ("binanceusdm", {}, "binance-usdm", "BTCUSDT"),
    "binance-us spot": ("binanceus", {}, "binance-us", "BTCUSDT"),
    "okx spot": ("okx", {}, "okx", "BTC-USDT"),
    "okx swap": ("okx", {}, "okx", "BTC-USDT-SWAP"),
    "bybit spot": ("bybit", {"enableUnifiedAccount": True, "enableUnifiedMargin": False}, "bybit", "BTCUSDT"),
    "bybit swap": ("bybit", {"enableUnifiedAccount": True, "enableUnifiedMargin": False}, "bybit", "BTCUSDT"),
    "bitget spot": ("bitget", {"uta": False}, "bitget", "BTCUSDT"),
    "bitget swap": ("bitget", {"uta": False}, "bitget", "BTCUSDT"),
    "bitget unified spot": ("bitget", {"uta": True}, "bitget", "BTCUSDT"),
    "bitget unified swap": ("bitget", {"uta": True}, "bitget", "BTCUSDT"),
    "kraken spot": ("kraken", {}, "kraken", "XBTUSDT"),
    "kraken swap": ("krakenfutures", {}, "kraken-futures", "PF_XBTUSD"),
}
SPOTS = [name for name in ACCOUNTS if name.endswith("spot")]
SWAPS = [name for name in ACCOUNTS if name.endswith("swap")]
HEDGED = [name for name in SWAPS if name != "kraken swap"]
# On Bitget's classic spot, ccxt offers only `triggerPrice`.
WITH_STOPS = [name for name in ACCOUNTS if name != "bitget spot"]
TRAILING = {"trailingPercent": 1, "trailingTriggerPrice": 100}
ATTACHED = {"stopLoss": {"triggerPrice": 90}}

CASES = [
    (SPOTS, "market", "sell", {}, "exit"),
    (SPOTS, "limit", "sell", {}, "order"),
    (SPOTS, "limit", "buy", {}, "order"),
    (SWAPS, "market", "sell", {}, "order"),
    (SWAPS, "limit", "buy", {"reduceOnly": True}, "exit"),
    (HEDGED, "market", "sell", {"hedged": True, "reduceOnly": True}, "exit"),
    (HEDGED, "market", "sell", {"hedged": True}, "order"),
    (WITH_STOPS, "limit", "sell", {"stopLossPrice": 90}, "exit"),
    (WITH_STOPS, "limit", "sell", {"takeProfitPrice": 110}, "exit"),
    (
        ["bitget spot", "bitget swap", "okx swap", "kraken swap"],
        "limit",
        "sell",
        {"triggerPrice": 90},
        "exit",
    ),
    (["okx swap", "bybit swap"], "market", "sell", {"stopLossPrice": 90, "takeProfitPrice": 110}, "exit"),
    (["binance swap", "okx swap", "bitget swap", "kraken spot"], "market", "sell", TRAILING, "exit"),
    (["bybit swap"], "market", "sell", {"trailingAmount": 5}, "exit"),
    (["okx swap", "bybit swap", "bitget swap", "bitget unified swap"], "limit", "buy", ATTACHED, "order"),
]


class Captured(BaseException):
    """Carries a request out of ccxt, in place of sending it."""


def capture(url, method="GET", headers=None, body=None):
    parts = urlsplit(url)
    raise Captured(method, f"{parts.path}?{parts.query}", body or "")


def market(exchange, market_id, is_swap):
    kinds = [
        "LIMIT",
        "MARKET",
        "STOP",
        "STOP_LOSS_LIMIT",
        "TAKE_PROFIT",
        "TAKE_PROFIT_LIMIT",
        "TRAILING_STOP_MARKET",
    ]
    swap = {"settle": "USDT", "settleId": "USDT", "linear": True, "inverse": False, "contractSize": 1}
    return exchange.safe_market_structure(
        {
            "id": market_id,
            "symbol": SWAP if is_swap else SPOT,
            "base": "BTC",
            "quote": "USDT",
            "type": "swap" if is_swap else "spot",
            "spot": not is_swap,
            "swap": is_swap,
            "contract": is_swap,
            "stock": False,
            "precision": {"amount": 0.001, "price": 0.1},
            "info": {"orderTypes": kinds},
            **(swap if is_swap else {}),
        }
    )


def priority_of(account, method, *arguments):
    """The priority of the request that a ccxt method makes for the account's market."""
    exchange_id, options, venue, market_id = ACCOUNTS[account]
    exchange = client(exchange_id, {}, config={"enableRateLimit": False, "options": options})
    exchange.set_markets([market(exchange, market_id, account in SWAPS)])
    exchange.fetch = capture
    with pytest.raises(Captured) as captured:
        getattr(exchange, method)(exchange.symbols[0], *arguments)
    verb, target, body = captured.value.args
    command = [binary(), "cost", venue, verb, target, "--body", body, "--json", "--store", "memory"]
    price = json.loads(
        subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=True).stdout
    )
    assert price["known"], target
    return price["priority"]


@pytest.mark.parametrize(("accounts", "kind", "side", "params", "priority"), CASES)
def test_an_order_from_ccxt_has_its_priority(accounts, kind, side, params, priority):
    order = (kind, side, 1, 100 if kind == "limit" else None)
    found = {account: priority_of(account, "create_order", *order, dict(params)) for account in accounts}
    assert found == dict.fromkeys(accounts, priority)


@pytest.mark.parametrize("account", ["okx swap", "bitget swap", "bitget unified swap"])
def test_close_position_is_an_exit(account):
    assert priority_of(account, "close_position") == "exit"
