"""`tidegate status`, `/metrics`, the audit log, `--observe` and reloading, as a user meets them."""

import json
import os
import pty
import re
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT_SECONDS, Gateway, Process, Simulator, binary, client, closed_url
from hook.support import eventually, run, script

import tidegate

from .support import DEPTH, PING, TIGHT, call, metric, paste, status, waiting


def test_status_says_why_a_call_waits_with_no_gateway_running() -> None:
    bot = script("""
        import tidegate
        limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(1, 200)}, bot="eager")
        for _ in range(2):
            with limiter.acquire("GET", "/") as permit:
                permit.finish()
    """)
    with Process(["env", f"TIDEGATE_STORE={os.environ['TIDEGATE_STORE']}", sys.executable, bot]):
        # A queue is shown only while its process keeps writing it, so one reading serves for all.
        readings: list[str] = []
        eventually(lambda: readings.append(status("--bot", "eager")) or "WAITING" in readings[-1])
        shown = readings[-1]
        assert re.search(r"1 call of eager .* should go in 3m.*\n +because pool `calls` is at 1 of 1", shown)
        assert re.search(r"eager +1 +0 +0 +0 +1 calls", shown)
        assert "other has made no call here lately" in status("--bot", "other")


def test_watch_redraws_a_terminal_and_ends_cleanly_on_ctrl_c() -> None:
    screen, terminal = pty.openpty()
    with (
        subprocess.Popen([binary(), "status", "--watch"], stdout=terminal) as watch,
        open(screen, "rb") as shown,
    ):
        try:
            os.close(terminal)
            assert re.match(rb"\x1b\[H.*No calls", shown.readline())
            with tidegate.Limiter("binance").acquire("GET", PING) as permit:
                permit.finish()
            assert any(b"binance: 0 calls" in shown.readline() for _ in range(30))
            watch.send_signal(signal.SIGINT)
            assert watch.wait(TIMEOUT_SECONDS) == 0
        finally:
            watch.kill()


def test_watch_gives_a_pipe_lines_of_json_and_outlasts_an_absent_gateway() -> None:
    with Process([binary(), "status", "--watch", "--json", "--gateway", closed_url()]) as watch:
        assert all("cannot read the gateway" in json.loads(watch.read_line())["error"] for _ in range(2))


def test_a_gateway_that_is_cut_off_from_its_store_says_so(spot: Simulator, tmp_path: Path) -> None:
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        lock = sqlite3.connect(tmp_path / "budgets.db", isolation_level=None)
        lock.execute("BEGIN IMMEDIATE")
        call(gateway, f"/binance@apart{PING}")
        assert "CUT OFF" in status("--gateway", gateway.url)
        assert metric(gateway, "store_up") == [0]
        lock.close()
        eventually(lambda: metric(gateway, "store_up") == [1])
        eventually(lambda: metric(gateway, "bot_calls_total", bot="apart") == [1])


def test_a_journal_that_cannot_be_read_is_said_and_hides_nothing_else(tmp_path: Path) -> None:
    (tmp_path / "journal.db").write_text("not a database, and long enough to be known for none" * 20)
    with Gateway(tmp_path, {}) as gateway:
        assert "journal_error" in gateway.ask("GET", "/status")
        assert (metric(gateway, "journal_up"), metric(gateway, "store_up")) == ([0], [1])
    assert "Orders pass unwatched" in status()


