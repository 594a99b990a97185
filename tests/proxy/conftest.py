"""A fresh private network for each test."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from .network import Network
from .support import BOTS


@pytest.fixture
def network() -> Iterator[Network]:
    with Network({"binance": (), "bybit": ()}) as running:
        yield running


@pytest.fixture(scope="session")
def go_bot(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The variable that tells clients.sh where the compiled Go bot is."""
    program: Path = tmp_path_factory.mktemp("go") / "client"
    subprocess.run(["go", "build", "-o", program, BOTS / "client.go"], check=True)
    return {"BOT_GO": str(program)}
