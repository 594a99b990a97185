"""With `tidegate run` alone a user has the dashboard and shared reads, and is never left in the dark."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE

import pytest
from harness import binary
from hook.support import eventually

from .network import RUN_SECONDS, USER_PROXY, Network
from .support import PYTHON_BOT, admitted, call, companions, run_clients, under_run, warnings_in

DASHBOARD = "http://127.0.0.1:8418"
TIME = "https://api.binance.com/api/v3/time"
# So that a slow machine does not outlast what is kept.
LONG_KEEP = '[venues.binance.routes]\n"GET /api/v3/exchangeInfo".share = "10m"\n'
HOOKED = "import ccxt; ccxt.binance({'timeout': 30000}).publicGetExchangeInfo()"
ATTACHED = "import ccxt, tidegate; tidegate.attach(ccxt.binance({'timeout': 30000})).publicGetExchangeInfo()"
WITH_KEY = "import sys, binance; binance.Client(sys.argv[1], 'secret', ping=False).get_exchange_info()"


@contextlib.contextmanager
def idle_bot(network: Network, *flags: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A bot that runs until the block ends, and the line that it was started with."""
    with network.start(*under_run(*flags), "cat", stdin=PIPE, stderr=PIPE) as bot:
        yield bot, bot.stderr.readline()


def curl(network: Network, *arguments: str) -> str:
    return network.run("curl", "--silent", *arguments).stdout


def status_of(network: Network, *arguments: str) -> str:
    return curl(network, "--output", "/dev/null", "--write-out", "%{http_code} %{http_connect}", *arguments)


def python(
    network: Network, code: str, *arguments: str, flags: tuple[str, ...] = (), **variables: str
) -> list[str]:
    """Runs a bot that must end well, and gives its warnings."""
    ended = network.run(
        *under_run(*flags), sys.executable, "-Wignore", "-c", code, *arguments, variables=variables
    )
    assert ended.returncode == 0, ended.stderr
    return warnings_in(ended.stderr)


def test_the_dashboard_passes_from_bot_to_bot_and_then_to_serve(network: Network) -> None:
    with idle_bot(network, "--bot", "ann") as (first, line), idle_bot(network) as (_, later_line):
        store = f"sqlite:{network.folder}/state/tidegate"
        assert (
            line
            == f"Tidegate is protecting bot ann, with the store {store}. The dashboard is at {DASHBOARD}/\n"
        )
        assert later_line.endswith(f"{DASHBOARD}/\n")
        network.run(*under_run("--bot", "bob"), "curl", TIME)
        assert "<title>" in curl(network, DASHBOARD)
        first.communicate(timeout=RUN_SECONDS)
        eventually(lambda: 'bot="bob"' in curl(network, f"{DASHBOARD}/metrics"))

        with network.start(binary(), "serve", stdout=PIPE) as serve:
            assert serve.stdout.readline().endswith(f"listening on {DASHBOARD}\n")
            assert "serverTime" in curl(network, f"{DASHBOARD}/binance/api/v3/time")
            serve.terminate()
        eventually(lambda: curl(network, f"{DASHBOARD}/healthz") == "ok\n")


def test_a_bot_on_another_store_has_a_dashboard_of_its_own(network: Network) -> None:
    with idle_bot(network), idle_bot(network, "--store", "sqlite:other") as (_, line):
        url = line.split()[-1]
        assert not url.startswith(DASHBOARD)
        assert network.ask(f"{url}status")["store"] == f"sqlite:{network.folder}/other"


@pytest.mark.parametrize("first", ["run", "serve"])
def test_reads_are_shared_between_bots_that_were_told_nothing(network: Network, first: str) -> None:
    (network.folder / "tidegate.toml").write_text(LONG_KEEP)
    command = [*under_run(), "cat"] if first == "run" else [binary(), "serve"]
    with network.start(*command, stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT) as gateway:
        gateway.stdout.readline()
        assert python(network, HOOKED) == []
        assert network.run(sys.executable, "-c", ATTACHED).returncode == 0
        assert len(network.take_arrivals()) == 1
        assert python(network, WITH_KEY, "ann") == python(network, WITH_KEY, "bob") == []
        assert len(network.take_arrivals()) == 1
        assert sum(admitted(network).values()) == 2
        gateway.terminate()


