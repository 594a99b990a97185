"""A hooked call leaves nothing for Python's cycle collector, which seldom runs beside ccxt's markets."""

import gc

import harness
import pytest
from harness import Simulator

import tidegate
from tidegate._ccxt.internals import Request

from .support import SPOT_ONLY, Blocking


def live_requests() -> int:
    return sum(type(each) is Request for each in gc.get_objects())


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
def test_no_request_is_left_in_a_reference_cycle(spot: Simulator, asynchronous: bool) -> None:
    exchange = harness.client("binance", {"binance": spot.url}, asynchronous=asynchronous, config=SPOT_ONLY)
    with Blocking(tidegate.attach(exchange)) as bot:
        bot.load_markets()
        gc.collect()
        gc.disable()
        try:
            order = bot.create_order("ETH/USDT", "limit", "buy", 0.01, 1000)
            bot.fetch_open_orders("ETH/USDT")
            bot.cancel_order(order["id"], "ETH/USDT")
            before = live_requests()
            gc.collect()
            assert live_requests() == before
        finally:
            gc.enable()
