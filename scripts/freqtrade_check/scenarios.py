"""Each scenario is one trade in a coin of its own: an entry, a stop on the exchange, a fault and an exit."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from harness import OrderRecord

from .bot import Bot

PRICE = 100
# Just under the strategy's stop, and above the limit price that freqtrade gives a spot stop.
STOPPED_PRICE = 94.9
# The price just after an entry whose look-ups are in trouble, so that a second entry has another size.
NEXT_PRICE = 101
# How long a scenario waits for each before it gives up.
ENTRY_SECONDS, EXIT_SECONDS = 60, 90
# After the exit has filled, the time that freqtrade gets to close its trade and cancel its stop.
SETTLING_SECONDS = 10
# How long a fault on every call runs before the exit is signalled.
HEAD_START_SECONDS = 2

Fault = Mapping[str, object]


@dataclass(frozen=True)
class Scenario:
    name: str
    coin: str
    before_entry: Fault | None = None
    # A fault on the look-ups of that entry, and for how long after the entry it lasts.
    on_look_ups: tuple[Fault, float] | None = None
    before_exit: Fault | None = None
    # The type of the exit order, or "stop" if the price falls and the exchange makes the exit.
    exit_by: Literal["limit", "market", "stop"] = "limit"


def once(contains: str, **fault: object) -> Fault:
    return {"method": "POST", "contains": contains, "times": 1, **fault}


BLOCK_PAGE = {"method": "GET", "times": 1, "status": 403, "body": "<html>Request blocked</html>"}
CALM = Scenario("No fault", "BTC")
FAULTY = [
    Scenario("The entry's reply is lost", "ETH", before_entry=once("side=BUY", lose="reply")),
    Scenario(
        "-1007, and look-ups lag 3 s",
        "UNI",
        before_entry=once("side=BUY", status=408, body={"code": -1007, "msg": "Timeout"}, execute=True),
        on_look_ups=({"lag_ms": 3000}, 3),
    ),
    Scenario(
        "Lost, and look-ups fail for 8 s",
        "ETC",
        before_entry=once("side=BUY", lose="reply"),
        on_look_ups=({"lose": "request"}, 8),
    ),
    Scenario("The stop's reply is lost", "SOL", before_entry=once("type=STOP", lose="reply")),
    Scenario(
        "A market exit gets a 502", "BCH", before_exit=once("type=MARKET", status=502), exit_by="market"
    ),
    Scenario("One read gets a 403 page", "LTC", before_exit=BLOCK_PAGE),
    Scenario("Every call gets a 502 for 40 s", "LINK", before_exit={"status": 502, "seconds": 40}),
    Scenario("The network is down for 10 s", "DOT", before_exit={"lose": "request", "seconds": 10}),
    Scenario(
        "The stop triggers in an outage", "AVAX", before_exit={"status": 503, "seconds": 5}, exit_by="stop"
    ),
    # Last, because plain freqtrade on futures then repeats its exit for the rest of the run.
    Scenario("The exit's reply is lost", "ATOM", before_exit=once("side=SELL", lose="reply")),
]
SCENARIOS = [CALM, *FAULTY]


@dataclass(frozen=True)
class Played:
    coin: str
    signalled_ms: int
    # The trade had its stop on the exchange before the exit, and every fault hit a call.
    went_as_planned: bool


@dataclass(frozen=True)
class Outcome:
    # From the signal to the fill, on the venue's clock. None if there was no exit.
    exit_seconds: float | None
    duplicates: int
    # The venue has no position and no open order, and freqtrade no open trade.
    is_flat: bool
    went_as_planned: bool


def count_duplicates(orders: Sequence[OrderRecord]) -> int:
    """Entries and exits beyond the first of each, and stops placed while the one before was still open."""
    stops = [order for order in orders if order["trigger"]]
    sides = [order["side"] for order in orders if not order["trigger"]]
    overlaps = sum(
        old["status"] == "open" or old["updated_ms"] > new["arrived_ms"] for old, new in pairwise(stops)
    )
    return len(sides) - len(set(sides)) + overlaps


def orders_in(bot: Bot, coin: str) -> list[OrderRecord]:
    return [order for order in bot.venue.orders() if order["coin"] == coin]


def sales(bot: Bot, coin: str) -> list[OrderRecord]:
    return [order for order in orders_in(bot, coin) if (order["side"], order["status"]) == ("sell", "filled")]


def is_flat(bot: Bot, coin: str) -> bool:
    return (
        coin not in bot.trades()
        and all(position["coin"] != coin for position in bot.venue.positions())
        and all(order["status"] != "open" for order in orders_in(bot, coin))
    )


def play(bot: Bot, scenario: Scenario) -> Played:
    venue, coin = bot.venue, scenario.coin
    venue.set_price(coin, PRICE)
    if scenario.before_entry:
        venue.fault(**scenario.before_entry)
    if scenario.on_look_ups:
        venue.fault(method="GET", contains="origClientOrderId", **scenario.on_look_ups[0])
    bot.signal(coin, "enter")
    met_faults = True
    if scenario.on_look_ups:
        # Plain freqtrade makes no such look-up, so only the entry's own fault has to be met.
        met_faults = bot.wait_until(lambda: venue.faults()[0]["hits"], ENTRY_SECONDS)
        venue.set_price(coin, NEXT_PRICE)
        time.sleep(scenario.on_look_ups[1])
        venue.clear_faults()
    had_stop = bot.wait_until(lambda: bot.trades().get(coin), ENTRY_SECONDS)
    bot.signal(coin, "hold")

    if scenario.before_exit:
        venue.fault(**scenario.before_exit)
        time.sleep(HEAD_START_SECONDS)
    signalled_ms = venue.stats()["now_ms"]
    if scenario.exit_by == "stop":
        venue.set_price(coin, STOPPED_PRICE)
    else:
        bot.signal(coin, scenario.exit_by)
    bot.wait_until(lambda: sales(bot, coin), EXIT_SECONDS)
    bot.wait_until(lambda: is_flat(bot, coin), SETTLING_SECONDS)

    met_faults &= all(fault["hits"] for fault in venue.faults())
    venue.clear_faults()
    return Played(coin, signalled_ms, had_stop and met_faults)


def judge(bot: Bot, played: Played) -> Outcome:
    """Called once the bot has stopped, so that an order that came after its scenario counts too."""
    coin = played.coin
    seconds = [(sale["updated_ms"] - played.signalled_ms) / 1000 for sale in sales(bot, coin)]
    duplicates = count_duplicates(orders_in(bot, coin))
    return Outcome(min(seconds, default=None), duplicates, is_flat(bot, coin), played.went_as_planned)