def test_a_read_stays_with_its_bot_if_that_has_an_audit_log_or_a_proxy(network: Network) -> None:
    (network.folder / "tidegate.toml").write_text(LONG_KEEP)
    with idle_bot(network):
        python(network, WITH_KEY, "ann")
        python(network, WITH_KEY, "ann", flags=("--audit", "own.jsonl"))
        python(network, WITH_KEY, "ann", HTTPS_PROXY=USER_PROXY)
    assert [arrival.source for arrival in network.take_arrivals()] == ["127.0.0.1", "127.0.0.1", "127.0.0.3"]
    assert "exchangeInfo" in (network.folder / "own.jsonl").read_text()


def test_reads_go_on_while_the_gateway_that_shares_them_is_suspended(network: Network) -> None:
    with idle_bot(network):
        (sharing,) = companions(network)
        os.kill(sharing, signal.SIGSTOP)
        try:
            read = network.run(*under_run(), "curl", "--fail", "https://api.binance.com/api/v3/exchangeInfo")
            assert (read.returncode, python(network, HOOKED)) == (0, [])
        finally:
            os.kill(sharing, signal.SIGCONT)


def test_nobody_else_can_use_the_companion_or_learn_its_secrets(network: Network) -> None:
    code = 'echo "$HTTPS_PROXY $TIDEGATE_PROXY_FOLDER"; exec cat'
    with network.start(*under_run(), "sh", "-c", code, stdin=PIPE, stdout=PIPE) as bot:
        url, folder = bot.stdout.readline().split()
        secret, address = re.fullmatch(r"http://.*:(.*)@(.*)", url).groups()
        for port in f"http://{address}", DASHBOARD:
            assert status_of(network, "--proxy", port, TIME) == "000 407"
            assert status_of(network, f"{port}/binance/api/v3/time") == "403 000"
            assert (
                status_of(network, "--header", "Origin: https://page.example", f"{port}/status") == "403 000"
            )
            assert secret not in curl(network, f"{port}/status", f"{port}/metrics")
        assert network.take_arrivals() == []

        assert not any(secret in " ".join(words) for words in network.processes().values())
        files = [
            file
            for top in (network.folder / "state", Path(folder))
            for file in top.rglob("*")
            if file.is_file()
        ]
        assert not any(
            secret.encode() in file.read_bytes() or b"PRIVATE KEY" in file.read_bytes() for file in files
        )
        assert (network.folder / "state/tidegate-run/gateways").stat().st_mode & 0o077 == 0

        authority = network.run("openssl", "x509", "-text", "-in", f"{folder}/authority.pem").stdout
        permitted, _, excluded = authority.partition("Name Constraints: critical")[2].partition("Excluded:")
        assert {"DNS:api.binance.com", "DNS:stream.bybit.com"} < set(permitted.split())
        assert (
            "DNS:binance.com" not in permitted
            and "IP:0.0.0.0/0.0.0.0" in excluded
            and "pathlen:0" in authority
        )
    eventually(lambda: not Path(folder).exists())


def test_a_run_inside_another_charges_once_and_keeps_the_users_proxy(network: Network) -> None:
    prefix = [*under_run("--bot", "outer"), *under_run("--bot", "inner")]
    outcome = run_clients(network, ["requests_plain", "curl"], prefix, {"HTTPS_PROXY": USER_PROXY})
    assert (outcome.errors, outcome.warnings, set(outcome.sources.values())) == ({}, [], {"127.0.0.3"})
    assert admitted(network) == {"inner": 2}


