"""Who can read a store's folder, whose journal lists orders."""

import stat
import sys
from pathlib import Path

import harness
import pytest

from .support import run, script


@pytest.mark.parametrize("is_under_run", [False, True])
def test_the_default_folder_is_private_and_a_named_one_follows_the_umask(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, is_under_run: bool
) -> None:
    bot = script("import tidegate; tidegate.Guard().claim('order')")
    prefix = [harness.binary(), "run", "--"] if is_under_run else []

    def mode_after_a_start(folder: Path) -> int:
        assert run(["sh", "-c", 'umask 022; exec "$@"', "-", *prefix, sys.executable, bot]).returncode == 0
        return stat.S_IMODE(folder.stat().st_mode)

    monkeypatch.setenv("TIDEGATE_STORE", f"sqlite:{tmp_path / 'named'}")
    assert mode_after_a_start(tmp_path / "named") == 0o755
    monkeypatch.delenv("TIDEGATE_STORE")
    default = tmp_path / "state" / "tidegate"
    assert mode_after_a_start(default) == 0o700
    default.chmod(0o755)
    assert mode_after_a_start(default) == 0o700
