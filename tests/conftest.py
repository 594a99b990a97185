"""Fresh simulators, and a gateway in front of them, for each test."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Gateway, Simulator


@pytest.fixture
def simulators() -> Iterator[dict[str, Simulator]]:
    """The simulator of each venue. USD-M and COIN-M share one, as they share their budgets."""
    with Simulator("binance") as spot, Simulator("binance-usdm") as futures, Simulator("binance-us") as us:
        yield {"binance": spot, "binance-usdm": futures, "binance-coinm": futures, "binance-us": us}


@pytest.fixture
def upstreams(simulators: dict[str, Simulator]) -> dict[str, str]:
    return {venue: simulator.url for venue, simulator in simulators.items()}


@pytest.fixture
def gateway(tmp_path: Path, upstreams: dict[str, str]) -> Iterator[Gateway]:
    with Gateway(tmp_path, upstreams) as running:
        yield running


@pytest.fixture(params=["direct", "gateway"])
def bases(request: pytest.FixtureRequest, upstreams: dict[str, str]) -> dict[str, str]:
    """Base URLs for `harness.client`: once straight to the simulators, and once through the gateway."""
    return upstreams if request.param == "direct" else request.getfixturevalue("gateway").bases("bot")
