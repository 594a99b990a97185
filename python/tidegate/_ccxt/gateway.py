"""The gateways that the hook sends calls through: one at an address that the bot has given, or one that it
finds on its store."""

import http.client
import json
import math
import os
import threading
import time
from collections.abc import Callable
from urllib.parse import quote, urlsplit

from .._native import Registry
from .._runtime import workers
from .._runtime.process import PerProcess, log, once
from . import internals
from .internals import Request
from .routing import RoutedCall, Router

_PROBE_TIMEOUT_SECONDS = 2.0
_RETRY_SECONDS = 5.0
# A reload or a restart can change which hosts a gateway serves.
_REFRESH_SECONDS = 60.0
_MOST_STATUS_BYTES = 16 << 20
# The share of the exchange's timeout for which a read may wait for budget at a gateway that was found. The
# timeout is already running there, and the rest is for the venue's reply.
_SHARE_OF_TIMEOUT = 0.2
# A gateway that was found is left alone for this long after the venue has not answered it.
_AVOID_SECONDS = 60.0
# A read of markets or kept candles asks a gateway again this often while budget is short, and for this long.
_ASK_AGAIN_SECONDS = 1.0
_LONGEST_ASKING_SECONDS = 300.0
# A shorter wait is not stated, so that a gateway keeps replies for waiting reads only when budget is short.
_SHORTEST_STATED_WAIT_SECONDS = 1.0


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

    def headers_after(self, waited: float) -> dict[str, str]:
        """The headers for a read that the bot made `waited` seconds ago. Any later reply can answer it."""
        if waited < _SHORTEST_STATED_WAIT_SECONDS:
            return self.headers
        return self.headers | {"Tidegate-Waited": str(waited)}

    def take_success(self) -> None:
        """Notes that a read has had the venue's reply here."""

    def take_failure(self, error: Exception, was_answered: bool, said: str | None) -> bool:
        """Returns whether a read that has failed here should be sent again, direct."""
        if not was_answered:
            self.went_down(error)
        return not was_answered or said not in (None, "unknown")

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


class SharingGateway(Gateway):
    """The gateway that makes the shared reads on the bot's store, for one read. It needs no probe, since it
    is on the registry only while it is alive, and is told which host to call."""

    def __init__(
        self, url: str, headers: dict[str, str], is_alive: Callable[[], bool], upstream: str, timeout: float
    ) -> None:
        super().__init__(url, chosen=False)
        self.is_up, self.headers, self._next_probe = True, headers, float("inf")
        self._is_alive, self._upstream, self._timeout = is_alive, upstream, timeout

    def serves(self, ledger: str) -> bool:
        return True

    def take_success(self) -> None:
        _last_success[self._upstream] = time.monotonic()

    def take_failure(self, error: Exception, was_answered: bool, said: str | None) -> bool:
        """The bot did not ask for this gateway, so an outage must not cost it two timeouts for each read."""
        global _avoid_until
        has_timed_out = not was_answered and isinstance(error, internals.errors().RequestTimeout)
        is_venue_slow = has_timed_out and self._is_alive()
        # A gateway that has brought other replies meanwhile does reach the venue. Avoiding it for one slow
        # download would end the sharing just when a fleet starts and the machine is busiest.
        was_overtaken = time.monotonic() - _last_success.get(self._upstream, -math.inf) < self._timeout
        if (is_venue_slow and not was_overtaken) or said == "unreachable":
            _avoid_until = time.monotonic() + _AVOID_SECONDS
        return said is not None or not (was_answered or is_venue_slow)


_avoid_until = 0.0
# When a gateway that was found last brought a reply from each host.
_last_success: dict[str, float] = {}
_gateways: dict[object, Gateway] = {}


def may_go_by_gateway(request: Request, routed: RoutedCall) -> bool:
    """Whether a request is an unsigned read. Only a venue's file can show that a POST is one."""
    if request.is_unsigned_read():
        return True
    return request.api_key is None and Registry.can_share(routed.call, routed.priced)


def pause_before_asking_again(routed: RoutedCall, refusal: str | None, waited: float) -> float | None:
    """The seconds until a read that a gateway has refused asks there again. `None` if it should go direct.

    A fleet that starts together is short of budget for minutes. If each bot read its markets and candles
    direct, it would wait for the same budget, and the fleet would share nothing.
    """
    if refusal != "budget" or waited >= _LONGEST_ASKING_SECONDS or routed.priced.serves_exit():
        return None
    return _ASK_AGAIN_SECONDS if Registry.is_worth_asking_again(routed.call, routed.priced) else None


def sharing_gateway(
    router: Router, request: Request, routed: RoutedCall, max_wait: float | None
) -> Gateway | None:
    """`None` unless this read can be shared, and a gateway on the store would do so."""
    upstream = routed.stand_in or request.url.removesuffix(routed.target)
    # A URL that the bot has given a path of its own is not the venue's path.
    if time.monotonic() < _avoid_until or upstream.count("/") != 2:
        return None

    def find() -> tuple[str, list[tuple[str, str]]] | None:
        return router.registry.gateway_for(routed.call, routed.priced, routed.limiter, upstream)

    if (found := find()) is None or not internals.has_stock_session(request.exchange, request.url):
        return None
    timeout = internals.timeout_of(request.exchange) or 10
    wait = timeout * _SHARE_OF_TIMEOUT
    url, headers = found
    limit = {"Tidegate-Max-Wait": str(wait if max_wait is None else min(wait, max_wait))}
    return SharingGateway(url, dict(headers) | limit, lambda: find() == found, upstream, timeout)


def gateway_at(url: str, *, chosen: bool) -> Gateway:
    return once(_gateways, (url, chosen), lambda: Gateway(url, chosen=chosen))


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError("gateway must be a URL with no login, such as http://127.0.0.1:8418")
    return url.rstrip("/")
