"""Searches in the background for the orders in doubt of every account that this process has the keys of.

The doubts come from the journal, so they may be another process's, or from before a restart. Each search is
made on a copy of the bot's exchange, under a bot name of its own and at the lowest priority. The order watch
reads its replies as it does any other bot's, so an order that is found becomes an orphan, and is logged.
"""

import asyncio
import contextvars
import copy
import json
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from ... import _native
from ..._runtime import steps
from ..._runtime.process import PerProcess, log
from .. import internals
from ..quirks import dialect_of
from ..routing import SEARCH_BOT, Router
from ..trace import RequestRecorder
from .dialects import OrderQuery
from .look_up import Absent, look_up

_POLL_SECONDS = 1.0
# A bot may still be setting an exchange's URLs and proxy, until its first signed call or for this long.
_SET_UP_SECONDS = 2.0
# An exchange is kept alive for at least this long after a lost reply, by when the doubt is in the journal.
_KEPT_SECONDS = 10.0
_LONGEST_WAIT_FOR_BUDGET = 10.0
_LONGEST_SEARCH = 30.0


def hint_for(order: OrderQuery) -> str:
    """What the journal keeps so that the order can be found again. Other params may be secret."""
    params = replace(order, is_conditional=False).routing()
    hint = {
        "symbol": order.symbol,
        "amount": order.amount,
        "params": params,
        "is_conditional": order.is_conditional,
    }
    return json.dumps(hint, default=str)


@dataclass
class _Followed:
    """What the thread keeps for one exchange. It refers to the exchange only while that has doubts."""

    ready_at: float
    # The exchange itself, so that it outlives a bot that makes a new one for each call.
    kept: Any = None
    kept_until: float = 0.0
    # A copy that has had to load the markets by itself.
    twin: Any = None
    # The doubts that were sent to another host than this exchange's.
    elsewhere: set[str] = field(default_factory=set)


class _Searcher:
    def __init__(self) -> None:
        self._followed: weakref.WeakKeyDictionary[Any, _Followed] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()
        self._has_thread = False

    def follow(self, exchange: Any, ready_at: float) -> _Followed:
        with self._lock:
            followed = self._followed.setdefault(exchange, _Followed(ready_at))
            followed.ready_at = min(followed.ready_at, ready_at)
            if not self._has_thread:
                # In an empty context, so that the thread inherits none of the bot's call in progress.
                run = contextvars.Context().run
                thread = threading.Thread(target=run, args=(self._run,), name="tidegate-search", daemon=True)
                try:
                    thread.start()
                    self._has_thread = True
                except RuntimeError:
                    # Python is exiting, or can start no more threads. The next process will search.
                    pass
        return followed

    def forget_all(self) -> None:
        with self._lock:
            self._followed.clear()

    def _run(self) -> None:
        while self._poll():
            time.sleep(_POLL_SECONDS)

    def _poll(self) -> bool:
        """Returns whether any exchange is left."""
        with self._lock:
            followed = list(self._followed.items())
            self._has_thread = bool(followed)
        by_router: dict[Router, list[_native.Doubt]] = {}
        for exchange, state in followed:
            try:
                if (hook := vars(exchange).get(internals.HOOK_ATTRIBUTE)) is not None:
                    router = hook.settings.router
                    if router not in by_router:
                        by_router[router] = []
                        by_router[router] = router.watch.get().refresh()
                    _attend(exchange, state, router, by_router[router])
            except Exception as error:
                # A journal that fails is reported when an order needs it.
                log.debug("%s: the orders in doubt cannot be read: %r", exchange.id, error)
        return bool(followed)


_searcher = PerProcess(_Searcher)


def follow(exchange: Any, *, is_in_use: bool) -> None:
    """Searches for the account's orders in doubt from now on, for as long as the exchange lives."""
    _searcher.get().follow(exchange, 0.0 if is_in_use else time.monotonic() + _SET_UP_SECONDS)


def keep(exchange: Any) -> None:
    """Keeps the exchange alive until its account has no order in doubt and no orphan."""
    followed = _searcher.get().follow(exchange, 0.0)
    followed.kept, followed.kept_until = exchange, time.monotonic() + _KEPT_SECONDS


