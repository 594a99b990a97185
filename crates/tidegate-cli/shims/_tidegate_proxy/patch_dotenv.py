"""Lets a `.env` file set the bot's proxy and trust. python-dotenv skips a variable that is already set."""

from __future__ import annotations

import os
from typing import Any

from . import variables


def apply(module: Any) -> None:
    set_variables = module.DotEnv.set_as_environment_variables

    def set_variables_over_tidegates(self: Any) -> Any:
        result = set_variables(self)
        for name, value in self.dict().items():
            if value is not None and name in os.environ and variables.original(name) is None:
                os.environ[name] = value
        return result

    module.DotEnv.set_as_environment_variables = set_variables_over_tidegates
