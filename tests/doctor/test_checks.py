"""What `tidegate doctor` finds without calling an exchange."""

import re
import subprocess
import sys
from pathlib import Path

import ccxt
import harness
import pytest
from harness import ROOT, Gateway, Simulator
from hook.support import SPOT_ONLY, eventually
from servers import Redis

import tidegate as package
from tidegate._ccxt import internals

from .support import doctor, events, problems, tidegate


def test_a_fresh_machine_is_fine_and_stays_untouched(tmp_path, monkeypatch):
    monkeypatch.delenv("TIDEGATE_STORE")
    assert doctor().one("store", "ok")["details"]["chosen_by"] == "default"
    ended = tidegate("doctor")
    assert (
        ended.returncode == 0 and "No bot has used it yet" in ended.stdout and "No problems" in ended.stdout
    )
    assert list(tmp_path.iterdir()) == []


def test_a_clock_that_is_3_s_fast_is_named_with_its_offset_and_cure():
    """Scenario 65."""
    with Simulator("binance", "--clock-offset", "-3000") as venue:
        exchange = package.attach(harness.client("binance", {"binance": venue.url}, config=SPOT_ONLY))
        for _ in range(8):
            with pytest.raises(ccxt.InvalidNonce):
                exchange.create_order("BTC/USDT", "market", "buy", 0.001)
        eventually(lambda: "wrong_clock" in problems())
        calls = venue.stats()["calls"]
        assert re.search(r"about 3 ?s ahead of binance.*NTP", tidegate("status").stdout, re.DOTALL)
        clock = doctor().one("clock", "problem")
        assert abs(clock["details"]["ahead_ms"] - 3_000) <= clock["details"]["margin_ms"] < 1_000
        assert "ahead of binance" in clock["text"] and "NTP" in clock["cure"]
        assert venue.stats()["calls"] == calls


def test_a_wrong_config_and_a_store_that_is_down_are_both_reported_without_secrets(monkeypatch):
    Path("tidegate.toml").write_text('token = "hunter2-hunter2-hunter2"\nlisen = 1')
    monkeypatch.setenv("TIDEGATE_STORE", harness.closed_url().replace("http://", "redis://:hunter2@"))
    report = doctor()
    assert "tidegate.toml:2" in report.one("config", "problem")["text"]
    text = report.one("store", "problem")["text"]
    assert re.search(r"chosen by TIDEGATE_STORE. It cannot be used: \S+ refuses connections", text)
    assert report.one("bots", "ok") and "hunter2" not in report.output


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("memory", "warning", "No other process shares it"),
        ("mysql://me:hunter2@host", "problem", "set wrongly"),
        ("sqlite:file/below", "problem", "cannot write"),
        ("sqlite:damaged", "problem", "cannot be used"),
    ],
)
def test_a_store_that_bots_cannot_share_is_reported(url, status, words):
    Path("file").touch()
    Path("damaged").mkdir()
    Path("damaged/budgets.db").write_bytes(b"\x55" * 8192)
    report = doctor("--store", url)
    assert words in report.one("store", status)["text"] and "hunter2" not in report.output
    assert Path("damaged/budgets.db").read_bytes() == b"\x55" * 8192


def test_a_redis_that_could_lose_the_journal_is_a_warning():
    with Redis() as redis:
        redis.ask("CONFIG SET maxmemory-policy allkeys-lru")
        cures = [finding["cure"] for finding in doctor("--store", redis.url).of("store", "warning")]
    assert "To be safe, set `maxmemory-policy noeviction`." in cures


def test_a_store_inside_a_container_is_told_from_one_on_a_volume(tmp_path, monkeypatch):
    monkeypatch.setenv("container", "test")
    Path("private").mkdir()
    Path("volume").mkdir()
    mounts = 'mount -t tmpfs none private && mkdir private/host && mount --bind private/host volume && "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts, "sh"]
    private = doctor("--store", "sqlite:private/store", before=inside).one("container", "warning")
    assert f"volume at {tmp_path}/private/store" in private["cure"]
    assert doctor("--store", "sqlite:volume/store", before=inside).one("container", "ok")


def test_a_venue_of_the_users_on_a_built_in_host_is_a_warning():
    Path("tidegate.toml").write_text(
        '[venues.mine]\nhosts.live = "https://api.kraken.com"\npools.calls = { limit = 1, period = "1s" }\n'
        '[venues.other]\nhosts.live = "https://api.example"\npools.calls = { limit = 1, period = "1s" }'
    )
    finding = doctor().one("venue_file", "warning")
    assert (finding["venue"], finding["details"]["built_in"]) == ("mine", "kraken")


