"""Orders that happen at most once, through any ccxt exchange."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, cast

from .._ccxt import internals
from .._ccxt.orders.request import Figure
from .._ccxt.orders.runner import Order, OrdersRunner
from .._native import ManualClock
from .._runtime.process import PerProcess
from .._runtime.steps import run, run_async
from .errors import WrongValue
from .guard import seconds


class _Settings:
    _is_async: bool

    def __init__(
        self,
        exchange: Any,
        store: str | None = None,
        *,
        account: str | None = None,
        timeout: float | None = None,
        reconcile_every: float | timedelta | None = 30,
        keep_finished: float | timedelta | None = None,
        id_format: Literal["text", "digits", "uuid", "hex"] | None = None,
        clock: ManualClock | None = None,
    ) -> None:
        """Opens the journal, and attaches the exchange if it is not attached yet.

        Args:
            exchange: A ccxt instance with its keys. They are read for each call, so they can rotate.
            store: A store's URL, or "json:FILE" for one writer. The default is the machine's shared store.
            account: Names the account, and so vouches that every key used is that account's. Give it if
                keys rotate: without it, only the key that sent an order can prove that it was not placed.
            timeout: The seconds for which a call goes on looking for a lost order. The default is 30, and
                1 for an exit.
            reconcile_every: The seconds between background look-ups of unsettled and open orders, or `None`.
            keep_finished: How long a finished operation is remembered. The default is 30 days.
            id_format: The form of client id that the exchange takes. The default is its venue file's.
            clock: A clock that a test moves by hand. A wait moves it on, instead of sleeping.
        """
        kind: Any = type(exchange)
        internals.checked_layout(kind)
        if internals.is_async(kind) != self._is_async:
            raise TypeError(f"this exchange needs tidegate.{'Orders' if self._is_async else 'AsyncOrders'}")
        self._interval = seconds("reconcile_every", reconcile_every)
        if self._interval == 0:
            raise WrongValue("reconcile_every must be above zero, or None", "invalid")
        self._runner = OrdersRunner(exchange, store, account, timeout, id_format, keep_finished, clock)
        self._start()

    def _start(self) -> None:
        raise NotImplementedError


class Orders(_Settings):
    """Makes each operation into at most one order, whatever is lost on the way.

    An operation's id is yours to choose. It must be unique in its store, and the same after a restart: derive
    it from the signal, not from the clock. What an earlier run has left unsettled is looked up at the start.
    """

    _is_async = False

    def _start(self) -> None:
        run(self._runner.many("round"))
        runner, interval = self._runner, self._interval

        def start_thread() -> threading.Event:
            stop = threading.Event()

            def keep_reconciled() -> None:
                while not stop.wait(interval):
                    run(runner.periodic_round())

            if interval is not None:
                threading.Thread(target=keep_reconciled, name="tidegate-orders", daemon=True).start()
            return stop

        def close() -> None:
            stop.latest().set()
            runner.close()

        self._stop = stop = PerProcess(start_thread)
        self._close = weakref.finalize(self, close)
        # A bot's own exit handlers may still want to cancel.
        self._close.atexit = False

    def place(
        self,
        operation: str,
        symbol: str,
        side: str,
        type: str,
        amount: Figure,
        price: Figure | None = None,
        *,
        trigger_price: Figure | None = None,
        params: Mapping[str, Any] | None = None,
        position: str | None = None,
        reduce_only: bool = False,
        exit: bool = False,
        timeout: float | None = None,
    ) -> Order:
        """Journals the order and sends it, unless the operation was sent before and is not "not_placed".

        It returns once the outcome is known, or as "pending" when the timeout has passed. If it raises
        an `Exception`, it has sent nothing.

        Args:
            type: "market" or "limit"; or a stop, which is "stop_loss", "take_profit", or "trigger" if it may
                open a position. A stop becomes a limit order if it has a price, and else a market order.
            amount, price, trigger_price: Decimals, never floats, and no finer than the market allows.
            params: Passed on to ccxt, such as `{"postOnly": True}`. They are journalled. ccxt's
                `stopLossPrice`, `takeProfitPrice`, `triggerPrice` and `stopPrice` make the order a stop.
            position: Only one operation of a position is unsettled at a time. The default is the symbol.
            exit: No unsettled operation holds it up. Stops, reduce-only orders and spot sells are exits.

        Raises:
            OrderConflict: The operation is in the journal with other contents.
            Error: Of kind "unsettled" if the position stays busy or an order that was found absent cannot be
                looked up once more, or "store" if it cannot be journalled.
        """
        self._stop.get()
        order: dict[str, Any] = {"operation": operation, "symbol": symbol, "side": side, "type": type}
        order |= {"amount": amount, "price": price, "trigger_price": trigger_price, "params": params}
        order |= {"position": position, "reduce_only": reduce_only, "exit": exit}
        return run(self._runner.place(order, timeout))

    def place_batch(
        self, orders: Iterable[Mapping[str, Any]], *, timeout: float | None = None
    ) -> list[Order]:
        """Places several operations, each at most once, in as few requests as the venue allows.

        It returns each one's order, in the same sequence. Calling it again sends only those that are new or
        "not_placed". They do not wait for each other, and one that another operation on its position holds up
        for the whole timeout is "not_placed". If it raises an `Exception`, it has sent nothing.

        Args:
            orders: For each, the arguments of `place` by name, including `operation`.

        Raises:
            OrderConflict: One of the operations is in the journal with other contents.
            Error: Of kind "invalid" if a market has no batches, or "store" if they cannot be journalled.
        """
        self._stop.get()
        return run(self._runner.place_batch(orders, timeout))

    def edit(
        self,
        operation: str,
        edit_id: str,
        *,
        amount: Figure | None = None,
        price: Figure | None = None,
        trigger_price: Figure | None = None,
        timeout: float | None = None,
    ) -> Order:
        """Changes the operation's open order, at most once for each `edit_id`, and returns it as it stands.

        The order is amended in place if the venue can do that. Otherwise it is cancelled, and then replaced
        for the amount that has not traded. It has the new figures once the edit is applied, and is "pending"
        while that is not known. If it is "not_placed", the old order is gone and the replacement is not at
        the venue, so repeat the edit. If it raises an `Exception`, it has sent nothing.

        Args:
            edit_id: Unique among this order's edits, and the same after a restart.
            amount: The whole amount, including what has already traded.

        Raises:
            OrderConflict: The edit is in the journal with other figures.
            Error: Of kind "unsettled" if the order's placement does not settle in time, or "store" if the
                edit cannot be journalled.
        """
        self._stop.get()
        return run(self._runner.edit(operation, edit_id, (amount, price, trigger_price), timeout))

    def cancel(self, operation: str, *, timeout: float | None = None) -> Order:
        """Cancels the order, and returns once it has ended or the timeout has passed.

        An order that is in doubt is cancelled whenever it turns up. The cancel goes even if the journal has
        failed, provided that this process has seen the order.
        """
        return cast(Order, run(self._runner.one("cancel", operation, timeout)))

    def get(self, operation: str) -> Order | None:
        """The order as the journal has it. The venue is not asked."""
        return run(self._runner.one("get", operation))

    def look_up(self, operation: str) -> Order | None:
        """The same, after asking the venue about an order that is open or unsettled."""
        return run(self._runner.one("look_up", operation))

    def reconcile(self) -> list[Order]:
        """Looks up every order that is open or unsettled, and gives them as they then stand.

        A stop that an edit has cancelled and not replaced is among them, as "not_placed".
        """
        return run(self._runner.many("reconcile"))

    def observe(self, event: Mapping[str, Any]) -> Order | None:
        """Takes in a ccxt order from `watch_orders`. Gives `None` if it is of no open or unsettled order."""
        return run(self._runner.observe(event))

    def close(self) -> None:
        """Stops reconciling, and lets go of the store. The exchange stays attached."""
        self._close()

    def __enter__(self) -> Orders:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncOrders(_Settings):
    """`Orders`, for async ccxt. It starts to reconcile on `async with`, or else when it is first used.

    Cancelling a call is as safe as a crash: the order may be out, and is settled by the next look-up.
    """

    _is_async = True

    def _start(self) -> None:
        self._first_round: asyncio.Task[list[Order]] | None = None
        self._rounds: asyncio.Task[None] | None = None

    async def _started(self) -> OrdersRunner:
        runner, interval = self._runner, self._interval

        async def keep_reconciled(interval: float) -> None:
            while True:
                await asyncio.sleep(interval)
                await run_async(runner.periodic_round())

        if self._first_round is None or self._first_round.get_loop() is not asyncio.get_running_loop():
            self._first_round = asyncio.ensure_future(run_async(runner.many("round")))
            self._rounds = None if interval is None else asyncio.ensure_future(keep_reconciled(interval))
        return runner

    async def _reconciled(self) -> OrdersRunner:
        runner = await self._started()
        if self._first_round is not None and not self._first_round.done():
            await asyncio.shield(self._first_round)
        return runner

    async def place(
        self,
        operation: str,
        symbol: str,
        side: str,
        type: str,
        amount: Figure,
        price: Figure | None = None,
        *,
        trigger_price: Figure | None = None,
        params: Mapping[str, Any] | None = None,
        position: str | None = None,
        reduce_only: bool = False,
        exit: bool = False,
        timeout: float | None = None,
    ) -> Order:
        """As `Orders.place`."""
        order: dict[str, Any] = {"operation": operation, "symbol": symbol, "side": side, "type": type}
        order |= {"amount": amount, "price": price, "trigger_price": trigger_price, "params": params}
        order |= {"position": position, "reduce_only": reduce_only, "exit": exit}
        return await run_async((await self._started()).place(order, timeout))

    async def place_batch(
        self, orders: Iterable[Mapping[str, Any]], *, timeout: float | None = None
    ) -> list[Order]:
        """As `Orders.place_batch`."""
        return await run_async((await self._started()).place_batch(orders, timeout))

    async def edit(
        self,
        operation: str,
        edit_id: str,
        *,
        amount: Figure | None = None,
        price: Figure | None = None,
        trigger_price: Figure | None = None,
        timeout: float | None = None,
    ) -> Order:
        """As `Orders.edit`."""
        runner = await self._started()
        return await run_async(runner.edit(operation, edit_id, (amount, price, trigger_price), timeout))

    async def cancel(self, operation: str, *, timeout: float | None = None) -> Order:
        """As `Orders.cancel`."""
        return cast(Order, await run_async((await self._started()).one("cancel", operation, timeout)))

    async def get(self, operation: str) -> Order | None:
        """As `Orders.get`."""
        return await run_async((await self._reconciled()).one("get", operation))

    async def look_up(self, operation: str) -> Order | None:
        """As `Orders.look_up`."""
        return await run_async((await self._started()).one("look_up", operation))

    async def reconcile(self) -> list[Order]:
        """As `Orders.reconcile`."""
        return await run_async((await self._started()).many("reconcile"))

    async def observe(self, event: Mapping[str, Any]) -> Order | None:
        """As `Orders.observe`."""
        return await run_async((await self._started()).observe(event))

    async def close(self) -> None:
        """Stops reconciling, and lets go of the store. The exchange stays open and attached."""
        for task in filter(None, (self._first_round, self._rounds)):
            if task.get_loop() is asyncio.get_running_loop():
                task.cancel()
                await asyncio.wait([task])
        self._first_round = self._rounds = None
        self._runner.close()

    async def __aenter__(self) -> AsyncOrders:
        await self._reconciled()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
