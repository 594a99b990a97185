"""rustdoc's JSON for a crate, made from what the tests have built, so that nothing is compiled again."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT

# rustdoc's JSON is not stable. This is the form that the Rust of `rust-version` writes.
FORMAT = 57
DOCTESTS = ["test", "--doc", "--quiet", "--locked", "--workspace", "--features", "tidegate-py/as-tested"]


def describe(*packages: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"RUSTDOC": str(Path(__file__).with_name("note-arguments")), "NOTES": folder}
        subprocess.run([os.environ.get("CARGO", "cargo"), *DOCTESTS], cwd=ROOT, env=env, check=True)
        running = [_start(Path(folder, package)) for package in packages]
        if {process.wait() for process in running} != {0}:
            raise RuntimeError("rustdoc has failed")
        crates = [json.loads(Path(folder, f"{name.replace('-', '_')}.json").read_text()) for name in packages]
    if (found := crates[0]["format_version"]) != FORMAT:
        print(f"warning: rustdoc writes format {found}, not {FORMAT}; use the Rust of Cargo.toml")
    return crates


def _start(note: Path) -> subprocess.Popen[bytes]:
    folder, *arguments = note.read_text().split("\0")[:-1]
    at = arguments.index("--test-run-directory")
    del arguments[at : at + 2]
    arguments.remove("--test")
    command = ["rustdoc", *arguments, "-Zunstable-options", "--output-format=json", "-o", str(note.parent)]
    # For rustdoc alone: build scripts watch this variable, so cargo would build everything again.
    return subprocess.Popen(command, cwd=folder, env=os.environ | {"RUSTC_BOOTSTRAP": "1"})
