"""A bot starts and trades whatever is wrong with its store, and processes end up on one store."""

import contextlib
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ccxt
import harness
import pytest
from harness import Gateway, Process
from servers import FleetGateway, Redis

import tidegate

from .support import SPOT_ONLY, admitted, eventually, run, script, view

# It closes a position with the tidegate package attached by `tidegate run`, or else by itself.
CLOSING_BOT = f"""
    import harness, sys
    exchange = harness.client("binance", {{"binance": sys.argv[1]}}, config={SPOT_ONLY})
    if "tidegate" not in sys.modules:
        import tidegate
        tidegate.attach(exchange)
    print(exchange.create_order("ETH/USDT", "market", "sell", 0.01)["status"])
"""
# Runs a command on a disk that takes no file of a store's size.
ON_A_FULL_DISK = """
    import os, resource, sys
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
    os.execv(sys.argv[2], sys.argv[2:])
"""


def attached(spot, **settings):
    exchange = harness.client("binance", {"binance": spot.url}, config=SPOT_ONLY)
    tidegate.attach(exchange, **settings)
    return exchange


def sell(exchange):
    return exchange.create_order("ETH/USDT", "market", "sell", 0.01)["status"]


def in_another_process(code):
    """SQLite's locks belong to a process, so a test cannot play its own neighbour."""
    process = Process([sys.executable, "-c", f"{code}\nprint('done', flush=True)\ninput()"])
    assert process.read_line() == "done"
    return process


