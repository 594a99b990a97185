"""The hook's part in the order watch: it gives orders client ids, looks up lost ones, and waits out holds."""

import collections
import secrets
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ... import _native
from ..._runtime.process import log
from ..._runtime.steps import Steps, sleep
from .. import internals
from ..quirks import dialect_of
from ..routing import Router
from ..trace import Held, RequestRecorder, Trace, current_recorder
from .dialects import CcxtOrder, Dialect, OrderQuery
from .look_up import Absent, look_up

# The bot is waiting, so an order that is not found soon is left in doubt.
_PAUSE_BETWEEN_LOOK_UPS = 0.5
_LONGEST_WAIT_FOR_BUDGET = 2.0
# The time limit for finding an order that may be an exit. The docs promise at most one second.
_LONGEST_SEARCH = 0.85
# Failed tries at an exit count as one run of failures if they are at most this far apart.
_RUN_LASTS = 60.0
# A margin after a hold, which ends by the store's clock. That may be a little behind this process's.
_AFTER_A_HOLD = 0.02
_CREATE_ORDER_TAKES = ("symbol", "type", "side", "amount", "price", "params")

# Recently used client ids. They are not looked up again, since that could find the earlier order.
_ids_placed: collections.deque[str] = collections.deque(maxlen=10_000)
_ids_lost: collections.deque[str] = collections.deque(maxlen=1_000)
# The client ids that a costly search has missed. A held copy does not repeat that search.
_ids_missed: collections.deque[str] = collections.deque(maxlen=1_000)
# For each exchange and symbol, when an exit last failed, unless an order has gone through since.
_last_failures: weakref.WeakKeyDictionary[Any, dict[str, float]] = weakref.WeakKeyDictionary()


class _Found(Exception):
    """Carries an earlier order out of ccxt's `create_order`, in place of the copy that was held."""


def create_order(
    exchange: Any, router: Router, create: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Steps[Any]:
    """Wraps ccxt's `create_order`. An order whose reply is lost is looked up, and returned if found."""
    rules = router.rules_of(exchange)
    if not (rules.describes_orders and rules.is_watched) or current_recorder(exchange) is not None:
        return (yield create(*args, **kwargs))
    given = dict(zip(_CREATE_ORDER_TAKES, args, strict=False)) | kwargs
    params = dict(given.get("params") or {})
    id_params = ("clientOrderId", *rules.client_id_fields, *rules.no_client_id_with)
    if rules.add_client_id and not any(name in params for name in id_params):
        params["clientOrderId"] = f"tg{secrets.token_hex(8)}"
        args, kwargs = ((*args[:5], params), kwargs) if len(args) > 5 else (args, kwargs | {"params": params})

    dialect = dialect_of(exchange, router)
    search = _Search(dialect, str(given.get("symbol")), str(given.get("side")), given.get("amount"), params)
    sent_at, recorder = time.time(), RequestRecorder(exchange, find=search.once)
    try:
        with recorder.recording():
            placed = yield create(*args, **kwargs)
    except _Found as found:
        placed = found.args[0]
    except Exception:
        # ccxt's own retries may have followed the try whose reply was lost.
        lost = [trace for trace in recorder.traces if trace.call.places and trace.verdict() == "ambiguous"]
        if not lost or (placed := (yield from search.after_a_loss(lost[-1], sent_at))) is None:
            raise
    for trace in recorder.traces:
        _ids_placed.extend(filter(None, trace.call.client_ids))
    _last_failures.get(exchange, {}).pop(search.symbol, None)
    return placed


def past_any_hold(send: Callable[[], Steps[Any]]) -> Steps[Any]:
    """Sends a request. A held exit gives its permit back, waits, and is then signed and sent anew."""
    try:
        return (yield from send())
    except Held as held:
        trace, hold = held.args
    yield from _wait_out(trace, hold)
    return (yield from send())


def _wait_out(copy: Trace, hold: _native.Hold) -> Steps[None]:
    """Waits for a hold to end, and looks for the earlier order meanwhile. Raises `_Found` if it is found."""
    log.warning(
        "%s: an order is held for %.1f s, since an earlier one like it got no clear reply",
        *(copy.request.exchange.id, hold.wait),
    )
    end, pause = time.monotonic() + hold.wait + _AFTER_A_HOLD, _PAUSE_BETWEEN_LOOK_UPS
    find = copy.recorder and copy.recorder.find
    client_id = None if hold.client_id in _ids_placed.copy() else hold.client_id
    while time.monotonic() < end:
        found = None
        if find and client_id and client_id not in _ids_missed.copy():
            found = yield from find(copy, client_id, hold.sent_at, end)
        if found is not None and copy.watch is not None:
            copy.watch.found(hold)
            raise _Found(found)
        yield sleep(max(0.0, min(pause, end - time.monotonic())))
        pause *= 2


@dataclass(frozen=True)
class _Search:
    """Looks for the order of one call of `create_order`."""

    dialect: Dialect
    symbol: str
    side: str
    amount: object
    params: dict[str, Any]

    def after_a_loss(self, placement: Trace, sent_at: float) -> Steps[CcxtOrder | None]:
        client_id, kind = placement.call.client_ids[0], placement.call.kind
        if not client_id or client_id in _ids_placed.copy() or client_id in _ids_lost.copy():
            return None
        _ids_lost.append(client_id)
        deadline = None if kind == "entry" else time.monotonic() + _LONGEST_SEARCH
        for number in range(self._count_look_ups(kind)):
            if number > 0:
                if deadline is not None and deadline < time.monotonic() + _PAUSE_BETWEEN_LOOK_UPS:
                    break
                yield sleep(_PAUSE_BETWEEN_LOOK_UPS)
            if (found := (yield from self.once(placement, client_id, sent_at, deadline))) is not None:
                yield from placement.found()
                return found
        return None

    def once(
        self, placement: Trace, client_id: str, sent_at: float, deadline: float | None
    ) -> Steps[CcxtOrder | None]:
        exchange, amount = self.dialect.exchange, Decimal(str(self.amount or 0))
        sent_at = internals.on_venues_clock(exchange, sent_at)
        is_conditional = self.dialect.is_conditional(None, "", self.params)
        order = OrderQuery(
            self.symbol, client_id, sent_at, amount, self.params, is_conditional=is_conditional
        )
        found = yield from look_up(self.dialect, order, _LONGEST_WAIT_FOR_BUDGET, deadline)
        if isinstance(found, Absent) and self.dialect.rules.costly_searches:
            _ids_missed.append(client_id)
        if not isinstance(found, dict) or self._is_another(found, order):
            return None
        log.warning("%s: order %s got no clear reply, but was found", exchange.id, client_id)
        return found

    def _count_look_ups(self, kind: str | None) -> int:
        """How many look-ups to make.

        Each delays the next try, so an exit gets fewer if its copy is harmless or if it keeps failing.
        """
        most = 1 if self.dialect.rules.costly_searches else 2
        if kind == "entry":
            return most
        failures, now = _last_failures.setdefault(self.dialect.exchange, {}), time.monotonic()
        has_just_failed = self.symbol in failures and now < failures[self.symbol] + _RUN_LASTS
        failures[self.symbol] = now
        if kind == "reduce_only":
            return 0 if has_just_failed else 1
        return 1 if has_just_failed else most

    def _is_another(self, found: CcxtOrder, order: OrderQuery) -> bool:
        """Whether an earlier run of the bot placed this order under the same id. Clocks may be 10 s off."""
        is_older = bool(found.get("timestamp")) and found["timestamp"] / 1000 < order.sent_at - 10
        return is_older or found.get("side") not in (None, self.side.lower())
