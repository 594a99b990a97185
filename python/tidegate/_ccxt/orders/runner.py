"""The shared part of `Orders` and `AsyncOrders`: checks an order, and runs native jobs over ccxt."""

import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ... import _native
from ..._api.errors import Error, WrongValue, check_type
from ..._api.guard import seconds
from ..._api.store import Store
from ..._api.types import OrderState
from ..._attach import attach
from ..._native import ManualClock
from ..._runtime.process import PerProcess, log, log_warnings
from ..._runtime.steps import Steps, blocking, sleep
from ..._runtime.workers import Purpose
from ..internals import HOOK_ATTRIBUTE
from .adapter import CcxtAdapter
from .answers import Answer
from .dialects import info_of
from .intent import kind_of
from .market_checks import abilities_of, check_stop, market_of
from .request import FIGURES, Figure, Request, ccxt_params, check_params, request_of, terms_of


@dataclass(frozen=True, kw_only=True)
class Order:
    """An operation's order, as the journal had it at one moment.

    Attributes:
        state: "open", "filled", "cancelled" or "rejected"; "not_placed", which is safe to place again; or
            "pending" or "unknown", which may have traded. An order is also "pending" while an edit of it is.
        client_id: The id under which it is sent. It changes if an edit replaces the order.
        order_id: The venue's own id, once that is known.
        amount, price, trigger_price: Its figures, with every edit that has been applied.
        filled: How much is known to have traded, including in orders that edits have replaced.
        reason: Why it is not placed, rejected or unsettled, or why its last edit or cancel failed, in words.
    """

    operation: str
    state: OrderState
    client_id: str
    order_id: str | None
    symbol: str
    side: str
    type: str
    amount: Decimal
    price: Decimal | None
    filled: Decimal
    reason: str | None
    trigger_price: Decimal | None = None


