"""`tidegate run`, from the program that cargo builds and from the one in the package."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import CompletedProcess

import harness
import pytest
from harness import Process, Simulator

from .support import python, run, script, view

PROGRAMS = {"cargo": lambda: [harness.binary()], "package": lambda: [sys.executable, "-m", "tidegate"]}


def warnings_of(ended: CompletedProcess[str]) -> list[str]:
    return ended.stderr.splitlines()[1:]


@pytest.fixture(params=PROGRAMS)
def program(request: pytest.FixtureRequest) -> list[str | Path]:
    return PROGRAMS[request.param]()


def test_the_bot_and_its_children_are_attached_under_their_own_names(
    program: list[str | Path], spot: Simulator, monkeypatch: pytest.MonkeyPatch
) -> None:
    script(
        """
        import asyncio, harness, sys
        async def main():
            async with harness.client("binance", {"binance": sys.argv[1]}, asynchronous=True) as exchange:
                await exchange.publicGetTime()
        asyncio.run(main())
        """,
        "elsewhere/child.py",
    )
    bot = script(f"""
        #!{sys.executable}
        import harness, subprocess, sys
        harness.client("binance", {{"binance": sys.argv[1]}}).publicGetTime()
        subprocess.run([sys.executable, "child.py", sys.argv[1]], cwd="elsewhere", check=True)
    """)
    bot.chmod(0o700)
    ended = run([*program, "run", "--store", "sqlite:chosen", "--", bot, spot.url])
    assert ended.returncode == 0
    assert re.fullmatch(
        r"Tidegate is protecting bot bot, with the store sqlite:chosen\. "
        r"The dashboard is at http://127\.0\.0\.1:\d+/\n",
        ended.stderr,
    )
    monkeypatch.setenv("TIDEGATE_STORE", "sqlite:chosen")
    bots = view(spot.url).snapshot().bots
    assert [(bot.name, bot.admitted) for bot in bots] == [("bot", 1), ("child", 1)]


def test_the_exit_status_and_signals_pass_through(program: list[str | Path]) -> None:
    python = [*program, "run", "--", sys.executable, "-c"]
    assert run([*python, "raise SystemExit(7)"]).returncode == 7
    assert run([*python, "import os; os.kill(os.getpid(), 15)"]).returncode == -signal.SIGTERM


def test_the_users_sitecustomize_still_runs(tmp_path: Path) -> None:
    script("MARK = 'mine'", "own/sitecustomize.py")
    code = "import sys; print(sys.modules['sitecustomize'].MARK)"
    ended = run([harness.binary(), "run", "--", sys.executable, "-c", code], tmp_path / "own")
    assert (ended.stdout, warnings_of(ended)) == ("mine\n", [])


def name_under_run(*command: str | Path) -> str:
    said = run([harness.binary(), "run", *command]).stderr
    return re.match(r"Tidegate is protecting bot (.*), with", said)[1]


def test_bots_are_numbered_if_they_differ_by_their_arguments(monkeypatch: pytest.MonkeyPatch) -> None:
    bot = script(
        """
        import tidegate
        tidegate.Limiter("binance").try_acquire("GET", "/api/v3/time").finish()
        """,
        "grid.py",
    )
    for config in "a.json", "a.json", "b.json":
        run([sys.executable, bot, config])
    monkeypatch.setenv("TIDEGATE_BOT", "mine")
    run([sys.executable, bot])
    bots = view("https://api.binance.com").snapshot().bots
    assert {bot.name: bot.admitted for bot in bots} == {"grid": 2, "grid-2": 1, "mine": 1}
    assert name_under_run("--bot", "flag", "--", "true") == "flag"
    monkeypatch.delenv("TIDEGATE_BOT")
    assert name_under_run("--", "env", "A=1", sys.executable, "-u", "grid.py", "b.json") == "grid-2"


def test_bots_are_numbered_if_a_variable_chooses_their_strategy(monkeypatch: pytest.MonkeyPatch) -> None:
    names = []
    for key, strategy in enumerate(["a.yml", "b.yml", "a.yml"]):
        monkeypatch.setenv("CONFIG_FILE_NAME", strategy)
        monkeypatch.setenv("FREQTRADE__EXCHANGE__KEY", str(key))
        names.append(name_under_run("--", "true"))
    assert names == ["true", "true-2", "true"]


def test_a_name_passes_on_only_once_its_bot_has_been_gone_for_a_while(tmp_path: Path) -> None:
    waiting = script("import sys; print('started', flush=True); sys.stdin.read()", "grid.py")
    long_ago = (time.time() - 3600,) * 2
    with Process(
        [harness.binary(), "run", f"--store=sqlite:{tmp_path}", "--", sys.executable, waiting]
    ) as first:
        first.read_line()
        os.utime("grid.bot", long_ago)
        script("", "other/grid.py")
        assert name_under_run("--", sys.executable, "other/grid.py") == "grid-2"
    os.utime("grid-2.bot", long_ago)
    os.utime("grid.bot")
    assert name_under_run("--", sys.executable, "other/grid.py", "again") == "grid-2"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ([], "usual"),
        (["-c", "base.json", "--config=own.json", "-c", "keys.json"], "Trend-EU"),
        (["-c", "broken.json"], "freqtrade"),
        (["-c", "/dev/stdin", "-c", "missing.json"], "freqtrade"),
    ],
)
def test_freqtrade_is_known_by_its_bot_name(arguments: list[str], name: str) -> None:
    script("#!/bin/sh", "freqtrade").chmod(0o700)
    script('{"bot_name": "usual"}', "user_data/config.json")
    script('{"bot_name": "base"}', "base.json")
    script(
        '\ufeff{\r\n  // freqtrade allows comments\r\n  "bot_name": "Trend (EU)", "pairs": [1,],\r\n}',
        "own.json",
    )
    script('{"exchange": {"bot_name": "inner"}}', "keys.json")
    script('{"bot_name": ', "broken.json")
    assert name_under_run("--", "./freqtrade", "trade", *arguments) == name


@pytest.mark.parametrize("flag", ["-I", "-E", "-uS"])
def test_a_python_that_skips_the_shims_runs_with_a_warning(flag: str) -> None:
    ended = run([harness.binary(), "run", "--", sys.executable, flag, "-c", "print('ran')"])
    assert (ended.returncode, ended.stdout) == (0, "ran\n")
    assert f"with -{flag[-1]}" in ended.stderr


@pytest.mark.parametrize("flags", [[], ["--unchecked"]])
def test_any_command_runs_with_its_input_and_no_child_that_it_did_not_start(flags: list[str]) -> None:
    code = 'cat /proc/$$/task/$$/children; read line; echo "$line"'
    command = [harness.binary(), "run", *flags, "--", "sh", "-c", code]
    ended = subprocess.run(command, input="typed\n", capture_output=True, text=True)
    # The one child is `cat`.
    assert (ended.returncode, ended.stdout.split()[1:], warnings_of(ended)) == (0, ["typed"], [])


def test_a_wrong_name_or_program_is_refused_before_anything_starts(tmp_path: Path) -> None:
    assert run([harness.binary(), "run", "--bot", "n" * 65, "--", "true"]).returncode == 2
    ended = run([harness.binary(), "run", "--", "no-such-bot"])
    assert (ended.returncode, ended.stderr) == (
        1,
        "error: cannot run no-such-bot: there is no such program\n",
    )
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("99.0.0", "layout that Tidegate does not know"),
        ("4.4.50", "ccxt 4.4.50 is too old: Tidegate needs 4.4.91"),
    ],
)
def test_a_ccxt_that_cannot_be_hooked_is_left_to_the_proxy(tmp_path: Path, version: str, cause: str) -> None:
    script("from .base import exchange", "strange/ccxt/__init__.py")
    base = f"__version__ = {version!r}\nclass Exchange:\n    def fetch2(self, request): ..."
    script(base, "strange/ccxt/base/exchange.py")
    command = [sys.executable, script("import ccxt; print('ran')")]
    ended = run([harness.binary(), "run", "--", *command], tmp_path / "strange")
    (warning,) = warnings_of(ended)
    assert (ended.stdout, cause in warning, "proxy" in warning) == ("ran\n", True, True)

    with_no_proxy = run(
        [harness.binary(), "run", "--", "env", "-u", "TIDEGATE_PROXY_URL", *command], tmp_path / "strange"
    )
    assert (with_no_proxy.returncode, with_no_proxy.stdout) == (1, "")
    assert "THE BOT IS NOT RUNNING" in with_no_proxy.stderr


def test_the_package_keeps_the_entry_point_that_the_released_program_imports():
    """The program and a bot's own environment are installed apart, and may differ in version."""
    assert (
        python("from tidegate._attach import attach_to_all; print(attach_to_all.__name__)").strip()
        == "attach_to_all"
    )
