"""Bots work, and stay protected, however people start them."""

import os
import shlex
import sys
from pathlib import Path
from subprocess import PIPE

from hook.support import eventually

from .network import OTHER_HOST, THROUGH_USER_PROXY, USER_PROXY, Network
from .support import admitted, companions, run_clients, under_run, warnings_in

TIME = "https://api.binance.com/api/v3/time"


def shell(network: Network, script: str, **variables: str) -> list[str]:
    """Runs a script that must end well, and gives the addresses that its calls came from."""
    ended = network.run(*under_run("--bot", "ann"), "sh", "-ec", script, variables=variables)
    assert ended.returncode == 0, ended.stderr
    return [arrival.source for arrival in network.take_arrivals()]


def test_a_launcher_that_replaces_pythonpath_keeps_the_hook(network: Network) -> None:
    outcome = run_clients(
        network, ["ccxt_sync", "aiohttp_plain"], [*under_run("--bot", "ann"), "env", "PYTHONPATH=."]
    )
    assert (outcome.errors, outcome.warnings, admitted(network)) == ({}, [], {"ann": 2})


def test_a_proxy_that_a_launcher_or_a_bot_sets_is_used(network: Network) -> None:
    code = (
        f"import os, requests; os.environ.setdefault('HTTPS_PROXY', '{USER_PROXY}'); requests.get('{TIME}')"
    )
    script = f"HTTPS_PROXY={USER_PROXY} curl -sf {TIME}; {shlex.join([sys.executable, '-c', code])}"
    assert shell(network, script) == [THROUGH_USER_PROXY] * 2


def test_a_source_address_is_kept_and_has_a_budget_of_its_own(network: Network) -> None:
    assert shell(network, f"curl -sf --interface 127.0.0.5 {TIME} https://{OTHER_HOST}") == ["127.0.0.5"] * 2
    assert "ip=source-127.0.0.5" in network.run(under_run()[0], "status", "--json").stdout


def test_a_host_that_is_down_raises_what_it_did_before(network: Network) -> None:
    code = f"""if True:
        import httpx, pytest, requests
        pytest.raises(httpx.ConnectError, httpx.get, "https://{OTHER_HOST}:1")
        pytest.raises(httpx.ConnectError, httpx.get, "https://api.kraken.com/0/public/Time")
        pytest.raises(requests.ConnectionError, requests.get, "https://api.kraken.com/0/public/Time")
    """
    assert shell(network, shlex.join([sys.executable, "-c", code])) == []


def test_a_daemon_that_hides_its_variables_keeps_its_proxy_and_its_launcher_returns(network: Network) -> None:
    """Setting a process's title overwrites them, which `env -i` stands in for here."""
    os.mkfifo(network.folder / "go")
    daemon = f'read _ < go; curl -sf --proxy "$1" --cacert "$2" {TIME}'
    script = f'env -i sh -c {shlex.quote(daemon)} - "$HTTPS_PROXY" "$SSL_CERT_FILE" >/dev/null 2>&1 &'
    assert shell(network, script) == []
    (network.folder / "go").write_text("\n")
    eventually(lambda: not companions(network))
    assert admitted(network) == {"ann": 1}


def test_a_bots_last_call_is_sent_though_it_exits_without_the_reply(network: Network) -> None:
    code = """if True:
        import http.client, os, urllib.request
        proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
        login = urllib.request.base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
        connection = http.client.HTTPSConnection(proxy.hostname, proxy.port)
        connection.set_tunnel("api.binance.com", headers={"Proxy-Authorization": f"Basic {login}"})
        connection.request("DELETE", "/api/v3/openOrders?symbol=BTCUSDT")
        os._exit(0)
    """
    assert len(shell(network, shlex.join([sys.executable, "-c", code]))) == 1


def test_whatever_the_umask_the_files_can_be_read_by_all_and_written_by_their_owner_alone(
    network: Network,
) -> None:
    for umask in "000", "077":
        script = f'umask {umask}; exec "$@" sh -c \'echo "$TIDEGATE_PROXY_FOLDER"; exec cat\''
        with network.start("sh", "-c", script, "-", *under_run(), stdin=PIPE, stdout=PIPE) as bot:
            folder = Path(bot.stdout.readline().strip())
            assert {path.stat().st_mode & 0o666 for path in [folder, *folder.rglob("*")]} == {0o644}


def test_node_with_its_permission_model_runs_with_a_warning(network: Network) -> None:
    ended = network.run(*under_run(), "node", "--no-warnings", "--experimental-permission", "-p", "1")
    assert (ended.stdout, len(warnings_in(ended.stderr))) == ("1\n", 1)


def test_a_mistake_in_the_dashboards_settings_costs_no_protection(network: Network) -> None:
    assert len(shell(network, f"curl -sf {TIME}", TIDEGATE_TOKEN="short")) == 1
    assert admitted(network) == {"ann": 1}
