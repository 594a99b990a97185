"""`Limiter`: gives out permits for one venue's calls, and shows the state of its budgets."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .. import _native
from .._native import Call, Config, ManualClock, Outcome, Pool, Route
from .._runtime.bot_name import default_bot
from .._runtime.process import PerProcess, flush_at_exit, flush_at_workers_exit, log_warnings
from .._runtime.wakeup import decision
from .errors import check_type
from .monitor import Monitor
from .permit import Acquisition, Permit
from .snapshot import Snapshot, read_snapshot
from .store import Store
from .types import CallDetails, ReplyDetails

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Limiter:
    """Gives out permits for one venue, to any number of threads and event loops. Times are in seconds.

    Args:
        venue: A built-in venue such as "binance", one from the config, or any name if you give `pools`.
        store: "memory", "sqlite:FOLDER", "redis://HOST" or a `Store`. The default is the machine's store.
        config: Venue rules, or changes to them. The default is `Config.discover()`.
        pools, routes: More of them, by name. A route's name is plain, or like "GET /orders/{id}".
        upstream: The host that calls go to: a URL, or a name such as "testnet". Each has its own budgets.
        ip: A label for the address that calls leave from. Each label has its own budgets per IP.
        target: The share of each limit to use, above 0 and up to 1.
        bot: Who is asking. The default is `TIDEGATE_BOT`, or a name made from the command line.
        max_wait: The longest wait for calls that give no `timeout`: by default 30 for orders, else 300.
        max_waiters: How many calls may wait before those of the lowest priority are refused.
        clock: Takes the time from a clock that a test moves by hand.
        audit: A file to which to add a line of JSON for each call. The default is `TIDEGATE_AUDIT`, or the
            config's, or none.
    """

    _IS_FOR_HOOK = False

    def __init__(
        self,
        venue: str,
        store: str | Store | None = None,
        *,
        config: Config | None = None,
        pools: Mapping[str, Pool] | None = None,
        routes: Mapping[str, Route] | None = None,
        upstream: str | None = None,
        ip: str | None = None,
        target: float | None = None,
        bot: str | None = None,
        max_wait: float | None = None,
        max_waiters: int | None = None,
        clock: ManualClock | None = None,
        audit: str | os.PathLike[str] | None = None,
    ) -> None:
        check_type("config", config, Config, None)
        check_type("pools", pools, Mapping, None)
        check_type("routes", routes, Mapping, None)
        check_type("audit", audit, str, os.PathLike, None)
        audit_file = None if audit is None else os.path.abspath(audit)
        settings = config or Config.discover()
        opened = store if isinstance(store, Store) else Store(store, config=settings)
        # Later definitions join these, so that a forked child has them too.
        self._pools = all_pools = dict(pools or {})
        self._routes = all_routes = dict(routes or {})
        is_for_hook, ccxt_version = self._IS_FOR_HOOK, self._ccxt_version()

        def build() -> _native.Limiter:
            flush_at_workers_exit()
            if clock is None:
                _native.join_roster(opened._native.get(), settings, ccxt_version)
            return _native.Limiter(
                venue,
                opened._native.get(),
                settings,
                list(all_pools.items()),
                list(all_routes.items()),
                upstream=upstream,
                ip=ip,
                target=target,
                bot=default_bot(opened._native.get()) if bot is None else bot,
                max_wait=max_wait,
                max_waiters=max_waiters,
                clock=clock,
                audit=audit_file,
                is_for_hook=is_for_hook,
            )

        self._native = PerProcess(build)
        flush_at_exit(self._native)

    def _ccxt_version(self) -> str | None:
        return None

    def acquire(self, route: str, target: str | None = None, **details: Unpack[CallDetails]) -> Acquisition:
        """Waits, on entering `with` or `async with`, until the call may be sent.

        Give a method and a target, as in `acquire("GET", "/api/v3/depth?symbol=BTCUSDT")`, or a route's name.
        The call only describes the request. A wait that is cancelled or interrupted costs nothing.

        Keywords:
            body, params, headers: The rest of the request, which may change its cost or its account.
            account, api_key: Whose budgets it spends, by name or by key. Only a hash of a key is kept.
            bot, priority, timeout: Replace the limiter's bot, the route's priority and the longest wait.
            cost: Replaces the route's cost in the pools that it names.
            signed: The request is signed already, so it must not wait until its signature is too old.

        Raises:
            Error: The call cannot be admitted in time, which is said as soon as it is known.
        """
        limiter = self._native.get()
        if target is None and not details and type(route) is str:
            return Acquisition(limiter.named(route))
        return Acquisition(limiter.prepare(_call(route, target, details)))

    def try_acquire(self, route: str, target: str | None = None, **details: Unpack[CallDetails]) -> Permit:
        """Gives a permit if the call may be sent now, and otherwise raises `Error`.

        This asks the store on the calling thread. On an event loop, prefer `acquire` with `timeout=0`.
        """
        limiter = self._native.get()
        try:
            dispatch = _native.Dispatch()
            dispatch.try_begin(limiter.prepare(_call(route, target, details)))
            return Permit(dispatch)
        finally:
            log_warnings()

    def wait_time(
        self, route: str, target: str | None = None, **details: Unpack[CallDetails]
    ) -> float | None:
        """Estimates how long the call would wait, and reserves nothing. None means that a quota is spent."""
        return self._native.get().wait_time(_call(route, target, details))

    def report(
        self,
        route: str | None = None,
        target: str | None = None,
        *,
        account: str | None = None,
        api_key: str | None = None,
        params: Mapping[str, object] | None = None,
        status: int | None = None,
        headers: Mapping[str, object] | None = None,
        body: str | bytes | None = None,
        **details: Unpack[ReplyDetails],
    ) -> Outcome:
        """Takes in usage or a refusal that came without a permit, as in `report(used={"weight": 4200})`.

        The reply is given as for `Permit.finish`. With no route, it concerns every pool that is counted by IP
        or account alone. Nothing is charged, unless it states a `cost`.
        """
        call = Call(route, target, account=account, api_key=api_key, params=params)
        outcome = self._native.get().report(call, _native.Reply(status, headers, body, **details))
        log_warnings()
        return outcome

    def snapshot(self) -> Snapshot:
        """How the venue's budgets stand, over all processes. It reads the store on the calling thread."""
        snapshot = read_snapshot(self._native.get().snapshot_json())
        log_warnings()
        return snapshot

    def monitor(self, callback: Callable[[Snapshot], object], interval: float = 10.0) -> Monitor:
        """Calls `callback` with a snapshot every `interval` seconds, on a thread of its own."""
        if not callable(callback):
            raise TypeError(f"callback must be callable, not {type(callback).__name__}")
        if not (seconds := _native.checked_seconds("interval", interval)):
            raise ValueError("interval must be more than zero")
        return Monitor(lambda: callback(self.snapshot()), seconds)

    def resume(self) -> int:
        """Lifts the venue's pauses and bans by hand. Returns how many there were."""
        return self._native.get().resume()

    def flush(self) -> None:
        """Waits until every call that has ended is in the store and the audit log. A normal exit does so."""
        self._native.get().flush()
        log_warnings()

    async def flush_async(self) -> None:
        """Waits for the store as `flush` does, on an event loop."""
        await decision(self._native.get().flushing())
        log_warnings()

    def define_pool(self, name: str, pool: Pool) -> None:
        """Adds a pool. The same one again is harmless; a different one of that name is a `ValueError`."""
        self._native.get().define_pool(name, pool)
        self._pools[name] = pool

    def define_route(self, name: str, route: Route) -> None:
        """Adds a route. The same one again is harmless; a different one of that name is a `ValueError`."""
        self._native.get().define_route(name, route)
        self._routes[name] = route

    def __repr__(self) -> str:
        return f"Limiter({self._native.get().ledger()!r})"


def _call(route: str, target: str | None, details: CallDetails) -> Call:
    # Only a report may be about no route at all.
    check_type("route", route, str)
    return Call(route, target, **details)
