"""With `observe = true` the hook counts each call, and the bot behaves as it would without Tidegate."""

from pathlib import Path

import ccxt
import harness
import pytest
from harness import Simulator

import tidegate

from .support import SPOT_ONLY, Blocking, admitted, view


@pytest.fixture(autouse=True)
def observing(tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text("observe = true")


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def bot(request: pytest.FixtureRequest, spot: Simulator):
    exchange = harness.client("binance", {"binance": spot.url}, asynchronous=request.param, config=SPOT_ONLY)
    with Blocking(tidegate.attach(exchange)) as blocking:
        yield blocking


def test_calls_go_into_a_known_ban_and_are_counted(bot: Blocking, spot: Simulator) -> None:
    spot.ban(600)
    for _ in range(3):
        with pytest.raises(ccxt.DDoSProtection) as raised:
            bot.publicGetTime()
        assert not isinstance(raised.value.__cause__, tidegate.Error)
    assert spot.stats()["sent_into_ban"] == admitted(view(spot.url)) == 3
    assert view(spot.url).snapshot().bans


def test_every_call_waits_at_the_bots_own_throttle_once(spot: Simulator) -> None:
    exchange, costs = harness.client("binance", {"binance": spot.url}, config=SPOT_ONLY), []
    exchange.load_markets()
    exchange.throttle = costs.append
    tidegate.attach(exchange)
    order = exchange.create_order("BTC/USDT", "limit", "buy", 0.001, 10_000)
    exchange.cancel_order(order["id"], "BTC/USDT")
    exchange.publicGetTime()
    assert len(costs) == 3


def test_a_lost_order_is_neither_searched_for_nor_held(bot: Blocking, spot: Simulator) -> None:
    bot.load_markets()
    spot.fault(method="POST", lose="reply", times=1)
    with pytest.raises(ccxt.NetworkError):
        bot.create_order("BTC/USDT", "limit", "buy", 0.001, 10_000)
    bot.create_order("BTC/USDT", "limit", "buy", 0.001, 10_000)
    assert len(spot.orders()) == 2
