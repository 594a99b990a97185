"""Finds out whether a gateway is running at an address, and which venue hosts it serves."""

import http.client
import json
import os
import threading
import time
from urllib.parse import quote, urlsplit

from .._runtime import workers
from .._runtime.process import PerProcess, log, once

_PROBE_TIMEOUT_SECONDS = 2.0
_RETRY_SECONDS = 5.0
# A reload or a restart can change which hosts a gateway serves.
_REFRESH_SECONDS = 60.0
_MOST_STATUS_BYTES = 16 << 20


class Gateway:
    """An address that may be a gateway: one that the user has `chosen`, or one of ccxt's URLs, overridden."""

    def __init__(self, url: str, *, chosen: bool) -> None:
        self.url = url
        self.is_up = False
        # Whether it gave no answer when it was last probed.
        self.has_failed = False
        self._is_chosen = chosen
        # Only one that the user has named as a gateway is shown the token.
        token = os.environ.get("TIDEGATE_TOKEN") if chosen else None
        self.headers = {"Tidegate-Token": token} if token else {}
        self._ledgers: set[str] = set()
        self._only_observes = False
        self._next_probe = 0.0
        self._has_warned = False
        self._probing = PerProcess(threading.Lock)

    def needs_probe(self) -> bool:
        return time.monotonic() >= self._next_probe

    def probe(self) -> None:
        """Reads the gateway's status. It blocks until that comes or times out."""
        with self._probing.get():
            if not self.needs_probe():
                return
            try:
                self._read_status()
            except (OSError, http.client.HTTPException) as error:
                self.went_down(error)
            else:
                self.has_failed = False
                self._next_probe = time.monotonic() + _REFRESH_SECONDS if self._is_chosen else float("inf")
                if self._only_observes:
                    self._warn("it only observes, and so would limit nothing")
                elif not self._ledgers:
                    self._warn("it does not answer as a gateway, or TIDEGATE_TOKEN is wrong")

    def probe_in_background(self) -> None:
        if self.needs_probe() and not self._probing.get().locked():
            workers.start(self.probe)

    def exit_read_timeout(self) -> float:
        """The seconds for which a read that is needed to close a position waits for the gateway."""
        return _PROBE_TIMEOUT_SECONDS / 2

    def serves(self, ledger: str) -> bool:
        """Whether it enforces limits at this very host. A bot on a test host must not get live prices."""
        return self.is_up and not self._only_observes and ledger in self._ledgers

    def url_for(self, venue: str, bot: str, target: str) -> str:
        return f"{self.url}/{venue}@{quote(bot, safe='')}{target}"

    def went_down(self, cause: BaseException) -> None:
        self.is_up, self.has_failed = False, True
        self._next_probe = time.monotonic() + _RETRY_SECONDS
        self._warn(type(cause).__name__)

    def _warn(self, cause: str) -> None:
        if self._is_chosen and not self._has_warned:
            self._has_warned = True
            log.warning(
                "the gateway at %s cannot be used (%s); reads go direct, still limited", self.url, cause
            )

    def _read_status(self) -> None:
        url = urlsplit(self.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.netloc, timeout=_PROBE_TIMEOUT_SECONDS)
        try:
            connection.request("GET", f"{url.path}/status", headers=self.headers)
            reply = connection.getresponse()
            body = reply.read(_MOST_STATUS_BYTES)
        finally:
            connection.close()
        try:
            gateway = json.loads(body)["gateway"]
            self._ledgers, self._only_observes = set(gateway["serves"].values()), gateway["observing"]
        except (ValueError, LookupError, TypeError, AttributeError):
            self._ledgers, self._only_observes = set(), False
        self.is_up = bool(self._ledgers) or "Tidegate-Refused" in reply.headers
        self._has_warned &= self._only_observes or not self._ledgers


_gateways: dict[object, Gateway] = {}


def gateway_at(url: str, *, chosen: bool) -> Gateway:
    return once(_gateways, (url, chosen), lambda: Gateway(url, chosen=chosen))


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError("gateway must be a URL with no login, such as http://127.0.0.1:8418")
    return url.rstrip("/")
