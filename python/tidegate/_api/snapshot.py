"""The read-only view that `Limiter.snapshot` returns: one venue's pools, bans, bots and waiting calls.

The classes mirror the JSON that the native module writes, except that times are in seconds.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_args, get_origin


@dataclass(frozen=True, kw_only=True)
class PoolSnapshot:
    """One pool, for one IP, account, endpoint or instrument.

    `held` is the cost of calls in flight, and `outside` the part of `used` that only the venue reported.
    `limit` differs from `configured_limit` once another has been learned from the venue.
    `ceilings` says how far calls of each priority may fill the pool at this moment.
    """

    name: str
    scope: str
    shape: str
    limit: float
    configured_limit: float
    period: float | None
    used: float
    held: float
    outside: float
    resets_in: float | None
    paused_for: float | None
    ceilings: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class BanSnapshot:
    """A ban in force. `strikes` counts the bans in a row, this one included."""

    scope: str
    ends_in: float
    strikes: int


@dataclass(frozen=True, kw_only=True)
class BreakerSnapshot:
    """A circuit breaker that is not closed, over a group of routes."""

    group: str
    scope: str
    state: str
    probes_in: float


@dataclass(frozen=True, kw_only=True)
class BotSnapshot:
    """How many of one bot's calls got a permit, and how many did not."""

    name: str
    admitted: int
    refused: int


@dataclass(frozen=True, kw_only=True)
class CallCounts:
    """How many calls were admitted, refused, answered with another call's reply (`shared`), or delayed.

    `sent` leaves out those that were admitted and never left. `waited` is the total delay. The `would_`
    counts are what a gateway that only observes would have done.
    """

    admitted: int
    sent: int
    refused: int
    shared: int
    delayed: int
    waited: float
    would_delay: int
    would_refuse: int


@dataclass(frozen=True, kw_only=True)
class UsageSnapshot:
    """One bot's calls to one route and their cost by pool: in all, and within `Snapshot.recent`."""

    bot: str
    route: str
    calls: CallCounts
    spent: Mapping[str, float]
    recent_calls: CallCounts
    recent_spent: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class QueueSnapshot:
    """One bot's waiting calls to one route, and why the first of them waits."""

    bot: str
    route: str
    priority: str
    calls: int
    waited: float
    goes_in: float | None
    pool: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class WaitSnapshot:
    """How long one priority's calls took to get their permits. `within` counts them by a bound in seconds."""

    priority: str
    calls: int
    waited: float
    within: Mapping[float, int]


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something that a person should know, such as an unlisted route or an unreachable store."""

    kind: str
    subject: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Something that is wrong now, such as a ban or a wrong clock, and what to do about it."""

    kind: str
    severity: str
    title: str
    bot: str | None
    text: str
    advice: str | None
    command: str | None
    ends_in: float | None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """One venue's budgets, pauses and bots, over all the processes on a store."""

    name: str
    problems: tuple[Problem, ...]
    pools: tuple[PoolSnapshot, ...]
    bans: tuple[BanSnapshot, ...]
    breakers: tuple[BreakerSnapshot, ...]
    bots: tuple[BotSnapshot, ...]
    waiting: int
    processes: int
    notices: tuple[Notice, ...]
    queues: tuple[QueueSnapshot, ...]
    usage: tuple[UsageSnapshot, ...]
    recent: float
    calls: CallCounts
    replies: Mapping[str, int]
    refusals: Mapping[str, int]
    waits: tuple[WaitSnapshot, ...]

    def pool(self, name: str) -> PoolSnapshot | None:
        """The first pool of that name. For a pool per account or endpoint, search `pools`."""
        return next((pool for pool in self.pools if pool.name.lower() == name.lower()), None)


def read_snapshot(text: str) -> Snapshot:
    snapshot: Snapshot = _read(Snapshot, json.loads(text))
    return snapshot


def _read(kind: Any, value: Any) -> Any:
    """Converts a JSON value to `kind`, following the annotations of the dataclasses above."""
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(**{field.name: _read(field.type, _value(value, field.name)) for field in fields(kind)})
    if get_origin(kind) is tuple:
        return tuple(_read(get_args(kind)[0], item) for item in value)
    return value


def _value(record: dict[str, Any], name: str) -> Any:
    """A field's value. The JSON has times in milliseconds, under the name with `_ms` added."""
    if name in record:
        return record[name]
    millis = record[f"{name}_ms"]
    if isinstance(millis, list):
        return {bound / 1000: count for bound, count in millis}
    return None if millis is None else millis / 1000
