"""Makes aiohttp choose its proxy as without Tidegate, and then redirects its calls to venues.

The patch is on the connector, which sees every request once: each hop of a redirect, and each WebSocket.
"""

from __future__ import annotations

import contextlib
import socket
from typing import Any

from . import bypass, original_bypass, original_proxies, own_proxy, proxy, trust


def apply(aiohttp: Any) -> None:
    connect = aiohttp.BaseConnector.connect
    warn: Any = getattr(aiohttp.TCPConnector, "_warn_about_tls_in_tls", None)

    async def connect_through_proxy(self: Any, req: Any, *arguments: Any, **options: Any) -> Any:
        # A middleware may send one request several times.
        if not hasattr(req, "_tidegate_is_proxied"):
            req._tidegate_is_proxied = False
            with contextlib.suppress(Exception):
                req._tidegate_is_proxied = _choose_proxy(aiohttp, self, req)
        token = bypass.set(not req._tidegate_is_proxied)
        try:
            return await connect(self, req, *arguments, **options)
        finally:
            bypass.reset(token)

    def warn_unless_proxied(self: Any, transport: Any, req: Any) -> None:
        # On uvloop, older versions of aiohttp give this warning for any proxy.
        if not getattr(req, "_tidegate_is_proxied", False):
            warn(self, transport, req)

    aiohttp.TCPConnector._warn_about_tls_in_tls = warn_unless_proxied
    aiohttp.helpers.getproxies, aiohttp.helpers.proxy_bypass = original_proxies, original_bypass
    aiohttp.BaseConnector.connect = connect_through_proxy


def _choose_proxy(aiohttp: Any, connector: Any, request: Any) -> bool:
    """Sets the request's proxy, and returns whether that is Tidegate's."""
    url, is_tls = request.url, request.is_ssl()
    given = str(request.proxy) if request.proxy else None
    own = own_proxy(given, is_tls)
    if own != given:
        request.proxy = type(url)(own) if own else None
    if bypass.get() or not proxy.is_venue(is_tls, url.raw_host, url.port):
        return False
    if own and (login := getattr(request, "proxy_auth", None)):
        own = str(request.proxy.with_user(login.login).with_password(login.password))
    ours = proxy.url_in_front_of(own) if _is_plain(aiohttp, connector, request) else None
    if ours is None:
        proxy.report_direct(url.raw_host)
        return False
    request.proxy, request.proxy_auth, request.proxy_headers = type(url)(ours), None, None
    return True


def _is_plain(aiohttp: Any, connector: Any, request: Any) -> bool:
    """Whether the call would lose nothing by going through the proxy."""
    if type(connector) is not aiohttp.TCPConnector:
        return False
    for tls in (request.ssl, connector._ssl):
        if isinstance(tls, aiohttp.Fingerprint) or (hasattr(tls, "verify_mode") and trust.is_pinned(tls)):
            return False
    return (
        not any(getattr(connector, name, None) for name in ("_local_addr", "_local_addr_infos"))
        and not getattr(connector, "_socket_factory", None)
        and getattr(connector, "_resolver_owner", True)
        and connector.family != socket.AF_INET6
        and not getattr(request, "server_hostname", None)
        and "Proxy-Authorization" not in (request.proxy_headers or ())
        # aiohttp asks a proxy for no tunnel if a WebSocket has no TLS, and the proxy would refuse it.
        and (request.is_ssl() or "Upgrade" not in request.headers)
    )
