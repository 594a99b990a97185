"""Finds an order through ccxt. Only the venue's raw replies can say that it is absent."""

import asyncio
import time
from dataclasses import dataclass

from ..._runtime.steps import Either, Steps, run, run_async
from .. import internals
from ..trace import Tap, Trace
from .dialects import CcxtOrder, Dialect, Search, Sought


@dataclass(frozen=True)
class Absent:
    venue_time: float | None


@dataclass(frozen=True)
class Failed:
    error: Exception | None
    last: Trace | None


def look_up(
    dialect: Dialect, order: Sought, max_wait: float, deadline: float | None = None
) -> Steps[CcxtOrder | Absent | Failed]:
    """With a `deadline`, by `time.monotonic`, it is over by then even if the venue hangs."""
    failure, times = None, []
    for search in dialect.searches(order):
        error = None
        time_left = None if deadline is None else deadline - time.monotonic()
        if time_left is not None and time_left <= 0:
            return Failed(TimeoutError("the look-up ran out of time"), None)
        with Tap(
            dialect.exchange, min(max_wait, time_left or max_wait), deadline=deadline
        ).listening() as tap:
            try:
                for found in (yield from _within(time_left, search)):
                    if _is_it(found, order):
                        return found
            except Exception as raised:
                error = raised
        last = tap.traces[-1] if tap.traces else None
        is_there = last is not None and dialect.is_its_place(order.params, last.request.url)
        if last is None or not is_there or not _shows_nothing(last, order, error):
            # With no file, a search that is turned down may be one that the exchange lacks.
            errors = internals.errors()
            is_late = isinstance(error, TimeoutError | asyncio.TimeoutError)
            may_pass = is_late or isinstance(error, errors.OperationFailed | errors.AuthenticationError)
            failure = Failed(error, last) if dialect.has_file or may_pass else failure
        elif last.venue_time is not None:
            times.append(last.venue_time)
    return failure or Absent(min(times, default=None))


def _within(seconds: float | None, search: Search) -> Steps[list[CcxtOrder]]:
    """A sync search cannot be cancelled, so its tap shortens each wait instead."""
    if seconds is None:
        return (yield from search())
    found: list[CcxtOrder] = yield Either(
        lambda: run(search()), lambda: asyncio.wait_for(run_async(search()), seconds)
    )
    return found


def _is_it(found: CcxtOrder, order: Sought) -> bool:
    # Some exchanges put a prefix of their own before a client id.
    has_client_id = str(found.get("clientOrderId") or "").endswith(order.client_id)
    return has_client_id or (order.order_id is not None and found.get("id") == order.order_id)


def _shows_nothing(reply: Trace, order: Sought, error: Exception | None) -> bool:
    is_by_order_id = order.order_id is not None and order.order_id in reply.sent
    if not (reply.call.asks or is_by_order_id or reply.request.api == ("history",)):
        return False
    if reply.verdict() != "ok":
        return reply.verdict() == "not_found"
    # ccxt raises for an empty list here and there. If the id is in the reply, it has only failed to read it.
    is_harmless = error is None or type(error).__name__ == "OrderNotFound"
    return is_harmless and order.client_id not in reply.body
