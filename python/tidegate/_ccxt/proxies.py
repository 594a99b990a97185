"""Which proxy a ccxt exchange sends through. ccxt does not use every setting for every URL."""

from typing import Any
from urllib.parse import urlsplit

from .run_proxy import users_proxies, users_proxy

_SETTINGS = (
    *("proxy", "proxies", "aiohttp_proxy", "proxyUrl", "proxy_url", "proxyUrlCallback", "proxy_url_callback"),
    *(
        f"{scheme}{ending}"
        for scheme in ("http", "https", "socks")
        for ending in ("Proxy", "_proxy", "ProxyCallback", "_proxy_callback")
    ),
)


def has_any(exchange: Any) -> bool:
    """Whether some call might go through a proxy."""
    session = exchange.session
    trusts_env = exchange.aiohttp_trust_env or getattr(session, "trust_env", False)
    has_setting = any(getattr(exchange, name, None) for name in _SETTINGS)
    by_variables = trusts_env and {"http", "https", "all"} & set(users_proxies(""))
    return has_setting or bool(getattr(session, "proxies", None) or by_variables)


def for_request(exchange: Any, url: str) -> str | None:
    """The proxy for a REST call. A proxy callback is not run, since one that rotates would skip a proxy."""
    return users_proxy(_set_for_request(exchange, url))


def _set_for_request(exchange: Any, url: str) -> str | None:
    if relay := _first(exchange, "proxyUrl", "proxy_url", "proxy"):
        return relay
    http, https = _first(exchange, "httpProxy", "http_proxy"), _first(exchange, "httpsProxy", "https_proxy")
    socks = _first(exchange, "socksProxy", "socks_proxy")
    if not exchange.synchronous:
        return http or https or socks or _first(exchange, "aiohttp_proxy") or _for_aiohttp(exchange, url)

    # requests uses `httpProxy` for plain HTTP alone.
    by_scheme = {"http": http or socks, "https": https or socks}
    own = {scheme: proxy for scheme, proxy in by_scheme.items() if proxy} or exchange.proxies or {}
    of_session = getattr(exchange.session, "proxies", None) or {}
    trusts_env = getattr(exchange.session, "trust_env", False)
    if not (own or of_session or trusts_env):
        return None
    from requests.utils import select_proxy

    by_variables = users_proxies(urlsplit(url).netloc) if trusts_env else {}
    proxy: str | None = select_proxy(url, {**of_session, **by_variables, **own})
    return proxy or None


def for_stream(exchange: Any, client: Any) -> str | None:
    """ccxt's WebSockets use none of the REST settings."""
    own = _first(client, "proxy") or _first(exchange, "wsSocksProxy", "ws_socks_proxy")
    return users_proxy(own) if own else _for_aiohttp(exchange, client.url)


def _for_aiohttp(exchange: Any, url: str) -> str | None:
    if not getattr(exchange.session, "trust_env", exchange.aiohttp_trust_env):
        return None
    parts = urlsplit(url)
    return users_proxies(parts.hostname or "").get(parts.scheme)


def _first(holder: Any, *names: str) -> str | None:
    for name in names:
        if (setting := getattr(holder, name, None)) and not callable(setting):
            return str(setting)
    return None
