"""A user's own venue file serves the hook and `Orders` as a built-in one does."""

import json
import re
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


class wallet(acme):
    """Takes orders by GET with the id in `label`, and names the account only in its unsigned look-ups."""

    __module__ = "ccxt.wallet"

    def sign(self, path, api="public", method="GET", params=None, headers=None, body=None):
        url = f"https://acme.example/{path}?{self.urlencode(params | {'time': self.milliseconds()})}"
        return {"url": url, "method": method, "body": None, "headers": {}}

    def create_order(self, symbol, type, side, amount, price=None, params=None):
        order = {"market": "ETHUSD", "side": side, "size": amount, "ref": params["label"]}
        return self._parsed(self.request("buy", "private", "GET", order))

    def fetch_order(self, id, symbol=None, params=None):
        query = {"ref": params["clientOrderId"], "user": self.walletAddress}
        return self._parsed(self.request("order", "public", "GET", query))


@pytest.mark.parametrize("by_orders", [False, True])
def test_a_wallets_lost_order_has_an_id_of_the_files_form_and_is_found(by_orders):
    file = (LIMITS + 'identity.field = "user"' + ORDERS).replace("POST /order", "GET /buy")
    ids = 'add_client_id = true\nid_format = "hex"\nid_prefix = "0x"\nid_param = "label"'
    Path("tidegate.toml").write_text(f'{file}[clients.ccxt]\nclass = "wallet"\n{ids}')
    exchange, placed = wallet({"walletAddress": "0x" + "aB" * 20}), []

    def reply(url):
        query = dict(parse_qsl(urlsplit(url).query))
        if "side" in query:
            placed.append(query["ref"])
            raise ccxt.RequestTimeout("no reply")
        return 200, {}, json.dumps({"ref": placed[0]})

    answered(exchange, reply)
    if by_orders:
        with tidegate.Orders(exchange, reconcile_every=None) as orders:
            assert orders.place("op", SYMBOL, "buy", "limit", "1", "1000").state == "open"
    else:
        tidegate.attach(exchange)
        assert exchange.create_order(SYMBOL, "limit", "buy", 1, 1000)["clientOrderId"] == placed[0]
    assert len(placed) == 1
    assert re.fullmatch("0x[0-9a-f]{32}", placed[0])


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


ABILITIES = """
[routes."POST /batch"]
priority = "order"
items = "results"

[clients.ccxt]
class = "acme"
searches."GET /order" = "fetch_order"
spot = { stops.stop_loss = "below", batch_size = 2, amends = "price" }
"""


class Trader(acme):
    """The same exchange with stops, batches and edits. It has no cancel-and-replace of its own."""

    def describe(self):
        return self.deep_extend(super().describe(), {"has": {"createOrders": True, "editOrder": True}})

    def create_order(self, symbol, type, side, amount, price=None, params=None):
        return self._call("POST", "order", self._fields(side, amount, price, params))

    def create_orders(self, orders, params=None):
        items = [self._fields(*map(order.get, ("side", "amount", "price", "params"))) for order in orders]
        return self.request("batch", "signed", "POST", {"orders": json.dumps(items)})["results"]

    def edit_order(self, id, symbol, type, side, amount=None, price=None, params=None):
        return self._call("POST", "amend", {"ref": id, "price": price})

    def cancel_order(self, id, symbol=None, params=None):
        return self._call("POST", "cancel", {"ref": id or params["clientOrderId"]})

    def fetch_order(self, id, symbol=None, params=None):
        return self._call("GET", "order", {"ref": id or params["clientOrderId"]})

    def _fields(self, side, amount, price, params):
        order = {"market": "ETHUSD", "side": side, "size": amount, "ref": params["clientOrderId"]}
        return order | {
            name: value for name, value in [("price", price), ("below", params.get("below"))] if value
        }

    def _call(self, method, path, fields):
        row = self.request(path, "signed", method, fields)
        return self._parsed(row) | {"id": row["ref"], "status": row["status"], "price": row.get("price")}


def trader(abilities):
    """Returns an exchange that executes every request and loses the reply to each change, and its orders."""
    routes = LIMITS.replace("routes = {", "# ") + '[routes]\n"POST /order".priority = "order"\n'
    routes += '"GET /order" = {}\n"GET /archive" = {}\n'
    batches = '"POST /order" = {}, "POST /batch" = { each = "orders" }' if abilities else '"POST /order" = {}'
    Path("tidegate.toml").write_text(routes + ORDERS.replace('"POST /order" = {}', batches) + abilities)
    exchange, rows = Trader({"apiKey": "key", "secret": "secret"}), []

    def reply(url):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        row = next((row for row in rows if row["ref"] == query.get("ref")), {"error": "unknown_order"})
        if "side" in query or path == "/batch":
            rows.extend(
                order | {"status": "open"} for order in json.loads(query.get("orders", "0")) or [query]
            )
        elif path == "/order":
            return 200, {}, json.dumps(row)
        else:
            row |= {"price": query["price"]} if path == "/amend" else {"status": "canceled"}
        raise ccxt.RequestTimeout("no reply")

    answered(exchange, reply)
    return exchange, rows


def bids(*names):
    return [
        {"operation": name, "symbol": SYMBOL, "side": "buy", "type": "limit", "amount": 1, "price": 90}
        for name in names
    ]


def test_a_file_gives_orders_stops_batches_and_edits():
    exchange, rows = trader(ABILITIES)
    with tidegate.Orders(exchange, reconcile_every=None, timeout=30) as orders:
        assert [order.state for order in orders.place_batch(bids("a", "b"))] == ["open", "open"]
        assert orders.edit("a", "1", price=91).price == 91
        assert orders.edit("b", "1", amount=2).amount == 2
        assert orders.place("stop", SYMBOL, "sell", "stop_loss", 1, trigger_price=80).state == "open"
        assert orders.edit("stop", "1", trigger_price=85).trigger_price == 85
        with pytest.raises(ValueError, match="no take_profit orders: it has stop_loss"):
            orders.place("profit", SYMBOL, "sell", "take_profit", 1, trigger_price=120)
    live = [(row["size"], row.get("price"), row.get("below")) for row in rows if row["status"] == "open"]
    assert (live, len(rows)) == ([("1", "91", None), ("2", "90", None), ("1", None, "85")], 5)


def test_what_a_file_does_not_describe_is_refused_before_it_is_sent():
    exchange, rows = trader("")
    with tidegate.Orders(exchange, reconcile_every=None) as orders:
        orders.place(**bids("a")[0])
        with pytest.raises(ValueError, match="no venue file says how its stops are found"):
            orders.place("stop", SYMBOL, "sell", "stop_loss", 1, trigger_price=80)
        with pytest.raises(ValueError, match="in a batch"):
            orders.place_batch(bids("b", "c"))
        with pytest.raises(ValueError, match="can be edited"):
            orders.edit("a", "1", price=91)
    assert [row["status"] for row in rows] == ["open"]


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
