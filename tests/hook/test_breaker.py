"""The breaker and the backoff on their own, and what the hook tells a venue's breakers."""

import json

import ccxt
import harness
import pytest

import tidegate
from tidegate import Backoff, Breaker, Limiter, ManualClock, Pool, Route

from .support import run


def test_a_breaker_opens_on_errors_says_when_it_will_probe_and_closes_again():
    clock = ManualClock()
    breaker = Breaker(failures=2, successes=1, open_for=7, clock=clock)
    for error in (OSError, KeyboardInterrupt, OSError):
        assert breaker.state == "closed"
        with pytest.raises(error), breaker.try_acquire():
            raise error
    with pytest.raises(tidegate.Error) as refusal:
        breaker.try_acquire()
    assert (breaker.state, refusal.value.kind, refusal.value.retry_after) == ("open", "outage", 7)

    clock.advance(7)
    with pytest.raises(LookupError), breaker.try_acquire() as probe:
        assert breaker.state == "half_open"
        probe.success()
        raise LookupError("the service answered, and said no")
    assert breaker.state == "closed"


def test_a_backoff_doubles_and_its_jitter_follows_the_key():
    assert [Backoff(1, 5, jitter=False).delay(failures, "op") for failures in range(5)] == [0, 1, 2, 4, 5]
    delays = [Backoff(1, 5).delay(3, key) for key in ("a", "a", "b")]
    assert delays[0] == delays[1] != delays[2]
    assert all(2 <= delay <= 4 for delay in delays)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: Breaker(failures=-1),
        lambda: Breaker(open_for=0),
        lambda: Backoff(float("nan"), 1),
        lambda: Backoff(1, 2).delay(-1, "op"),
        lambda: Limiter("api", "memory", pools={"calls": Pool(10, 1, adaptive=(20, 30, 1))}),
    ],
)
def test_a_senseless_setting_is_a_value_error(wrong):
    with pytest.raises(ValueError, match=r"must be|between"):
        wrong()


def test_pools_adapt_and_costs_follow_the_reply():
    limiter = Limiter(
        "api",
        "memory",
        pools={"calls": Pool(100, 1, adaptive=(10, 100, 5))},
        routes={"GET /rows": Route("history", on_success={"calls": ["count(body)"]})},
        clock=ManualClock(),
    )
    limiter.try_acquire("GET", "/rows").finish(200, {}, "[1, 2, 3]")
    assert limiter.snapshot().pool("calls").used == 3
    limiter.try_acquire("GET", "/rows").finish(429, {}, "")
    assert limiter.snapshot().pool("calls").limit == 80


def test_failed_connections_open_the_venues_breaker():
    exchange = tidegate.attach(harness.client("binance", {}))
    causes = []
    for _ in range(6):
        with pytest.raises(ccxt.NetworkError) as raised:
            exchange.fetch_time()
        causes.append(getattr(raised.value.__cause__, "kind", None))
    assert causes == [None] * 5 + ["outage"]


def test_an_exchange_with_no_file_slows_down_when_refused_and_obeys_generic_headers():
    exchange = harness.client("bitstamp", {}, config={"rateLimit": 10})
    replies = [
        (429, {"Retry-After": "0.01"}),
        (200, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "600"}),
    ]

    def answer(url, method="GET", headers=None, body=None):
        status, headers = replies.pop(0)
        return exchange.on_rest_response(status, "", url, method, headers, "{}", {}, None)

    exchange.fetch = answer
    tidegate.attach(exchange, max_wait=5)
    exchange.publicGetCurrencies()
    exchange.publicGetCurrencies()
    with pytest.raises(ccxt.RateLimitExceeded) as refusal:
        exchange.publicGetCurrencies()
    assert 590 < refusal.value.__cause__.retry_after <= 600
    [venue] = json.loads(run([harness.binary(), "status", "--json"]).stdout)["venues"]
    assert {pool["name"]: pool["limit"] for pool in venue["pools"]} == {"rate": 80, "exits": 100}
