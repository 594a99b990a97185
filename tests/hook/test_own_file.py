"""A user's own venue file serves the hook and `Orders` as a built-in one does."""

import json
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import ccxt
import pytest

import tidegate
from tidegate._ccxt.internals import Request

from .test_no_file import answered

SYMBOL = "ETH/USD"
LIMITS = """
name = "my-acme"
hosts.live = "https://acme.example"
key_header = "Authorization"
signature = { timestamp = "time", default_window = "5s" }
pools.calls = { limit = 1000, period = "1s", per = "account" }
reply = { code = "error", rules = [{ code = "unknown_order", verdict = "not_found" }] }
routes = { "POST /order" = { priority = "order" }, "GET /order" = {}, "GET /archive" = {} }
"""
ORDERS = """
[orders]
lifetime = "10s"
client_id = "ref"
instrument = "market"
side = "side"
quantity = "size"
found_at = ["GET /order"]
look_ups = { "GET /order" = "ref", "GET /archive" = "ref" }
placements = { "POST /order" = {} }
"""


class acme(ccxt.Exchange):
    """A ccxt class for an exchange that signs with a JWT and has numbers for client ids."""

    __module__ = "ccxt.acme"

    def describe(self):
        urls = {"api": {"signed": "https://acme.example"}}
        own = {"id": "acme", "urls": urls, "has": {"fetchOrder": True}, "rateLimit": 1}
        return self.deep_extend(super().describe(), own)

    def fetch_markets(self, params=None):
        names = {"id": "ETHUSD", "symbol": SYMBOL, "base": "ETH", "quote": "USD", "type": "spot"}
        return [names | {"spot": True, "precision": {"amount": 0.01, "price": 0.01}}]

    def sign(self, path, api="signed", method="GET", params=None, headers=None, body=None):
        token = self.jwt(
            {"access_key": self.apiKey, "nonce": self.uuid()}, self.encode(self.secret), "sha256"
        )
        url = f"https://acme.example/{path}?{self.urlencode(params | {'time': self.milliseconds()})}"
        return {"url": url, "method": method, "body": None, "headers": {"Authorization": f"Bearer {token}"}}

    def create_order(self, symbol, type, side, amount, price=None, params=None):
        order = {"market": "ETHUSD", "side": side, "size": amount, "ref": params["clientOrderId"]}
        return self._parsed(self.request("order", "signed", "POST", order))

    def fetch_order(self, id, symbol=None, params=None):
        return self._parsed(self.request("order", "signed", "GET", {"ref": params["clientOrderId"]}))

    def _parsed(self, reply):
        if "error" in reply:
            raise ccxt.OrderNotFound(reply["error"])
        return {"id": "1", "clientOrderId": reply["ref"], "status": "open"}


def losing_replies(file, *, executes):
    """An exchange whose placements all time out, whether or not they were executed."""
    Path("tidegate.toml").write_text(file)
    exchange, placed = acme({"apiKey": "key", "secret": "secret"}), []

    def reply(url):
        query = dict(parse_qsl(urlsplit(url).query))
        if "side" in query:
            placed.extend([query["ref"]] if executes else [])
            raise ccxt.RequestTimeout("no reply")
        found = {"ref": int(query["ref"])} if query["ref"] in placed else {"error": "unknown_order"}
        return 200, {}, json.dumps(found)

    answered(exchange, reply)
    return exchange


def state_of_a_lost_order(exchange):
    clock = tidegate.ManualClock()
    with tidegate.Orders(exchange, clock=clock, reconcile_every=None, id_format="digits") as orders:
        clock.set_wall_clock(time.time() + 25)
        orders.place("op", SYMBOL, "buy", "limit", "1", "1000", timeout=0)
        clock.advance(120)
        return orders.look_up("op").state


@pytest.mark.parametrize(
    "clients", ["", '[clients.ccxt]\nclass = "acme"\nsearches."GET /order" = "fetch_order"']
)
@pytest.mark.parametrize(("executes", "state"), [(True, "open"), (False, "not_placed")])
def test_orders_finds_a_lost_order_or_proves_it_absent(clients, executes, state):
    assert state_of_a_lost_order(losing_replies(LIMITS + ORDERS + clients, executes=executes)) == state


@pytest.mark.parametrize(
    "file",
    [
        LIMITS,
        LIMITS + ORDERS.replace('["GET /order"]', '["GET /order", "GET /archive"]'),
        LIMITS.replace("signature =", "# ") + ORDERS,
    ],
    ids=["only limits", "a route is not asked", "no expiry"],
)
@pytest.mark.parametrize("executes", [True, False])
def test_a_file_that_cannot_prove_absence_still_lets_orders_through(file, executes):
    state = state_of_a_lost_order(losing_replies(file, executes=executes))
    assert state in (["open"] if executes else ["pending", "unknown"])


def test_a_lost_order_at_a_route_that_the_file_does_not_list_is_not_sent_again():
    by_post = (LIMITS + ORDERS).replace('"GET /order"', '"POST /find"')
    exchange = losing_replies(by_post, executes=True)
    unlisted = {"side": "buy", "ref": "ccxt's own"}
    exchange.create_order = lambda *_: exchange.request("unlisted", "signed", "POST", unlisted)
    assert state_of_a_lost_order(exchange) in ("pending", "unknown")


def test_the_hook_returns_an_order_whose_reply_was_lost():
    exchange = tidegate.attach(losing_replies(LIMITS + ORDERS, executes=True))
    order = exchange.create_order(SYMBOL, "limit", "buy", 1, 1000, {"clientOrderId": "4711"})
    assert order["clientOrderId"] == 4711


def test_bots_on_one_key_share_its_budget_though_each_token_is_new():
    file = LIMITS.replace('limit = 1000, period = "1s"', 'limit = 2, period = "1h"')
    bots = [tidegate.attach(losing_replies(file, executes=False), max_wait=0) for _ in range(3)]
    for bot in bots[:2]:
        bot.request("order", "signed", "GET", {"ref": "1"})
    with pytest.raises(ccxt.RateLimitExceeded, match="Tidegate did not send"):
        bots[2].request("order", "signed", "GET", {"ref": "1"})


def test_a_request_that_is_signed_with_a_jwt_or_by_a_wallet_is_known_to_be_signed():
    def request(exchange, *arguments):
        return Request(exchange, arguments, {})

    upbit = ccxt.upbit({"apiKey": "my-key", "secret": "secret"})
    signed = request(upbit, "accounts", ["private"], "GET")
    assert (signed.api_key, signed.is_unsigned_read()) == ("my-key", False)
    assert request(upbit, "market/all", ["public"], "GET").is_unsigned_read()
    hyperliquid = ccxt.hyperliquid({"walletAddress": "0xabc", "privateKey": "0x1"})
    assert request(hyperliquid, "exchange", ["private"], "POST").api_key == "0xabc"
    assert request(hyperliquid, "info", ["public"], "POST").api_key is None
