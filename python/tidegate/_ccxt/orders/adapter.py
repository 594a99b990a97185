"""The adapter through which `Orders` places, amends, cancels and finds orders on any ccxt exchange."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from ..._runtime.steps import Steps
from .. import internals
from ..hook import Hook
from ..quirks import dialect_of
from ..routing import Router
from ..trace import RequestRecorder, Trace
from .answers import Answer, AnswerReader
from .dialects import OrderQuery
from .look_up import Absent, Failed, Found, find
from .request import Journalled, ccxt_params
from .signed_checks import NoLookUp, check_amendment, check_placement

_SUCCESSES = ("accepted", "open", "filled", "cancelled")
_HAS_TRIGGERED = Answer("permanent", "the stop has triggered")


class CcxtAdapter:
    def __init__(self, exchange: Any, router: Router) -> None:
        self.exchange = exchange
        self.dialect = dialect_of(exchange, router)
        self.rules = self.dialect.rules
        self.answers = AnswerReader(self.dialect)

    def venue(self) -> str:
        """The venue's name in the journal. A changed URL may be a gateway's, so it changes only `host`."""
        exchange, options = self.exchange, self.exchange.options
        is_test = (
            exchange.isSandboxModeEnabled or options.get("sandboxMode") or options.get("enableDemoTrading")
        )
        return f"{exchange.id}@test" if is_test else str(exchange.id)

    def host(self) -> str | None:
        """The hosts that orders go to, if the bot has changed ccxt's URLs or a stand-in takes them."""
        changed = set()
        for path, stock in internals.stock_urls(self.exchange).items():
            if not path or self.dialect.sends_orders_to(path[0]):
                url = internals.api_urls(self.exchange.urls)
                for name in path:
                    url = url.get(name) if isinstance(url, Mapping) else url
                url = self.exchange.implode_hostname(str(url or stock))
                url = self.dialect.router.stand_in_for(self.exchange, url) or url
                changed |= {_host_of(url)} - {_host_of(stock)}
        return " and ".join(sorted(changed)) or None

    def api_key(self) -> str | None:
        return str(self.exchange.apiKey or self.exchange.walletAddress or "") or None

    def place(self, order: Journalled, deadline: float | None, max_wait: float) -> Steps[Answer]:
        def create(expiry: dict[str, str]) -> Any:
            *arguments, params = self._ccxt_arguments(order).values()
            return self.exchange.create_order(*arguments, params | expiry)

        sent, placed, error, traces = yield from self._send([order], create, deadline, max_wait)
        if isinstance(sent, Answer):
            return sent
        if sent.verdict() != "ok":
            return self.answers.failure(sent, error)
        if error is None or (self.answers.trusts_verdicts and sent.call.places):
            return self.answers.acknowledged(placed)
        errors = internals.errors()
        is_rejection = isinstance(error, errors.InsufficientFunds | errors.InvalidOrder | errors.BadRequest)
        is_sure = is_rejection and sent is traces[-1] and not isinstance(error, errors.DuplicateOrderId)
        return Answer("permanent" if is_sure else "ambiguous", self.answers.cause(sent, error))

    def place_batch(
        self, orders: Sequence[Journalled], deadline: float | None, max_wait: float
    ) -> Steps[list[Answer]]:
        def create(expiry: dict[str, str]) -> Any:
            shared = self._query(orders[0]).routing(**expiry)
            return self.dialect.create_orders([self._ccxt_arguments(order) for order in orders], shared)

        sent, placed, error, _ = yield from self._send(orders, create, deadline, max_wait)
        if isinstance(sent, Answer):
            return [sent] * len(orders)
        return self.answers.of_batch(sent, [order["client_id"] for order in orders], placed, error)

    def amend(self, order: Journalled, deadline: float, max_wait: float) -> Steps[Answer]:
        if order["order_id"] is None:
            return Answer("transient", "not sent: the venue's id for the order is not known yet")
        deadline, own_params = internals.on_venues_clock(self.exchange, deadline), ccxt_params(order)
        abilities = self.dialect.abilities(order["symbol"], own_params)
        params = self._query(order).as_ordinary().routing(**self.dialect.expiry(deadline)[0])
        params |= {name: own_params[name] for name in abilities.amend_params if name in own_params}
        if order["trigger_price"] is not None and abilities.amend_trigger is not None:
            params[abilities.amend_trigger] = order["trigger_price"]
        amount, price = (order[name] if name in abilities.amends else None for name in ("amount", "price"))
        arguments = (order["order_id"], order["symbol"], _ccxt_type(order), order["side"], amount, price)
        recorder = RequestRecorder(
            self.exchange, max_wait, functools.partial(check_amendment, self.dialect, deadline)
        )
        sees_all, amended, error = self._is_hooked(), None, None
        with recorder.recording():
            try:
                amended = yield self.exchange.edit_order(*arguments, params)
            except Exception as raised:
                error = raised
        sent = next((trace for trace in reversed(recorder.traces) if trace.may_write()), None)
        if error is None and (sent is None or sent.verdict() == "ok"):
            answer = self.answers.acknowledged(amended)
            # ccxt can fill in the figures from the request, so only a reply with a state confirms them.
            return Answer("accepted") if answer.word == "accepted" else answer
        return self._unsent(sent, error, sees_all) or self.answers.failure(sent, error)

    def cancel(self, order: Journalled, deadline: None, max_wait: float) -> Steps[Answer]:
        if order["trigger_price"] is None:
            return (yield from self._cancel(order, None, max_wait))
        return (yield from self._cancel_stop(order, max_wait, spares_triggered=False))

    def cancel_to_replace(self, order: Journalled, deadline: None, max_wait: float) -> Steps[Answer]:
        """Cancels for an edit. A stop that has triggered is spared, since it is closing the position."""
        if order["trigger_price"] is None:
            return (yield from self._cancel(order, None, max_wait))
        # On some markets a stop and its limit order are one, and only a look-up can tell them apart.
        if order["price"] is not None:
            found = yield from find(self.dialect, self._query(order), max_wait)
            if isinstance(found, Found) and self.dialect.has_triggered(found.order):
                return _HAS_TRIGGERED
        return (yield from self._cancel_stop(order, max_wait, spares_triggered=True))

    def look_up(self, order: Journalled, time_limit: float | None, max_wait: float) -> Steps[Answer]:
        deadline = None if time_limit is None else time.monotonic() + time_limit
        found = yield from find(self.dialect, self._query(order), max_wait, deadline)
        if isinstance(found, Absent):
            return Answer("not_found", "the venue knows no such order", venue_time=found.venue_time)
        if isinstance(found, Failed):
            return Answer("transient", self.answers.cause(found.last, found.error))
        answer = self.answers.shown(found.order)._replace(venue_time=found.venue_time)
        is_stop = order["trigger_price"] is not None
        return (
            answer._replace(text=None) if is_stop and not self.dialect.has_stops_id(found.order) else answer
        )

    def _send(
        self,
        orders: Sequence[Journalled],
        create: Callable[[dict[str, str]], Any],
        deadline: float | None,
        max_wait: float,
    ) -> Steps[tuple[Trace | Answer, Any, Exception | None, list[Trace]]]:
        """Calls `create` with the params that set the deadline.

        Returns the request that placed the orders, or the answer if none is known to have left; then ccxt's
        result, its error, and all its requests.
        """
        deadline = deadline and internals.on_venues_clock(self.exchange, deadline)
        # Such a stop expires with its signature, since the venue would ignore a deadline.
        is_signed_only = orders[0]["trigger_price"] is not None and self.rules.stop_lifetime is not None
        params, headers = self.dialect.expiry(None if is_signed_only else deadline)
        check = functools.partial(check_placement, self.dialect, orders, deadline, headers)
        recorder = RequestRecorder(self.exchange, max_wait, check)
        sees_all, placed, error = self._is_hooked(), None, None
        with recorder.recording():
            try:
                placed = yield create(params)
            except Exception as raised:
                error = raised
        sent = self._placement_among(recorder.traces, orders[0]["client_id"])
        if sent is None and error is None:
            unseen = (
                self.answers.acknowledged(placed)
                if len(orders) == 1
                else Answer("ambiguous", "no reply was seen")
            )
            return unseen, placed, error, recorder.traces
        result = self._unsent(sent, error, sees_all) or sent or self.answers.failure(None, error)
        return result, placed, error, recorder.traces

    def _unsent(self, sent: Trace | None, error: Exception | None, saw_all: bool) -> Answer | None:
        """The answer for a call that was refused for good before it left, or that nothing recorded."""
        if sent is None and not (saw_all and self._is_hooked()):
            return Answer("ambiguous", f"{type(error).__name__}, while the exchange was not attached")
        if isinstance(error, NoLookUp) or (sent is None and _is_refused_by_ccxt(error)):
            return Answer("permanent", self.answers.cause(None, error))
        return None

    def _cancel_stop(self, order: Journalled, max_wait: float, *, spares_triggered: bool) -> Steps[Answer]:
        """Cancels a stop, or the order that it has become."""
        answer = yield from self._cancel(order, None, max_wait)
        if answer.word == "cancelled" and answer.filled is not None:
            return answer
        # After any other reply, only a look-up shows whether the stop traded before it was cancelled.
        if is_accepted := answer.word in _SUCCESSES:
            answer = Answer("accepted")
        is_answered = is_accepted or answer.word in ("not_found", "permanent")
        if not self.rules.triggered_order_id or not is_answered:
            return answer
        # The stop may have triggered. Its limit order may then be resting, whatever the reply has said.
        query = self._query(order)
        found = yield from find(self.dialect, query, max_wait)
        if not isinstance(found, Found):
            return answer
        shown, order_id = self.answers.shown(found.order), self.dialect.triggered_order_id(found.order)
        if shown.word == "open" and order_id and spares_triggered:
            return _HAS_TRIGGERED
        if shown.word == "open" and (order_id or not is_accepted) and not spares_triggered:
            answer = yield from self._cancel(order, query.as_ordinary(order_id), max_wait)
            return Answer("accepted") if answer.word in _SUCCESSES else answer
        if is_accepted and shown.word == "cancelled":
            return Answer("cancelled", filled=shown.filled or "0")
        return answer

    def _cancel(self, order: Journalled, query: OrderQuery | None, max_wait: float) -> Steps[Answer]:
        with RequestRecorder(self.exchange, max_wait).recording() as recorder:
            try:
                yield self.exchange.load_markets()
                if order["trigger_price"] is not None:
                    yield from self.dialect.load_account_kind(ccxt_params(order))
                cancelled, error = (yield self.dialect.cancel(query or self._query(order))), None
            except Exception as raised:
                cancelled, error = None, raised
        last = recorder.traces[-1] if recorder.traces else None
        if error is None and (last is None or last.verdict() == "ok"):
            return self.answers.acknowledged(cancelled)
        # ccxt may have sent the cancel again. A later try then fails because an earlier one has worked.
        doubts = (trace for trace in recorder.traces if trace.may_write() and trace.verdict() == "ambiguous")
        return self.answers.failure(next(doubts, last), error)

    def _ccxt_arguments(self, order: Journalled) -> dict[str, Any]:
        """The arguments of `create_order`, in sequence."""
        params = self._params(order) | {self.rules.id_param: order["client_id"]}
        params |= {"reduceOnly": True} if order["reduce_only"] else {}
        arguments = {"symbol": order["symbol"], "type": _ccxt_type(order), "side": order["side"]}
        return arguments | {"amount": order["amount"], "price": self._price(order), "params": params}

    def _params(self, order: Journalled) -> dict[str, Any]:
        """The order's own params, and those by which ccxt makes it a stop."""
        params = ccxt_params(order)
        if order["trigger_price"] is None:
            return params
        abilities = self.dialect.abilities(order["symbol"], params)
        # A stop that the venue's file no longer describes must still be found and cancelled.
        name = abilities.trigger_param(order["order_type"], order["reduce_only"]) or "triggerPrice"
        params[name] = order["trigger_price"]
        return self.dialect.stop_params(order["symbol"], order["side"], order["client_id"], params) | params

    def _query(self, order: Journalled) -> OrderQuery:
        return OrderQuery(
            order["symbol"],
            order["client_id"],
            order["sent_at"],
            Decimal(order["amount"]),
            self._params(order),
            order["order_id"],
            is_conditional=order["trigger_price"] is not None,
        )

    def _is_hooked(self) -> bool:
        """Whether the hook is in place. Only then was a request that left no trace surely not sent."""
        owners = (getattr(vars(self.exchange).get(name), "__self__", None) for name in ("fetch2", "fetch"))
        return all(isinstance(owner, Hook) for owner in owners)

    def _price(self, order: Journalled) -> str | None:
        price: str | None = order["price"]
        if _ccxt_type(order) == "limit":
            return price
        return self.dialect.market_price(order["side"], price, order["trigger_price"])

    def _placement_among(self, traces: list[Trace], client_id: str) -> Trace | None:
        """The request that placed the order. ccxt may read markets before it, and the order after it."""
        listed = next((trace for trace in traces if trace.call.places), None)
        # A file that does not name ccxt's searches may not list every route that ccxt places orders at.
        if self.rules.describes_orders and (listed is not None or self.rules.searches):
            return listed

        def likelihood(trace: Trace) -> tuple[bool, bool]:
            return trace.may_write(), client_id in trace.sent

        signed = [trace for trace in traces if not trace.request.is_unsigned_read()]
        highest = max(map(likelihood, signed), default=None)
        likeliest = [trace for trace in signed if likelihood(trace) == highest]
        # One request may have failed while another placed the order, so any that may have executed wins.
        executed = [trace for trace in likeliest if trace.verdict() in ("ok", "ambiguous")]
        return next(reversed(executed or likeliest), None)


def _ccxt_type(order: Journalled) -> str:
    """To ccxt a stop is a market or a limit order that has a trigger among its params."""
    if order["trigger_price"] is None:
        return str(order["order_type"])
    return "market" if order["price"] is None else "limit"


def _is_refused_by_ccxt(error: Exception | None) -> bool:
    """Whether ccxt itself refused the order, as it would again. An error from the hook has a cause."""
    errors = internals.errors()
    is_wrong = isinstance(error, errors.InvalidOrder | errors.ArgumentsRequired | errors.NotSupported)
    return is_wrong and error is not None and error.__cause__ is None


def _host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()
