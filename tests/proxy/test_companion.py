"""The companion lasts as long as the bots do, and a bot goes on trading even if the companion does not."""

import os
import shlex
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest
from hook.support import eventually

from .network import RUN_SECONDS, Network, kill
from .support import BOTS, NODE_BOT, PYTHON_BOT, admitted, call, companions, under_run, warnings_in

CLIENTS = {
    "python": (PYTHON_BOT, ["requests_plain", "aiohttp_plain", "httpx_sync"]),
    "async-python": (PYTHON_BOT, ["aiohttp_uvloop", "httpx_async"]),
    "node": (NODE_BOT, ["node_https", "node_fetch", "node_axios"]),
}


def start(network: Network, *command: object, **options: object) -> subprocess.Popen[str]:
    return network.start(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, **options)


def supervisors(network: Network) -> list[int]:
    running = network.processes().items()
    return [process for process, words in running if words[1:2] == ["-c"] and "companion" in str(words)]


def test_a_launchers_bots_are_protected_under_their_own_names(network: Network) -> None:
    python, node = (shlex.join(map(str, bot)) for bot in (PYTHON_BOT, NODE_BOT))
    (network.folder / "start.sh").write_text(
        f"cd /\nTIDEGATE_BOT=ann {python} requests_plain aiohttp_plain httpx_sync &\n"
        f"TIDEGATE_BOT=bob {node} node_fetch &\nwait\nexit 5\n"
    )
    ended = network.run(*under_run(), "sh", "start.sh")
    assert (ended.returncode, ended.stdout.count(" ok"), warnings_in(ended.stderr)) == (5, 4, [])
    assert admitted(network) == {"ann": 3, "bob": 1}


@pytest.mark.parametrize("launcher", ["shell", "python"])
def test_a_bot_that_outlives_its_launcher_stays_protected(network: Network, launcher: str) -> None:
    command = {
        "shell": ["sh", "-c", 'exec 9<&0; "$@" <&9 &', "launcher"],
        # This one closes every other file in its child, and starts a new session.
        "python": [
            sys.executable,
            "-c",
            "import subprocess as s, sys; s.Popen(sys.argv[1:], start_new_session=1)",
        ],
    }[launcher]
    with start(network, *under_run("--bot", "ann"), *command, *PYTHON_BOT) as bot:
        assert bot.wait(RUN_SECONDS) == 0
        assert [call(bot, client) for client in ("requests_plain", "httpx_sync")] == ["ok", "ok"]
        assert warnings_in(bot.communicate(timeout=RUN_SECONDS)[1]) == []
    assert admitted(network) == {"ann": 2}
    eventually(lambda: not companions(network))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "service-stop"])
def test_a_bot_cancels_its_orders_as_it_shuts_down(network: Network, stop: signal.Signals) -> None:
    command = [*under_run("--bot", "ann"), sys.executable, BOTS / "shutdown.py"]
    with start(network, *command, start_new_session=True) as bot:
        assert bot.stdout.readline() == "trading\n"
        (companion,), (supervisor,) = companions(network), supervisors(network)
        if stop == signal.SIGINT:
            os.killpg(bot.pid, stop)
        else:
            for process in supervisor, companion, bot.pid:
                os.kill(process, stop)
        stderr = bot.communicate(timeout=RUN_SECONDS)[1]
    assert (bot.returncode, warnings_in(stderr)) == (7, [])
    assert [order["status"] for order in network.simulators["binance"].orders()] == ["cancelled"]
    assert admitted(network) == {"ann": 2}


@pytest.mark.parametrize("language", ["python", "node"])
def test_protection_goes_on_when_the_companion_is_killed(network: Network, language: str) -> None:
    command, clients = CLIENTS[language]
    with start(network, *under_run(), *command) as bot:
        assert call(bot, clients[0]) == "ok"
        kill(*companions(network))
        assert [call(bot, client) for client in clients] == ["ok"] * len(clients)
        network.take_arrivals()
        network.simulators["binance"].ban(600)
        assert "ok" not in [call(bot, client) for client in clients]
        assert len(network.take_arrivals()) == 1


@pytest.mark.parametrize("language", CLIENTS)
def test_a_bot_goes_on_with_a_warning_when_the_supervisor_is_killed_too(
    network: Network, language: str
) -> None:
    command, clients = CLIENTS[language]
    with start(network, *under_run(), *command) as bot:
        assert call(bot, clients[0]) == "ok"
        kill(*supervisors(network), *companions(network))
        assert [call(bot, client) for client in clients] == ["ok"] * len(clients)
        (warning,) = warnings_in(bot.communicate(timeout=RUN_SECONDS)[1])
    assert "unprotected" in warning.lower()
    eventually(lambda: not companions(network))