def test_the_metrics_and_the_library_give_the_same_figures(spot: Simulator, tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text(TIGHT)
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        assert [call(gateway, f"/binance@grid{DEPTH}")[0].status for _ in range(2)] == [200, 429]
        with waiting(gateway, f"/binance{DEPTH}"):
            eventually(lambda: max(metric(gateway, "longest_wait_seconds")) > 0)
            snapshot = tidegate.Limiter("binance", upstream=spot.url).snapshot()
        [row] = snapshot.usage
        for name, labels, figure, expected in [
            ("pool_used", {"pool": "weight"}, snapshot.pool("weight").used, 5),
            (
                "pool_ceiling",
                {"pool": "weight", "priority": "market"},
                snapshot.pool("weight").ceilings["market"],
                4,
            ),
            (
                "bot_spent_total",
                {"bot": "grid", "route": row.route, "pool": "weight"},
                row.spent["weight"],
                5,
            ),
            ("calls_total", {"fate": "refused"}, snapshot.calls.refused, 1),
            ("refusals_total", {"reason": "budget"}, snapshot.refusals["budget"], 1),
            ("replies_total", {"verdict": "ok"}, snapshot.replies["ok"], 1),
            ("wait_seconds_bucket", {"le": "60.0"}, snapshot.waits[0].within[60], 1),
        ]:
            assert metric(gateway, name, venue=snapshot.name, **labels) == [figure] == [expected], name
        assert snapshot.queues[0].pool == "weight"

        declared = set(re.findall(r"# TYPE (\w+)", call(gateway, "/metrics")[1]))
    in_rules = re.findall(r"tidegate_\w+", (ROOT / "deploy" / "alerts.yml").read_text())
    assert {name.removesuffix("_bucket").removesuffix("_count") for name in in_rules} <= declared
    assert declared == set(re.findall(r"`(tidegate_\w+)`", (ROOT / "docs" / "monitoring.md").read_text()))


def test_callers_cannot_make_the_metrics_grow_without_bound(tmp_path: Path) -> None:
    limiter = tidegate.Limiter("okx", upstream=closed_url())
    for number in range(400):
        with limiter.acquire("GET", f"/api/v5/new/{number}", bot=str(number), account=str(number)) as permit:
            permit.finish()
    limiter.flush()
    with Gateway(tmp_path, {}) as gateway:
        by_bot = metric(gateway, "bot_calls_total")
        assert (len(metric(gateway, "pool_used")), sum(by_bot)) == (1, 400) and len(by_bot) <= 320


def test_the_gateway_and_a_hooked_bot_write_one_audit_log(spot: Simulator, tmp_path: Path) -> None:
    with Gateway(tmp_path, {"binance": spot.url}, "--audit", "audit.jsonl") as gateway:
        reply, _ = call(gateway, f"/binance{PING}")
        bot = script(f"""
            import harness, tidegate._ccxt.gateway
            tidegate._ccxt.gateway._PROBE_TIMEOUT_SECONDS = harness.TIMEOUT_SECONDS
            exchange = harness.client("binance", {{"binance": "{spot.url}"}})
            exchange.publicGetExchangeInfo(), exchange.publicGetExchangeInfo()
            order = dict(symbol="BTCUSDT", side="BUY", type="MARKET", quantity=0.01, newClientOrderId="mine")
            exchange.privatePostOrder(order)
        """)
        ended = run(
            [binary(), "run", "--gateway", gateway.url, "--audit", "audit.jsonl", "--", sys.executable, bot]
        )
        assert ended.returncode == 0, ended.stderr
    lines = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    assert lines[0]["request_id"] == reply.getheader("Tidegate-Request-Id")
    assert sorted(
        (line["route"], line["ending"], line["status"], line["client_order_ids"]) for line in lines[1:]
    ) == [
        ("GET /api/v3/exchangeInfo", "replied", 200, []),
        ("GET /api/v3/exchangeInfo", "shared", 200, []),
        ("POST /api/v3/order", "replied", 200, ["mine"]),
    ]
    assert Path("audit.jsonl").stat().st_mode & 0o077 == 0


def test_an_observer_reports_what_it_would_have_done_and_the_hook_does_not_rely_on_it(
    spot: Simulator, tmp_path: Path
) -> None:
    (tmp_path / "tidegate.toml").write_text(TIGHT)
    with Gateway(tmp_path, {"binance": spot.url}, "--observe", "--audit", "audit.jsonl") as gateway:
        assert [call(gateway, f"/binance{DEPTH}")[0].status for _ in range(3)] == [200] * 3
        shown = status("--gateway", gateway.url)
        assert "OBSERVING" in shown and "0 calls would have been delayed, and 2 refused" in shown
        hooked = tidegate.attach(client("binance", {"binance": spot.url}), gateway=gateway.url, max_wait=0)
        with pytest.raises(Exception, match="no budget"):
            hooked.publicGetPing()
    lines = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    assert [line.get("would_refuse") for line in lines] == [None, "budget", "budget"]


def test_sighup_reloads_the_config_and_a_wrong_one_is_passed_over(spot: Simulator, tmp_path: Path) -> None:
    # `capfd` empties its file after each read, and would lose a line that came in between.
    log = tmp_path / "log"

    def reload(text: str, answer: str) -> None:
        (tmp_path / "tidegate.toml").write_text(text)
        gateway.child.send_signal(signal.SIGHUP)
        eventually(lambda: answer in log.read_text())

    with log.open("w") as file, Gateway(tmp_path, {"binance": spot.url}, log=file) as gateway:
        reload(TIGHT, "has been reloaded")
        reload("limmit = 1", "the old one stays: tidegate.toml:1")
        # The flags still hold, so the calls still go to the simulator.
        assert gateway.ask("GET", "/status")["gateway"]["serves"]["binance"].startswith("binance@127.0.0.1")
        assert [call(gateway, f"/binance{DEPTH}")[0].status for _ in range(2)] == [200, 429]


def test_the_demo_serves_the_dashboard_and_can_stay(tmp_path: Path) -> None:
    with Process([binary(), "demo", "--quick", "--stay"]) as demo:
        lines = iter(demo.read_line, None)
        url = re.findall(r"http://[\d.:]+", next(line for line in lines if "Watch them" in line))[0]
        eventually(lambda: json.loads(status("--json", "--gateway", url))["venues"][0]["usage"])
        [command] = re.findall(r"tidegate status .*", shown := status())
        assert "No calls" not in shown and "BTC" in paste(command, tmp_path / "elsewhere")
        assert f"{url}/" in paste("tidegate events", tmp_path / "elsewhere")
        assert json.loads(status("--json"))["venues"] == []
        demo.child.send_signal(signal.SIGINT)
        assert demo.child.wait(TIMEOUT_SECONDS) == 0
    assert "No calls" in status() and "No calls" in paste("tidegate status", tmp_path / "elsewhere")
