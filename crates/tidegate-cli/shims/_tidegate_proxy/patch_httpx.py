"""Keeps the proxy variables from overruling the transports that a bot has mounted on an httpx client."""

from __future__ import annotations

import functools
from typing import Any

from . import bypass


def apply(httpx: Any) -> None:
    for kind in (httpx.Client, httpx.AsyncClient):
        kind.__init__ = _with_original_proxies_if_mounted(kind.__init__)


def _with_original_proxies_if_mounted(construct: Any) -> Any:
    @functools.wraps(construct)
    def construct_client(self: Any, *arguments: Any, **options: Any) -> None:
        token = bypass.set(bypass.get() or bool(options.get("mounts")))
        try:
            construct(self, *arguments, **options)
        finally:
            bypass.reset(token)

    return construct_client