def _attend(exchange: Any, state: _Followed, router: Router, doubts: list[_native.Doubt]) -> None:
    """Reports the orphans of the exchange's account, and makes the searches that are due."""
    key, watch = internals.credential_of(exchange), router.watch.get()
    rules = router.rules_of(exchange) if doubts and key else None
    accounts = {router.venues.account_of(venue, str(key)) for venue in rules.venues} if rules else set()
    own = [doubt for doubt in doubts if (doubt.ledger.partition("@")[0], doubt.account) in accounts]
    for doubt in own:
        if notice := watch.take_orphan_notice(doubt):
            log.error("%s", notice)
    if not own and state.kept_until < time.monotonic():
        state.kept, state.twin, state.elsewhere = None, None, set()
    if not (rules and rules.is_watched and state.ready_at <= time.monotonic() and _can_call(exchange)):
        return
    for doubt in own:
        if doubt.key not in state.elsewhere and watch.claim_search(doubt, rules.costly_searches):
            _run_on_a_twin(exchange, state, router, doubt)


def _can_call(exchange: Any) -> bool:
    """An async exchange can be used only on its own event loop, and only until the bot closes it."""
    if not internals.is_async(type(exchange)):
        return True
    loop = exchange.asyncio_loop
    return exchange.session is not None and loop is not None and not loop.is_closed()


def _run_on_a_twin(exchange: Any, state: _Followed, router: Router, doubt: _native.Doubt) -> None:
    """The twin shares the exchange's connections, but not its `last_response_headers` and the like."""
    twin = state.twin if exchange.markets is None and state.twin is not None else copy.copy(exchange)
    state.twin = twin if exchange.markets is None else None
    hook = vars(twin)[internals.HOOK_ATTRIBUTE]
    hook.settings = replace(hook.settings, bot=SEARCH_BOT, gateway=None)
    twin.options, twin.enableRateLimit = dict(twin.options), False
    # ccxt closes these when an exchange is collected, so the twin has them only while it works.
    shared = [name for name in ("session", "socks_proxy_sessions") if hasattr(exchange, name)]

    def search() -> steps.Steps[None]:
        vars(twin).update({name: getattr(exchange, name) for name in shared})
        try:
            if _can_call(twin):
                yield from _search(twin, state, router, doubt)
        except Exception as error:
            log.debug("%s: the search for order %s failed: %r", exchange.id, doubt.client_id, error)
        finally:
            vars(twin).update(dict.fromkeys(shared))

    vars(twin).update(dict.fromkeys(shared))
    if not internals.is_async(type(exchange)):
        steps.run(search())
        return
    # The coroutine is made on the loop, so none is left unawaited if that never runs again.
    done = threading.Event()

    def start() -> None:
        asyncio.ensure_future(steps.run_async(search())).add_done_callback(lambda _: done.set())

    exchange.asyncio_loop.call_soon_threadsafe(start)
    deadline = time.monotonic() + _LONGEST_SEARCH
    while _can_call(exchange) and time.monotonic() < deadline and not done.wait(_POLL_SECONDS):
        pass


def _search(twin: Any, state: _Followed, router: Router, doubt: _native.Doubt) -> steps.Steps[None]:
    yield twin.load_markets()
    dialect, began = dialect_of(twin, router), time.monotonic()
    result = None
    with RequestRecorder(twin).recording() as recorder:
        for query in _queries(twin, router, doubt):
            result = yield from look_up(dialect, query, _LONGEST_WAIT_FOR_BUDGET, began + _LONGEST_SEARCH)
            if isinstance(result, dict):
                return
    # Only a gateway knows which ledger its calls go to, and it reads their replies itself.
    ledgers = {trace.limiter.ledger() if trace.dispatch else None for trace in recorder.traces}
    if doubt.ledger in ledgers and doubt.search_hint and isinstance(result, Absent):
        router.watch.get().search_missed(doubt, time.monotonic() - began, result.venue_time)
    elif ledgers and not ledgers & {doubt.ledger, None}:
        state.elsewhere.add(doubt.key)


def _queries(twin: Any, router: Router, doubt: _native.Doubt) -> Iterator[OrderQuery]:
    """An order from a gateway, a socket or a raw call has no hint, so each market of its name is tried."""
    client_id, sent = str(doubt.client_id), internals.on_venues_clock(twin, doubt.sent_at)
    if doubt.search_hint is not None:
        hint = json.loads(doubt.search_hint)
        yield OrderQuery(client_id=client_id, sent_at=sent, **hint | {"amount": Decimal(hint["amount"])})
        return
    is_conditional = dialect_of(twin, router).is_conditional(doubt.route, "", {})
    for market in twin.markets.values():
        if doubt.instrument in {str(market.get(name)).upper() for name in ("id", "altname", "symbol")}:
            yield OrderQuery(market["symbol"], client_id, sent, Decimal(0), is_conditional=is_conditional)
