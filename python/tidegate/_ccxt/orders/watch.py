"""The hook's part in the order watch: it wraps ccxt's methods that place orders, and waits out holds."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from ... import _native
from ..._runtime.dispatch import wait
from ..._runtime.process import log
from ..._runtime.steps import Steps, sleep
from ..quirks import dialect_of
from ..routing import Router
from ..trace import Held, RequestRecorder, Trace, current_recorder
from . import background, search
from .arguments import OrderCall
from .dialects import CcxtOrder, Dialect
from .search import Search, Wanted

_FIRST_PAUSE_IN_A_HOLD = 0.5
# A margin after a hold, which ends by the store's clock. That may be a little behind this process's.
_AFTER_A_HOLD = 0.02


class _Found(Exception):
    """Carries an earlier order out of ccxt's method, in place of the copy that was held."""


def place(exchange: Any, router: Router, method: Callable[..., Any], call: OrderCall) -> Steps[Any]:
    """Wraps a method that places or edits. An order whose reply is lost is returned if it can be found."""
    rules = router.rules_of(exchange)
    if not (rules.describes_orders and rules.is_watched) or current_recorder(exchange) is not None:
        return (yield method(*call.args, **call.kwargs))
    dialect = dialect_of(exchange, router)
    return (yield from _Placing(dialect, call.with_client_ids(dialect)).run(method))


class _Placing:
    """One call by the bot, from its arguments to the result that the bot gets."""

    def __init__(self, dialect: Dialect, call: OrderCall) -> None:
        self.dialect, self.exchange, self.call = dialect, dialect.exchange, call
        self.orders, self.began = call.orders(), time.time()
        find = None if call.is_batch else self._find_earlier
        self.recorder = RequestRecorder(self.exchange, find=find, hints=self._hints)

    def run(self, method: Callable[..., Any]) -> Steps[Any]:
        search.note_sending(self.exchange, self.orders)
        try:
            with self.recorder.recording():
                result = yield method(*self.call.args, **self.call.kwargs)
        except _Found as found:
            result = found.args[0]
        except Exception:
            if (result := (yield from self._instead_of_an_error())) is None:
                raise
        except BaseException:
            background.keep(self.exchange)
            raise
        else:
            result = yield from self._with_lost_orders(result)
        placed = [
            client_id for placement, _ in self.recorder.placements() for client_id in placement.client_ids
        ]
        search.note_placed(self.exchange, placed, (str(order.get("symbol")) for order in self.orders))
        return result

    def _instead_of_an_error(self) -> Steps[Any]:
        """What ccxt would have returned, if the call has taken effect."""
        # ccxt's own retries may have followed the try whose reply was lost.
        lost = [(placement, unanswered) for placement, unanswered in self.recorder.placements() if unanswered]
        if not lost:
            is_unclear = any(
                trace.amends() and trace.verdict() == "ambiguous" for trace in self.recorder.traces
            )
            if self.call.is_edit and is_unclear:
                return (yield from search.find_amended(self.exchange, self.orders[0]))
            return None
        placement, unanswered = lost[-1]
        if not (found := (yield from self._search(placement, unanswered))):
            return None
        if not self.call.is_batch:
            return found[0]
        return [
            found.get(at) or self._failure(client_id) for at, client_id in enumerate(placement.client_ids)
        ]

    def _with_lost_orders(self, result: Any) -> Steps[Any]:
        """ccxt can return a result for a reply that leaves an order in doubt, such as one item of a batch."""
        placement, unanswered = next(reversed(self.recorder.placements()), (None, []))
        rows = result if isinstance(result, list) else [result]
        if placement is None or not unanswered or not all(isinstance(row, Mapping) for row in rows):
            return result
        # An order that ccxt has given an id is known to the bot, as when a socket's answer came very late.
        named = {row.get("clientOrderId") for row in rows if row.get("id")}
        has_all = all(row.get("id") for row in rows) and len(rows) == len(placement.client_ids)
        known = [at for at in unanswered if has_all or placement.client_ids[at] in named - {None}]
        yield from wait(placement.found(known))
        found = yield from self._search(placement, [at for at in unanswered if at not in known])
        rows = list(rows)
        for order in found.values():
            blanks = [at for at, row in enumerate(rows) if not row.get("id")]
            own = [at for at in blanks if rows[at].get("clientOrderId") == order.get("clientOrderId")]
            at = next(iter(own + blanks), len(rows))
            rows[at : at + 1] = [order]
        return rows if isinstance(result, list) else rows[0]

    def _search(self, placement: _native.Placement, unanswered: list[int]) -> Steps[dict[int, CcxtOrder]]:
        client_ids, missing, found = placement.client_ids, {}, {}
        if unanswered:
            background.keep(self.exchange)
        for at in unanswered if len(client_ids) == len(self.orders) else []:
            if (client_id := client_ids[at]) and search.is_first_use(client_id):
                missing[at] = Wanted.of(self.dialect, self.orders[at], placement.route, client_id, self.began)
        if missing:
            found = yield from Search(self.dialect, placement, missing).run()
        for at in set(unanswered) - set(found):
            log.warning(
                "%s: order %s got no clear reply and was not found, so it is in doubt (tidegate guard list)",
                *(self.exchange.id, client_ids[at] or "with no client id"),
            )
        return found

    def _failure(self, client_id: str | None) -> CcxtOrder:
        """An order that was not found though others of its batch were, as ccxt shows a failed one."""
        info = {"tidegate": "the reply was lost, and this order has not been found"}
        failed: CcxtOrder = self.exchange.safe_order(
            {"clientOrderId": client_id, "status": "rejected", "info": info}
        )
        return failed

    def _find_earlier(
        self, copy: Trace, client_id: str, sent: float, deadline: float
    ) -> Steps[CcxtOrder | None]:
        wanted = Wanted.of(self.dialect, self.orders[0], copy.call.route, client_id, sent)
        found = yield from wanted.look_up(self.dialect, deadline)
        return found if isinstance(found, dict) else None

    def _hints(self, route: str) -> list[str]:
        wanted = (Wanted.of(self.dialect, order, route, "", 0) for order in self.orders)
        return [background.hint_for(self.exchange, each.query) for each in wanted]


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
    end, pause = time.monotonic() + hold.wait + _AFTER_A_HOLD, _FIRST_PAUSE_IN_A_HOLD
    find = copy.recorder and copy.recorder.find
    while time.monotonic() < end:
        found = None
        if find and hold.client_id and search.is_worth_finding_for_a_copy(hold.client_id):
            found = yield from find(copy, hold.client_id, hold.sent_at, end)
        if found is not None and copy.watch is not None:
            copy.watch.found(hold)
            raise _Found(found)
        yield sleep(max(0.0, min(pause, end - time.monotonic())))
        pause *= 2
