"""The hook's fixtures keep each test to a folder of its own. One browser serves all the tests of a worker."""

from collections.abc import Iterator

import pytest
from hook.conftest import spot, store  # noqa: F401

from .browser import Browser, chromium


@pytest.fixture(scope="session")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with chromium(tmp_path_factory.mktemp("chromium")) as running:
        yield running
