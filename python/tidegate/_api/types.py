"""Types for annotations. At run time their values are plain strings and keyword arguments."""

from collections.abc import Mapping
from typing import Literal, TypedDict

Priority = Literal["cancel", "exit", "order", "account", "market", "history"]
Verdict = Literal[
    "ok",
    "rate_limited",
    "banned",
    "transient",
    "ambiguous",
    "auth",
    "clock_skew",
    "duplicate",
    "not_found",
    "permanent",
]
RetryState = Literal["new", "wait", "ready", "blocked", "done"]
RetryReason = Literal[
    "transient", "rate_limited", "claimed", "ambiguous", "auth", "permanent", "max_attempts", "abandoned"
]
OrderState = Literal["pending", "open", "filled", "cancelled", "rejected", "not_placed", "unknown"]
ErrorKind = Literal[
    "budget",
    "paused",
    "banned",
    "overloaded",
    "never_fits",
    "withdrawn",
    "outage",
    "slowed",
    "overtaken",
    "in_doubt",
    "unsettled",
    "order_conflict",
    "event_conflict",
    "stale_event",
    "gave_up",
    "invalid",
    "config",
    "store",
]


class CallDetails(TypedDict, total=False):
    """The optional keyword arguments that describe a call."""

    body: str | bytes | None
    params: Mapping[str, object] | None
    headers: Mapping[str, object] | None
    account: str | None
    api_key: str | None
    bot: str | None
    priority: Priority | None
    cost: Mapping[str, float] | None
    timeout: float | None
    signed: bool


class ReplyDetails(TypedDict, total=False):
    """The optional keyword arguments that describe a reply."""

    verdict: Verdict | None
    retry_after: float | None
    used: Mapping[str, float] | None
    remaining: Mapping[str, float] | None
    cost: Mapping[str, float] | None
