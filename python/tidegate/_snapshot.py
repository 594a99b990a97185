"""How things stand, for people and for monitoring. Times are in seconds."""

import json
from dataclasses import dataclass, fields
from typing import Any, TypeVar

T = TypeVar("T", "PoolSnapshot", "BanSnapshot", "BreakerSnapshot", "BotSnapshot", "Notice")


@dataclass(frozen=True)
class PoolSnapshot:
    """One pool, for one IP, account, endpoint or instrument.

    `held` is the cost of calls that are out, and `outside` the part of `used` that only the venue reported.
    """

    name: str
    scope: str
    shape: str
    limit: float
    period: float | None
    used: float
    held: float
    outside: float
    resets_in: float | None
    paused_for: float | None


@dataclass(frozen=True)
class BanSnapshot:
    """A ban in force. `strikes` counts the bans in a row, this one included."""

    scope: str
    ends_in: float
    strikes: int


@dataclass(frozen=True)
class BreakerSnapshot:
    """A circuit breaker that is not closed, over a group of routes."""

    group: str
    scope: str
    state: str
    probes_in: float


@dataclass(frozen=True)
class BotSnapshot:
    """How many of one bot's calls got a permit, and how many did not."""

    name: str
    admitted: int
    refused: int


@dataclass(frozen=True)
class Notice:
    """Something that a person should know, such as an unlisted route or a store out of reach."""

    kind: str
    subject: str
    text: str


@dataclass(frozen=True)
class Snapshot:
    """One venue's budgets, pauses and bots, over all the processes on a store."""

    name: str
    pools: tuple[PoolSnapshot, ...]
    bans: tuple[BanSnapshot, ...]
    breakers: tuple[BreakerSnapshot, ...]
    bots: tuple[BotSnapshot, ...]
    waiting: int
    processes: int
    notices: tuple[Notice, ...]

    def pool(self, name: str) -> PoolSnapshot | None:
        """The first pool of that name. For a pool per account or endpoint, search `pools`."""
        return next((pool for pool in self.pools if pool.name.lower() == name.lower()), None)


def read_snapshot(text: str) -> Snapshot:
    whole = json.loads(text)
    return Snapshot(
        name=whole["name"],
        pools=_read_all(PoolSnapshot, whole["pools"]),
        bans=_read_all(BanSnapshot, whole["bans"]),
        breakers=_read_all(BreakerSnapshot, whole["breakers"]),
        bots=_read_all(BotSnapshot, whole["bots"]),
        waiting=whole["waiting"],
        processes=whole["processes"],
        notices=_read_all(Notice, whole["notices"]),
    )


def _read_all(kind: type[T], records: list[dict[str, Any]]) -> tuple[T, ...]:
    return tuple(kind(*(_value(record, field.name) for field in fields(kind))) for record in records)


def _value(record: dict[str, Any], name: str) -> Any:
    if name in record:
        return record[name]
    millis = record[f"{name}_ms"]
    return None if millis is None else millis / 1000
