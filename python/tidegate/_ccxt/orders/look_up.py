"""Finds an order through ccxt. Only the venue's raw replies can prove that the order is absent."""

import asyncio
import functools
import time
from dataclasses import dataclass
from typing import Any

from ..._native import Venues
from ..._runtime.steps import Either, Steps, run, run_async
from .. import internals
from ..trace import RequestRecorder, Trace
from .dialects import CcxtOrder, Dialect, OrderQuery, Search, info_of

# Stands for whichever route was asked for an order by the venue's own id.
_BY_ORDER_ID = "by order id"
# The fields that a stop takes from the order that it became.
_PROGRESS = ("status", "filled", "remaining", "average", "cost", "lastTradeTimestamp")


@dataclass(frozen=True)
class Found:
    order: CcxtOrder
    venue_time: float | None


@dataclass(frozen=True)
class Absent:
    venue_time: float | None


@dataclass(frozen=True)
class Failed:
    error: Exception | None
    last: Trace | None


def look_up(
    dialect: Dialect, order: OrderQuery, max_wait: float, deadline: float | None = None
) -> Steps[CcxtOrder | Absent | Failed]:
    """`find`, for a caller that does not need the venue's time."""
    result = yield from find(dialect, order, max_wait, deadline)
    return result.order if isinstance(result, Found) else result


def find(
    dialect: Dialect, order: OrderQuery, max_wait: float, deadline: float | None = None
) -> Steps[Found | Absent | Failed]:
    """Makes each search. It ends by `deadline`, a `time.monotonic` value, even if the venue hangs."""
    rules, failure = dialect.rules, None
    missed: list[str] = []
    times: list[float] = []
    for search in dialect.searches(order):
        orders, error, last = yield from ask(dialect.exchange, search, max_wait, deadline)
        for found in orders:
            if _is_it(dialect, found, order):
                found = yield from _completed(dialect, found, order, max_wait, deadline)
                return Found(found, last.venue_time if last else None)
        if last is None and deadline is not None and deadline <= time.monotonic():
            return Failed(error, None)
        if last is not None and (route := _missed_route(dialect, last, order, error)) is not None:
            missed.append(route)
            times += [] if last.venue_time is None else [last.venue_time]
        # If no file names the searches, the exchange may lack one, so only a transient error is a failure.
        elif rules.searches or _is_transient(error):
            failure = Failed(error, last)
    # The searches that a file names are known to cover `found_at`. ccxt's default ones may not.
    is_covered = rules.searches or _BY_ORDER_ID in missed or any({*r} <= {*missed} for r in rules.found_at)
    if failure is None and rules.describes_orders and not is_covered:
        return Failed(LookupError("ccxt's searches did not get an answer from each `found_at` route"), None)
    return failure or Absent(min(times, default=None))


def ask(
    exchange: Any, search: Search, max_wait: float, deadline: float | None
) -> Steps[tuple[list[CcxtOrder], Exception | None, Trace | None]]:
    """Makes one search. Returns the orders that it found, its error and its last request."""
    time_left = None if deadline is None else deadline - time.monotonic()
    if time_left is not None and time_left <= 0:
        return [], TimeoutError("the look-up ran out of time"), None
    recorder = RequestRecorder(exchange, min(max_wait, time_left or max_wait), deadline=deadline)
    with recorder.recording():
        try:
            orders, error = (yield from _within(time_left, search)), None
        except Exception as raised:
            orders, error = [], raised
    return orders, error, recorder.traces[-1] if recorder.traces else None


def _completed(
    dialect: Dialect, found: CcxtOrder, order: OrderQuery, max_wait: float, deadline: float | None
) -> Steps[CcxtOrder]:
    """Adds a client id that ccxt left out, and a stop's progress. ccxt calls it closed before it fills."""
    if not order.is_conditional:
        return found | {"clientOrderId": found.get("clientOrderId") or order.client_id}
    found = found | {"clientOrderId": order.client_id}
    if (order_id := dialect.triggered_order_id(found)) is None:
        # The venue has a field for the order that the stop became, and has not filled it in yet.
        is_triggering = found.get("status") == "closed" and dialect.awaits_triggered_order(found)
        return found | {"status": None} if is_triggering else found
    search = functools.partial(dialect.search, order.as_ordinary(order_id), "fetch_order")
    orders, _, _ = yield from ask(dialect.exchange, search, max_wait, deadline)
    triggered = orders[0] if orders else {}
    return found | {name: triggered.get(name) for name in _PROGRESS}


def _is_transient(error: Exception | None) -> bool:
    errors = internals.errors()
    return isinstance(
        error, TimeoutError | asyncio.TimeoutError | errors.OperationFailed | errors.AuthenticationError
    )


def _within(seconds: float | None, search: Search) -> Steps[list[CcxtOrder]]:
    """Runs a search with a time limit. A sync search cannot be cancelled, so each wait is shortened."""
    if seconds is None:
        return (yield from search())
    found: list[CcxtOrder] = yield Either(
        lambda: run(search()), lambda: asyncio.wait_for(run_async(search()), seconds)
    )
    return found


def _is_it(dialect: Dialect, found: CcxtOrder, order: OrderQuery) -> bool:
    # Some exchanges put a prefix of their own before a client id, and some turn it into lower case.
    reported = str(found.get("clientOrderId") or "")
    has_client_id = reported.endswith(order.client_id) or Venues.is_same_id(reported, order.client_id)
    # ccxt does not read a stop's client id from every field that can have it.
    has_client_id |= order.client_id in map(info_of(found).get, dialect.rules.client_id_fields)
    return has_client_id or (order.order_id is not None and found.get("id") == order.order_id)


def _missed_route(dialect: Dialect, reply: Trace, order: OrderQuery, error: Exception | None) -> str | None:
    """The look-up route that was asked, if its reply shows that the order is not there."""
    is_by_order_id = order.order_id is not None and order.order_id in reply.sent
    route = _BY_ORDER_ID if is_by_order_id else dialect.look_up_route(reply.request)
    # ccxt raises `OrderNotFound` for some empty lists. Any other error may have cut the search short.
    is_complete = reply.verdict() != "ok" or error is None or type(error).__name__ == "OrderNotFound"
    is_there = dialect.url_fits_params(order.params, reply.request.url)
    is_absent = (
        is_complete and is_there and Venues.shows_no_order(reply.verdict(), reply.body, order.client_id)
    )
    return route if is_absent else None
