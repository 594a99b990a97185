"""Keeps the calls that the hook has charged away from the proxy of `tidegate run`, which would charge them
again. The shim that `run` puts into the interpreter does the work. Without it there is nothing to avoid."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import getproxies, proxy_bypass

_SHIM = "_tidegate_proxy"


@contextmanager
def bypassed() -> Iterator[None]:
    """Inside this, a call leaves as it would without Tidegate."""
    if (shim := sys.modules.get(_SHIM)) is None:
        yield
        return
    token = shim.bypass.set(True)
    try:
        yield
    finally:
        shim.bypass.reset(token)


def users_proxy(given: str | None) -> str | None:
    """The proxy that a bot would have had. Some pass HTTPS_PROXY on to ccxt, and that is now Tidegate's."""
    shim = sys.modules.get(_SHIM)
    own: str | None = shim.own_proxy(given) if shim and given else given
    return own


def users_proxies(host: str) -> dict[str, str]:
    """The proxy for each scheme that the user's own variables give a host."""
    shim = sys.modules.get(_SHIM)
    is_exempt = shim.original_bypass(host) if shim else proxy_bypass(host)
    return {} if is_exempt else dict(shim.original_proxies() if shim else getproxies())
