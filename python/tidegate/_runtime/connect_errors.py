"""Tells the HTTP clients' errors that come before a byte is written from those that may not."""

import socket

# By name, so that none of requests, urllib3, aiohttp and httpx has to be imported.
_CONNECT_FAILURES = {
    "ClientConnectorError",
    "ClientHttpProxyError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectTimeoutError",
    "ConnectionTimeoutError",
    "NewConnectionError",
    "ProxyConnectionError",
}
_NETWORK_FAILURES = {
    *("ConnectionError", "SSLError", "TimeoutError", "BadStatusLine", "IncompleteRead", "URLError"),
    *("ChunkedEncodingError", "ProtocolError", "Timeout", "TransportError"),
    *("ClientConnectionError", "ClientPayloadError"),
}


def never_connected(error: BaseException | None) -> bool:
    # requests wraps urllib3's error, that and urllib's wrap the reason, and so does a proxy's error.
    inner = error.args[0] if error is not None and error.args else None
    reasons = (error, getattr(error, "reason", None), getattr(inner, "reason", None))
    return any(
        isinstance(link, ConnectionRefusedError | socket.gaierror) or _is_one_of(link, _CONNECT_FAILURES)
        for reason in reasons
        for link in (reason, getattr(reason, "original_error", None))
    )


def is_of_network(error: BaseException) -> bool:
    """Whether a timeout or a broken connection raised it, or caused it. Others are the caller's own."""
    links = (error, error.__cause__, getattr(error, "reason", None))
    return any(_is_one_of(link, _NETWORK_FAILURES) for link in links)


def was_dropped(error: BaseException | None) -> bool:
    """Whether aiohttp lost a connection that it had made."""
    return not never_connected(error) and _is_one_of(error, {"ClientOSError", "ServerDisconnectedError"})


def _is_one_of(error: object, names: set[str]) -> bool:
    return any(kind.__name__ in names for kind in type(error).__mro__)
