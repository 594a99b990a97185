"""What the shims do differently on each operating system."""

from __future__ import annotations

import _socket
import contextlib
import sys
from typing import Any


def is_closed(address: Any) -> bool:
    """Whether nothing listens at an address on this machine."""
    with contextlib.closing(_socket.socket()) as probe:
        if sys.platform == "win32":
            # Windows takes two seconds to refuse a connection, but tells at once that a port is free.
            try:
                probe.bind(address)
            except OSError:
                return False
            return True
        else:
            probe.settimeout(0.1)
            try:
                probe.connect(address)
            except ConnectionRefusedError:
                return True
            return False


def system_proxies(request: Any) -> dict[str, str]:
    """The proxies in the settings of macOS or Windows. `request` is `urllib.request`."""
    read: Any = getattr(request, "getproxies_macosx_sysconf", getattr(request, "getproxies_registry", dict))
    return dict(read())


def system_bypass(request: Any, host: str) -> bool:
    """Whether those settings exempt a host from the proxy."""
    names = ("proxy_bypass_macosx_sysconf", "proxy_bypass_registry")
    return any(getattr(request, name)(host) for name in names if hasattr(request, name))
