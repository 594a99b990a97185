"""Tells the HTTP clients' errors that come before a byte is written from those that may not."""

import socket

# By name, so that none of requests, urllib3, aiohttp and httpx has to be imported.
_CONNECT_FAILURES = {
    "ClientConnectorError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectTimeoutError",
    "ConnectionTimeoutError",
    "NewConnectionError",
}


def never_connected(error: BaseException | None) -> bool:
    # requests wraps urllib3's error, and that and urllib's wrap the reason.
    inner = error.args[0] if error is not None and error.args else None
    links = (error, getattr(error, "reason", None), getattr(inner, "reason", None))
    return any(
        isinstance(link, ConnectionRefusedError | socket.gaierror)
        or any(kind.__name__ in _CONNECT_FAILURES for kind in type(link).__mro__)
        for link in links
    )


def was_dropped(error: BaseException | None) -> bool:
    """Whether aiohttp lost a connection that it had made."""
    names = {kind.__name__ for kind in type(error).__mro__}
    return not never_connected(error) and not names.isdisjoint({"ClientOSError", "ServerDisconnectedError"})
