"""Finds an order through ccxt. Only the venue's raw replies can prove that the order is absent."""

import asyncio
import time
from dataclasses import dataclass

from ..._native import Venues
from ..._runtime.steps import Either, Steps, run, run_async
from .. import internals
from ..trace import RequestRecorder, Trace
from .dialects import CcxtOrder, Dialect, OrderQuery, Search

# Stands for whichever route was asked for an order by the venue's own id.
_BY_ORDER_ID = "by order id"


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
    """Makes each search. It ends by `deadline`, a `time.monotonic` value, even if the venue hangs."""
    rules, failure = dialect.rules, None
    missed: list[str] = []
    times: list[float] = []
    for search in dialect.searches(order):
        error = None
        time_left = None if deadline is None else deadline - time.monotonic()
        if time_left is not None and time_left <= 0:
            return Failed(TimeoutError("the look-up ran out of time"), None)
        with RequestRecorder(
            dialect.exchange, min(max_wait, time_left or max_wait), deadline=deadline
        ).recording() as recorder:
            try:
                for found in (yield from _within(time_left, search)):
                    if _is_it(found, order):
                        return found
            except Exception as raised:
                error = raised
        last = recorder.traces[-1] if recorder.traces else None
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


def _is_it(found: CcxtOrder, order: OrderQuery) -> bool:
    # Some exchanges put a prefix of their own before a client id.
    has_client_id = str(found.get("clientOrderId") or "").endswith(order.client_id)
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