@pytest.mark.parametrize(
    ("version", "status"), [("4.4.9", "problem"), ("4.5.1", "warning"), ("4.10.0", "warning")]
)
def test_the_ccxt_of_the_python_at_hand_is_judged(version, status, tmp_path, monkeypatch):
    (metadata := Path(f"site/ccxt-{version}.dist-info")).mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: ccxt\nVersion: {version}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    details = doctor().one("ccxt", status)["details"]
    assert (details["version"], details["oldest"]) == (version, internals.OLDEST)
    assert f"ccxt=={details['tested'][1]}\n" in (ROOT / "tests/requirements.txt").read_text()
    assert "tests run on {} and {}".format(*details["tested"]) in (ROOT / "docs/python.md").read_text()


def test_a_ban_a_lost_order_and_outside_traffic_are_reported(spot, tmp_path):
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        exchange = harness.client("binance", gateway.bases("grid"), config=SPOT_ONLY)
        spot.fault(method="POST", path="/api/v3/order", lose="reply", times=1)
        with pytest.raises(ccxt.BaseError):
            exchange.create_order("BTC/USDT", "market", "buy", 0.001)
        spot.fault(status=418, headers={"Retry-After": "300", "x-mbx-used-weight-1m": "3000"}, body={})
        with pytest.raises(ccxt.DDoSProtection):
            exchange.publicGetTime()
    # A sliding window keeps this figure for an hour, whenever the test runs.
    limiter = package.Limiter("api", pools={"calls": package.Pool(100, 3600)})
    limiter.report(used={"calls": 60})
    limiter.flush()
    report = doctor()
    assert report.one("health", "problem")["details"]["kind"] == "banned"
    assert report.one("orders", "problem")["command"].startswith("tidegate guard show ")
    assert any(
        "60 of the 60 used in pool `calls`" in it["text"] for it in report.of("unprotected", "warning")
    )
    assert report.one("room", "ok")["details"] == {"estimate": "unknown", "more_bots": None}


def test_a_ban_that_has_ended_is_named_beside_the_all_clear():
    limiter = package.Limiter("binance", upstream=harness.closed_url())
    with limiter.acquire("GET", "/api/v3/time") as permit:
        permit.finish(418, {"Retry-After": "300"}, b"")
    eventually(lambda: events("banned"))
    limiter.resume()
    eventually(lambda: events("banned")[0]["ended"])
    assert '`tidegate events` lists "Banned"' in doctor().one("health", "ok")["text"]


def test_receivers_that_a_folder_turns_off_are_not_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "tidegate").mkdir()
    (tmp_path / "tidegate/tidegate.toml").write_text(f'notify = ["{harness.closed_url()}/hook"]')
    Path("tidegate.toml").write_text("notify = []")
    assert doctor().one("alerts", "warning")["cure"].startswith("Remove `notify = []` from ")


def test_no_events_are_claimed_for_longer_than_they_are_kept():
    assert tidegate("events", "--since", "90d").stdout.endswith(" in the last 30d.\n")


def test_a_run_that_cannot_protect_its_bot_is_an_event_for_as_long_as_the_bot_runs():
    command = [harness.binary(), "run", "--bot", "grid", "--", sys.executable, "-I", "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        eventually(lambda: "unprotected" in problems())
        report = doctor()
        assert "Bot `grid`: with -I" in report.one("unprotected", "problem")["text"]
        [listed] = report.one("bots", "ok")["details"]["bots"]
        assert (listed["name"], listed["pid"], listed["folder"]) == ("grid", running.pid, str(Path.cwd()))
        assert running.communicate("\n")[1].count("UNPROTECTED") == 1
    eventually(lambda: events("unprotected")[0]["ended"])
    assert "In the last day" in doctor().one("unprotected", "warning")["text"]


def test_a_call_that_the_hook_cannot_price_is_an_event(spot, monkeypatch):
    monkeypatch.setattr("tidegate._ccxt.routing.Router.route", lambda *_: 1 / 0)
    monkeypatch.setattr("tidegate._ccxt.unpriced._next_warning", {})
    package.attach(harness.client("binance", {"binance": spot.url}), bot="grid").publicGetTime()
    eventually(lambda: events("unprotected"))
    [event] = events("unprotected")
    assert event["bot"] == "grid" and "binance could not be priced" in event["text"] and event["advice"]


def test_a_test_alert_is_sent_only_on_request_and_no_url_is_shown(spot, monkeypatch):
    assert "go nowhere" in doctor().one("alerts", "warning")["text"]
    assert doctor("--test-alert").one("alerts", "problem")
    spot.fault(method="POST", path="/hook", status=200)
    Path("tidegate.toml").write_text(f'notify = ["{spot.url}/hook", "{harness.closed_url()}/hunter2"]')
    assert len(doctor().one("alerts", "ok")["details"]["receivers"]) == 2 and spot.faults()[0]["hits"] == 0
    report = doctor("--test-alert")
    assert spot.faults()[0]["hits"] == 1
    assert report.one("alerts", "ok") and report.one("alerts", "problem") and "hunter2" not in report.output
    monkeypatch.setenv("TIDEGATE_NOTIFY", "hunter2")
    assert "hunter2" not in doctor().one("alerts", "problem")["text"]
