"""A bot's pins, proxies and authorities keep working under `tidegate run`, with a warning if unprotected."""

import pytest

from .network import DIRECT, OTHER_HOST, THROUGH_USER_PROXY, USER_PROXY, Network
from .support import Outcome, admitted, run_clients, under_run

VENUE_HOST = "api.binance.com"
FOLLOW_VARIABLES = ["requests_plain", "urllib_plain", "httpx_async", "aiohttp_env", "node_axios", "curl"]
IGNORE_VARIABLES = ["requests_no_env", "aiohttp_plain", "node_fetch"]


def assert_warned_of_the_venue(outcome: Outcome, times: int = 1) -> None:
    assert [VENUE_HOST in line for line in outcome.warnings] == [True] * times, outcome.stderr


def test_a_shimmed_client_with_a_pin_is_left_alone_and_the_others_stay_protected(network: Network) -> None:
    python = ["requests_pinned", "requests_fingerprint", "aiohttp_pinned", "aiohttp_fingerprint"]
    clients = [*python, "node_pinned", "node_fingerprint", "requests_plain", "aiohttp_plain", "node_fetch"]
    outcome = run_clients(network, clients, under_run("--bot", "ann"))
    assert (outcome.errors, admitted(network)) == ({}, {"ann": 3})
    assert_warned_of_the_venue(outcome, times=2)


@pytest.mark.parametrize("client", ["httpx_pinned", "httpx_async_pinned"])
def test_a_python_context_with_a_pin_is_tunnelled_from_its_first_call(network: Network, client: str) -> None:
    outcome = run_clients(network, [client], under_run())
    assert outcome.errors == {}
    assert_warned_of_the_venue(outcome)


@pytest.mark.parametrize("client", ["curl_pinned", "curl_public_key"])
def test_a_program_that_rejects_the_certificate_is_tunnelled_from_then_on(
    network: Network, client: str
) -> None:
    outcome = run_clients(network, [client] * 4, under_run())
    assert [result for _, result in outcome.results][1:] == ["ok"] * 3
    assert_warned_of_the_venue(outcome)


@pytest.mark.parametrize("client", ["http_client", "httpx_async_no_env", "httpx_proxy", "node_proxy"])
def test_a_bot_that_connects_past_tidegate_is_warned_of(network: Network, client: str) -> None:
    outcome = run_clients(network, [client], under_run())
    assert (outcome.errors, admitted(network)) == ({}, {})
    assert_warned_of_the_venue(outcome)


@pytest.mark.parametrize(
    ("no_proxy", "to_venue", "to_others"),
    [
        ("", THROUGH_USER_PROXY, THROUGH_USER_PROXY),
        (VENUE_HOST, DIRECT, THROUGH_USER_PROXY),
        (OTHER_HOST, THROUGH_USER_PROXY, DIRECT),
    ],
)
def test_every_client_keeps_its_route_when_the_user_has_a_proxy_variable(
    network: Network, no_proxy: str, to_venue: str, to_others: str
) -> None:
    routes = dict.fromkeys([*FOLLOW_VARIABLES, "ccxt_sync_env", "ccxt_async_env", "websockets"], to_venue)
    routes |= {f"{client}@{OTHER_HOST}": to_others for client in FOLLOW_VARIABLES}
    routes |= dict.fromkeys([*IGNORE_VARIABLES, "ccxt_sync", "ccxt_async"], DIRECT)
    routes["websockets"] = THROUGH_USER_PROXY
    variables = {"HTTPS_PROXY": USER_PROXY, "NO_PROXY": no_proxy}
    outcome = run_clients(network, list(routes), under_run("--bot", "ann"), variables)
    assert (outcome.errors, outcome.sources, outcome.warnings) == ({}, routes, [])
    assert admitted(network) == {"ann": sum("@" not in client for client in routes)}


def test_every_client_keeps_a_route_that_is_set_in_its_code(network: Network) -> None:
    protected = dict.fromkeys(["requests_proxy", "aiohttp_proxy", "ccxt_proxy"], THROUGH_USER_PROXY)
    routes = protected | dict.fromkeys(["httpx_proxy", "httpx_mounted", "node_proxy"], THROUGH_USER_PROXY)
    routes |= dict.fromkeys(["requests_source", "aiohttp_source", "node_source"], "127.0.0.4")
    outcome = run_clients(network, list(routes), under_run("--bot", "ann"))
    assert (outcome.errors, outcome.sources) == ({}, routes)
    assert admitted(network) == {"ann": len(protected)}
    assert_warned_of_the_venue(outcome, times=2)


def test_a_proxy_in_a_dotenv_file_is_used(network: Network) -> None:
    (network.folder / ".env").write_text(f"HTTPS_PROXY={USER_PROXY}\n")
    clients = ["requests_plain", "aiohttp_env", "httpx_sync", "urllib_plain"]
    outcome = run_clients(network, ["load_dotenv", *clients], under_run())
    assert outcome.errors == {}
    assert [arrival.source for arrival in outcome.arrivals] == [THROUGH_USER_PROXY] * len(clients)


def test_an_authority_in_the_users_variables_stays_trusted() -> None:
    with Network(trust="nobody") as network:
        assert list(run_clients(network, ["curl"], under_run()).errors) == ["curl"]
        names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
        variables = dict.fromkeys(names, str(network.certificates.authority))
        to_venue = [*FOLLOW_VARIABLES, "aiohttp_plain", "node_fetch"]
        clients = to_venue + [f"{client}@{OTHER_HOST}" for client in to_venue]
        outcome = run_clients(network, clients, under_run("--bot", "ann"), variables)
        assert (outcome.errors, outcome.warnings, admitted(network)) == ({}, [], {"ann": len(to_venue)})


def test_an_authority_that_was_appended_to_certifis_file_stays_trusted() -> None:
    with Network(trust="certifi") as network:
        to_venue = ["requests_plain", "requests_no_env", "httpx_certifi", "httpx_sync", "ccxt_async"]
        clients = to_venue + [f"{client}@{OTHER_HOST}" for client in to_venue[:-1]]
        assert run_clients(network, clients).errors == {}
        assert run_clients(network, clients, under_run()).errors == {}
