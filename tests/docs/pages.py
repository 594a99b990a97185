"""The pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    fence: str
    code: str

    def __str__(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, one.start()) + 1, one[1], one[2]) for one in FENCED.finditer(text)
    ]


def each(*fences: str) -> pytest.MarkDecorator:
    found = [block for page in PAGES for block in blocks_of(page) if block.fence in fences]
    assert found, fences
    return pytest.mark.parametrize("block", found, ids=str)
