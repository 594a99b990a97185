"""Keeps the proxy variables from changing how httpx reaches other hosts, or uses a mounted transport."""

from __future__ import annotations

import functools
from typing import Any

from . import bypass, original_proxies, proxy


def apply(httpx: Any) -> None:
    for kind in (httpx.Client, httpx.AsyncClient):
        kind.__init__ = _with_original_proxies_if_mounted(kind.__init__)
        kind._transport_for_url = _direct_unless_venue(kind._transport_for_url)


def _direct_unless_venue(choose: Any) -> Any:
    """Through a proxy, a host that is down would raise `ProxyError`, which is no `NetworkError`."""

    def choose_transport(self: Any, url: Any) -> Any:
        transport = choose(self, url)
        proxy_url = getattr(getattr(transport, "_pool", None), "_proxy_url", None)
        is_ours = proxy_url is not None and (proxy_url.host.decode(), proxy_url.port) == proxy.ADDRESS
        if not is_ours or proxy.is_venue(url.scheme == "https", url.host, url.port):
            return transport
        # Only the proxy can pass a call on to the user's own.
        return transport if original_proxies().keys() - {"no"} else self._transport

    return choose_transport


def _with_original_proxies_if_mounted(construct: Any) -> Any:
    @functools.wraps(construct)
    def construct_client(self: Any, *arguments: Any, **options: Any) -> None:
        token = bypass.set(bypass.get() or bool(options.get("mounts")))
        try:
            construct(self, *arguments, **options)
        finally:
            bypass.reset(token)

    return construct_client
