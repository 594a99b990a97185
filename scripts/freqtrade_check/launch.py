"""Installs freqtrade, and starts it so that it can reach nothing but loopback."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT

FREQTRADE = "freqtrade==2026.9"
INSIDE = Path(__file__).resolve().parent / "inside"


def environment() -> Path:
    """The virtual environment that has freqtrade and Tidegate's package."""
    if named := os.environ.get("FREQTRADE_VENV"):
        return Path(named).resolve()
    folder = ROOT / "target" / "freqtrade-venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", FREQTRADE, ROOT], check=True)
    return folder


@contextmanager
def launched(
    venv: Path, folder: Path, strategy: str, launcher: Sequence[str | Path], home: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """`freqtrade trade` with the config.json in `folder`, where it writes output.log."""
    command = [
        *launcher,
        *(venv / "bin" / "freqtrade", "trade", "--config", "config.json", "--userdir", "."),
        *("--strategy-path", INSIDE, "--strategy", strategy),
    ]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(INSIDE)}
    with (
        (folder / "output.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
