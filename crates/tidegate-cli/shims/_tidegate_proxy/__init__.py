"""Sends a Python bot's calls to known venues through Tidegate's proxy, if its client would not do so itself.

The package holds no rules, and needs only the standard library of Python 3.8. The ccxt hook uses `bypass`
and the functions here by name, and may be from another version of Tidegate.
"""

from __future__ import annotations

import importlib
import os
import sys
from contextvars import ContextVar

# Importing `typing` would slow the start of every Python program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

# The other modules are imported later, by when the bot may have changed its environment.
START_UP_VARIABLES = dict(os.environ)

# While this is set, a call goes exactly as it would without Tidegate, and no warning is given.
bypass: ContextVar[bool] = ContextVar("tidegate_bypass", default=False)

# For each module that needs a patch, the module of this package that has it.
PATCHES = {
    "os": "patch_os",
    "socket": "patch_socket",
    "asyncio.windows_events": "patch_proactor",
    "ssl": "patch_ssl",
    "urllib.request": "patch_urllib",
    "requests": "patch_requests",
    "pip._vendor.requests": "patch_requests",
    "aiohttp": "patch_aiohttp",
    "httpx": "patch_httpx",
    "dotenv.main": "patch_dotenv",
}


def patch(module: ModuleType) -> None:
    """Patches a module that has just been imported. A failure must not become the bot's."""
    try:
        importlib.import_module(f"{__name__}.{PATCHES[module.__name__]}").apply(module)
    except Exception as error:
        print(f"Tidegate may not protect calls made with {module.__name__}: {error!r}", file=sys.stderr)


def wants_hook() -> bool:
    """Whether ccxt gets the hook. A gateway that runs elsewhere may not share a store with this process."""
    from . import proxy

    return proxy.settings().wants_hook


def original_proxies() -> dict[str, str]:
    """What `urllib.request.getproxies` would give without Tidegate."""
    import urllib.request

    from . import system, variables

    return variables.original_proxies() or system.system_proxies(urllib.request)


def own_proxy(url: str | None, is_tls: bool = True) -> str | None:
    """The proxy that a client given `url` would have without Tidegate. Some bots pass HTTPS_PROXY on."""
    from . import proxy

    return original_proxies().get("https" if is_tls else "http") if url and proxy.is_this_proxy(url) else url


def original_bypass(host: str) -> bool:
    """What `urllib.request.proxy_bypass` would give without Tidegate."""
    from . import system, variables

    request = importlib.import_module("urllib.request")
    proxies = variables.original_proxies()
    if not proxies:
        return system.system_bypass(request, host)
    return bool(request.proxy_bypass_environment(host, proxies))