def test_a_bot_with_a_limiter_of_its_own_is_charged_once(network: Network) -> None:
    code = f"""if True:
        import requests, tidegate
        limiter, session = tidegate.Limiter("binance"), requests.Session()
        limiter.snapshot()
        session.get("{TIME}").raise_for_status()
        for _ in range(3):
            with limiter.acquire("GET", "/api/v3/time") as permit:
                reply = session.get("{TIME}")
                permit.finish(reply.status_code, reply.headers, reply.content)
    """
    (notice,) = python(network, code, flags=("--bot", "ann"))
    assert "Limiter of the bot's own is in use for binance" in notice
    assert admitted(network) == {"ann": len(network.take_arrivals())} == {"ann": 4}


def test_an_observed_bot_is_counted_and_never_held(network: Network) -> None:
    network.simulators["binance"].ban(600)
    clients = ["requests_plain", "ccxt_sync", "ccxt_async", "curl"]
    outcome = run_clients(network, clients, under_run("--observe", "--bot", "ann"))
    assert "Tidegate is only observing bot ann" in outcome.stderr
    assert admitted(network) == {"ann": len(outcome.arrivals)} == {"ann": 4}


def test_an_observed_bots_sockets_are_counted_too(network: Network) -> None:
    outcome = run_clients(network, ["ccxt_pro", "websockets"], under_run("--observe", "--bot", "ann"))
    assert (outcome.errors, len(outcome.stderr.splitlines())) == ({}, 1)
    assert admitted(network)["ann"] >= 2


def test_only_a_bot_that_makes_no_protected_call_is_warned_of_after_a_while(network: Network) -> None:
    def start(*command: object) -> subprocess.Popen[str]:
        bot = network.start(*under_run(), *command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        bot.stderr.readline()
        return bot

    with start(*PYTHON_BOT) as proxied, start(*PYTHON_BOT) as hooked:
        assert [call(proxied, "requests_plain"), call(hooked, "ccxt_sync")] == ["ok", "ok"]
        with start(*PYTHON_BOT) as idle:
            assert "no call to a known venue has been seen in 30 s" in idle.stderr.readline()
            eventually(lambda: "UNPROTECTED" in network.run(binary(), "status").stdout)
            # A call that comes after all shows that the warning was wrong.
            assert call(idle, "requests_plain") == "ok"
            eventually(lambda: not json.loads(network.run(binary(), "status", "--json").stdout)["problems"])
            assert "UNPROTECTED" in network.run(binary(), "events").stdout
        assert [bot.communicate(timeout=RUN_SECONDS)[1] for bot in (proxied, hooked)] == ["", ""]


def test_a_bot_that_is_started_with_the_variables_of_a_run_that_has_ended_still_works(
    network: Network,
) -> None:
    """A process manager does that when it restarts a bot."""
    printed = network.run(*under_run(), "env", "-0").stdout
    variables = dict(pair.split("=", 1) for pair in printed.strip("\0").split("\0"))
    outcome = run_clients(
        network, ["requests_plain", "httpx_sync", "node_axios", "node_fetch"], (), variables
    )
    assert outcome.errors == {}
    assert outcome.stderr.count("UNPROTECTED") == 2


def test_a_hooked_bot_with_a_session_or_a_label_of_its_own_makes_its_own_reads(network: Network) -> None:
    (network.folder / "tidegate.toml").write_text(LONG_KEEP)
    code = """if True:
        import ccxt, requests, tidegate
        ccxt.binance().publicGetExchangeInfo()
        tidegate.attach(ccxt.binance(), ip="second").publicGetExchangeInfo()
        exchange = ccxt.binance()
        exchange.session.get_adapter("https://").init_poolmanager(1, 1, source_address=("127.0.0.9", 0))
        exchange.publicGetExchangeInfo()
    """
    assert python(network, code) == []
    assert [arrival.source for arrival in network.take_arrivals()] == ["127.0.0.1", "127.0.0.1", "127.0.0.9"]
