"""Reads ccxt's internals: its requests, URLs and options. ccxt is imported only once an exchange exists."""

import copy
import functools
import inspect
import re
import sys
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

# The attribute of an attached exchange that has its hook.
HOOK_ATTRIBUTE = "_tidegate_hook"
HOOKED = ("fetch2", "sign", "fetch", "throttle", "on_rest_response", "handle_errors")
_ALSO_USED = ("calculate_rate_limiter_cost", "handle_option_and_params", "describe", "sleep")
# The parameters of `fetch2` up to 4.5.76, and in 4.5.98. `sign` takes the same, less `config`.
_LAYOUTS = (
    ("self", "path", "api", "method", "params", "headers", "body", "config"),
    ("self", "path", "api", "method", "params", "config"),
)

# Older versions of ccxt have another WebSocket client. In 4.4.50, `open` also sets an attribute on
# `throttle`.
OLDEST = "4.4.91"

# The params that `fetch2` takes out before it signs.
_RETRY_PARAMS = frozenset(
    {
        *("maxRetriesOnFailure", "defaultMaxRetriesOnFailure", "callerMethodName"),
        *("maxRetriesOnFailureDelay", "defaultMaxRetriesOnFailureDelay"),
    }
)
_DRAFT_LASTS_SECONDS = 0.005
_SCALARS = frozenset({str, int, float, bool, type(None)})

UrlTable = dict[tuple[str, ...], str]


def errors() -> Any:
    from ccxt.base import errors

    return errors


def own_classes(kind: type) -> list[type]:
    """The ancestors of a class that belong to ccxt, nearest first."""
    return [ancestor for ancestor in kind.__mro__ if ancestor.__module__.startswith("ccxt.")]


def class_names(exchange: Any) -> list[str]:
    return [kind.__name__ for kind in own_classes(type(exchange))]


@functools.cache
def checked_layout(kind: type) -> inspect.Signature:
    """The signature of ccxt's `fetch2`. A ccxt that the hook was not written for is a `TypeError`."""
    if not own_classes(kind):
        raise TypeError(f"exchange must be a ccxt exchange, not {kind.__name__}")
    _check_version()
    base = own_classes(kind)[0]
    problem = next((f"it has no {name}" for name in HOOKED + _ALSO_USED if not hasattr(base, name)), None)
    if problem is None:
        signature = inspect.signature(inspect.getattr_static(base, "fetch2"))
        if tuple(signature.parameters) in _LAYOUTS:
            return signature
        problem = f"its fetch2 takes {', '.join(signature.parameters)}"
    raise unknown_layout(problem)


def version() -> str:
    """The version of the ccxt that has been imported."""
    return str(getattr(sys.modules.get("ccxt.base.exchange"), "__version__", OLDEST))


def _check_version() -> None:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)]

    if numbers(version()) < numbers(OLDEST):
        raise TypeError(
            f"ccxt {version()} is too old: Tidegate needs {OLDEST} or later (pip install --upgrade ccxt)"
        )


def unknown_layout(problem: str) -> TypeError:
    return TypeError(f"this ccxt has a layout that Tidegate does not know ({problem}); upgrade tidegate")


def is_async(kind: type) -> bool:
    return inspect.iscoroutinefunction(inspect.getattr_static(own_classes(kind)[0], "fetch2"))


def is_pro(kind: type) -> bool:
    return any(ancestor.__module__.startswith("ccxt.pro.") for ancestor in own_classes(kind))


