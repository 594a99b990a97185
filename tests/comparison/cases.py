"""What goes wrong. A fault depends only on the seed, the bot's step, and the faults that step has met."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from venue_table import ROWS
from venue_table.row import Fault, Row, reply

# The supervisor is killed together with the companion. The gateway that shares reads is another bot's.
Disruption = Literal["killed-companion", "killed-supervisor", "suspended-sharing"]

ORDINARY_STEPS = ("candles", "balance", "entry")
ORDINARY_ROUNDS = 3
EXIT_STEPS = ("price", "look-up", "cancel", "stop", "close")
PLACING_STEPS = ("entry", "stop", "close")


@dataclass(frozen=True)
class Market:
    row: Row
    symbol: str

    @property
    def is_spot(self) -> bool:
        return ":" not in self.symbol

    @property
    def exit_steps(self) -> list[str]:
        return [step for step in EXIT_STEPS if step != "stop" or self.row.has("stops")]


_SYMBOLS = {venue: row.exit_symbol or row.symbols[0] for venue, row in ROWS.items()}
MARKETS = {venue: Market(ROWS[venue].at(symbol), symbol) for venue, symbol in _SYMBOLS.items()}

BAD_GATEWAY = reply(502, "<html><h1>502 Bad Gateway</h1></html>")
CDN_BLOCK = reply(403, "<html><h1>403 ERROR</h1>The request could not be satisfied. Request blocked.</html>")
BARE_429 = reply(429, "<html><h1>429 Too Many Requests</h1></html>")
GARBAGE = reply(200, '{"result": {"li')
LOST_REQUEST: Fault = {"lose": "request"}
LOST_REPLY: Fault = {"lose": "reply"}


def leaves_doubt(fault: Fault) -> bool:
    """Whether a client that meets this cannot know if its order was placed."""
    return "lose" in fault or fault["status"] >= 500 or fault == GARBAGE


@dataclass(frozen=True)
class Attempt:
    market: Market
    step: str
    # Which of the bot's rounds of ordinary steps it is in, or how many faults this exit step has met.
    number: int
    seed: int

    def draw(self) -> random.Random:
        return random.Random(f"{self.seed} {self.market.row.ccxt_id} {self.step} {self.number}")


Plan = Callable[[Attempt], Fault | None]


def outage(fault: Fault) -> Plan:
    """Everything fails until the bot's fourth try at reading a price."""
    return lambda at: fault if at.step in ORDINARY_STEPS or (at.step == "price" and at.number < 3) else None


def most_calls_fail(at: Attempt) -> Fault | None:
    draw = at.draw()
    return (
        draw.choice([BAD_GATEWAY, reply(503, "Unavailable"), LOST_REQUEST]) if draw.random() < 0.7 else None
    )


def first_tries(fault: Fault) -> Plan:
    return lambda at: fault if at.number == 0 else None


def lost_replies(at: Attempt) -> Fault | None:
    """A look-up that follows a lost placement is answered."""
    return first_tries(LOST_REPLY | ({"times": 1} if at.step in PLACING_STEPS else {}))(at)


def hung_calls(at: Attempt) -> Fault | None:
    hangs = at.number == 0 and at.step in ("balance", "price", "cancel")
    return LOST_REQUEST | {"silent": True} if hangs else None


def uncertain_codes(at: Attempt) -> Fault | None:
    return at.market.row.uncertain_codes.get(at.step)


def one_invalid_key(at: Attempt) -> Fault | None:
    return at.market.row.invalid_key | {"times": 1} if (at.step, at.number) == ("balance", 0) else None


def lost_entry(at: Attempt) -> Fault | None:
    """The hook's look-ups for it are answered, and spend budget just before the exit."""
    return LOST_REQUEST | {"times": 1} if (at.step, at.number) == ("entry", ORDINARY_ROUNDS - 1) else None


def lost_close(at: Attempt) -> Fault | None:
    return BAD_GATEWAY | {"times": 1} if (at.step, at.number) == ("close", 0) else None


@dataclass(frozen=True)
class Case:
    plan: Plan = lambda _: None
    # A key of `neighbours.NEIGHBOURS`, and one of `stores.FAILURES`.
    neighbour: str | None = None
    store_failure: str | None = None
    # What happens to a process of `tidegate run` just as the bot decides to exit.
    disruption: Disruption | None = None
    timeout_seconds: int = 10
    # Whether a futures position is closed with `reduceOnly`.
    says_reduce_only: bool = True

    def suits(self, market: Market) -> bool:
        return self.says_reduce_only or not market.is_spot


CASES = {
    "outage": Case(outage(BAD_GATEWAY)),
    "network-down": Case(outage(LOST_REQUEST)),
    "most-calls-fail": Case(most_calls_fail),
    "cdn-403": Case(first_tries(CDN_BLOCK)),
    "bare-429": Case(first_tries(BARE_429)),
    "502": Case(first_tries(BAD_GATEWAY)),
    "garbage": Case(first_tries(GARBAGE)),
    "uncertain-codes": Case(uncertain_codes),
    "invalid-key": Case(one_invalid_key),
    "lost-requests": Case(first_tries(LOST_REQUEST)),
    "lost-replies": Case(lost_replies),
    "lost-entry": Case(lost_entry),
    "hung-calls": Case(hung_calls, timeout_seconds=2),
    "lost-plain-close": Case(lost_close, says_reduce_only=False),
    **{
        name: Case(neighbour=name)
        for name in ("dead-proxy", "tiny-timeout", "bad-key", "rejection-loop", "read-flood")
    },
    **{
        name: Case(store_failure=name)
        for name in ("frozen-neighbour", "damaged-store", "deleted-store", "full-disk", "redis-down")
    },
    **{name: Case(disruption=name) for name in get_args(Disruption)},
}
