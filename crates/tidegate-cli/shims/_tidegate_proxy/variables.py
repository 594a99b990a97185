"""The environment variables as the bot would have them without Tidegate."""

from __future__ import annotations

import json
import os

from . import START_UP_VARIABLES

PROXY_URL = START_UP_VARIABLES["TIDEGATE_PROXY_URL"]
FOLDER = START_UP_VARIABLES["TIDEGATE_PROXY_FOLDER"]
# Only `tidegate run` knows what it has replaced. The variables for `tidegate serve` are set by the user.
IS_UNDER_RUN = "TIDEGATE_REPLACED" in START_UP_VARIABLES
REPLACED: dict[str, str | None] = json.loads(START_UP_VARIABLES.get("TIDEGATE_REPLACED") or "{}")


def is_from_tidegate(value: str) -> bool:
    """Whether a variable still holds Tidegate's value. A launcher or the bot may have set its own since."""
    return value == PROXY_URL or value.startswith(FOLDER + os.sep)


def original(name: str) -> str | None:
    value = os.environ.get(name)
    if name.lower() == "no_proxy" and REPLACED.get(name):
        return ",".join(filter(None, (REPLACED[name], value)))
    return REPLACED.get(name) if value and is_from_tidegate(value) else value


def original_proxies() -> dict[str, str]:
    """The proxy for each scheme. As in urllib, a lowercase variable wins, even if it is empty."""
    proxies = {}
    names = {name for name in (*os.environ, *REPLACED) if name.lower().endswith("_proxy")}
    for name in sorted(names, key=str.islower):
        value = original(name)
        if value or (value == "" and name.islower()):
            proxies[name.lower()[: -len("_proxy")]] = value
    return {scheme: url for scheme, url in proxies.items() if url}
