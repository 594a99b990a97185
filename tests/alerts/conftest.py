"""Each test has a receiver, and a user's config folder and cache folder of its own."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from hook.conftest import spot, store  # noqa: F401

from .receiver import Receiver


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with Receiver() as running:
        yield running


@pytest.fixture(autouse=True)
def user_file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Where the user's config file goes. It is not there yet."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "config/tidegate").mkdir(parents=True)
    return tmp_path / "config/tidegate/tidegate.toml"
