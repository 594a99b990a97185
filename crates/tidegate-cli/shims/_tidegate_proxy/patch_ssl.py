"""Checks each TLS handshake with a venue before it starts, so that the proxy's certificate fails none."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from . import bypass, patch_socket, proxy, trust


def apply(module: Any) -> None:
    # gevent replaces the public `wrap_socket`, but it calls these too.
    kind = module.SSLContext
    wrap_socket, wrap_bio = kind._wrap_socket, kind._wrap_bio
    load_cert_chain, load_verify_locations = kind.load_cert_chain, kind.load_verify_locations

    def checked_wrap_socket(
        self: Any, sock: Any, server_side: bool, server_hostname: Any = None, **options: Any
    ) -> Any:
        _check(self, server_hostname, sock)
        return wrap_socket(self, sock, server_side, server_hostname, **options)

    def checked_wrap_bio(self: Any, *arguments: Any, **options: Any) -> Any:
        _check(self, options.get("server_hostname"), None)
        return wrap_bio(self, *arguments, **options)

    def noted_load_cert_chain(self: Any, *arguments: Any, **options: Any) -> Any:
        self._tidegate_is_pinned = True
        return load_cert_chain(self, *arguments, **options)

    def load_with_certifi(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        load_verify_locations(self, cafile, capath, cadata)
        with contextlib.suppress(Exception):
            if cafile and (lost := trust.lost_from_certifi(cafile)):
                load_verify_locations(self, cadata=lost)

    kind._wrap_socket, kind._wrap_bio = checked_wrap_socket, checked_wrap_bio
    kind.load_cert_chain, kind.load_verify_locations = noted_load_cert_chain, load_with_certifi


def _check(context: Any, host: Any, sock: Any) -> None:
    with contextlib.suppress(Exception):
        # anyio gives the name as bytes.
        host = host.decode() if isinstance(host, bytes) else host
        if bypass.get() or host not in proxy.settings().hosts:
            return
        if _is_surely_direct(sock):
            proxy.report_direct(host)
        elif trust.is_pinned(context):
            proxy.ask_for_tunnel(host)
        else:
            context.load_verify_locations(proxy.AUTHORITY_FILE)


def _is_surely_direct(sock: Any) -> bool:
    if sock is not None:
        try:
            return bool(sock.getpeername() != proxy.ADDRESS)
        except OSError:
            return True
    # An async handshake does not show its socket. A loop other than asyncio's connects without `socket`.
    loop = sys.modules["asyncio"]._get_running_loop() if "asyncio" in sys.modules else None
    return type(loop).__module__.startswith("asyncio.") and not patch_socket.has_used_proxy
