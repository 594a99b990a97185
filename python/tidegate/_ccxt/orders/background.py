"""Searches in the background for the orders in doubt of every account that this process has the keys of.

The doubts come from the journal, so they may be another process's, or from before a restart. Each search is
made on a twin of the bot's exchange, under a bot name of its own and at the lowest priority. The order watch
reads its replies as it does any other bot's, so an order that is found becomes an orphan, and is logged.

The same thread reads an account's quota from the venue, so that no order waits for that.
"""

import asyncio
import contextvars
import json
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from ... import _native
from ..._runtime import steps
from ..._runtime.process import PerProcess, log
from .. import internals
from ..quirks import dialect_of
from ..routing import Router
from ..trace import RequestRecorder
from .dialects import OrderQuery
from .look_up import Absent, look_up
from .search import is_running_for, seconds_since_unanswered
from .twin import LoadedMarkets, twin_of

_POLL_SECONDS = 1.0
# A bot may still be setting an exchange's URLs and proxy, until its first signed call or for this long.
_SET_UP_SECONDS = 2.0
# An exchange is kept alive for at least this long after a lost reply, by when the doubt is in the journal.
_KEPT_SECONDS = 10.0
# When the bot's own look-ups have just failed, the venue is in trouble and the bot may be about to leave its
# position. A search that drew a refusal then would pause the route that the bot needs.
_QUIET_AFTER_TROUBLE = 5.0
_LONGEST_WAIT_FOR_BUDGET = 10.0
_LONGEST_SEARCH = 30.0
# No search begins later than this into a poll, so that slow searches do not delay the report of an orphan.
_LONGEST_POLL = 5.0
# ccxt's `close` sleeps for 250 ms at its end, and a search on the event loop must be over by then.
_CHECK_FOR_CLOSE = 0.05


def hint_for(exchange: Any, order: OrderQuery) -> str:
    """What the journal keeps so that the order can be found again. Other params may be secret."""
    params = replace(order, is_conditional=False).routing()
    hint = {
        # The bot may have given the venue's name for the market, whose meaning depends on ccxt's options.
        "symbol": _unified_symbol(exchange, order.symbol),
        "amount": order.amount,
        "params": params,
        "is_conditional": order.is_conditional,
    }
    return json.dumps(hint, default=str)


def _unified_symbol(exchange: Any, symbol: str) -> str:
    try:
        return str(exchange.market(symbol)["symbol"])
    except internals.errors().BaseError:
        return symbol


@dataclass
class _Followed:
    """What the thread keeps for one exchange. It refers to the exchange only while that has doubts."""

    ready_at: float
    # The exchange itself, so that it outlives a bot that makes a new one for each call.
    kept: Any = None
    kept_until: float = 0.0
    markets: LoadedMarkets = field(default_factory=LoadedMarkets)
    # The keys of the doubts that this exchange cannot find, since it has another host or lacks the market.
    out_of_reach: set[str] = field(default_factory=set)
    # False while a search is on the exchange's event loop, which may have stopped in the middle of it.
    is_idle: bool = True


class _Searcher:
    def __init__(self) -> None:
        self._followed: weakref.WeakKeyDictionary[Any, _Followed] = weakref.WeakKeyDictionary()
        # Reentrant, since a signal handler may cancel orders while its thread holds the lock.
        self._lock = threading.RLock()
        self._has_thread = False

    def follow(self, exchange: Any, ready_at: float) -> _Followed:
        with self._lock:
            if (followed := self._followed.get(exchange)) is None:
                followed = self._followed[exchange] = _Followed(ready_at)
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

    def keep(self, exchange: Any) -> None:
        with self._lock:
            # One exchange is enough for an account. A bot may make a new one for each try during an outage.
            for state in list(self._followed.values()):
                if (kept := state.kept) is not None and _identity(kept) == _identity(exchange):
                    state.kept = None
            state = self.follow(exchange, 0.0)
            state.kept_until, state.kept = time.monotonic() + _KEPT_SECONDS, exchange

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
        # A search on an event loop stalls if the bot stops that loop, so sync exchanges come first. Then come
        # those that the bot has used, whose settings are known to be complete.
        followed.sort(key=lambda each: (internals.is_async(type(each[0])), each[1].ready_at))
        poll = _Poll(time.monotonic() + _LONGEST_POLL)
        for exchange, state in followed:
            try:
                poll.attend(exchange, state)
                _ask_for_figures(exchange, state)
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
    _searcher.get().keep(exchange)


