"""The program's commands, and `tidegate run` with a Python bot."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harness import Gateway, Simulator

from .support import TIDEGATE, admitted, bot, companion_at, eventually, output, run, started

CALLER = """
    import os, sys, requests

    def call():
        return requests.get(os.environ["VENUE_URL"] + "/api/v3/time", timeout=60).status_code
"""


@pytest.fixture(params=["executable", "package"])
def program(request: pytest.FixtureRequest) -> list[str]:
    return TIDEGATE if request.param == "package" else [str(harness.binary())]


@pytest.fixture
def venue(spot: Simulator, monkeypatch: pytest.MonkeyPatch) -> Simulator:
    """Binance's host is a closed port here, so only a call that the proxy decrypts reaches the simulator."""
    url = harness.closed_url().replace("http:", "https:")
    Path("tidegate.toml").write_text(f"[venues.binance]\nupstream = '{spot.url}'\nhosts.live = ['{url}']")
    monkeypatch.setenv("VENUE_URL", url)
    return spot


def warnings_of(ended: subprocess.CompletedProcess[str]) -> list[str]:
    """What `run` says is not protected. It may also warn of a first call that a slow machine has delayed."""
    lines = [line for line in ended.stderr.splitlines() if "no call to a known venue" not in line]
    return [line for line in lines if "UNPROTECTED" in line or "cannot attach" in line]


def test_the_demo_shows_no_refusal_with_tidegate() -> None:
    rows = [re.split(r" {2,}", line.strip()) for line in output(*TIDEGATE, "demo", "--quick").splitlines()]
    results = {row[0]: row[1:] for row in rows if len(row) == 3}
    assert int(results["429s from the exchange"][0]) > 0
    assert (results["429s from the exchange"][1], results["Bans"][1]) == ("0", "0")


def test_the_gateway_passes_a_call_on_and_keeps_its_port(spot: Simulator, own_folder: Path) -> None:
    with Gateway(own_folder, spot.bases) as gateway:
        assert "serverTime" in gateway.ask("GET", "/binance/api/v3/time")
        second = run(*TIDEGATE, "serve", "--listen", gateway.url.removeprefix("http://"))
    assert (second.returncode, spot.stats()["calls"]) == (1, 1)


def test_setup_prints_variables_for_this_systems_shell_or_for_a_container() -> None:
    start = "$env:HTTPS_PROXY = 'http://" if sys.platform == "win32" else "export HTTPS_PROXY=http://"
    setup = [*TIDEGATE, "setup", "proxy", "--gateway", "http://127.0.0.1:8418"]
    assert start in output(*setup)
    for_container = output(*setup, "--mounted-at", "/tidegate")
    assert "SSL_CERT_FILE=/tidegate/bundle-" in for_container and "\\" not in for_container


def test_run_attaches_the_hook_and_passes_the_exit_status_on(program: list[str], spot: Simulator) -> None:
    code = """
        import harness, sys
        harness.client("binance", {"binance": sys.argv[1]}).publicGetTime()
        sys.exit(7)
    """
    ended = run(*program, "run", "--", *bot(code, spot.url))
    assert ended.returncode == 7, ended.stderr
    assert ended.stderr.startswith("Tidegate is protecting bot bot, ") and warnings_of(ended) == []
    assert admitted() == {"bot": 1}


def test_run_finds_a_launcher_on_the_path_and_keeps_a_bots_name(monkeypatch: pytest.MonkeyPatch) -> None:
    python, script = bot("import sys; print(sys.argv[1:]); sys.exit(3)")
    Path("bin").mkdir()
    # npm installs both on Windows.
    Path("bin/grid.cmd").write_text(f'@"{python}" {script} %*\n')
    Path("bin/grid").write_text(f'#!/bin/sh\nexec "{python}" {script} "$@"\n')
    Path("bin/grid").chmod(0o700)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
    for _ in range(2):
        ended = run(*TIDEGATE, "run", "--", "grid", "two words")
        assert (ended.returncode, ended.stdout) == (3, "['two words']\n")
        assert "protecting bot grid," in ended.stderr
    assert "no such program" in run(*TIDEGATE, "run", "--", "absent").stderr


def test_run_sends_other_clients_through_the_proxy(venue: Simulator) -> None:
    code = f"""{CALLER}
    import aiohttp, asyncio, urllib.request

    async def call_async():
        async with aiohttp.ClientSession() as session:
            async with session.get(os.environ["VENUE_URL"] + "/api/v3/ping") as reply:
                return reply.status

    first = asyncio.run(call_async())
    last = urllib.request.urlopen(os.environ["VENUE_URL"] + "/api/v3/ticker/price").status
    print(first, call(), last)
    print(os.environ["TIDEGATE_PROXY_FOLDER"])
    """
    ended = run(*TIDEGATE, "run", "--", *bot(code))
    assert (ended.returncode, warnings_of(ended)) == (0, [])
    statuses, folder = ended.stdout.splitlines()
    assert (statuses, venue.stats()["calls"]) == ("200 200 200", 3)
    eventually(lambda: not Path(folder).exists())
    assert admitted() == {"bot": 3}


def test_a_bot_can_still_call_after_ctrl_c(program: list[str], venue: Simulator) -> None:
    code = f"""{CALLER}
    import signal, time
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        # Each of these reaches every process on the terminal, as the keys do.
        if sys.platform == "win32":
            import ctypes
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
            ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
        else:
            os.killpg(0, signal.SIGINT)
        for _ in range(600):
            time.sleep(0.1)
    except KeyboardInterrupt:
        time.sleep(0.3)
        print(call())
        sys.exit(5)
    """
    own_terminal = (
        {"creationflags": subprocess.CREATE_NO_WINDOW}
        if sys.platform == "win32"
        else {"start_new_session": True}
    )
    ended = run(*program, "run", "--", *bot(code), **own_terminal)
    assert (ended.returncode, ended.stdout) == (5, "200\n"), ended.stderr
    assert "killed" not in ended.stderr


WAITING_CALLER = f"""{CALLER}
    print("started", flush=True)
    print(os.environ["TIDEGATE_PROXY_URL"].rpartition(":")[2], flush=True)
    for _ in sys.stdin:
        print(call(), flush=True)
"""


def test_a_killed_companion_starts_again(venue: Simulator) -> None:
    with started(*TIDEGATE, "run", "--", *bot(WAITING_CALLER)) as running:
        port = int(running.stdout.readline())
        eventually(lambda: companion_at(port))
        first = companion_at(port)
        os.kill(first, getattr(signal, "SIGKILL", signal.SIGTERM))
        print(file=running.stdin, flush=True)
        assert running.stdout.readline() == "200\n"
        eventually(lambda: companion_at(port) not in (None, first))


def test_killing_run_kills_the_bot_and_ends_the_companion(venue: Simulator) -> None:
    with started(str(harness.binary()), "run", "--", *bot(WAITING_CALLER)) as running:
        port = int(running.stdout.readline())
        eventually(lambda: companion_at(port))
        running.kill()
        # The bot would wait for ever, since its input is still open.
        eventually(lambda: companion_at(port) is None)
        assert running.stdout.read() == ""


def test_the_companion_stays_for_a_bot_whose_launcher_has_ended(venue: Simulator) -> None:
    launcher = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2)"
    with started(*TIDEGATE, "run", "--", sys.executable, "-c", launcher, *bot(WAITING_CALLER)) as running:
        port = int(running.stdout.readline())
        assert running.wait() == 0
        print(file=running.stdin, flush=True)
        assert running.stdout.readline() == "200\n"
        running.stdin.close()
        eventually(lambda: companion_at(port) is None)
