"""What goes wrong. A fault depends only on the seed, the bot's step, and the faults that step has met."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

# The fields of one of the simulator's faults.
Fault = dict[str, Any]
# The supervisor is killed together with the companion. The gateway that shares reads is another bot's.
Disruption = Literal["killed-companion", "killed-supervisor", "suspended-sharing"]

ORDINARY_STEPS = ("candles", "balance", "entry")
ORDINARY_ROUNDS = 3
EXIT_STEPS = ("price", "look-up", "cancel", "stop", "close")
PLACING_STEPS = ("entry", "stop", "close")


def reply(status: int, body: object) -> Fault:
    return {"status": status, "body": body}


@dataclass(frozen=True)
class Market:
    ccxt_id: str
    symbol: str
    # How long the venue accepts one of ccxt's signed orders. Where that has no end, 30 s.
    signature_seconds: int
    invalid_key: Fault
    # Errors that say nothing of the routes that an exit uses, by the step that meets them.
    uncertain_codes: dict[str, Fault]

    @property
    def is_spot(self) -> bool:
        return ":" not in self.symbol


def _binance(ccxt_id: str, symbol: str) -> Market:
    overloaded = reply(503, {"code": -1008, "msg": "Server is currently overloaded with other requests."})
    invalid_key = reply(401, {"code": -2015, "msg": "Invalid API-key, IP, or permissions for action."})
    return Market(ccxt_id, symbol, 10, invalid_key, {"candles": overloaded, "entry": overloaded})


def _okx(status: int, code: str, message: str) -> Fault:
    return reply(status, {"code": code, "msg": message, "data": []})


def _bybit(code: int, message: str) -> Fault:
    return reply(200, {"retCode": code, "retMsg": message, "result": {}})


def _bitget(status: int, code: str, message: str) -> Fault:
    return reply(status, {"code": code, "msg": message, "data": None})


def _kraken(error: str) -> Fault:
    return reply(200, {"error": [error]})


def _kraken_futures(error: str) -> Fault:
    return reply(200, {"result": "error", "error": error})


MARKETS = {
    "binance": _binance("binance", "ETH/USDT"),
    "binance-usdm": _binance("binanceusdm", "ETH/USDT:USDT"),
    "binance-coinm": _binance("binancecoinm", "ETH/USD:ETH"),
    "binance-us": _binance("binanceus", "ETH/USDT"),
    "okx": Market(
        *("okx", "ETH/USDT:USDT", 30, _okx(401, "50111", "Invalid OK-ACCESS-KEY")),
        {"candles": _okx(429, "50011", "Too Many Requests"), "entry": _okx(429, "50013", "Systems are busy")},
    ),
    "bybit": Market(
        *("bybit", "ETH/USDT:USDT", 5, _bybit(10003, "API key is invalid.")),
        {"candles": _bybit(10006, "Too many visits!"), "entry": _bybit(10024, "Compliance rules triggered")},
    ),
    "bitget": Market(
        *("bitget", "ETH/USDT:USDT", 30, _bitget(400, "40006", "Invalid ACCESS_KEY")),
        {"candles": _bitget(429, "429", "Too Many Requests"), "entry": _bitget(400, "40015", "System error")},
    ),
    "kraken": Market(
        *("kraken", "ETH/USD", 30, _kraken("EAPI:Invalid key")),
        {"candles": _kraken("EService:Busy"), "entry": _kraken("EService:Market in cancel_only mode")},
    ),
    "kraken-futures": Market(
        *("krakenfutures", "ETH/USD:USD", 30, _kraken_futures("authenticationError")),
        {"candles": _kraken_futures("apiLimitExceeded"), "entry": _kraken_futures("marketUnavailable")},
    ),
}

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
        return random.Random(f"{self.seed} {self.market.ccxt_id} {self.step} {self.number}")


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
    return at.market.uncertain_codes.get(at.step)


def one_invalid_key(at: Attempt) -> Fault | None:
    return at.market.invalid_key | {"times": 1} if (at.step, at.number) == ("balance", 0) else None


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
