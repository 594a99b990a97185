"""A built-in venue is one folder: the tests know each one, and the rest of the source knows none."""

import re
from pathlib import Path

from harness import ROOT
from venue_table import ROWS

VENUES = {file.parent.name for file in (ROOT / "crates/tidegate-core/venues").glob("*/venue.toml")}
# "gate" is also an ordinary word, and a part of "tidegate" and "gateway".
SPELLINGS = {"gate": r'"gate"|\bgate\.?io'}
EXCHANGES = "|".join(SPELLINGS.get(name, name) for name in {venue.partition("-")[0] for venue in VENUES})
# "python-binance" is the name of a library, and "binance" in a `cfg` is the name of a Cargo feature.
NAME = re.compile(rf'(?i)(?<!python)(?<!python[-_])(?<!feature = ")({EXCHANGES})')
COMMENT = re.compile(r'(?ms)""".*?"""|^\s*(?://|# ).*?$|  (?://|#) .*?$')

# The places that are meant to know particular venues.
ALLOWED = (
    "crates/tidegate-core/src/quirks/",
    "python/tidegate/_ccxt/quirks/",
    "crates/tidegate-sim/",
    # The demo runs against one venue's simulator.
    "crates/tidegate-cli/src/demo/",
    "crates/tidegate/src/adapter/binance/",
    "crates/tidegate/src/adapter/mod.rs",
)
# Text that is shown to users, with a venue as its example.
EXAMPLES = {
    "crates/tidegate-cli/src/inspect.rs": "tidegate cost binance",
    "crates/tidegate-cli/src/serve.rs": "as in binance=",
    "crates/tidegate-gateway/dashboard/overview.js": "binance@BOT",
}


def source_files() -> list[Path]:
    patterns = ("crates/*/src/**/*.*", "crates/*/dashboard/*.js", "python/**/*.py", "python/**/*.pyi")
    return [file for pattern in patterns for file in ROOT.glob(pattern) if file.suffix != ".pyc"]


def test_each_built_in_venue_has_a_row_and_a_page():
    assert set(ROWS) == VENUES, "add a row to tests/venue_table/"
    pages = "".join(page.read_text() for page in (ROOT / "docs/venues").glob("*.md"))
    assert [venue for venue in VENUES if f"`{venue}`" not in pages] == []


def test_no_code_outside_the_venues_own_places_names_a_venue():
    files = {file.relative_to(ROOT).as_posix(): file for file in source_files()}
    assert len(files) > 200
    found = []
    for path, file in files.items():
        if not path.startswith(ALLOWED):
            code = COMMENT.sub("", file.read_text()).replace(EXAMPLES.get(path, "\0"), "")
            found += [f"{path}: {line.strip()}" for line in code.splitlines() if NAME.search(line)]
    assert found == []