class Request:
    """One call of `fetch2`, and a draft of what it will send.

    Only `sign` knows the URL and the body, so it is run once for a draft, which is priced. If the call has
    to wait, ccxt signs it again, as it does for a retry of its own.
    """

    def __init__(
        self, exchange: Any, args: tuple[Any, ...], kwargs: dict[str, Any], *, is_late: bool = False
    ) -> None:
        self.exchange, self.args, self.kwargs = exchange, args, kwargs
        # A late request is priced from inside the bot's own `fetch2`, which must not be run again.
        self.is_late = is_late
        self._given = in_order(exchange, args, kwargs)
        # The arguments are copied, because some signers change them.
        path, api, method, params, *rest = map(copied, self._given[:-1])
        self.path = str(path)
        self.api: tuple[str, ...] = (api,) if isinstance(api, str) else tuple(api)

        if isinstance(params, dict) and not _RETRY_PARAMS.isdisjoint(params):
            _, _, params = self._retry_options(params)

        self._stale_at = time.monotonic() + _DRAFT_LASTS_SECONDS
        self._draft = draft = exchange.sign(path, api, method, params, *rest)
        self.url: str = draft["url"]
        self.method: str = draft["method"]
        self.headers: dict[str, Any] = {**(exchange.headers or {}), **(draft.get("headers") or {})}
        self.body = draft.get("body") if isinstance(draft.get("body"), str | bytes) else None
        # What names the account, if the request is signed.
        self.api_key = (credential_of(exchange) or exchange.id) if self._is_signed(draft) else None

    @property
    def retries(self) -> int:
        return self._retry_options(copied(self._given[3]))[0]

    @property
    def retry_delay_ms(self) -> float | None:
        return self._retry_options(copied(self._given[3]))[1]

    def _retry_options(self, params: Any) -> tuple[int, float | None, Any]:
        """The count, the delay and the other params. ccxt is slow to find them, and few calls need them."""
        option = self.exchange.handle_option_and_params
        retries, params = option(params, self._given[0], "maxRetriesOnFailure", 0)
        delay, params = option(params, self._given[0], "maxRetriesOnFailureDelay", 0)
        return int(retries), delay, params

    def _is_signed(self, draft: dict[str, Any]) -> bool:
        """Whether the request is signed. One that is signed with a JWT or a wallet does not show the key.

        A read that names the bot's wallet counts too, so that its reply can settle that wallet's orders.
        """
        key = str(self.exchange.apiKey or self.exchange.walletAddress or "")
        headers = draft.get("headers") or {}
        return (
            (key != "" and key in str((headers, self.body, self.url.partition("?")[2])))
            or "private" in str(self.api).lower()
            or any(name.lower() == "authorization" for name in headers)
        )

    @property
    def params(self) -> dict[str, Any]:
        """The params that `fetch2` was given, and not a copy. There are none if they are a list."""
        return self._given[3] if isinstance(self._given[3], dict) else {}

    def take_draft(self) -> Any:
        """The signed draft, if it is still fresh enough to send. It can be taken only once."""
        draft, self._draft = self._draft, None
        return draft if time.monotonic() < self._stale_at else None

    def is_unsigned_read(self) -> bool:
        return self.method == "GET" and self.api_key is None

    def ccxt_cost(self) -> float:
        path, api, method, params, *_, config = self._given
        cost = self.exchange.calculate_rate_limiter_cost(api, method, path, params, config)
        return 1.0 if cost is None else float(cost)

    def throttle_seconds(self) -> float:
        """The gap that ccxt's throttle would leave for this call."""
        if not self.exchange.enableRateLimit:
            return 0
        return max(self.ccxt_cost() * float(self.exchange.rateLimit or 0) / 1000, 0)


