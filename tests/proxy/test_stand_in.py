"""With a simulator as a venue's `upstream`, nothing of a bot under `tidegate run` reaches the real hosts."""

import json
import sys

import pytest
from harness import binary

from .network import Network
from .support import BOTS, run_clients, under_run


def rehearse(network: Network) -> None:
    """The real hosts lead to the same simulator, but only calls to them count as arrivals."""
    (network.folder / "tidegate.toml").write_text(
        f'venues.binance.upstream = "{network.simulators["binance"].url}"'
    )


@pytest.mark.parametrize("flags", [(), ("--observe",)], ids=["protected", "observed"])
def test_a_ccxt_bot_with_its_real_urls_trades_on_the_stand_in(network: Network, flags: tuple[str]) -> None:
    rehearse(network)
    ended = network.run(*under_run(*flags), sys.executable, BOTS / "rehearsal.py")
    assert ended.returncode == 0, ended.stderr
    assert network.take_arrivals() == []
    assert len(network.simulators["binance"].orders()) == 2
    status = json.loads(network.run(binary(), "status", "--json").stdout)
    assert [venue["name"] for venue in status["venues"] if "@127.0.0.1:" not in venue["name"]] == []


def test_an_order_whose_reply_is_lost_is_found_at_the_stand_in(network: Network) -> None:
    rehearse(network)
    network.simulators["binance"].fault(method="POST", lose="reply", times=1)
    ended = network.run(*under_run(), sys.executable, BOTS / "rehearsal.py")
    assert ended.returncode == 0, ended.stderr
    assert (len(network.simulators["binance"].orders()), network.take_arrivals()) == (2, [])


def test_other_clients_follow_the_stand_in_and_other_exchanges_stay_live(network: Network) -> None:
    rehearse(network)
    outcome = run_clients(network, ["requests_plain", "ccxt_sync", "ccxt_pro", "curl"], under_run())
    assert (outcome.errors, outcome.arrivals) == ({}, [])
    network.run(*under_run(), sys.executable, "-c", "import ccxt; ccxt.bybit().fetch_time()")
    assert [arrival.server_name for arrival in network.take_arrivals()] == ["api.bybit.com"]


def test_a_named_host_is_no_stand_in_and_the_user_is_told(network: Network) -> None:
    (network.folder / "tidegate.toml").write_text('venues.binance.upstream = "testnet"')
    assert "may be the LIVE one" in network.run(*under_run(), "true").stderr
