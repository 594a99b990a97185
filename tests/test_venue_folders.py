"""A built-in venue is one folder: the tests know each one, and the rest of the source knows none."""

import re
from pathlib import Path

from harness import ROOT
from venue_table import ROWS

VENUES = {file.parent.name for file in (ROOT / "crates/tidegate-core/venues").glob("*/venue.toml")}
# "gate" is also the name of a type, and a part of "tidegate" and "gateway". The exchange is meant where the
# word starts a string, is in one of its headers, or has "io" or "eu" after it.
SPELLINGS = {
    "gate": r"""(?<=["'/])gate(?![a-z_ ])|(?<![a-z])x[-_]gate[-_]|(?<![a-z])gate[-_.]?(?:io|eu)(?![a-z])"""
}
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
    "crates/tidegate-gateway/dashboard/pages.js": "binance@BOT",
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


def test_gate_is_told_from_the_words_that_contain_it():
    named = [
        'id == "gate"',
        "'gate-eu'",
        "venues/gate/",
        "api.gateio.ws",
        "gate_eu",
        "X-Gate-RateLimit-Limit",
    ]
    unrelated = ['"tidegate"', '"gateway"', "ledger/gates.rs", "Gate::Open", "let gate = 1", "X-Tidegate-Bot"]
    assert [text for text in named + unrelated if NAME.search(text)] == named
