"""A pytest plugin that chooses the venues that each test runs on.

A test is about a venue if one of its parameters is the venue's name, or one of its markets, or a tuple of
these. To keep CI short, a venue whose row `is_sampled` gets only the tests marked `essential`, on its first
market. The tests in tests/venues/test_EXCHANGE.py are written for one exchange, and always run.
"""

from collections.abc import Iterator
from pathlib import Path

import pytest
from venue_table import ROWS

OWN_TESTS = Path(__file__).with_name("venues")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all-venues", action="store_true", help="run every test on the sampled venues too")
    parser.addoption(
        "--venue", action="append", choices=ROWS, help="run all tests about this venue, and no others"
    )


def _subjects(value: object) -> Iterator[tuple[str, bool]]:
    """Each venue that a parameter names, and whether it stands for that venue's first market."""
    if isinstance(value, tuple):
        for item in value:
            yield from _subjects(item)
    elif isinstance(value, str) and value in ROWS:
        yield value, True
    elif row := ROWS.get(getattr(value, "venue", "")):
        first = (row.symbols[0], row.bots[0])
        yield row.venue, (getattr(value, "symbol", first[0]), getattr(value, "bot", first[1])) == first


def _is_selected(item: pytest.Item, config: pytest.Config) -> bool:
    callspec = getattr(item, "callspec", None)
    subjects = list(_subjects(tuple(callspec.params.values()))) if callspec else []
    is_own = item.path.parent == OWN_TESTS
    if chosen := config.getoption("venue"):
        files = tuple(f"test_{venue.partition('-')[0]}" for venue in chosen)
        return any(venue in chosen for venue, _ in subjects) or (is_own and item.path.name.startswith(files))
    if is_own or config.getoption("all_venues"):
        return True
    is_essential = item.get_closest_marker("essential") is not None
    return all(not ROWS[venue].is_sampled or (is_essential and is_first) for venue, is_first in subjects)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _is_selected(item, config)])
    items[:] = [item for item in items if _is_selected(item, config)]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """pytest does not count the tests that its parallel workers deselect."""
    sampled = [venue for venue, row in ROWS.items() if row.is_sampled]
    if sampled and not (config.getoption("all_venues") or config.getoption("venue")):
        terminalreporter.write_line(
            f"Only the essential tests were selected for {', '.join(sampled)}. --all-venues selects all."
        )
