"""Sends a rehearsal's calls to the stand-in that a venue's `upstream` names, such as a simulator.

It applies under `tidegate run`, whose proxy does the same for every other client. A request is signed for the
real host and redirected as it leaves, so ccxt's own settings stay as the bot made them.
"""

from typing import Any
from urllib.parse import urlsplit

from .._native import Venues
from . import internals

_is_enabled = False


def enable() -> None:
    global _is_enabled
    _is_enabled = True


class StandIns:
    def __init__(self, venues: Venues) -> None:
        self._venues, self._by_venue = venues, venues.stand_ins()

    def __bool__(self) -> bool:
        return _is_enabled and bool(self._by_venue)

    def at(self, exchange: Any, own_venue: str | None, url: str) -> str | None:
        """The base URL of the stand-in that takes the place of this URL's host, if one does."""
        if (found := self._venues.stand_in_at(_origin(url))) is not None:
            return found
        # One exchange object also calls other venues and unlisted hosts. A rehearsal must not be half live.
        own = self._by_venue.get(own_venue or "")
        return own if own and _is_at_the_exchange(exchange, urlsplit(url).hostname or "") else None


def _is_at_the_exchange(exchange: Any, host: str) -> bool:
    """Whether the host is one of ccxt's own, or is in a regional domain that the bot has chosen."""
    stock_hosts = {urlsplit(url).hostname or "" for url in internals.stock_urls(exchange).values()}
    domain = exchange.hostname
    is_regional = bool(domain) and not any(stock.endswith(domain) for stock in stock_hosts)
    return host in stock_hosts or (is_regional and host.endswith(domain))


def redirected(url: str, stand_in: str) -> str:
    """The URL at the stand-in. Its path and query are not rebuilt, since they may be signed."""
    parts = urlsplit(url)
    target = url[len(f"{parts.scheme}://{parts.netloc}") :]
    is_socket = parts.scheme.startswith("ws")
    return (_origin(stand_in).replace("http", "ws", 1) if is_socket else stand_in) + target


class RedirectingSession:
    """An aiohttp session whose WebSockets go to a stand-in. ccxt knows a connection by its own URL."""

    def __init__(self, session: Any, stand_in: str) -> None:
        self._session, self._stand_in = session, stand_in

    def ws_connect(self, url: str, **options: Any) -> Any:
        return self._session.ws_connect(redirected(url, self._stand_in), **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme.replace('ws', 'http', 1)}://{parts.netloc.rpartition('@')[2]}"