def in_order(exchange: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """Every argument of `fetch2`. ccxt's own calls give them all, and in order."""
    layout = checked_layout(exchange.__class__)
    if not kwargs and len(args) + 1 == len(layout.parameters):
        return args
    bound = layout.bind(exchange, *args, **kwargs)
    bound.apply_defaults()
    return bound.args[1:]


def copied(value: Any) -> Any:
    """A deep copy that uses `deepcopy`, which is slow, only for unusual types."""
    if type(value) in _SCALARS:
        return value
    if type(value) is dict:
        return {name: copied(inner) for name, inner in value.items()}
    return list(map(copied, value)) if type(value) is list else copy.deepcopy(value)


def api_urls(urls: Any) -> Any:
    """ccxt's `urls["api"]`, with the host of each group that has its own in `urls["hostnames"]`."""
    api, hostnames = urls.get("api"), urls.get("hostnames")
    if not isinstance(api, dict) or not isinstance(hostnames, dict):
        return api
    return api | {
        group: api[group].replace("{hostname}", host)
        for group, host in hostnames.items()
        if isinstance(host, str) and isinstance(api.get(group), str)
    }


def bases_of(request: Request) -> UrlTable:
    """The exchange's current base URLs that the request's URL starts with."""
    exchange = request.exchange

    def matching(urls: Any, under: tuple[str, ...]) -> UrlTable:
        bases = _leaves(urls, exchange.hostname, under)
        return {key: base for key, base in bases if request.url.startswith(base)}

    # The request's own group is tried first, because a bot may have given two groups the same base URL.
    urls = api_urls(exchange.urls)
    own = urls.get(request.api[0]) if isinstance(urls, dict) and request.api else None
    return matching(own, request.api[:1]) or matching(urls, ())


_stock_urls: dict[type, UrlTable] = {}


def stock_urls(exchange: Any) -> UrlTable:
    """The base URLs that ccxt ships with, before any override or sandbox mode."""
    kind: Any = own_classes(type(exchange))[0]
    if kind not in _stock_urls:
        described = kind.describe(exchange)
        _stock_urls[kind] = dict(_leaves(api_urls(described["urls"]), described.get("hostname")))
    return _stock_urls[kind]


def stock_stream_url(exchange: Any, url: str) -> str | None:
    """The URL that ccxt would have dialled, if it has been sent elsewhere by an override."""
    stock, found = stock_urls(exchange), []
    for key, base in _leaves(exchange.urls.get("api"), exchange.hostname):
        if stock.get(key, "").startswith("ws") and stock[key] != base:
            # ccxt may put a segment into the middle of the path, so what comes before that is tried too.
            path = urlsplit(stock[key]).path
            starts = [(base, stock[key])]
            if base.endswith(path):
                starts.append((base.removesuffix(path), stock[key].removesuffix(path)))
            found += [
                (ours, theirs) for ours, theirs in starts if f"{url}/".startswith((f"{ours}/", f"{ours}?"))
            ]
    ours, theirs = max(found, key=lambda start: len(start[0]), default=("", None))
    return theirs and theirs + url.removeprefix(ours)


def timeout_of(exchange: Any) -> float | None:
    """The exchange's timeout in seconds, if it has one."""
    milliseconds = exchange.timeout
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and milliseconds > 0 else None


def on_venues_clock(exchange: Any, moment: float) -> float:
    """Converts a local time to the venue's clock, by the same estimate that ccxt signs with."""
    return moment - float(exchange.options.get("timeDifference") or 0) / 1000


def credential_of(exchange: Any) -> str | None:
    """The API key, wallet address or user id that names the bot's account."""
    return str(exchange.apiKey or exchange.walletAddress or exchange.uid or "") or None


def _leaves(
    urls: Any, hostname: str | None, key: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(urls, str):
        yield key, urls.replace("{hostname}", hostname or "").rstrip("/")
    elif isinstance(urls, dict):
        for name, inner in urls.items():
            yield from _leaves(inner, hostname, (*key, name))


def let_aiohttp_try_again(exchange: Any, *, is_allowed: bool) -> None:
    """Sets whether aiohttp may send a GET, PUT or DELETE again by itself when a connection drops."""
    by_proxy = getattr(exchange, "socks_proxy_sessions", None) or {}
    for session in filter(None, [exchange.session, *by_proxy.values()]):
        session._retry_connection = is_allowed


def has_stock_session(exchange: Any, url: str) -> bool:
    """Whether the exchange connects as ccxt set it up to. A bot's own session may choose a source address."""
    if (session := exchange.session) is None:
        return True
    if not exchange.synchronous:
        return bool(exchange.tcp_connector is not None and session.connector is exchange.tcp_connector)
    if type(session).__module__ != "requests.sessions":
        return False
    adapter = session.get_adapter(url)
    is_stock = type(adapter).__module__ == "requests.adapters"
    return is_stock and "source_address" not in adapter.poolmanager.connection_pool_kw
