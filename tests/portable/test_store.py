"""Processes share an SQLite store and an audit log."""

import json
import subprocess
from pathlib import Path

from harness import Simulator

import tidegate

from .support import PATIENCE, TIDEGATE, bot, eventually, output, run, started

SPENDER = """
    import sys, tidegate
    limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(30, 3600)}, target=1)
    print("ready", flush=True)
    for line in sys.stdin:
        passed = 0
        for _ in range(int(line)):
            try:
                limiter.try_acquire("call", priority="cancel").finish()
                passed += 1
            except tidegate.Error:
                pass
        limiter.flush()
        print(passed, flush=True)
"""


def ask(child: subprocess.Popen[str], calls: int) -> None:
    print(calls, file=child.stdin, flush=True)


def passed(child: subprocess.Popen[str]) -> int:
    return int(child.stdout.readline())


def test_two_processes_share_one_budget() -> None:
    with started(*bot(SPENDER)) as first, started(*bot(SPENDER)) as second:
        ask(first, 10)
        assert passed(first) == 10
        ask(second, 25)
        assert passed(second) == 20
        ask(first, 1)
        assert passed(first) == 0


def test_a_ban_outlives_a_killed_process_and_the_commands_show_it(spot: Simulator) -> None:
    banned = """
        import sys, tidegate
        limiter = tidegate.Limiter("binance", upstream=sys.argv[1])
        limiter.try_acquire("GET", "/api/v3/time").finish(418, {"Retry-After": "600"})
        print("banned", flush=True)
        sys.stdin.read()
    """
    with started(*bot(banned, spot.url)):
        eventually(lambda: '"banned"' in output(*TIDEGATE, "events", "--json"))
    assert 400 < tidegate.Limiter("binance", upstream=spot.url).wait_time("GET", "/api/v3/time") < 610
    assert "ban" in run(*TIDEGATE, "status").stdout.lower()
    doctor = run(*TIDEGATE, "doctor").stdout
    assert "chosen by TIDEGATE_STORE" in doctor and "cannot be used" not in doctor


def test_a_damaged_store_is_replaced_while_another_process_has_it_open() -> None:
    with started(*bot(SPENDER)) as running:
        ask(running, 1)
        assert passed(running) == 1
        spoil = "import sqlite3; sqlite3.connect('store/budgets.db').execute('DROP TABLE records')"
        output(bot(SPENDER)[0], "-c", spoil)
        with started(*bot(SPENDER)) as later:
            ask(later, 20)
            assert passed(later) == 20
        assert Path("store/budgets.db.damaged").exists()
        ask(running, 20)
        # It may have brought its own first call along to the new file.
        assert passed(running) in (9, 10)


def test_a_store_that_is_no_database_is_set_aside() -> None:
    Path("store").mkdir()
    Path("store/budgets.db").write_bytes(b"\x55" * 8192)
    ended = run(*bot(SPENDER), input="31\n")
    assert ended.stdout.split() == ["ready", "30"]
    assert "set aside" in ended.stderr
    assert Path("store/budgets.db.damaged").read_bytes() == b"\x55" * 8192


def test_two_processes_rotate_one_audit_log_and_lose_no_line() -> None:
    Path("tidegate.toml").write_text("audit = { file = 'audit.jsonl', megabytes = 1, keep_files = 9 }")
    writer = """
        import tidegate
        pools = {"calls": tidegate.Pool(1_000_000, 1)}
        limiter = tidegate.Limiter("api", "memory", pools=pools, audit="audit.jsonl", bot="b" * 60)
        for _ in range(40):
            for _ in range(100):
                limiter.try_acquire("call").finish()
            limiter.flush()
    """
    writers = [subprocess.Popen(bot(writer)) for _ in range(2)]
    assert [process.wait(PATIENCE) for process in writers] == [0, 0]
    files = [*Path().glob("audit.jsonl"), *Path().glob("audit.jsonl.[0-9]")]
    assert Path("audit.jsonl.1") in files
    assert len([json.loads(line) for file in files for line in file.read_text().splitlines()]) == 8_000
