"""Makes a twin of a bot's exchange: a copy with its keys and settings, for one search in the background.

A call changes an exchange's `last_response_headers`, options and connections, so it must not be the bot's.
"""

import contextlib
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..._runtime.steps import Steps
from .. import internals
from ..routing import SEARCH_BOT

_READS_ORDERS = re.compile(r"(?i)fetch.*orders?")
# These run on the bot's exchange. Nonces may come from a counter, and it is the bot that closes sessions.
_SHARED_METHODS = ("nonce", "incrementing_nonce", "get_socks_proxy_session")
_SESSIONS = ("session", "socks_proxy_sessions")


@dataclass
class LoadedMarkets:
    """What loading the markets has set on a twin. Later twins get it while the bot has not loaded its own."""

    attributes: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def give_to(self, twin: Any) -> Steps[None]:
        if twin.markets:
            return
        if self.attributes:
            vars(twin).update(self.attributes)
            twin.options.update(self.options)
            return
        attributes, options = dict(vars(twin)), dict(twin.options)
        yield twin.load_markets()
        self.options = _changes(options, twin.options)
        self.attributes = _changes(attributes, vars(twin))
        for name in _SESSIONS:
            self.attributes.pop(name, None)


def _changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in after.items() if before.get(name) is not value}


@contextlib.contextmanager
def twin_of(exchange: Any) -> Iterator[Any]:
    """The twin of an async exchange must be made and used on that exchange's event loop."""
    twin = copy.copy(exchange)
    with contextlib.ExitStack() as cleanup:
        # When an exchange is collected, ccxt closes it or warns that its sessions are open.
        cleanup.callback(vars(twin).update, dict.fromkeys(_SESSIONS), close=lambda: None)
        _hook_as_the_search(twin)
        vars(twin).update({name: getattr(exchange, name) for name in _SHARED_METHODS if hasattr(twin, name)})
        twin.options, twin.enableRateLimit = dict(twin.options), False
        if internals.is_async(type(twin)):
            # Cancelling a search that awaited the bot's own `load_markets` would cancel that too.
            twin.markets_loading, twin.reloading_markets, twin.own_session = None, False, False
        elif hasattr(twin.session, "adapters"):
            twin.session = _with_own_connections(twin.session, cleanup)
        yield twin


def _hook_as_the_search(twin: Any) -> None:
    attributes = vars(twin)
    hook = attributes[internals.HOOK_ATTRIBUTE]
    hook.remove_from(attributes)
    # A wrapper on the instance would call the bot's exchange, and the bot's look-up acknowledges an orphan.
    for name in [name for name in attributes if _READS_ORDERS.fullmatch(name) and hasattr(type(twin), name)]:
        del attributes[name]
    hook = type(hook)(twin, replace(hook.settings, bot=SEARCH_BOT, gateway=None))
    attributes[internals.HOOK_ATTRIBUTE] = hook
    hook.install()


def _with_own_connections(session: Any, cleanup: contextlib.ExitStack) -> Any:
    """A `requests` session with the same settings and empty connection pools.

    The bot's next order must find its connection free. And a connection that a search had left in the bot's
    pool would be shared by all the processes that the bot forks.
    """
    own = _clone(session)
    own.cookies, own.adapters = type(session.cookies)(), copy.copy(session.adapters)
    for prefix, adapter in list(own.adapters.items()):
        if hasattr(adapter, "poolmanager"):
            own.adapters[prefix] = fresh = _clone(adapter)
            fresh.proxy_manager, fresh.poolmanager = {}, _clone(adapter.poolmanager)
            fresh.poolmanager.pools = type(adapter.poolmanager.pools)(dispose_func=lambda pool: pool.close())
            cleanup.callback(fresh.close)
    return own


def _clone(value: Any) -> Any:
    """`copy.copy` would drop what the bot has added to a session or an adapter, such as a source address."""
    clone = object.__new__(type(value))
    vars(clone).update(vars(value))
    return clone