def _router_of(exchange: Any) -> Router | None:
    hook = vars(exchange).get(internals.HOOK_ATTRIBUTE)
    return None if hook is None else hook.settings.router


def _identity(exchange: Any) -> object:
    return type(exchange), internals.credential_of(exchange), _router_of(exchange)


@dataclass
class _Poll:
    """One pass over the exchanges. It reads each journal once, and gives each doubt to one exchange."""

    ends_at: float
    doubts: dict[Router, list[_native.Doubt]] = field(default_factory=dict)
    assigned: set[tuple[Router, str]] = field(default_factory=set)

    def attend(self, exchange: Any, state: _Followed) -> None:
        """Reports the orphans of the exchange's account, and makes the searches that are due."""
        if (router := _router_of(exchange)) is None:
            state.kept = None
            return
        watch, rules = router.watch.get(), router.rules_of(exchange)
        if router not in self.doubts:
            # If the journal fails, the other exchanges do not try it again in this pass.
            self.doubts[router] = []
            self.doubts[router] = watch.refresh()
        own = _in_account_of(exchange, router, self.doubts[router])
        for doubt in own:
            if notice := watch.take_orphan_notice(doubt):
                log.error("%s", notice)
        state.out_of_reach &= {doubt.key for doubt in own}
        if not own and state.kept_until < time.monotonic():
            state.kept, state.markets = None, LoadedMarkets()
        if not rules.is_watched or time.monotonic() < state.ready_at:
            return
        if seconds_since_unanswered(exchange) < _QUIET_AFTER_TROUBLE:
            self.assigned.update((router, doubt.key) for doubt in own)
        for doubt in own:
            if doubt.key in state.out_of_reach or (router, doubt.key) in self.assigned:
                continue
            if not (state.is_idle and _can_call(exchange) and time.monotonic() < self.ends_at):
                return
            self.assigned.add((router, doubt.key))
            # A gateway cannot note in the journal that the bot's call is still searching.
            if not is_running_for(doubt.client_id) and watch.claim_search(doubt, rules.costly_searches):
                _run_on_a_twin(exchange, state, router, doubt)


def _in_account_of(exchange: Any, router: Router, doubts: list[_native.Doubt]) -> list[_native.Doubt]:
    if not doubts:
        return []
    dialect = dialect_of(exchange, router)

    def is_own(doubt: _native.Doubt) -> bool:
        key = dialect.account(json.loads(doubt.search_hint)["params"] if doubt.search_hint else {})
        accounts = (router.venues.account_of(venue, key) for venue in dialect.rules.venues if key)
        return (doubt.ledger.partition("@")[0], doubt.account) in accounts

    return list(filter(is_own, doubts))


def _can_call(exchange: Any) -> bool:
    """An async exchange can be used only while its own event loop runs, and until the bot closes it."""
    if not internals.is_async(type(exchange)):
        return True
    loop = exchange.asyncio_loop
    return exchange.session is not None and loop is not None and loop.is_running()


def _run_on_a_twin(exchange: Any, state: _Followed, router: Router, doubt: _native.Doubt) -> None:
    def search() -> steps.Steps[None]:
        try:
            with twin_of(exchange) as twin:
                # The bot may have closed the exchange, or given it another account's keys, since the poll.
                if _can_call(twin) and _in_account_of(twin, router, [doubt]):
                    yield from _search(twin, state, router, doubt)
        except Exception as error:
            log.debug("%s: the search for order %s failed: %r", exchange.id, doubt.client_id, error)

    _run(exchange, state, search)


