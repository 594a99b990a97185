"""Which calls Tidegate's proxy takes, how to log in to it, and how to report a call that goes past it."""

from __future__ import annotations

import functools
import json
import os
import sys
from urllib.parse import quote, urlsplit

from . import variables

_URL = urlsplit(variables.PROXY_URL)
AUTHORITY_FILE = os.path.join(variables.FOLDER, "authority.pem")
ADDRESS = (_URL.hostname, _URL.port)
_reported: set[str] = set()


class Settings:
    """The contents of proxy.json."""

    def __init__(self) -> None:
        try:
            with open(os.path.join(variables.FOLDER, "proxy.json"), "rb") as file:
                fields = json.load(file)
        except (OSError, ValueError) as error:
            print(f"Tidegate may not protect this program: {error}", file=sys.stderr)
            fields = {}
        self.origins: set[str] = set(fields.get("origins", ()))
        self.hosts = {urlsplit(origin).hostname for origin in self.origins}
        self.wants_hook: bool = fields.get("hook", variables.IS_UNDER_RUN)
        self.revive_command: list[str] | None = fields.get("revive")


settings = functools.lru_cache(maxsize=None)(Settings)


def is_venue(is_tls: bool, host: str | None, port: int | None) -> bool:
    origin = f"https://{host}:{port or 443}" if is_tls else f"http://{host}:{port or 80}"
    return origin in settings().origins


def is_this_proxy(url: str) -> bool:
    return url.rstrip("/").rpartition("@")[2] == _URL.netloc.rpartition("@")[2]


def url_with_login(route: str = "") -> str:
    # The client decodes the name once, and the proxy once more.
    bot = quote(quote(os.environ.get("TIDEGATE_BOT", ""), safe="", errors="replace")) or _URL.username
    return f"http://{bot}:{_URL.password}{route}@{_URL.netloc.rpartition('@')[2]}"


def url_in_front_of(own: str | None) -> str | None:
    """A URL for Tidegate's proxy that makes a call go on through `own`, or None if it cannot.

    An API key may be tied to an IP address, so a call must reach the venue by the route that it had before.
    """
    if not own:
        return url_with_login(".direct")
    scheme, _, rest = own.rstrip("/").rpartition("://")
    has_port = rest.rpartition(":")[2].isdigit()
    if variables.IS_UNDER_RUN and has_port and scheme in ("", "http", "socks5", "socks5h"):
        return url_with_login("." + f"{scheme or 'http'}://{rest}".encode().hex())
    return None


def report_direct(host: str) -> None:
    """Has the user warned, once, that calls to `host` go past Tidegate."""
    if host not in _reported:
        _reported.add(host)
        if not (variables.IS_UNDER_RUN and _mark("direct", host)):
            print(f"Tidegate: the bot connects to {host} past Tidegate, UNPROTECTED.", file=sys.stderr)


def ask_for_tunnel(host: str) -> None:
    """Has the proxy stop decrypting calls to `host`. A shared gateway must not stop for one bot's sake."""
    if variables.IS_UNDER_RUN:
        _mark("tunnel", host)


def _mark(kind: str, host: str) -> bool:
    try:
        with open(os.path.join(variables.FOLDER, kind, host), "ab"):
            return True
    except OSError:
        return False
