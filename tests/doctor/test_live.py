"""`tidegate doctor --live`, against simulators."""

import time
from pathlib import Path

import harness
import pytest
from harness import Service, Simulator
from venue_table import ROWS

from .support import Report, doctor, tidegate

# One simulator stands for KuCoin's two hosts, and charges for this path what the futures host does.
KNOWN_DIFFERENCES = {"kucoin": ["GET /api/v1/timestamp costs 2 in `public`, where the file has 3."]}


def point_at(venue: str, url: str, more: str = "") -> None:
    assert url.startswith("http://127.0.0.1:")
    Path("tidegate.toml").write_text(f'[venues.{venue}]\nupstream = "{url}"\n{more}')


def live(venue: str, url: str, more: str = "") -> Report:
    point_at(venue, url, more)
    return doctor("--live", venue)


@pytest.mark.parametrize("venue", ROWS)
def test_each_venues_file_agrees_with_its_simulator(venue):
    with Service("sim", venue) as simulator:
        report = live(venue, simulator.url)
        stats = simulator.ask("GET", "/_sim/stats")
    differences = [
        it["text"] for it in report.findings if it["status"] != "ok" and it["check"] != "round_trip"
    ]
    assert differences == KNOWN_DIFFERENCES.get(venue, [])
    assert report.one("replies", "ok") and report.one("clock", "ok")
    assert 3 <= stats["calls"] <= 5 and stats["refused"] == 0


def test_the_calls_count_in_the_store_and_show_their_weights(spot):
    # A count that starts anew between the calls would hide a cost.
    if (left := 60 - time.time() % 60) < 3:
        time.sleep(left)
    report = live("binance", spot.url)
    seen = {it["details"]["route"]: it["details"]["seen"] for it in report.of("weights")}
    assert seen == {"GET /api/v3/time": 1, "GET /api/v3/exchangeInfo": 20}
    assert {"pool": "weight", "stated": 6000, "in_file": 6000} in [
        it["details"] for it in report.of("limits")
    ]
    assert "tidegate-doctor" in tidegate("status").stdout


def test_another_limit_and_clock_are_found():
    with Simulator("binance", "--weight-limit", "3000", "--clock-offset", "4000") as venue:
        report = live("binance", venue.url)
    assert report.one("limits", "warning")["details"] == {"pool": "weight", "stated": 3000, "in_file": 6000}
    assert "behind binance's" in report.one("clock", "problem")["text"]


@pytest.mark.parametrize(("counts", "seen"), [((7, 12, 17), 5), ((7, 40, 41), 1), ((7, 12, 30), None)])
def test_another_weight_is_found_unless_other_traffic_could_explain_it(spot, counts, seen):
    for used in counts:
        spot.fault(
            path="/api/v3/time", status=200, headers={"x-mbx-used-weight-1m": str(used)}, body={}, times=1
        )
    [weight] = [it for it in live("binance", spot.url).of("weights") if "/time" in it["text"]]
    assert (weight["details"]["seen"], weight["status"]) == (seen, "warning" if seen == 5 else "ok")


def test_missing_and_unknown_headers_are_listed_and_nothing_private_is(spot, tmp_path):
    headers = {"x-new-weight": "12", "x-ratelimit-client": "203.0.113.9", "set-cookie": "limit=hunter2"}
    spot.fault(status=200, headers=headers, body={"ip": "203.0.113.9"})
    report = live("binance", spot.url, 'ip = "hunter2"')
    assert report.one("headers", "warning")["details"]["missing"] == ["x-mbx-used-weight-1m"]
    assert report.one("headers", "ok")["details"]["unknown"] == {
        "x-new-weight": 12,
        "x-ratelimit-client": None,
    }
    printed = tidegate("doctor", "--live", "binance")
    assert "can be passed on" in printed.stdout and "x-new-weight: 12" in printed.stdout
    for private in "203.0.113.9", "hunter2", "127.0.0.1", str(tmp_path):
        assert private not in report.output + printed.stdout + printed.stderr


@pytest.mark.parametrize(("status", "cure"), [(451, "country"), (403, "firewall"), (503, "status page")])
def test_a_rejection_is_explained_and_ends_the_calls(spot, status, cure):
    spot.fault(status=status, body="Your address 203.0.113.9 is blocked")
    report = live("binance", spot.url)
    assert cure in report.one("replies", "problem")["cure"] and "203.0.113.9" not in report.output
    assert spot.faults()[0]["hits"] == 1


def test_a_ban_is_remembered_and_no_call_is_sent_into_it(spot):
    spot.ban(300)
    assert live("binance", spot.url).one("replies", "problem")["details"]["http_status"] == 418
    assert live("binance", spot.url).one("replies", "problem")["details"] == {"refused": "banned"}
    assert "No call was made" in doctor("--live", "binance", "--store=sqlite:tidegate.toml/x").output
    assert spot.stats()["calls"] == 1


def test_the_venues_proxy_is_used_and_never_shown(spot):
    proxy = harness.closed_url().replace("//", "//me:hunter2@")
    report = live("binance", spot.url, f'proxy = "{proxy}"')
    assert "through the proxy" in report.one("replies", "problem")["text"]
    assert spot.stats()["calls"] == 0 and "hunter2" not in report.output and "127.0.0.1" not in report.output


def test_a_venue_of_the_users_needs_probes_that_are_reads(spot):
    own = 'hosts.live = "http://127.0.0.1:9"\npools.calls = { limit = 10, period = "1s" }\n'
    point_at("mine", spot.url, own)
    ended = tidegate("doctor", "--live", "mine")
    assert ended.returncode == 2 and 'probes = ["GET /time"]' in ended.stderr
    point_at("mine", spot.url, own + 'clients.probes = ["DELETE /api/v3/order"]')
    assert "tidegate.toml:5" in tidegate("doctor", "--live", "mine").stderr
    assert "as a read" in live("mine", spot.url, own + 'clients.probes = ["POST /api/v3/order {}"]').output
    assert spot.stats()["calls"] == 0
    assert live("mine", spot.url, own + 'clients.probes = ["GET /api/v3/time"]').one("replies", "ok")
