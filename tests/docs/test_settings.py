"""Each TOML block is a config, a venue file, a part of one, or a manifest for cargo."""

import tomllib
from pathlib import Path

from harness import ROOT
from surfaces.program import run

from .pages import Block, blocks_of, each

# A block with only these tables is a part of the first venue file that the docs show.
PARTS = {"orders", "streams"}


@each("toml")
def test_settings_pass_the_check(block: Block, tmp_path: Path) -> None:
    settings = tomllib.loads(block.code)
    if dependencies := settings.get("dependencies"):
        checkout, _, crate = dependencies["tidegate"]["path"].partition("/")
        package = tomllib.loads((ROOT / crate / "Cargo.toml").read_text())["package"]
        assert checkout == package["name"] == "tidegate"
        return
    whole = blocks_of(ROOT / "docs/venue-files.md")[0].code if settings.keys() <= PARTS else ""
    (file := tmp_path / "example.toml").write_text(whole + block.code)
    checked = run("check", file)
    assert checked.returncode == 0, checked.stderr
