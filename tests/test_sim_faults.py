"""The simulator's faults do to real clients what docs/simulator.md says."""

import http.client
import subprocess
import time
from urllib.parse import urlsplit

import ccxt
import pytest
from harness import Simulator, binary
from journal.markets import market_at
from venue_table import ROWS

PING = "/api/v3/ping"


@pytest.fixture
def simulator():
    with Simulator("binance") as running:
        yield running


def get(simulator, target=PING, bot="ann", timeout=30):
    connection = http.client.HTTPConnection(urlsplit(simulator.url).netloc, timeout=timeout)
    try:
        connection.request("GET", target, headers={"X-Sim-Bot": bot})
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()
    finally:
        connection.close()


def status(simulator, *arguments, **choices):
    return get(simulator, *arguments, **choices)[0]


@pytest.mark.parametrize("market", [*map(market_at, ROWS)], ids=str)
def test_an_order_is_placed_only_if_its_request_arrives_and_look_ups_can_lag(market):
    with market.simulator() as simulator:
        bot, symbol, account = market.exchange(simulator.bases), market.symbol, market.row.account(market.bot)
        bot.enableRateLimit = False
        assert bot.fetch_open_orders(symbol) == []
        faults = [{"lose": "request"}, {"lose": "reply"}, {"status": 502}, {"status": 502, "execute": True}]
        for price, fault in enumerate(faults, 1000):
            simulator.fault(**market.row.placement, key=account, times=1, **fault)
            with pytest.raises(ccxt.NetworkError):
                bot.create_order(symbol, "limit", "buy", 1, price)
        assert [order["limit"] for order in simulator.orders(account)] == [1001, 1003]
        assert simulator.stats()["intercepted"] == 2

        simulator.fault(lag_ms=600_000)
        assert bot.fetch_open_orders(symbol) == []
        bot.cancel_order(bot.create_order(symbol, "limit", "buy", 1, 900)["id"], symbol)
        simulator.clear_faults()
        assert len(bot.fetch_open_orders(symbol)) == 2


def test_a_silent_loss_times_out_and_a_plain_one_closes(simulator):
    simulator.fault(lose="request", times=1)
    simulator.fault(lose="reply", silent=True, times=1)
    with pytest.raises(ConnectionError):
        get(simulator)
    with pytest.raises(TimeoutError):
        get(simulator, timeout=0.2)


def test_a_reply_is_sent_as_given_after_its_delays(simulator):
    simulator.fault(delay_ms=30)
    simulator.fault(status=429, headers={"Retry-After": 3}, body={"code": -1003}, reply_delay_ms=20)
    code, headers, body = get(simulator)
    assert (code, headers["Retry-After"], body) == (429, "3", b'{"code":-1003}')
    assert int(headers["X-Sim-Held-Us"]) >= 50_000


def test_a_fault_hits_only_the_calls_that_it_selects(simulator):
    simulator.fault(status=500, method="POST")
    simulator.fault(status=501, key="ann")
    simulator.fault(status=502, bot="bob", path="/api/v3/t*")
    simulator.fault(status=503, path=PING, contains="x=1")
    calls = [(PING, "ann"), (PING, "bob"), ("/api/v3/time", "bob"), (f"{PING}?x=1", "ann")]
    assert [status(simulator, *call) for call in calls] == [200, 200, 502, 503]
    assert [fault["hits"] for fault in simulator.faults()] == [0, 0, 1, 1]


def test_a_fault_lasts_as_long_as_it_says(simulator):
    simulator.fault(status=500, after_seconds=600)
    simulator.fault(status=501, seconds=0.01)
    simulator.fault(status=502, times=2, seconds=600)
    simulator.fault(status=503, times=1)
    time.sleep(0.02)
    assert [status(simulator) for _ in range(4)] == [502, 502, 503, 200]


def test_one_seed_gives_a_bot_the_same_faults_whatever_else_is_sent(simulator):
    def run(seed, other_calls=()):
        simulator.clear_faults()
        simulator.fault(status=502, share=0.3, seed=seed)
        statuses = []
        for _ in range(100):
            statuses.append(status(simulator))
            for call in other_calls:
                get(simulator, *call)
        return statuses

    alone = run(1)
    assert 20 <= alone.count(502) <= 40
    assert run(1, [(PING, "bob"), ("/api/v3/time", "ann")]) == alone != run(2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ([], "a JSON object"),
        ({}, "does nothing"),
        ({"loose": "reply"}, "unknown field `loose`"),
        ({"lose": "all"}, "`request` or `reply`"),
        ({"status": "502"}, "status: invalid type"),
        ({"status": 99}, "200 to 599"),
        ({"status": 502, "share": 70}, "0 to 1"),
        ({"status": 502, "headers": {"a b": "c"}}, "not valid in HTTP"),
        ({"lose": "reply", "lag_ms": 5}, "a fault of its own"),
    ],
)
def test_a_wrong_fault_is_explained(simulator, fault, cause):
    with pytest.raises(RuntimeError, match=f"400.*{cause}"):
        simulator.ask("POST", "/_sim/faults", fault)
    assert simulator.faults() == []


def test_the_command_line_takes_faults():
    with Simulator("binance", "--fault", '{"status": 403, "times": 1}') as simulator:
        assert [status(simulator), status(simulator)] == [403, 200]
    command = [binary(), "sim", "binance", "--listen", "127.0.0.1:0", "--fault", "{}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert (result.returncode, "does nothing" in result.stderr) == (2, True)