class OrdersRunner:
    def __init__(
        self,
        exchange: Any,
        store: str | None,
        account: str | None,
        timeout: float | None,
        id_format: str | None,
        keep_finished: float | timedelta | None,
        clock: ManualClock | None,
    ) -> None:
        check_type("account", account, str, None)
        opened, keep = Store(store), seconds("keep_finished", keep_finished)
        if HOOK_ATTRIBUTE not in vars(exchange):
            attach(exchange, store=None if str(store).strip().lower().startswith("json:") else store)
        router = vars(exchange)[HOOK_ATTRIBUTE].settings.router
        self._adapter = adapter = CcxtAdapter(exchange, router)
        self._reserved = frozenset(router.venues.reserved_params(list(adapter.rules.venues)))
        rules = (router.venues, list(adapter.rules.venues), adapter.dialect.signature_seconds())
        self._native: PerProcess[_native.Orders] | None = PerProcess(
            lambda: _native.Orders(
                opened._native.get(),
                adapter.venue(),
                rules if adapter.rules.describes_orders else None,
                id_format=adapter.rules.id_format if id_format is None else id_format,
                id_prefix=adapter.rules.id_prefix,
                account=account,
                timeout=timeout,
                keep_finished=keep,
                clock=clock,
            )
        )

    def close(self) -> None:
        self._native = None

    def place(self, arguments: Mapping[str, Any], timeout: float | None) -> Steps[Order]:
        request = yield from self._checked(arguments)
        job = self._orders().place(arguments["operation"], request, timeout)
        return (yield from self._run(job, _purpose([request])))[0]

    def place_batch(self, orders: Iterable[Mapping[str, Any]], timeout: float | None) -> Steps[list[Order]]:
        if isinstance(orders, Mapping | str) or not isinstance(orders, Iterable):
            raise TypeError(f"orders must be a list of dicts, not {type(orders).__name__}")
        batch = []
        for at, arguments in enumerate(orders):
            try:
                request = yield from self._checked(arguments)
            except (TypeError, WrongValue) as error:
                error.args = (f"orders[{at}]: {error}",)
                raise
            size = (yield from abilities_of(self._adapter.dialect, request)).batch_size
            # Most venues' batch routes take no stops, so each goes in a request of its own.
            batch.append(
                (arguments["operation"], request, min(size, 1) if request["trigger_price"] else size)
            )
        job = self._orders().place_batch(batch, timeout)
        return (yield from self._run(job, _purpose([request for _, request, _ in batch])))

    def edit(
        self,
        operation: str,
        edit_id: str,
        figures: tuple[Figure | None, Figure | None, Figure | None],
        timeout: float | None,
    ) -> Steps[Order]:
        check_type("operation", operation, str)
        check_type("edit_id", edit_id, str)
        terms, adapter = terms_of(*figures), self._adapter
        [order] = yield from self._run_raw(self._orders().job("known", operation, None), "possible_exit")
        yield from market_of(adapter.dialect, order, terms)
        abilities = yield from abilities_of(adapter.dialect, order)
        if not abilities.edits:
            message = (
                f"no venue file says that {order['symbol']} orders on {adapter.exchange.id} can be edited"
            )
            raise WrongValue(message, "invalid")
        changed = [name for name, new in zip(FIGURES, terms, strict=True) if new is not None]
        # ccxt amends an order by the venue's own id.
        can_amend = order["order_id"] is not None and abilities.can_amend(
            changed, bool(order["trigger_price"])
        )
        job = self._orders().edit(operation, edit_id, terms, can_amend, timeout)
        return (yield from self._run(job, "exit" if order["trigger_price"] else "possible_exit"))[0]

    def one(self, method: str, operation: str, timeout: float | None = None) -> Steps[Order | None]:
        check_type("operation", operation, str)
        job = self._orders().job(method, operation, timeout)
        return next(iter((yield from self._run(job, "cancel" if method == "cancel" else "other"))), None)

    def many(self, method: str) -> Steps[list[Order]]:
        return self._run(self._orders().job(method, "", None))

    def periodic_round(self) -> Steps[None]:
        try:
            yield from self.many("round")
        except Error as error:
            if self._native is not None:
                log.warning("orders were not reconciled: %s", error)

    def observe(self, event: Mapping[str, Any]) -> Steps[Order | None]:
        check_type("event", event, Mapping)
        # ccxt does not read the client id from every venue's orders.
        in_info = map(info_of(dict(event)).get, self._adapter.dialect.rules.client_id_fields)
        if not (client_id := event.get("clientOrderId") or next(filter(None, in_info), None)):
            return None
        job = self._orders().observe(str(client_id), self._adapter.answers.shown(dict(event)))
        return next(iter((yield from self._run(job))), None)

    def _checked(self, arguments: Mapping[str, Any]) -> Steps[Request]:
        """The order that the arguments ask for, with its kind. Raises if it must not be sent."""
        request = request_of(arguments)
        self._orders().check(arguments["operation"], request)
        check_params(request["params"], self._reserved)
        limit = None if request["order_type"] == "market" else request["price"]
        market = yield from market_of(
            self._adapter.dialect, request, (request["amount"], limit, request["trigger_price"])
        )
        request["symbol"] = market["symbol"]
        for name, value in self._adapter.dialect.implied_routing(ccxt_params(request)).items():
            request["params"][name] = json.dumps(value)
        is_stop = request["trigger_price"] is not None
        if is_stop:
            yield from check_stop(self._adapter.dialect, request)
        fields = {"side": request["side"], "type": request["order_type"], "params": ccxt_params(request)}
        kind = "exit" if request["is_exit"] or request["reduce_only"] else kind_of("orders", market, fields)
        # A stop is an exit unless it surely opens a position.
        request["is_exit"] = kind == "exit" or (is_stop and kind != "entry")
        request["is_possible_exit"] = kind == "possible_exit" and not is_stop
        return request

    def _run(self, job: _native.Job, purpose: Purpose = "other") -> Steps[list[Order]]:
        return [_order(order) for order in (yield from self._run_raw(job, purpose))]

    def _run_raw(self, job: _native.Job, purpose: Purpose) -> Steps[list[dict[str, Any]]]:
        adapter = self._adapter
        answers: list[Answer] = []
        while True:
            try:
                resume = functools.partial(job.resume, answers, adapter.api_key(), adapter.host())
                action, orders, deadline, wait = yield blocking(resume, purpose)
            finally:
                log_warnings()
            if action == "done":
                return list(orders)
            if action == "sleep":
                yield sleep(wait)
                answers = []
            elif action == "place_batch":
                answers = yield from adapter.place_batch(orders, deadline, wait)
            else:
                answers = [(yield from getattr(adapter, action)(orders[0], deadline, wait))]

    def _orders(self) -> _native.Orders:
        if self._native is None:
            raise WrongValue("these orders are closed", "invalid")
        return self._native.get()


def _order(order: Mapping[str, Any]) -> Order:
    texts = ("operation", "state", "client_id", "order_id", "symbol", "side", "reason")
    figures: dict[str, Any] = {name: order[name] and Decimal(order[name]) for name in (*FIGURES, "filled")}
    return Order(type=order["order_type"], **{name: order[name] for name in texts}, **figures)


def _purpose(requests: list[Request]) -> Purpose:
    if any(request["is_exit"] for request in requests):
        return "exit"
    return "possible_exit" if any(request["is_possible_exit"] for request in requests) else "other"
