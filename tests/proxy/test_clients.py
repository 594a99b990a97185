"""Real clients, unchanged, are protected under plain `tidegate run`."""

import sys
import sysconfig
import venv
from pathlib import Path
from subprocess import PIPE

import pytest
from stream_harness import streams

from .network import OTHER_HOST, RUN_SECONDS, Network
from .support import BOTS, NODE_BOT, admitted, comparable, run_clients, start_known_ban, under_run

GROUPS = {
    "python": [
        *("requests_plain", "requests_no_env", "urllib_plain", "httpx_sync", "httpx_async", "httpx_certifi"),
        *("aiohttp_plain", "aiohttp_env", "aiohttp_uvloop", "aiohttp_truststore"),
    ],
    "python-libraries": ["python_binance_sync", "python_binance_async", "pybit", "binance_sdk", "hummingbot"],
    "hooked-ccxt": ["ccxt_sync", "ccxt_sync_env", "ccxt_given_env", "ccxt_async", "ccxt_async_env"],
    "node": [
        *("node_fetch", "node_https", "node_axios", "node_ccxt", "node_binance", "node_bybit"),
        *("node_child", "node_child_sync"),
    ],
    "programs": ["curl", "go"],
}
# A proxy login cannot hold these characters as they are.
NAME = "zoë: 5%41"
STREAMS = ["websockets", "websocket_client", "aiohttp_stream", "ccxt_pro", "ccxt_pro_env", "node_ws"]


@pytest.mark.parametrize("group", GROUPS)
def test_each_call_arrives_unchanged_and_is_charged_once(network: Network, go_bot: dict, group: str) -> None:
    clients = GROUPS[group]
    without = run_clients(network, clients, variables=go_bot)
    protected = run_clients(network, clients, under_run("--bot", NAME), go_bot)
    assert (without.errors, protected.errors, protected.warnings) == ({}, {}, [])
    for client in clients:
        assert comparable(protected.arrival_of(client)) == comparable(without.arrival_of(client))
    assert admitted(network) == {NAME: len(clients)}


@pytest.mark.parametrize("group", GROUPS)
def test_scenario_63_no_client_sends_into_a_known_ban(network: Network, go_bot: dict, group: str) -> None:
    start_known_ban(network, under_run())
    banned = run_clients(network, GROUPS[group], under_run(), go_bot)
    assert banned.arrivals == []
    assert list(banned.errors) == GROUPS[group]
    assert admitted(network).total() == len(network.simulators)


def test_each_websocket_opens_unchanged_and_is_charged_once(network: Network) -> None:
    without = run_clients(network, STREAMS)
    protected = run_clients(network, STREAMS, under_run("--bot", "ann"))
    assert (without.errors, protected.errors, protected.warnings) == ({}, {}, [])
    for client in STREAMS:
        assert comparable(protected.arrival_of(client))[:4] == comparable(without.arrival_of(client))[:4]
    assert streams(network.simulators["binance"])["dials"] == 2 * len(STREAMS)
    assert admitted(network) == {"ann": len(STREAMS)}


def test_other_hosts_are_left_alone(network: Network, go_bot: dict) -> None:
    plain = ["requests_plain", "urllib_plain", "httpx_async", "aiohttp_env", "node_fetch", "node_axios", "go"]
    # These succeed only if they see the host's own certificate.
    pinned = ["httpx_pinned", "requests_fingerprint", "node_fingerprint", "curl_public_key"]
    clients = [f"{client}@{OTHER_HOST}" for client in plain + pinned]
    without = run_clients(network, clients, variables=go_bot)
    under = run_clients(network, clients, under_run(), go_bot)
    assert (without.errors, under.errors) == ({}, {})
    assert [arrival.head for arrival in under.arrivals] == [arrival.head for arrival in without.arrivals]
    assert OTHER_HOST not in under.stderr
    assert admitted(network) == {}


@pytest.mark.parametrize("client", ["requests_plain", "aiohttp_plain"])
def test_a_redirect_to_another_host_carries_no_proxy_login(network: Network, client: str) -> None:
    network.simulators["binance"].fault(status=307, headers={"Location": f"https://{OTHER_HOST}/"})
    outcome = run_clients(network, [client], under_run())
    assert (outcome.errors, outcome.warnings) == ({}, [])
    assert [arrival.server_name for arrival in outcome.arrivals] == ["api.binance.com", OTHER_HOST]
    assert "proxy" not in outcome.arrivals[1].head.lower()


def test_ccxt_without_the_package_is_protected_by_the_proxy(network: Network, tmp_path: Path) -> None:
    venv.create(tmp_path, symlinks=True)
    (packages,) = tmp_path.glob("lib/python*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith("tidegate") and package.suffix != ".pth":
            (packages / package.name).symlink_to(package)
    bot = [tmp_path / "bin/python", BOTS / "clients.py"]
    clients = ["ccxt_sync", "ccxt_async", "ccxt_pro"]
    outcome = run_clients(network, clients, under_run("--bot", "ann"), python_bot=bot)
    assert (outcome.errors, admitted(network)) == ({}, {"ann": 3})
    (warning,) = outcome.warnings
    assert "package is not installed" in warning
    assert "through Tidegate's proxy" in warning


def test_an_isolated_python_is_protected_by_the_variables_alone(network: Network) -> None:
    clients = ["requests_plain", "httpx_sync", "urllib_plain", "aiohttp_env"]
    bot = [sys.executable, "-I", BOTS / "clients.py"]
    outcome = run_clients(network, clients, under_run("--bot", "ann"), python_bot=bot)
    assert (outcome.errors, admitted(network)) == ({}, {"ann": 4})


def test_node_calls_time_out_and_abort_as_before(network: Network) -> None:
    network.simulators["binance"].fault(lose="request", silent=True)
    with network.start(*under_run(), *NODE_BOT, "node_abort", "node_timeout", stdout=PIPE) as bot:
        # The bot must also end by itself, with no socket left to keep it alive.
        assert bot.communicate(timeout=RUN_SECONDS)[0] == "node_abort ok\nnode_timeout ok\n"


def test_a_client_that_cancels_its_first_connections_is_not_taken_for_one_that_pins(network: Network) -> None:
    outcome = run_clients(network, ["node_cancelling", "node_https"], under_run("--bot", "ann"))
    assert (outcome.errors, outcome.warnings) == ({}, [])
    assert admitted(network) == {"ann": len(outcome.arrivals)}
