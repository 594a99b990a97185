"""Corrects the proxy that urllib, httpx and websockets take from the variables."""

from __future__ import annotations

import os
from typing import Any

from . import bypass, original_proxies, proxy, variables


def apply(module: Any) -> None:
    getproxies = module.getproxies

    def corrected_getproxies() -> dict[str, str]:
        # If the bot has set one spelling to a proxy of its own, the other must not overrule it.
        spellings = {os.environ.get("HTTPS_PROXY"), os.environ.get("https_proxy")}
        if bypass.get() or spellings - {variables.PROXY_URL, None}:
            return original_proxies()
        return {
            scheme: proxy.url_with_login() if url == variables.PROXY_URL else url
            for scheme, url in getproxies().items()
        }

    module.getproxies = corrected_getproxies
