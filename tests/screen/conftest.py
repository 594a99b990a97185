"""The hook's fixtures keep each test to a folder of its own. One browser serves all the tests of a worker."""

from collections.abc import Iterator

import pytest
from hook.conftest import spot, store  # noqa: F401

from .browser import Browser, chromium


@pytest.fixture(scope="session")
def shared_browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with chromium(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def browser(shared_browser: Browser) -> Iterator[Browser]:
    yield shared_browser
    faults = shared_browser.faults()
    # A dashboard goes on polling its port, which another test's simulator may be given.
    shared_browser.reset()
    assert faults == []
