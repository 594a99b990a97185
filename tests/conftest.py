"""Fresh simulators, and a gateway in front of them, for each test."""

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import Gateway, Simulator

from tidegate._ccxt.orders import background
from tidegate._ccxt.orders.search import Search


@pytest.fixture(scope="module", autouse=True)
def state_folder_of_the_module(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """The processes that a module's tests share must stay out of the user's roster of bots."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def state_folder_of_the_test(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    """Bots that share a roster warn of each other's stores, and each test has a store of its own."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(autouse=True)
def no_search_after_the_test() -> Iterator[None]:
    """A search for one test's order must not reach another test's simulator, which may have the same port."""
    yield
    background._searcher.get().forget_all()


@pytest.fixture
def brief_searches(monkeypatch: pytest.MonkeyPatch) -> None:
    """The hook gives a lost order up after two rounds of look-ups, for tests of what happens to its copy."""
    rounds = Search._rounds

    def two_rounds(search, plan, *rest):
        left = iter(range(2))
        capped = SimpleNamespace(
            next_round=lambda answered: next((plan.next_round(answered) for _ in left), None)
        )
        return rounds(search, capped, *rest)

    monkeypatch.setattr(Search, "_rounds", two_rounds)
    monkeypatch.setattr(background, "_run_on_a_twin", lambda *_: None)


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
