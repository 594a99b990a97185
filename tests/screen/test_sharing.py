"""Each venue's file lets real ccxt bots share their candles."""

import time
from pathlib import Path

import pytest
from harness import Gateway
from journal.markets import Market, market_at
from venue_table import ROWS

import tidegate

MARKETS = [market for market in map(market_at, ROWS) if market.row.has("shared_candles")]


@pytest.mark.essential
@pytest.mark.parametrize("market", MARKETS, ids=str)
def test_hooked_bots_have_one_call_for_the_same_candles(tmp_path: Path, market: Market) -> None:
    # Loading takes signed calls at some venues, which a simulator with another time would refuse.
    with market.simulator() as simulator:
        loaded = market.exchange(simulator.bases)
        loaded.enableRateLimit = False
        loaded.load_markets()
    # A longer keep, and a minute that has just begun, leave time for a slow machine.
    route = market.row.candle_route
    (tmp_path / "tidegate.toml").write_text(f"venues.{market.venue}.routes.'{route}'.share.keep = '1m'")
    offset_ms = 62_000 - int(time.time() * 1000) % 60_000
    with (
        market.simulator(f"--clock-offset={offset_ms}", "--gzip") as simulator,
        Gateway(tmp_path, simulator.bases) as gateway,
    ):
        replies = []
        for name in "first", "second", "third":
            exchange = market.exchange(simulator.bases, **loaded.options)
            exchange.set_markets(loaded.markets, loaded.currencies)
            tidegate.attach(exchange, bot=name, gateway=gateway.url)
            replies.append(exchange.fetch_ohlcv(market.symbol, "1h"))
        assert replies[0] and replies == replies[:1] * 3
        assert simulator.stats()["calls"] == 1
        assert "Tidegate-Shared" in exchange.last_response_headers
