"""The gateway in front of each venue beyond Binance's own, as real ccxt and pybit meet it."""

import gzip
import hashlib
import json
import multiprocessing
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ccxt
import pytest
from harness import OTHER_VENUES, TIMEOUT_SECONDS, Gateway, Simulator, client, pybit_client
from pybit.exceptions import FailedRequestError
from venue_table import ROWS

RATE_LIMITS = (ccxt.RateLimitExceeded, ccxt.DDoSProtection)
BYBIT_BID = {"category": "linear", "symbol": "ETHUSDT", "side": "Buy", "orderType": "Limit", "price": "1000"}
KRAKEN_BID = {"pair": "ETHUSD", "type": "buy", "ordertype": "limit", "price": "1000", "volume": "1"}

every_venue = pytest.mark.parametrize("venue", [v for v in OTHER_VENUES if ROWS[v].has("base_url")])


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serve(running, tmp_path):
    """Starts a gateway in front of one venue, with lines for that venue's part of the config."""

    def started(venue, upstream, *settings):
        (tmp_path / "tidegate.toml").write_text("\n".join([f"[venues.{venue}]", *settings]))
        return running(Gateway(tmp_path, {venue: upstream.url}))

    return started


@pytest.fixture
def scripted():
    """A venue that gives every call its `reply`: a status, headers and a body. Without one it hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.calls += 1
            if server.reply:
                status, headers, body = server.reply
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.reply, server.url = 0, None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def connect(venue, bases, key="bot"):
    return client(venue, bases, bot=key, config={"enableRateLimit": False})


def read_balance(exchange, venue):
    return ROWS[venue].read_balance(exchange)


def refusal(exchange):
    return exchange.last_response_headers.get("Tidegate-Refused")


def notices(gateway, venue, kind):
    return [notice for notice in gateway.status(venue)["notices"] if notice["kind"] == kind]


def complaints(simulator):
    stats = simulator.stats()
    return {name: stats[name] for name in ("refused", "bans", "nonce_errors") if stats[name]}


@every_venue
def test_ccxt_reads_a_gateway_refusal_as_a_rate_limit(tmp_path, running, venue):
    exchange = connect(venue, running(Gateway(tmp_path, {})).bases("bot"))
    with pytest.raises(RATE_LIMITS, match="Tidegate did not send"):
        read_balance(exchange, venue)
    assert refusal(exchange) == "unreachable"


@every_venue
def test_ccxt_does_not_read_an_invalid_call_as_one_to_retry(serve, scripted, venue):
    exchange = connect(venue, serve(venue, scripted).bases("bot"))
    exchange.headers["Tidegate-Priority"] = "soonest"
    # Rate limits and timeouts are of another family, NetworkError.
    with pytest.raises(getattr(ccxt, ROWS[venue].invalid_call_error), match="Tidegate did not send"):
        read_balance(exchange, venue)
    assert (refusal(exchange), scripted.calls) == ("invalid", 0)


@every_venue
def test_ccxt_reads_a_lost_reply_as_a_timeout(serve, scripted, venue):
    exchange = connect(venue, serve(venue, scripted).bases("bot"))
    with pytest.raises(ccxt.RequestTimeout):
        read_balance(exchange, venue)
    assert (exchange.last_response_headers["Tidegate-Outcome"], scripted.calls) == ("unknown", 1)


def test_pybit_tells_a_refusal_from_an_invalid_call_and_a_lost_reply(serve, scripted):
    session = pybit_client(serve("bybit", scripted).bases("bot"))

    def failure(call, **params):
        with pytest.raises(FailedRequestError) as raised:
            call(**params)
        return raised.value.status_code, raised.value.resp_headers.get("Tidegate-Refused")

    too_many = [{**BYBIT_BID, "qty": "1"}] * 20
    assert failure(session.place_batch_order, category="linear", request=too_many) == (400, "never_fits")
    assert failure(session.place_order, **BYBIT_BID, qty="1") == (504, None)
    scripted.reply = 403, {}, b"access too frequent"
    assert failure(session.get_server_time) == (403, None)
    assert failure(session.get_server_time) == (429, "banned")
    assert scripted.calls == 2


@every_venue
def test_a_breach_inside_a_gzipped_reply_pauses_the_pool(serve, scripted, venue):
    pools, breach = sorted(ROWS[venue].paused), ROWS[venue].breach
    # The pause must outlast the test, however slow the machine.
    gateway = serve(venue, scripted, *(f'pools.{pool}.cooldown = "10m"' for pool in pools))
    body = breach["body"] if isinstance(breach["body"], str) else json.dumps(breach["body"])
    scripted.reply = breach["status"], {"Content-Encoding": "gzip"}, gzip.compress(body.encode())
    exchange = connect(venue, gateway.bases("bot"))
    venues_own = RATE_LIMITS if ROWS[venue].has_rate_limit_class else ccxt.BaseError
    for reason, classes in (None, venues_own), ("paused", RATE_LIMITS):
        with pytest.raises(classes):
            read_balance(exchange, venue)
        assert refusal(exchange) == reason
    # Venues with one budget and one upstream have a single entry, under the name of either.
    listed = [pool for entry in gateway.ask("GET", "/status")["venues"] for pool in entry["pools"]]
    assert sorted(pool["name"] for pool in listed if pool["paused_for_ms"]) == pools
    assert scripted.calls == 1


@every_venue
def test_an_html_or_empty_reply_passes_unchanged(serve, scripted, venue):
    exchange = connect(venue, serve(venue, scripted).bases("bot"))
    received = []
    exchange.session.hooks["response"].append(lambda reply, **_: received.append(reply))
    page = "<html><h1>Down for a while…</h1></html>\r\n".encode()
    for status, body in (200, page), (200, b""), (502, page), (503, b""):
        scripted.reply = status, {"Content-Type": "text/html"}, body
        with suppress(ccxt.BaseError):
            read_balance(exchange, venue)
        reply = received.pop()
        assert (reply.status_code, reply.headers["Content-Type"], reply.content) == (
            status,
            "text/html",
            body,
        )
        assert not [name for name in reply.headers if name.lower().startswith("tidegate-")]


def fingerprint(key):
    return f"key-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def place_bids(gateway, key, count):
    session = pybit_client(gateway.bases(key), bot=key)
    for _ in range(count):
        session.place_order(**BYBIT_BID, qty="1")


def test_two_keys_declared_as_one_account_share_its_orders(running, serve):
    simulator = running(Simulator("bybit"))
    gateway = serve(
        "bybit", simulator, f'accounts.ann = ["{fingerprint("ann.1")}", "{fingerprint("ann.2")}"]'
    )
    # Either key's orders would fill the account's ten a second.
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda key: place_bids(gateway, key, 12), ["ann.1", "ann.2"]))
    assert (simulator.stats()["accepted"], complaints(simulator)) == (24, {})


def test_an_undeclared_key_is_slowed_by_the_usage_header(running, serve):
    simulator = running(Simulator("bybit"))
    gateway = serve("bybit", simulator)
    place_bids(gateway, "ann.1", 8)
    # By its own count this key has room for all ten. Its first reply says otherwise.
    place_bids(gateway, "ann.2", 10)
    assert (simulator.stats()["accepted"], complaints(simulator)) == (18, {})


@pytest.fixture
def kraken(running, serve):
    simulator = running(Simulator("kraken", "--tier", "pro", "--delay", "0-10"))
    return simulator, serve("kraken", simulator, 'tier = "pro"')


def test_a_dead_kraken_key_is_stopped_before_it_locks_the_others_out(kraken):
    simulator, gateway = kraken
    looping = connect("kraken", gateway.bases("looping"), "dead-key")
    for _ in range(3):
        with pytest.raises(ccxt.AuthenticationError):
            looping.privatePostBalance()
    for _ in range(30):
        with pytest.raises(RATE_LIMITS):
            looping.privatePostBalance()
        assert refusal(looping) == "slowed"
    assert simulator.stats()["calls"] == 3
    [notice] = gateway.status("kraken")["notices"]
    assert notice["kind"] == "rejected_key" and fingerprint("dead-key") in notice["text"]

    assert connect("kraken", gateway.bases("sound"), "sound").privatePostAddOrder(KRAKEN_BID)["result"][
        "txid"
    ]
    assert complaints(simulator) == {}
    assert {bot["name"]: bot["refused"] for bot in gateway.status("kraken")["bots"]} == {
        "looping": 30,
        "sound": 0,
    }


def test_a_bot_that_loops_a_rejected_order_is_slowed_and_named(kraken):
    simulator, gateway = kraken
    looping = connect("kraken", gateway.bases("looping"), "ann.1")
    looping.headers["Tidegate-Max-Wait"] = "0.1"
    for _ in range(30):
        with pytest.raises((ccxt.InsufficientFunds, *RATE_LIMITS)):
            looping.privatePostAddOrder({**KRAKEN_BID, "volume": "1000000"})
    assert simulator.stats()["rejected_orders"] < 15
    [notice] = notices(gateway, "kraken", "looping_bot")
    assert "looping" in notice["subject"]

    assert connect("kraken", gateway.bases("sound"), "ann.2").privatePostAddOrder(KRAKEN_BID)["result"][
        "txid"
    ]


def bid_on_a_shared_key(bases, start):
    """Runs in a process of its own. Counts its orders by the gateway's refusal; `None` is one placed."""
    exchange, outcomes = connect("kraken", bases, "shared"), Counter()
    start.wait(TIMEOUT_SECONDS)
    for _ in range(30):
        with suppress(*RATE_LIMITS):
            exchange.privatePostAddOrder(KRAKEN_BID)
        outcomes[refusal(exchange)] += 1
    return outcomes


def test_two_processes_on_one_kraken_key_cause_no_nonce_error(kraken):
    simulator, gateway = kraken
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as processes:
        bases = [gateway.bases("one"), gateway.bases("other")]
        one, other = processes.map(bid_on_a_shared_key, bases, [manager.Barrier(2)] * 2)
    assert set(one + other) <= {None, "overtaken"}
    assert min(one[None], other[None]) > 0
    assert (simulator.stats()["calls"], complaints(simulator)) == (one[None] + other[None], {})


def test_a_kraken_call_that_was_overtaken_is_refused_and_not_sent(kraken):
    simulator, gateway = kraken
    exchange = connect("kraken", gateway.bases("bot"))
    early = exchange.sign("Balance", ["private"], "POST")
    exchange.privatePostBalance()
    with pytest.raises(RATE_LIMITS):
        exchange.fetch(early["url"], early["method"], early["headers"], early["body"])
    assert (refusal(exchange), simulator.stats()["calls"]) == ("overtaken", 1)
