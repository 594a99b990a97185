"""The search for orders whose reply was lost, while their bot is still waiting in its call."""

import collections
import math
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

from ... import _native
from ..._runtime.dispatch import wait
from ..._runtime.process import log
from ..._runtime.steps import Steps, calling, sleep
from .. import internals
from .arguments import params_of
from .dialects import CcxtOrder, Dialect, OrderQuery
from .look_up import Absent, Failed, ask, look_up

_LONGEST_WAIT_FOR_BUDGET = 2.0
# Failed tries at an exit count as one run of failures if they are at most this far apart.
_RUN_LASTS = 60.0
# An order that is older than its request by more than this is from an earlier use of its client id.
_CLOCK_SLACK = 10.0
# The time for checking whether an amendment has taken effect. It may be moving a stop.
_AMENDMENT_CHECK = 0.85

# Recently used client ids. They are not searched for again, since that could find the earlier order.
_ids_placed: collections.deque[str] = collections.deque(maxlen=10_000)
_ids_lost: collections.deque[str] = collections.deque(maxlen=1_000)
# The client ids that a costly search has missed. A held copy does not repeat that search.
_ids_missed: collections.deque[str] = collections.deque(maxlen=1_000)
_ids_being_searched: set[str] = set()
# For each exchange and symbol, when an exit last failed, unless an order has gone through since.
_last_failures: weakref.WeakKeyDictionary[Any, dict[str, float]] = weakref.WeakKeyDictionary()
# For each exchange, when a search within a call last got no answer.
_unanswered_at: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
# For each exchange, the symbols and sides that only opened a position when that was last read, and on which
# the bot has sent no order of the other side since.
_opening_sides: weakref.WeakKeyDictionary[Any, set[tuple[str, str]]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Wanted:
    """An order to find, and the side that it must have."""

    query: OrderQuery
    side: str
    is_market: bool

    @classmethod
    def of(
        cls, dialect: Dialect, order: Mapping[str, Any], route: str, client_id: str, sent: float
    ) -> "Wanted":
        params, amount = params_of(order), _amount_of(order)
        params = {**params, **dialect.implied_routing(params, route)}
        is_conditional = dialect.is_conditional(route, str(order.get("type")), params)
        sent = internals.on_venues_clock(dialect.exchange, sent)
        query = OrderQuery(str(order.get("symbol")), client_id, sent, amount, params, None, is_conditional)
        return cls(
            query, str(order.get("side")).lower(), order.get("type") == "market" and not is_conditional
        )

    def look_up(self, dialect: Dialect, deadline: float) -> Steps[CcxtOrder | Absent | Failed]:
        query = self.query
        found = yield from look_up(dialect, query, _LONGEST_WAIT_FOR_BUDGET, deadline)
        if isinstance(found, Absent) and dialect.rules.costly_searches:
            _ids_missed.append(query.client_id)
        if not isinstance(found, dict):
            return found
        return found if self.accepts(dialect.exchange, found) else Absent(None)

    def accepts(self, exchange: Any, found: CcxtOrder) -> bool:
        """Whether an order with the wanted client id is the lost one, and not an earlier use of that id."""
        query = self.query
        is_older = bool(found.get("timestamp")) and found["timestamp"] / 1000 < query.sent_at - _CLOCK_SLACK
        if is_older or found.get("side") not in (None, self.side):
            return False
        log.warning("%s: order %s got no clear reply, but was found", exchange.id, query.client_id)
        return True


def _amount_of(order: Mapping[str, Any]) -> Decimal:
    """ccxt ignores the amount if the params give a cost or close a position, so it can be anything."""
    try:
        return Decimal(str(order.get("amount")))
    except InvalidOperation:
        return Decimal(0)


def is_running_for(client_id: str | None) -> bool:
    """Whether a call in this process is searching for an order with this client id."""
    return client_id in _ids_being_searched


def seconds_since_unanswered(exchange: Any) -> float:
    return time.monotonic() - _unanswered_at.get(exchange, -math.inf)


def note_sending(exchange: Any, orders: Iterable[Mapping[str, Any]]) -> None:
    if opening := _opening_sides.get(exchange):
        for order in orders:
            other_side = "sell" if str(order.get("side")).lower() == "buy" else "buy"
            opening.discard((str(order.get("symbol")), other_side))


def note_placed(exchange: Any, client_ids: Iterable[str | None], symbols: Iterable[str]) -> None:
    _ids_placed.extend(filter(None, client_ids))
    for symbol in symbols:
        _last_failures.get(exchange, {}).pop(symbol, None)


def is_worth_finding_for_a_copy(client_id: str) -> bool:
    return client_id not in _ids_placed.copy() and client_id not in _ids_missed.copy()


def is_first_use(client_id: str) -> bool:
    return client_id not in _ids_placed.copy() and client_id not in _ids_lost.copy()


@dataclass
class Search:
    """One search, for the orders of one request. They are keyed by their positions in it."""

    dialect: Dialect
    placement: _native.Placement
    missing: dict[int, Wanted]
    found: dict[int, CcxtOrder] = field(default_factory=dict)
    # Whether the orders can only open a position. `None` until the position has been read.
    _opens_a_position: bool | None = None
    _has_searched: bool = False

    def run(self) -> Steps[dict[int, CcxtOrder]]:
        """Returns the orders that were found, which the caller must give to the bot."""
        placement, is_costly = self.placement, self.dialect.rules.costly_searches
        client_ids = {wanted.query.client_id for wanted in self.missing.values()}
        _ids_lost.extend(client_ids)
        _ids_being_searched.update(client_ids)
        placement.set_searching(True)
        try:
            if placement.kind == "entry" or (yield from self._search_as_an_exit()):
                yield from self._rounds(placement.search_until_expiry(is_costly))
            yield from wait(placement.found(list(self.found)))
        finally:
            placement.set_searching(False)
            _ids_being_searched.difference_update(client_ids)
        return self.found

    def _search_as_an_exit(self) -> Steps[bool]:
        """Searches briefly. Returns whether an order is still missing that has turned out to be an entry."""
        placement, exchange = self.placement, self.dialect.exchange
        failures, now = _last_failures.setdefault(exchange, {}), time.monotonic()
        symbol = next(iter(self.missing.values())).query.symbol
        has_just_failed = symbol in failures and now < failures[symbol] + _RUN_LASTS
        failures[symbol] = now
        yield from self._rounds(placement.search_briefly(self.dialect.rules.costly_searches, has_just_failed))

        # On one-way futures the request does not show whether it is an entry, but the position does.
        markets = [(exchange.markets or {}).get(each.query.symbol) or {} for each in self.missing.values()]
        if placement.kind == "possible_exit" and all(market.get("contract") for market in markets):
            # A bot that may be leaving its position is kept waiting only once in a run of failures.
            must_hurry = has_just_failed and not self._sides() <= _opening_sides.get(exchange, set())
            yield from self._rounds(placement.search_until_hold_ends(must_hurry), self._read_positions)
        if self._opens_a_position:
            failures.pop(symbol, None)
        return bool(self._opens_a_position)

    def _rounds(
        self, plan: _native.SearchPlan, is_over: Callable[[float], Steps[bool]] | None = None
    ) -> Steps[None]:
        was_answered = True
        while self.missing and (planned := plan.next_round(was_answered)) is not None:
            pause, time_limit = planned
            if pause:
                yield sleep(pause)
            deadline = time.monotonic() + time_limit
            if is_over is not None and (yield from is_over(deadline)):
                return
            search = self._read_lists if self.dialect.rules.costly_searches else self._look_up_each
            was_answered = yield from search(deadline)
            self._has_searched = True
            if not was_answered:
                _unanswered_at[self.dialect.exchange] = time.monotonic()

    def _look_up_each(self, deadline: float) -> Steps[bool]:
        """Returns whether every look-up got a clear answer."""
        was_answered = True
        for at, wanted in list(self.missing.items()):
            result = yield from wanted.look_up(self.dialect, deadline)
            if isinstance(result, dict):
                self.found[at] = result
                del self.missing[at]
            was_answered &= not isinstance(result, Failed)
        return was_answered

    def _read_lists(self, deadline: float) -> Steps[bool]:
        """A round where searches are costly. It must leave the bot the budget for the reads of an exit.

        The lists of open and closed orders show a whole batch at once. An entry gets a second round, so its
        first reads only the list in which it is likely to be.
        """
        exchange = self.dialect.exchange
        lists = [exchange.fetch_open_orders, exchange.fetch_closed_orders]
        if is_partial := self.placement.kind == "entry" and not self._has_searched:
            lists = lists[1:] if all(each.is_market for each in self.missing.values()) else lists[:1]
        for fetch in lists:
            if (listed := (yield from _read(exchange, deadline, fetch))) is None:
                return False
            by_client_id = {order.get("clientOrderId"): order for order in listed}
            for at, wanted in list(self.missing.items()):
                if (order := by_client_id.get(wanted.query.client_id)) and wanted.accepts(exchange, order):
                    self.found[at] = order
                    del self.missing[at]
            if not self.missing:
                break
        if not is_partial:
            _ids_missed.extend(wanted.query.client_id for wanted in self.missing.values())
        return True

    def _read_positions(self, deadline: float) -> Steps[bool]:
        """Finds out whether the orders can only open a position. Returns whether that is known."""
        exchange, sides = self.dialect.exchange, self._sides()
        if not exchange.has.get("fetchPositions"):
            return True
        symbols = sorted({symbol for symbol, _ in sides})
        query = next(iter(self.missing.values())).query
        positions = yield from _read(exchange, deadline, lambda: self.dialect.fetch_positions(symbols, query))
        if positions is None:
            return False
        held = {
            (position.get("symbol"), position.get("side"))
            for position in positions
            if position.get("contracts")
        }
        closes = {(symbol, "short" if side == "buy" else "long") for symbol, side in sides}
        self._opens_a_position = not held & closes
        opening = _opening_sides.setdefault(exchange, set())
        if self._opens_a_position:
            opening |= sides
        else:
            opening -= sides
        return True

    def _sides(self) -> set[tuple[str, str]]:
        return {(each.query.symbol, each.side) for each in self.missing.values()}


def find_amended(exchange: Any, edit: Mapping[str, Any]) -> Steps[CcxtOrder | None]:
    """The order, if it has the amount and the price that an amendment asked for.

    An amendment makes no new order and is safe to repeat, so it is checked only once, and is not journalled.
    """
    terms = {name: edit[name] for name in ("amount", "price") if edit.get(name) is not None}
    # Params can change what a list does not show, such as a stop's trigger.
    if not terms or params_of(edit):
        return None
    deadline = time.monotonic() + _AMENDMENT_CHECK
    listed = yield from _read(exchange, deadline, lambda: exchange.fetch_open_orders(edit.get("symbol")))
    for order in listed or ():
        if order["id"] == edit.get("id") and all(order.get(name) == float(terms[name]) for name in terms):
            return dict(order)
    return None


def _read(exchange: Any, deadline: float, call: Callable[[], Any]) -> Steps[list[Any] | None]:
    """A list that Tidegate reads for itself, or `None` if the read fails or is not over by `deadline`."""
    rows, error, last = yield from ask(
        exchange, lambda: calling(call, (), {}), _LONGEST_WAIT_FOR_BUDGET, deadline
    )
    # ccxt parses a garbled reply as an empty list, which would pass for "no position" or "no such order".
    return rows if error is None and last is not None and last.verdict() == "ok" else None
