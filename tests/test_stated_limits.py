"""Binance lowers its limit and says so in `exchangeInfo`. Bots keep to the new limit, and are not banned."""

from contextlib import suppress
from pathlib import Path

import ccxt
import harness
import pytest
from harness import Gateway, Simulator

import tidegate

LOWERED = 300


def overrun(exchange: ccxt.Exchange) -> None:
    """Loads the markets, and then asks for three times the lowered limit."""
    exchange.publicGetExchangeInfo()
    for _ in range(3 * LOWERED // 50):
        with suppress(ccxt.NetworkError):
            exchange.publicGetDepth({"symbol": "BTCUSDT", "limit": 1000})


@pytest.mark.parametrize("frontend", ["hook", "gateway"])
def test_a_limit_that_binance_has_lowered_is_used(frontend: str, tmp_path: Path) -> None:
    unpaced = {"enableRateLimit": False}
    with Simulator("binance", "--weight-limit", str(LOWERED)) as venue:
        if frontend == "hook":
            exchange = harness.client("binance", {"binance": venue.url}, config=unpaced)
            overrun(tidegate.attach(exchange, store=f"sqlite:{tmp_path}", max_wait=0.05))
        else:
            with Gateway(tmp_path, {"binance": venue.url}) as gateway:
                impatient = {**unpaced, "headers": {"Tidegate-Max-Wait": "0.05"}}
                overrun(harness.client("binance", gateway.bases("bot"), config=impatient))
        stats = venue.stats()
        limiter = tidegate.Limiter("binance", f"sqlite:{tmp_path}", upstream=venue.url)
        weight = next(pool for pool in limiter.snapshot().pools if pool.name == "weight")
    assert (weight.limit, weight.configured_limit) == (LOWERED, 6000)
    assert (stats["refused"], stats["bans"]) == (0, 0)
    assert stats["accepted"] >= 4