def _ask_for_figures(exchange: Any, state: _Followed) -> None:
    """Makes the call whose reply tells the limiter how much of a quota is left, if that is due."""
    hook = vars(exchange).get(internals.HOOK_ATTRIBUTE)
    due = hook and state.is_idle and _can_call(exchange) and hook.extension.due_report()
    if not due:
        return
    method, params = due

    def ask() -> steps.Steps[None]:
        try:
            with twin_of(exchange) as twin, RequestRecorder(twin, _LONGEST_WAIT_FOR_BUDGET).recording():
                if _can_call(twin):
                    yield getattr(twin, method)(params)
        except Exception as error:
            log.debug("%s: its quota could not be read: %r", exchange.id, error)

    _run(exchange, state, ask)


def _run(exchange: Any, state: _Followed, work: Callable[[], steps.Steps[None]]) -> None:
    if internals.is_async(type(exchange)):
        _run_on_its_loop(exchange, state, work)
    else:
        steps.run(work())


def _run_on_its_loop(exchange: Any, state: _Followed, search: Callable[[], steps.Steps[None]]) -> None:
    """Waits for the search for as long as the event loop runs. Closing the exchange cancels the search."""
    loop, done = exchange.asyncio_loop, threading.Event()

    def start() -> None:
        # The coroutine is made on the loop, so none is left unawaited if that never runs again.
        task = loop.create_task(steps.run_async(search()), name="tidegate-search")
        task.add_done_callback(end)
        cancel_once_closed(task)

    def cancel_once_closed(task: asyncio.Task[None]) -> None:
        if exchange.session is None:
            task.cancel()
        elif not task.done():
            loop.call_later(_CHECK_FOR_CLOSE, cancel_once_closed, task)

    def end(_: object) -> None:
        state.is_idle = True
        done.set()

    state.is_idle = False
    loop.call_soon_threadsafe(start)
    deadline = time.monotonic() + _LONGEST_SEARCH
    while _can_call(exchange) and time.monotonic() < deadline and not done.wait(_POLL_SECONDS):
        pass


def _search(twin: Any, state: _Followed, router: Router, doubt: _native.Doubt) -> steps.Steps[None]:
    yield from state.markets.give_to(twin)
    dialect, began = dialect_of(twin, router), time.monotonic()
    result = None
    with RequestRecorder(twin).recording() as recorder:
        for query in _queries(twin, router, doubt):
            result = yield from look_up(dialect, query, _LONGEST_WAIT_FOR_BUDGET, began + _LONGEST_SEARCH)
            if isinstance(result, dict):
                return
    # Only a gateway knows which ledger its calls go to, and it reads their replies itself.
    ledgers = {trace.limiter.ledger() if trace.dispatch else None for trace in recorder.traces}
    if result is None or (ledgers and not ledgers & {doubt.ledger, None}):
        state.out_of_reach.add(doubt.key)
    elif isinstance(result, Absent) and doubt.search_hint and doubt.ledger in ledgers:
        router.watch.get().search_missed(doubt, time.monotonic() - began, result.venue_time)


def _queries(twin: Any, router: Router, doubt: _native.Doubt) -> Iterator[OrderQuery]:
    """An order from a gateway, a socket or a raw call has no hint, so each market of its name is tried."""
    client_id, sent = str(doubt.client_id), internals.on_venues_clock(twin, doubt.sent_at)
    if doubt.search_hint is not None:
        hint = json.loads(doubt.search_hint)
        if hint["symbol"] in twin.markets:
            yield OrderQuery(client_id=client_id, sent_at=sent, **hint | {"amount": Decimal(hint["amount"])})
        return
    dialect = dialect_of(twin, router)
    params, is_conditional = (
        dialect.implied_routing({}, doubt.route),
        dialect.is_conditional(doubt.route, "", {}),
    )
    for market in twin.markets.values():
        if doubt.instrument in {str(market.get(name)).upper() for name in ("id", "altname", "symbol")}:
            yield OrderQuery(market["symbol"], client_id, sent, Decimal(0), params, None, is_conditional)
