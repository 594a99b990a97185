"""Reads the keys of config and venue files, and the names in the built-in venues that a config can refer to.

The error for an unknown key or value lists the valid ones. This module collects those lists by putting a
stray word at each place in the sample files.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from harness import ROOT

import tidegate

from .baseline import Fact
from .program import output

SAMPLES = sorted((ROOT / "crates/tidegate/tests/fixtures").glob("settings-*/*.toml"))
STRAY = "zzzzzzzz"


def facts() -> Iterator[Fact]:
    return (Fact(line, line.split()[-1]) for line, _ in _places())


def unused_keys() -> set[str]:
    """Returns the keys that no sample uses in any table of their kind."""
    places = list(_places())
    used = {kind for _, (kind, is_used) in places if is_used}
    return {line for line, _ in places} - {line for line, (kind, _) in places if kind in used}


def venue_facts() -> Iterator[Fact]:
    for venue, *_, aliases in _first_table(output("venues")):
        yield from (Fact(f"{venue} name may be {name}") for name in [venue, *aliases.split(", ")] if name)
        for pool, *_ in _first_table(output("venues", venue)):
            yield Fact(f"{venue} pool may be {pool}", pool)
        for key in "tier", "upstream":
            for name in _choices({"venues": {venue: {key: STRAY}}}, ""):
                yield Fact(f"{venue} {key} may be {name}")


def _first_table(text: str) -> list[list[str]]:
    heading, *rows = next(part for part in text.split("\n\n") if part.startswith("  ")).splitlines()
    starts = [cell.start() for cell in re.finditer(r"(?<=  )\S", heading)]
    return [[row[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True)] for row in rows]


def _places() -> Iterator[tuple[str, tuple[object, bool]]]:
    """Yields each fact's text, what identifies its key across tables, and whether a sample uses the key."""
    for sample in SAMPLES:
        root = tomllib.loads(sample.read_text())
        is_venue = "name" in root
        # A config's `venues` tables have the keys of a venue file, which the venue samples cover.
        root |= {} if is_venue else {"venues": {}, "venue_files": []}
        for line, use in _walk(root, root, ""):
            yield f"{'venue' if is_venue else 'config'}{line}", use


def _walk(
    root: dict[str, Any], table: dict[str, Any], path: str
) -> Iterator[tuple[str, tuple[object, bool]]]:
    table[STRAY] = 1
    keys = _choices(root, "unknown key; ")
    del table[STRAY]
    yield from ((f"{path} has {key}", ((keys, key), key in table)) for key in keys)
    for key, value in table.items():
        below = f"{path}.{key if keys else '*'}"
        for item in value if isinstance(value, list) else [value]:
            yield from _walk(root, item, below) if isinstance(item, dict) else ()
        if keys and isinstance(value, str):
            table[key] = STRAY
            yield from (
                (f"{below} may be {name}", (name, True)) for name in _choices(root, r"is not a [\w ]+; ")
            )
            table[key] = value


def _choices(root: dict[str, Any], lead: str) -> tuple[str, ...]:
    try:
        tidegate.Config.parse("\n".join(_entries(root)))
    except tidegate.Error as error:
        if found := re.search(rf"{lead}the choices are (.*)", str(error)):
            return tuple(found[1].split(", "))
    return ()


def _entries(table: dict[str, Any]) -> Iterator[str]:
    return (f"{json.dumps(key)} = {_toml(value)}" for key, value in table.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_entries(value))}}}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, default=str)
