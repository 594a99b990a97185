"""Reads and writes the baseline files, and decides which facts the user docs show."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness import ROOT

# Facts that differ only after one of these verbs share a line, as in `Side may be Buy | Sell`.
GROUPED = re.compile(r"(.*? (?:has|implements|may be|takes) )(.*)")


class Fact(NamedTuple):
    """One thing that a user's program could rely on, such as a method's signature."""

    text: str
    # The fact is a promise only if the user docs show this name. With no name, it always is.
    name: str = ""

    def is_documented(self) -> bool:
        return not self.name or self.name in _documented_names()


_FOR_CONTRIBUTORS = ("architecture.md", "adding-a-venue.md", "releasing.md")


@functools.cache
def _documented_names() -> set[str]:
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    text = "".join(page.read_text() for page in pages if page.name not in _FOR_CONTRIBUTORS)
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
    names = {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}
    # The docs give Python's snapshot fields as those of the JSON, without `_ms`.
    return names | {name.removesuffix("_ms") for name in names}


def broken(file: Path, facts: Iterable[Fact]) -> list[str]:
    """Returns the promises in the file that are not true of the build."""
    return sorted(read(file) - {fact.text for fact in facts})


def update(file: Path, facts: Iterable[Fact]) -> None:
    """Adds the documented facts. Nothing is removed, so that an update cannot hide a break."""
    groups: dict[str, list[str]] = {}
    for text in sorted(read(file) | {fact.text for fact in facts if fact.is_documented()}):
        start, item = match.groups() if (match := GROUPED.fullmatch(text)) else (text, "")
        groups.setdefault(start, []).append(item)
    file.write_text("".join(f"{start}{' | '.join(items)}\n" for start, items in groups.items()))


def read(file: Path) -> set[str]:
    promises = set()
    for line in file.read_text().splitlines():
        start, items = match.groups() if (match := GROUPED.fullmatch(line)) else (line, "")
        promises |= {start + item for item in items.split(" | ")}
    return promises
