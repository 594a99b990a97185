"""Bots that call one venue from one address on different stores are found out, and no others are."""

import os
import time
from pathlib import Path

import harness
import pytest
from harness import Gateway
from hook.support import environment, eventually
from servers import Redis

from .support import BOT, bot, doctor, events, log_of, problems, run_once

# No call is sent, so nothing need listen here.
URL, OTHER_URL = "http://127.0.0.1:9", "http://127.0.0.1:19"
WARNING = "use different stores"
HOOKED_BOT = """
import sys, harness, tidegate
tidegate.attach(harness.client("binance", {"binance": sys.argv[1]}), bot=sys.argv[2]).publicGetTime()
print("called", flush=True)
sys.stdin.read()
"""


def records() -> list[Path]:
    return list(Path("state/tidegate-run/bots").glob("*.json"))


def test_a_bot_whose_folder_has_its_own_store_is_reported_in_its_log_and_on_both_stores(spot, monkeypatch):
    """Scenario 66."""
    monkeypatch.delenv("TIDEGATE_STORE")
    Path("dca").mkdir()
    Path("dca/tidegate.toml").write_text('store = "sqlite:own"')
    hooked = {"code": HOOKED_BOT, "PYTHONPATH": environment()["PYTHONPATH"]}
    with bot("grid", spot.url, **hooked), bot("dca", spot.url, **hooked):
        for flags in [], ["--store", "sqlite:dca/own"]:
            eventually(lambda flags=flags: "separate_stores" in problems(*flags))
            [event] = events("separate_stores", *flags)
            assert all(word in event["text"] for word in ("`grid`", "`dca`", "binance", "share a budget"))
        report = doctor()
        assert "dca/tidegate.toml" in report.one("shared_store", "problem")["text"]
        assert "dca/own" in report.one("bots", "warning")["command"]
        assert "`dca` and `grid`" in report.one("ccxt", "ok")["text"]
        assert "a store of its own" in doctor(cwd="dca").one("shared_store", "warning")["text"]
    assert log_of("dca").count(WARNING) == 1

    # The cure leaves nothing to warn of, although the bot's last run was on the other store.
    Path("dca/tidegate.toml").unlink()
    assert run_once("dca", spot.url) == ""
    assert doctor().of("shared_store", "warning") == []


def test_bots_that_never_run_at_once_are_reported_too(store):
    assert run_once("hourly", URL) == ""
    assert WARNING in run_once("daily", URL, TIDEGATE_STORE="sqlite:own")
    assert len(events("separate_stores")) == len(events("separate_stores", "--store=sqlite:daily/own")) == 1
    report = doctor()
    assert "Ended: `daily`" in report.one("bots", "ok")["text"]
    assert "`hourly` ran" in report.one("shared_store", "warning")["text"]


def test_other_hosts_labels_spellings_and_test_limiters_are_no_conflict(tmp_path):
    Path("link").symlink_to(tmp_path)
    on_a_test_clock = BOT.replace("bot=", "clock=tidegate.ManualClock(), bot=")
    with bot("grid", URL):
        eventually(records)
        assert run_once("host", OTHER_URL, TIDEGATE_STORE="sqlite:own") == ""
        assert run_once("label", URL, TIDEGATE_STORE="sqlite:own", TIDEGATE_IP="vpn") == ""
        assert run_once("spelling", URL, TIDEGATE_STORE="sqlite:../link/") == ""
        assert run_once("clock", URL, on_a_test_clock, TIDEGATE_STORE="sqlite:own") == ""
        assert run_once("memory", URL, TIDEGATE_STORE="memory") == ""
        assert doctor().one("shared_store", "ok")
    assert log_of("grid") == "" and events("separate_stores") == []


def test_one_redis_under_two_names_is_one_store_and_its_password_is_never_written():
    with Redis() as redis:
        redis.ask("ACL SETUSER me on >hunter2 ~* +@all")
        with_login = redis.url.replace("127.0.0.1", "me:hunter2@localhost")
        assert WARNING not in run_once("one", URL, TIDEGATE_STORE=redis.url)
        assert WARNING not in run_once("two", URL, TIDEGATE_STORE=with_login)
        assert WARNING in run_once("three", URL, TIDEGATE_STORE=f"{with_login}?prefix=other")
        written = [doctor("--store", with_login).output, log_of("three"), *map(Path.read_text, records())]
    assert len(written) == 5 and "hunter2" not in "".join(written)


def test_a_gateway_on_another_store_is_reported(spot, tmp_path):
    Path("served").mkdir()
    with Gateway(tmp_path / "served", {"binance": spot.url}) as gateway, bot("grid", spot.url):
        gateway.ask("GET", "/binance/api/v3/time")
        eventually(lambda: "separate_stores" in problems())
        assert "`tidegate serve`" in problems()["separate_stores"]["text"]
        eventually(lambda: gateway.ask("GET", "/status")["problems"])


def test_a_forked_child_is_listed_by_itself():
    forking = BOT.replace(
        "while True:", "import os\nif os.fork():\n    os.wait()\n    sys.exit()\nwhile True:"
    )
    with bot("parent", URL, forking) as parent:
        eventually(records)
        [listed] = doctor().one("bots", "ok")["details"]["bots"]
        assert listed["running"] and listed["pid"] != parent.pid
        assert listed["venues"] == [{"venue": "binance@127.0.0.1:9", "ip": None}]


def test_the_roster_is_bounded_and_spoilt_records_cost_nothing():
    run_once("grid", URL)
    [own] = records()
    for number in range(120):
        own.with_name(f"{number}.json").write_text(own.read_text().replace('"grid"', f'"bot{number}"'))
    own.with_name("garbled.json").write_bytes(b"\xff{")
    (old := own.with_name("old.json")).touch()
    os.utime(old, (time.time() - 3 * 86_400,) * 2)
    assert run_once("grid", URL) == ""
    assert len(records()) == 102 and not old.exists() and not own.exists()


@pytest.mark.parametrize("blocked", ["state", "state/tidegate-run/bots"])
def test_a_bot_runs_although_its_record_cannot_be_written(blocked, tmp_path):
    Path(blocked).parent.mkdir(parents=True, exist_ok=True)
    Path(blocked).touch()
    assert run_once("grid", harness.closed_url(), TMPDIR=str(tmp_path), XDG_RUNTIME_DIR=str(tmp_path)) == ""
