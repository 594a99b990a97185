"""Lets a bot set its own proxy and trust with `os.environ.setdefault`, though Tidegate has set them."""

from __future__ import annotations

# Importing `typing` would slow the start of every Python program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def apply(module: Any) -> None:
    environment, set_default = module.environ, module.environ.setdefault

    def set_default_over_tidegates(key: str, value: str) -> Any:
        # This is imported late, since it needs `json`.
        from . import variables

        if key in variables.REPLACED and variables.original(key) is None:
            environment[key] = value
        return set_default(key, value)

    environment.setdefault = set_default_over_tidegates
