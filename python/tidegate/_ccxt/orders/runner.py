"""The shared part of `Orders` and `AsyncOrders`: checks an order, and runs native jobs over ccxt."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal, InvalidOperation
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
from .intent import kind_of

Figure = Decimal | int | str
# No venue has amounts anywhere near these powers of ten.
_LARGEST_EXPONENT = 40


@dataclass(frozen=True, kw_only=True)
class Order:
    """An operation's order, as the journal had it at one moment.

    Attributes:
        state: "open", "filled", "cancelled" or "rejected"; "not_placed", which is safe to place again; or
            "pending" or "unknown", which may have traded.
        client_id: The id under which it is sent. It derives from the operation and its contents.
        order_id: The venue's own id, once that is known.
        filled: How much is known to have traded.
        reason: Why it is not placed, rejected or unsettled, in words.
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


class OrdersRunner:
    def __init__(
        self,
        exchange: Any,
        store: str | None,
        account: str | None,
        timeout: float | None,
        id_format: str,
        keep_finished: float | timedelta | None,
        clock: ManualClock | None,
    ) -> None:
        check_type("account", account, str, None)
        opened, keep = Store(store), seconds("keep_finished", keep_finished)
        if HOOK_ATTRIBUTE not in vars(exchange):
            attach(exchange, store=None if str(store).strip().lower().startswith("json:") else store)
        router = vars(exchange)[HOOK_ATTRIBUTE].settings.router
        self._adapter = adapter = CcxtAdapter(exchange, router)
        rules = (router.venues, list(adapter.rules.venues), adapter.dialect.signature_seconds())
        self._native: PerProcess[_native.Orders] | None = PerProcess(
            lambda: _native.Orders(
                opened._native.get(),
                adapter.venue(),
                rules if adapter.rules.describes_orders else None,
                id_format=id_format,
                account=account,
                timeout=timeout,
                keep_finished=keep,
                clock=clock,
            )
        )

    def close(self) -> None:
        self._native = None

    def place(
        self,
        operation: str,
        texts: Mapping[str, str],
        amount: Figure,
        price: Figure | None,
        params: Mapping[str, Any] | None,
        position: str | None,
        reduce_only: bool,
        exit: bool,
        timeout: float | None,
    ) -> Steps[Order]:
        for name, text in {"operation": operation, **texts}.items():
            check_type(name, text, str)
        check_type("params", params, Mapping, None)
        check_type("position", position, str, None)
        check_type("reduce_only", reduce_only, bool)
        amount, price = _decimal("amount", amount), None if price is None else _decimal("price", price)
        request = {
            "symbol": texts["symbol"],
            "side": texts["side"],
            "order_type": texts["type"],
            "amount": f"{amount:f}",
            "price": None if price is None else f"{price:f}",
            "params": {name: _json(name, value) for name, value in (params or {}).items()},
            "position": position,
            "reduce_only": reduce_only,
            "is_exit": bool(exit),
            "is_possible_exit": False,
        }
        self._orders().check(operation, request)
        self._adapter.check_params(params or {})
        limit = price if texts["type"].lower() == "limit" else None
        market = yield from self._adapter.market_of(texts["symbol"], amount, limit, params or {})
        request["symbol"] = market["symbol"]
        kind = "exit" if exit or reduce_only else kind_of("orders", market, {**texts, "params": params})
        request |= {"is_exit": kind == "exit", "is_possible_exit": kind == "possible_exit"}
        job = self._orders().place(operation, request, timeout)
        return (yield from self._run(job, "other" if kind == "entry" else kind))[0]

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
        if not (client_id := event.get("clientOrderId")):
            return None
        job = self._orders().observe(str(client_id), self._adapter.update_of(dict(event)))
        return next(iter((yield from self._run(job))), None)

    def _run(self, job: _native.Job, purpose: Purpose = "other") -> Steps[list[Order]]:
        answer = None
        while True:
            try:
                resume = functools.partial(job.resume, answer, self._adapter.api_key(), self._adapter.host())
                action, orders, deadline, wait = yield blocking(resume, purpose)
            finally:
                log_warnings()
            if action == "done":
                return [_order(order) for order in orders]
            if action == "sleep":
                answer = yield sleep(wait)
            else:
                answer = yield from getattr(self._adapter, action)(orders[0], deadline, wait)

    def _orders(self) -> _native.Orders:
        if self._native is None:
            raise WrongValue("these orders are closed", "invalid")
        return self._native.get()


def _order(order: Mapping[str, Any]) -> Order:
    texts = ("operation", "state", "client_id", "order_id", "symbol", "side", "reason")
    figures: dict[str, Any] = {
        name: order[name] and Decimal(order[name]) for name in ("amount", "price", "filled")
    }
    return Order(type=order["order_type"], **{name: order[name] for name in texts}, **figures)


def _decimal(name: str, figure: Figure | float) -> Decimal:
    if isinstance(figure, float):
        raise TypeError(
            f"{name} is a float, which cannot hold {figure} exactly; use Decimal({str(figure)!r})"
        )
    if isinstance(figure, bool) or not isinstance(figure, Figure):
        raise TypeError(f"{name} must be a Decimal, not {type(figure).__name__}")
    try:
        exact = Decimal(figure)
    except InvalidOperation:
        exact = Decimal("NaN")
    if not exact.is_finite() or abs(exact.adjusted()) > _LARGEST_EXPONENT:
        raise WrongValue(f"{name} must be a number of a sensible size, not {figure!r}", "invalid")
    return exact


def _json(name: str, value: object) -> str:
    def exact(value: object) -> object:
        if isinstance(value, float | Decimal):
            return f"{_decimal(f'params[{name!r}]', value):f}"
        if isinstance(value, Mapping):
            return {key: exact(inner) for key, inner in value.items()}
        return [exact(inner) for inner in value] if isinstance(value, list | tuple) else value

    check_type("a key of params", name, str)
    return json.dumps(exact(value), sort_keys=True)