def use_the_store(spot):
    """Leaves a store with records in it, and no connection open."""
    limiter = f"tidegate.Limiter('binance', upstream='{spot.url}')"
    code = f"import tidegate; {limiter}.try_acquire('GET', '/api/v3/time').finish()"
    assert run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def break_store(spot, tmp_path, monkeypatch):
    """Breaks the default store in the way that is named, and gives what the warning should say."""

    def break_it(fault):
        match fault:
            case "Redis is down":
                monkeypatch.setenv("TIDEGATE_STORE", harness.closed_url().replace("http", "redis"))
                return "refuses connections"
            case "Redis hangs":
                redis = cleanup.enter_context(Redis())
                cleanup.enter_context(redis.paused())
                monkeypatch.setenv("TIDEGATE_STORE", redis.url)
                return "gave no answer"
            case "home cannot be written":
                # Not even root can make a folder inside a file.
                (tmp_path / "home").touch()
                monkeypatch.setenv("HOME", str(tmp_path / "home"))
                monkeypatch.setenv("TMPDIR", str(tmp_path))
                for name in ("TIDEGATE_STORE", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"):
                    monkeypatch.delenv(name, raising=False)
                return "cannot use the store"
        use_the_store(spot)
        if fault == "the file is damaged":
            Path("budgets.db").write_bytes(b"\x55" * 8192)
            return "set aside"
        statements, warning = {
            "a record is damaged": ("UPDATE records SET bytes = substr(bytes, 2)", "a record is damaged"),
            "it is newer": ("PRAGMA user_version = 99", "from a newer Tidegate"),
            "a writer is frozen": ("BEGIN IMMEDIATE", "keeps it locked"),
            "all of it is locked": ("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE", "keeps it locked"),
        }[fault]
        connect = "import sqlite3; db = sqlite3.connect('budgets.db', isolation_level=None)"
        ending = "" if "BEGIN" in statements else "db.close()"
        neighbour = in_another_process(f"{connect}; db.executescript('{statements}'); {ending}")
        cleanup.callback(neighbour.kill)
        neighbour.child.send_signal(signal.SIGSTOP)
        return warning

    with contextlib.ExitStack() as cleanup:
        yield break_it


FAULTS = [
    "Redis is down",
    "Redis hangs",
    "home cannot be written",
    "the file is damaged",
    "a record is damaged",
    "it is newer",
    "a writer is frozen",
    "all of it is locked",
]


@pytest.mark.parametrize("fault", FAULTS)
def test_an_attached_bot_starts_warns_and_closes(fault, break_store, spot, caplog):
    warning = break_store(fault)
    assert sell(attached(spot)) == "closed"
    assert warning in caplog.text


@pytest.mark.parametrize("fault", ["Redis is down", "home cannot be written", "the file is damaged"])
def test_a_bot_under_run_starts_warns_and_closes(fault, break_store, spot):
    warning = break_store(fault)
    ended = run([harness.binary(), "run", "--", sys.executable, script(CLOSING_BOT), spot.url])
    assert (ended.returncode, ended.stdout) == (0, "closed\n"), ended.stderr
    assert warning in ended.stderr
    assert "UNPROTECTED" not in ended.stderr


def test_a_cancel_passes_a_locked_store_and_warns_only_if_the_lock_lasts(break_store, caplog):
    limiter = tidegate.Limiter("binance")

    def cancel():
        limiter.acquire("DELETE", "/api/v3/order?symbol=BTCUSDT").wait().not_sent()

    warning, began = break_store("a writer is frozen"), time.monotonic()
    eventually(lambda: cancel() or warning in caplog.text)
    assert time.monotonic() - began >= 1


def test_a_bot_closes_on_a_full_disk(spot):
    limited = [sys.executable, script(ON_A_FULL_DISK, "full.py"), "16000"]
    ended = run([*limited, harness.binary(), "run", "--", sys.executable, script(CLOSING_BOT), spot.url])
    assert (ended.returncode, ended.stdout) == (0, "closed\n"), ended.stderr
    assert "degraded" in ended.stderr


def test_run_starts_the_bot_and_says_that_it_is_unprotected_if_no_file_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    limited = [sys.executable, script(ON_A_FULL_DISK, "full.py"), "0"]
    ended = run([*limited, harness.binary(), "run", "--", sys.executable, "-c", "print('ran')"])
    assert (ended.returncode, ended.stdout) == (0, "ran\n")
    assert "UNPROTECTED" in ended.stderr


def test_an_audit_log_that_cannot_be_written_does_not_stop_a_bot(tmp_path):
    (tmp_path / "logs").mkdir(mode=0o555)
    bot = """
        import os, tidegate
        if os.getuid() == 0:
            os.setuid(60_001)
        tidegate.Limiter("binance", "memory", audit="logs/audit.jsonl").try_acquire("GET", "/api/v3/time")
    """
    ended = run([sys.executable, script(bot)])
    assert ended.returncode == 0
    assert "cannot write the audit log" in ended.stderr


def test_a_gateway_starts_without_its_store_and_joins_it_later(spot, tmp_path):
    with Redis() as redis:
        redis.kill()
        with FleetGateway(redis.url, {"binance": spot.url}, tmp_path) as gateway:
            assert sell(harness.client("binance", gateway.bases("bot"), config=SPOT_ONLY)) == "closed"
            assert gateway.is_degraded("binance")
            redis.start()
            eventually(lambda: not gateway.is_degraded("binance"))
            newcomer = tidegate.Limiter("binance", redis.url, upstream=spot.url)
            assert newcomer.snapshot().pool("weight") is not None


def test_a_gateway_replaces_a_damaged_file(break_store, spot, tmp_path):
    break_store("the file is damaged")
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        assert sell(harness.client("binance", gateway.bases("bot"), config=SPOT_ONLY)) == "closed"
        eventually(lambda: admitted(view(spot.url)) > 0)
    assert Path("budgets.db.damaged").read_bytes() == b"\x55" * 8192


@pytest.mark.parametrize("fault", ["Redis is down", "the file is damaged", "it is newer"])
def test_commands_that_inspect_still_fail_and_change_nothing(fault, break_store, tmp_path):
    break_store(fault)
    before = {file: file.read_bytes() for file in tmp_path.glob("*.db*")}
    for command in (["status"], ["resume", "binance"], ["guard", "list"]):
        ended = run([harness.binary(), *command])
        assert (ended.returncode, ended.stdout) == (1, "")
        assert "cannot use the store" in ended.stderr
    assert {file: file.read_bytes() for file in tmp_path.glob("*.db*")} == before


def test_a_malformed_url_is_still_an_error():
    with pytest.raises(ValueError, match="a port is a number"):
        tidegate.Limiter("binance", "redis://127.0.0.1:port")
    ended = run([harness.binary(), "run", "--store", "sqlit:x", "--", sys.executable, "-c", "print('ran')"])
    assert (ended.returncode, ended.stdout) == (2, "")


def test_a_guard_does_not_act_without_its_journal(break_store):
    break_store("Redis is down")
    with pytest.raises(tidegate.Error, match="refuses connections"):
        tidegate.Guard().claim("operation")


def test_bots_whose_folder_is_deleted_take_their_ban_to_the_store_of_a_third(spot, tmp_path, monkeypatch):
    store = f"sqlite:{tmp_path / 'store'}"
    monkeypatch.setenv("TIDEGATE_STORE", store)
    idle = f"""
        import sys, tidegate
        limiter = tidegate.Limiter("binance", "{store}", upstream="{spot.url}", bot="second")
        print("ready", flush=True)
        sys.stdin.readline()
        limiter.report(status=418, headers={{"Retry-After": "7200"}})
        limiter.flush()
        print("told", flush=True)
        sys.stdin.readline()
    """
    first = attached(spot)
    with Process([sys.executable, script(idle)]) as second:
        assert second.read_line() == "ready"
        spot.ban(600)
        with pytest.raises(ccxt.DDoSProtection):
            first.publicGetTime()
        sent = spot.stats()["calls"]
        shutil.rmtree(tmp_path / "store")

        third = view(spot.url)
        eventually(lambda: third.snapshot().bans)
        with pytest.raises(tidegate.Error, match="a ban by binance"):
            third.try_acquire("GET", "/api/v3/time")
        second.write_line("")
        assert second.read_line() == "told"
        eventually(lambda: third.wait_time("GET", "/api/v3/time") > 3600)
        with pytest.raises(ccxt.DDoSProtection):
            first.publicGetTime()
    assert spot.stats()["calls"] == sent


def test_the_watch_gets_a_new_journal_but_a_guard_waits_for_a_persons_word(
    spot, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("TIDEGATE_STORE", f"sqlite:{tmp_path / 'store'}")
    exchange, journal = attached(spot), tmp_path / "store/journal.db"

    def buy_until(condition):
        eventually(lambda: exchange.create_order("ETH/USDT", "limit", "buy", 0.01, 1000) and condition())

    buy_until(journal.exists)
    running = tidegate.Guard()
    shutil.rmtree(tmp_path / "store")
    buy_until(lambda: journal.exists() and "removed or replaced" in caplog.text)
    for act in (lambda: running.claim("operation"), tidegate.Guard):
        with pytest.raises(tidegate.Error, match="accept-loss"):
            act()
    assert "in use again" in run([harness.binary(), "guard", "accept-loss"]).stdout
    assert tidegate.Guard().claim("operation")


@pytest.mark.parametrize("banned_first", ["outside", "inside"])
def test_a_process_in_a_time_namespace_shares_the_timeline(banned_first):
    shifted = ["unshare", "--map-root-user", "--time", "--boottime", "100000"]
    if not shutil.which("unshare") or subprocess.run([*shifted, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let a user make a time namespace")
    limiter = "import tidegate; limiter = tidegate.Limiter('binance');"
    ban = [sys.executable, "-c", limiter + "limiter.report(status=418, headers={'Retry-After': '600'})"]
    ask = [sys.executable, "-c", limiter + "print(limiter.wait_time('GET', '/api/v3/time'))"]
    ban, ask = (ban, shifted + ask) if banned_first == "outside" else (shifted + ban, ask)
    assert run(ban).returncode == 0
    assert 400 < float(run(ask).stdout) < 610


def test_two_users_of_one_group_share_a_store():
    """Only root can become two other users. Anybody else is both, and the permissions show the rest."""
    user = script("""
        import os, sys, tidegate
        folder, name = sys.argv[1:]
        if os.getuid() == 0:
            os.setgroups([])
            os.setgid(60_000)
            os.setuid(60_000 + int(name))
        os.umask(0o007)
        limiter = tidegate.Limiter("api", f"sqlite:{folder}/store", pools={"calls": tidegate.Pool(9, 3600)})
        limiter.try_acquire("GET", "/").finish()
        guard = tidegate.Guard(f"sqlite:{folder}/store")
        claims = guard.claim(name), tidegate.Guard(f"json:{folder}/store/journal.json").claim(name)
        print(limiter.snapshot().pool("calls").used, *claims, flush=True)
        sys.stdin.readline()
    """)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as users:
        os.chmod(folder, 0o777)
        for name in ("1", "2"):
            process = users.enter_context(Process([sys.executable, user, folder, name]))
            assert process.read_line() == f"{name} True True"
        store = Path(folder, "store")
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in [store, *store.iterdir()]}
    assert modes.pop("store") == 0o770
    assert set(modes.values()) == {0o660}
    assert {"budgets.db-wal", "journal.db-shm", "journal.json"} < set(modes)
