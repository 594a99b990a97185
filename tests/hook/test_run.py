"""`tidegate run`, from the program that cargo builds and from the one in the package."""

import signal
import sys
import venv
from pathlib import Path

import harness
import pytest
from harness import Simulator

from .support import python, run, script, view

PROGRAMS = {"cargo": lambda: [harness.binary()], "package": lambda: [sys.executable, "-m", "tidegate"]}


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
    assert (ended.returncode, ended.stderr) == (0, "")
    monkeypatch.setenv("TIDEGATE_STORE", "sqlite:chosen")
    bots = view(spot.url).snapshot().bots
    assert [(bot.name.partition("-")[0], bot.admitted) for bot in bots] == [("bot", 1), ("child", 1)]


def test_the_exit_status_and_signals_pass_through(program: list[str | Path]) -> None:
    python = [*program, "run", "--", sys.executable, "-c"]
    assert run([*python, "raise SystemExit(7)"]).returncode == 7
    assert run([*python, "import os; os.kill(os.getpid(), 15)"]).returncode == -signal.SIGTERM


def test_the_users_sitecustomize_still_runs(tmp_path: Path) -> None:
    script("MARK = 'mine'", "own/sitecustomize.py")
    code = "import sys; print(sys.modules['sitecustomize'].MARK)"
    ended = run([harness.binary(), "run", "--", sys.executable, "-c", code], tmp_path / "own")
    assert (ended.stdout, ended.stderr) == ("mine\n", "")


def test_bots_differ_by_their_arguments_unless_named(monkeypatch: pytest.MonkeyPatch) -> None:
    bot = script("""
        import tidegate
        limiter = tidegate.Limiter("binance", "memory")
        limiter.try_acquire("GET", "/api/v3/time").finish()
        print(limiter.snapshot().bots[0].name)
    """)
    first, again, second = (
        run([sys.executable, bot, config]).stdout for config in ("a.json", "a.json", "b.json")
    )
    assert first == again != second
    monkeypatch.setenv("TIDEGATE_BOT", "grid")
    assert run([sys.executable, bot]).stdout == "grid\n"


@pytest.mark.parametrize("flag", ["-I", "-E", "-uS"])
def test_a_python_that_would_skip_the_hook_is_not_run(flag: str) -> None:
    ended = run([harness.binary(), "run", "--", sys.executable, flag, "-c", "print('ran')"])
    assert (ended.returncode, ended.stdout) == (1, "")
    assert f"with -{flag[-1]}" in ended.stderr


def test_a_command_that_is_not_python_runs_only_when_told_to() -> None:
    refused = run([harness.binary(), "run", "--", "sh", "-c", "echo ran"])
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "not a Python program" in refused.stderr
    allowed = run([harness.binary(), "run", "--unchecked", "--", "sh", "-c", "echo ran"])
    assert (allowed.returncode, allowed.stdout) == (0, "ran\n")
    assert "cannot attach" in allowed.stderr


def imports_a_strange_ccxt(interpreter: str | Path, folder: Path, version: str = "99.0.0") -> str:
    """Runs a bot that must be stopped, and gives what was said."""
    script("from .base import exchange", "strange/ccxt/__init__.py")
    base = f"__version__ = {version!r}\nclass Exchange:\n    def fetch2(self, request): ..."
    script(base, "strange/ccxt/base/exchange.py")
    bot = script("try:\n    import ccxt\nexcept Exception:\n    pass\nprint('ran')")
    ended = run([harness.binary(), "run", "--", interpreter, bot], folder / "strange")
    assert (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr


def test_an_unknown_ccxt_stops_the_bot(tmp_path: Path) -> None:
    assert "layout that Tidegate does not know" in imports_a_strange_ccxt(sys.executable, tmp_path)


def test_an_old_ccxt_stops_the_bot_and_says_what_that_means(tmp_path: Path) -> None:
    said = imports_a_strange_ccxt(sys.executable, tmp_path, "4.4.50")
    assert "ccxt 4.4.50 is too old: Tidegate needs 4.4.91" in said
    assert "THE BOT IS NOT RUNNING" in said


def test_an_interpreter_without_the_package_stops_the_bot(tmp_path: Path) -> None:
    venv.create(tmp_path / "bare", symlinks=True)
    assert "package is not installed" in imports_a_strange_ccxt(tmp_path / "bare/bin/python", tmp_path)


def test_the_package_keeps_the_entry_point_that_the_released_program_imports():
    """The program and a bot's own environment are installed apart, and may differ in version."""
    assert (
        python("from tidegate._attach import attach_to_all; print(attach_to_all.__name__)").strip()
        == "attach_to_all"
    )
