"""Each test has a store, a state folder and a working directory of its own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import TIMEOUT_SECONDS, Simulator


@pytest.fixture(autouse=True)
def store(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    """The default store. It is also the one that `harness.Gateway(tmp_path, ...)` uses."""
    for name in [name for name in os.environ if re.search(r"(?i)^tidegate_(?!bin$)|_proxy$", name)]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TIDEGATE_STORE", f"sqlite:{tmp_path}")
    # No companion may take the usual port, which the user's own gateway may want.
    monkeypatch.setenv("TIDEGATE_LISTEN", "0")
    # A busy machine must not pass for a gateway that is down, nor an earlier gateway for one on its port.
    monkeypatch.setattr("tidegate._ccxt.gateway._PROBE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("tidegate._ccxt.gateway._gateways", {})
    monkeypatch.setattr("tidegate._ccxt.gateway._avoid_until", 0.0)
    return f"sqlite:{tmp_path}"


@pytest.fixture
def spot() -> Iterator[Simulator]:
    with Simulator("binance") as simulator:
        yield simulator
