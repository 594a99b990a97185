"""An incident causes one alert as it starts and one as it ends, whatever fails meanwhile."""

import json
import socket
import sys
from pathlib import Path

import pytest
from harness import Gateway, Simulator
from hook.support import eventually, run, script
from screen.support import call
from servers import DURABLE, Redis

from .receiver import SECRET, Receiver
from .support import LONG_BAN, Fleet, events, program


def test_twenty_processes_that_meet_one_ban_cause_one_alert_and_one_more_at_its_end(
    spot: Simulator, receiver: Receiver, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("TIDEGATE_NOTIFY", receiver.url)
    with Fleet(spot, 20) as fleet:
        assert fleet.call() == {"ok"}
        spot.ban(LONG_BAN)
        assert "ok" not in fleet.call()
        started = receiver.wait_for("banned")
        program("resume", "binance")
        ended = receiver.wait_for("banned", "ended")
    assert (receiver.alerts("banned"), receiver.alerts("banned", "ended")) == ([started], [ended])
    assert (started["id"], started["machine"]) == (ended["id"], socket.gethostname())


@pytest.mark.parametrize("failure", ["down", "silence", 429, 500, 302])
def test_a_failing_receiver_costs_a_warning_and_gets_the_alert_when_it_is_back(
    failure: str | int, spot: Simulator, user_file: Path, tmp_path: Path
) -> None:
    log = tmp_path / "log"
    with Receiver(is_up=failure != "down") as receiver, Simulator("bybit") as other, log.open("w") as file:
        receiver.failures = [] if failure == "down" else [failure]
        user_file.write_text(f"notify = '{receiver.url}'")
        with Gateway(tmp_path, {"binance": spot.url, "bybit": other.url}, log=file) as gateway:
            spot.ban(LONG_BAN)
            call(gateway, "/binance/api/v3/time")
            if failure == "silence":
                eventually(lambda: receiver.tries)
                assert call(gateway, "/bybit/v5/market/time")[0].status == 200
                assert "not delivered" not in log.read_text(), "the call has waited for the receiver"
                receiver.wake.set()
            warning = f"an alert was not delivered to the webhook at {receiver.address}: "
            eventually(lambda: warning in log.read_text())
            if failure == "down":
                receiver.start()
            receiver.wait_for("banned")
            status = json.dumps(gateway.ask("GET", "/status"))
    assert len(receiver.taken) == 1 and {post.target for post in receiver.tries} == {f"/{SECRET}"}
    if failure == 429:
        assert receiver.tries[1].arrived - receiver.tries[0].arrived > 1.9
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file != user_file]
    assert SECRET not in status and [file for file in files if SECRET.encode() in file.read_bytes()] == []


def test_a_lost_redis_causes_one_alert_and_a_ban_met_meanwhile_is_alerted_and_kept(
    spot: Simulator, receiver: Receiver, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setenv("TIDEGATE_NOTIFY", receiver.url)
    with Redis(*DURABLE) as redis, (tmp_path / "log").open("w") as log:
        monkeypatch.setenv("TIDEGATE_STORE", redis.url)
        with Fleet(spot, 4, log) as fleet:
            assert fleet.call() == {"ok"}
            redis.kill()
            assert fleet.call() == {"ok"}
            receiver.wait_for("store_failing")
            spot.ban(LONG_BAN)
            assert "ok" not in fleet.call()
            receiver.wait_for("banned")
            redis.start()
            eventually(lambda: fleet.call() and events("banned") and events("store_failing"))
            eventually(lambda: fleet.call() and events("store_failing")[-1]["ended"])
        assert [len(events(kind)) for kind in ("banned", "store_failing")] == [1, 1]
    assert [len(receiver.alerts(kind)) for kind in ("banned", "store_failing")] == [1, 1]
    assert receiver.alerts("banned", "ended") == []


def test_an_orphan_is_alerted_with_the_command_that_shows_it(
    spot: Simulator, receiver: Receiver, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("TIDEGATE_NOTIFY", receiver.url)
    spot.fault(method="POST", lose="reply", times=1)
    bot = script("""
        import ccxt, logging, sys, threading, tidegate
        from journal.markets import SPOT

        found = threading.Event()
        logging.getLogger("tidegate").addFilter(lambda record: record.levelname == "ERROR" and found.set())
        exchange = tidegate.attach(SPOT.exchange(sys.argv[1]))
        order = {"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": 1}
        try:
            exchange.privatePostOrder(order | {"newClientOrderId": "grid-7"})
        except ccxt.NetworkError:
            assert found.wait(30)
    """)
    ended = run([sys.executable, bot, spot.url])
    assert ended.returncode == 0, ended.stderr
    [alert] = receiver.alerts("orphan")
    assert "grid-7" in alert["text"] and "binance" in alert["text"]
    assert "grid-7" in program(*alert["command"].split()[1:])


def test_a_history_that_cannot_be_written_costs_a_warning_and_no_alert(
    spot: Simulator, receiver: Receiver, user_file: Path, tmp_path: Path
) -> None:
    user_file.write_text(f"notify = '{receiver.url}'")
    (tmp_path / "history.db").mkdir()
    log = tmp_path / "log"
    with log.open("w") as file, Gateway(tmp_path, {"binance": spot.url}, log=file) as gateway:
        spot.ban(LONG_BAN)
        call(gateway, "/binance/api/v3/time")
        receiver.wait_for("banned")
        eventually(lambda: "Events and usage are not being kept" in log.read_text())
    assert len(receiver.taken) == 1
