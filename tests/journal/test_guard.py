"""`Guard` and `Retry` from Python. Their rules are tested in Rust; this is the binding."""

import asyncio
import json
import pickle
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest
import requests
from harness import closed_url

import tidegate
from tidegate import Backoff, Guard, Limiter, ManualClock, Retry

from .markets import SPOT, guard

NOON = datetime(2027, 1, 1, 12, 0, 0, 123456, tzinfo=timezone(timedelta(hours=2)))


@pytest.mark.parametrize("url", ["sqlite:state", "json:journal.json"])
def test_an_operation_goes_from_failure_to_done_across_restarts(url):
    with Guard(store=url, max_attempts=5) as first:
        decision = first.record_failure("op-1", event="e-1", kind="rate_limited", at=NOON, retry_after=30)
    assert decision == tidegate.Decision(
        state="wait", until=NOON + timedelta(seconds=30), attempts=1, reason="rate_limited"
    )
    assert decision.until.tzinfo == UTC

    second, later = Guard(store=url), NOON + timedelta(seconds=30)
    assert (
        second.record_failure("op-1", event="e-1", kind="rate_limited", at=NOON.astimezone(UTC)) == decision
    )
    with pytest.raises(tidegate.EventConflict, match="another retry_after"):
        second.record_failure("op-1", event="e-1", kind="rate_limited", retry_after=timedelta(seconds=31))
    with pytest.raises(tidegate.StaleEvent):
        second.record_failure("op-1", event="e-0", kind="auth", at=NOON - timedelta(microseconds=1))
    assert second.decide("op-1", at=later).state == "ready"
    second.reconcile("op-1", found=False)
    assert [second.claim("op-1", at=later) for _ in range(2)] == [True, False]
    assert second.record_success("op-1").state == "done"


def test_a_json_journal_is_readable_and_has_one_writer(tmp_path):
    writer = Guard("json:journal.json")
    writer.record_failure("op", "e", "ambiguous", at=NOON)
    event = json.loads((tmp_path / "journal.json").read_text())["entries"]["retry/op"]["record"]["events"][0]
    assert (event["kind"], event["at"]) == ("ambiguous", "2027-01-01T10:00:00.123456Z")
    with pytest.raises(tidegate.Error, match="another writer"):
        Guard("json:journal.json")
    assert "op" in guard("list", "--store", "json:journal.json")


@pytest.mark.parametrize(
    ("wrong", "error", "cause"),
    [
        ({"at": datetime(2027, 1, 1)}, ValueError, "has no zone"),
        ({"at": 1_800_000_000}, TypeError, "at must be datetime"),
        ({"operation": ""}, ValueError, "operation's id is empty"),
        ({"event": ""}, ValueError, "event's id is empty"),
        ({"event": None}, TypeError, "event must be str"),
        ({"retry_after": -1}, ValueError, "zero or more"),
        ({"retry_after": float("nan")}, ValueError, "zero or more"),
        ({"kind": "transiant"}, ValueError, "did you mean `transient`"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_nothing_is_stored(wrong, error, cause):
    journal = Guard("memory")
    with pytest.raises(error, match=cause):
        journal.record_failure(**{"operation": "op", "event": "e", "kind": "transient", **wrong})
    assert journal.decide("op").state == "new"


def test_the_program_lists_shows_and_resolves_a_blocked_operation():
    journal, name = Guard(), "it's <b>$(x)"
    assert "Nothing" in guard("list")
    assert "typo did not exist" in guard("list", "--store", "sqlite:typo")
    journal.record_failure(name, "e-1", "auth")
    assert [entry["id"] for entry in json.loads(guard("list", "--json"))["entries"]] == [name]
    shown = guard("show", name)
    assert "event `e-1`: auth" in shown
    assert "tidegate guard resolve 'it'\\''s <b>$(x)' --as retry" in shown

    assert "done, retry, abandoned" in guard("resolve", name, "--as", "filled", status=1)
    assert "nothing named" in guard("show", "other", status=1)
    guard("resolve", name, "--as", "retry", "--note", "new key")
    assert "(new key)" in guard("show", name)
    assert journal.claim(name)


def quick_retry(url):
    limiter = Limiter("binance", "memory", upstream=url)
    return Retry(limiter, Guard("memory", max_attempts=3, backoff=Backoff(0.001, 0.001)))


def test_retry_sends_a_lost_read_again_and_a_lost_order_never():
    with SPOT.network() as network, requests.Session() as session:
        session.trust_env = False
        retry = quick_retry(network.url)
        network.add(applies=lambda call: True)
        reply = retry.call(lambda: session.get(f"{network.url}/api/v3/time"), "GET", "/api/v3/time")
        assert (reply.status_code, len(network.calls)) == (200, 2)

        network.add()
        for _ in range(2):
            with pytest.raises(tidegate.GaveUp) as raised:
                path = "/api/v3/order"
                retry.call(lambda path=path: session.post(network.url + path), "POST", path, operation="op")
        assert (raised.value.decision.reason, len(network.placed)) == ("ambiguous", 1)
        assert pickle.loads(pickle.dumps(raised.value)).decision == raised.value.decision


def test_retry_knows_that_a_refused_connection_sent_nothing():
    with requests.Session() as session, pytest.raises(tidegate.GaveUp) as raised:
        session.trust_env = False
        quick_retry(closed_url()).call(lambda: session.post(closed_url()), "POST", "/api/v3/order")
    assert (raised.value.decision.reason, raised.value.decision.attempts) == ("max_attempts", 3)
    assert isinstance(raised.value.__cause__, requests.ConnectionError)


def test_async_retry_signs_anew_and_does_an_operation_once():
    clock, tries = ManualClock(), []
    # A journal is pruned by the real date, which will pass the one that this clock starts at.
    clock.set_wall_clock(time.time())
    retry = Retry(Limiter("binance", "memory", clock=clock), Guard("memory", clock=clock))

    async def send():
        tries.append(clock.now())
        return (400, {}, '{"code":-1021,"msg":"Timestamp"}') if len(tries) == 1 else (200, {}, "{}")

    async def twice():
        entry = "/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET&quantity=1"
        return [await retry.call_async(send, "POST", entry, operation="op") for _ in range(2)]

    assert asyncio.run(twice()) == [(200, {}, "{}"), None]
    assert len(tries) == 2
    assert tries[1] - tries[0] >= 0.5
