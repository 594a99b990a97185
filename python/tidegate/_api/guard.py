"""`Guard`: a durable record of failed operations, which decides whether each may be tried again.

The rules are in the native module. This file checks the arguments, and converts times.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from .. import _native
from .._native import Backoff, ManualClock
from .._runtime.process import PerProcess
from .errors import WrongValue, check_type
from .store import Store
from .types import RetryReason, RetryState, Verdict

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A guard's answer on one operation.

    Attributes:
        state: "new", "wait", "ready", "blocked" or "done". A ready operation still needs `Guard.claim`.
        until: When the wait ends, in UTC, if it is waiting.
        attempts: How many tries have failed.
        reason: Why it waits ("transient", "rate_limited", "claimed") or is blocked ("ambiguous", "auth",
            "permanent", "max_attempts", "abandoned").
    """

    state: RetryState
    until: datetime | None
    attempts: int
    reason: RetryReason | None


class Guard:
    """Remembers each operation's failures, across restarts and processes, and says whether to try again.

    It needs no exchange and no keys. Its methods wait for the store. A time must have a zone, and defaults to
    now; a length of time is seconds or a `timedelta`. An error leaves the operation as it was.

    Args:
        store: A store's URL, "json:FILE" for one writer, or a `Store`. The default is the machine's own.
        max_attempts: How many failures block an operation.
        backoff: The waits after failures. The default doubles from 1 second to 60, with jitter.
        min_pause: The least wait after a refusal for rate. The default is 5 seconds.
        lease: How long a claim may go without a result before it counts as ambiguous. The default is 60.
        keep_finished: How long a done operation is remembered. The default is 30 days.
        clock: Takes the time from a clock that a test moves by hand.
    """

    def __init__(
        self,
        store: str | Store | None = None,
        *,
        max_attempts: int = 5,
        backoff: Backoff | None = None,
        min_pause: float | timedelta | None = None,
        lease: float | timedelta | None = None,
        keep_finished: float | timedelta | None = None,
        clock: ManualClock | None = None,
    ) -> None:
        check_type("max_attempts", max_attempts, int)
        check_type("backoff", backoff, Backoff, None)
        lengths = {"min_pause": min_pause, "lease": lease, "keep_finished": keep_finished}
        checked = {name: seconds(name, length) for name, length in lengths.items()}
        opened = store if isinstance(store, Store) else Store(store)
        self._native: PerProcess[_native.Guard] | None = PerProcess(
            lambda: _native.Guard(
                opened._native.get(), max_attempts=max_attempts, backoff=backoff, clock=clock, **checked
            )
        )

    def decide(self, operation: str, *, at: datetime | None = None) -> Decision:
        """Returns the operation's state, without changing anything."""
        return decision_of(self._for(operation).decide(operation, _micros(at)))

    def record_failure(
        self,
        operation: str,
        event: str,
        kind: Verdict,
        *,
        at: datetime | None = None,
        retry_after: float | timedelta | None = None,
    ) -> Decision:
        """Counts a failure, ends any claim, and gives the decision as of the failure's time.

        Args:
            event: Tells this failure from the operation's others. The same event again is not counted.
            kind: "transient", "rate_limited", "ambiguous", "auth", "permanent", or any other verdict.
            retry_after: The wait that the service asked for. No cap shortens it.

        Raises:
            EventConflict: The event is recorded with another kind, time or wait.
            StaleEvent: The event is new, and older than the operation's newest.
        """
        check_type("event", event, str)
        check_type("kind", kind, str)
        wait = seconds("retry_after", retry_after)
        return decision_of(self._for(operation).record_failure(operation, event, kind, _micros(at), wait))

    def record_success(self, operation: str) -> Decision:
        """Makes the operation done, for good."""
        return decision_of(self._for(operation).record_success(operation))

    def reconcile(self, operation: str, *, found: bool, at: datetime | None = None) -> Decision:
        """Records what the exchange shows. Found makes the operation done; absent lifts an ambiguous block.

        Args:
            at: When the check began. Give it where several processes retry.

        Raises:
            StaleEvent: It was found absent by a check that began before the newest failure.
        """
        check_type("found", found, bool)
        return decision_of(self._for(operation).reconcile(operation, found, _micros(at)))

    def claim(self, operation: str, *, at: datetime | None = None) -> bool:
        """Asks for the right to send an operation that is new, or ready and reconciled.

        Exactly one caller gets it, and must record a result within the lease.
        """
        return self._for(operation).claim(operation, _micros(at))

    def close(self) -> None:
        """Releases the store, so that another writer can open a JSON file."""
        self._native = None

    def __enter__(self) -> Guard:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _for(self, operation: str = "") -> _native.Guard:
        check_type("operation", operation, str)
        if self._native is None:
            raise WrongValue("this guard is closed", "invalid")
        return self._native.get()


def decision_of(parts: tuple[RetryState, int | None, int, RetryReason | None]) -> Decision:
    state, until, attempts, reason = parts
    end = None if until is None else _EPOCH + until * _MICROSECOND
    return Decision(state=state, until=end, attempts=attempts, reason=reason)


def seconds(name: str, length: float | timedelta | None) -> float | None:
    if isinstance(length, timedelta):
        length = length.total_seconds()
    return None if length is None else _native.checked_seconds(name, length)


def _micros(at: datetime | None) -> int | None:
    check_type("at", at, datetime, None)
    if at is None:
        return None
    if at.utcoffset() is None:
        raise WrongValue(f"the time {at} has no zone; use datetime.now(timezone.utc)", "invalid")
    if at < _EPOCH:
        raise WrongValue(f"the time {at} is before 1970", "invalid")
    return (at - _EPOCH) // _MICROSECOND
