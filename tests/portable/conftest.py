"""Each test has a folder, a store and an address label of its own."""

import os
import re
import shutil
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
from harness import Simulator


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Its name has a space, as many users' folders do."""
    try:
        program = str(harness.binary())
    except FileNotFoundError:
        program = shutil.which("tidegate", path=sysconfig.get_path("scripts")) or "tidegate"
    for name in [name for name in os.environ if re.search(r"(?i)^tidegate_|_proxy$", name)]:
        monkeypatch.delenv(name)
    folder = tmp_path / "my bots"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TIDEGATE_BIN", program)
    monkeypatch.setenv("TIDEGATE_STORE", f"sqlite:{folder / 'store'}")
    monkeypatch.setenv("TIDEGATE_LISTEN", "127.0.0.1:0")
    # No variable moves the roster of bots on Windows. With a label, no test warns of another's store.
    monkeypatch.setenv("TIDEGATE_IP", uuid.uuid4().hex[:12])
    monkeypatch.setenv("PYTHONPATH", str(Path(harness.__file__).parent))
    return folder


@pytest.fixture
def spot(own_folder: Path) -> Iterator[Simulator]:
    with Simulator("binance") as simulator:
        yield simulator
