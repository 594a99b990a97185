"""No example escapes its check, and no link leads nowhere."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT
from surfaces.gateway import fields

from .pages import FENCED, PAGES, Block, blocks_of, each

CHECKED = {"console", "json", "python", "rust", "rust,no_run", "sh", "toml"}
UNCHECKED = {"text", "yaml"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


@each_page
def test_each_block_is_closed_and_says_how_it_is_checked(page: Path) -> None:
    fences = {block.fence for block in blocks_of(page)}
    assert fences <= CHECKED | UNCHECKED and "```" not in prose(page)
    if fences & {"rust", "rust,no_run"}:
        assert f'/{page.relative_to(ROOT)}"' in (ROOT / "crates/tidegate/src/manual.rs").read_text()


@each_page
def test_each_link_has_its_file_and_its_heading(page: Path) -> None:
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        file = page.parent / (path or page.name)
        assert file.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_leads_to_every_page() -> None:
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


@each("json")
def test_json_has_only_fields_that_the_program_prints(block: Block) -> None:
    printed: dict[str, set[str]] = {}
    for document, path in map(str.split, (ROOT / "api/json.txt").read_text().splitlines()):
        printed.setdefault(document, set()).add(path)
    shown = set(fields(json.loads(block.code)))
    assert min((shown - known for known in printed.values()), key=len) == set()
