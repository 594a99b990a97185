"""Each venue's file lets real ccxt bots share their candles."""

import time
from pathlib import Path

import pytest
from harness import Gateway, Simulator, client

import tidegate

CANDLES = [
    ("binance", "publicGetKlines", "/api/v3/klines", {"symbol": "BTCUSDT", "interval": "1h"}),
    ("binance-usdm", "fapiPublicGetKlines", "/fapi/v1/klines", {"symbol": "BTCUSDT", "interval": "5m"}),
    ("okx", "publicGetMarketCandles", "/api/v5/market/candles", {"instId": "BTC-USDT", "bar": "1H"}),
    (
        "bybit",
        "publicGetV5MarketKline",
        "/v5/market/kline",
        {"category": "spot", "symbol": "BTCUSDT", "interval": "D"},
    ),
    (
        "bitget",
        "publicSpotGetV2SpotMarketCandles",
        "/api/v2/spot/market/candles",
        {"symbol": "BTCUSDT", "granularity": "5min"},
    ),
    ("kraken", "publicGetOHLC", "/0/public/OHLC", {"pair": "XBTUSD"}),
    (
        "kraken-futures",
        "chartsGetPriceTypeSymbolInterval",
        "/api/charts/v1/{tick_type}/{symbol}/{resolution}",
        {"price_type": "trade", "symbol": "PF_XBTUSD", "interval": "5m"},
    ),
]


@pytest.mark.parametrize(("venue", "method", "path", "params"), CANDLES, ids=[case[0] for case in CANDLES])
def test_hooked_bots_have_one_call_for_the_same_candles(
    tmp_path: Path, venue: str, method: str, path: str, params: dict[str, str]
) -> None:
    # A longer keep, and a minute that has just begun, leave time for a slow machine.
    route = f"{'*' if venue == 'kraken' else 'GET'} {path}"
    (tmp_path / "tidegate.toml").write_text(f"venues.{venue}.routes.'{route}'.share.keep = '1m'")
    offset_ms = 62_000 - int(time.time() * 1000) % 60_000
    with (
        Simulator(venue, f"--clock-offset={offset_ms}", "--gzip") as simulator,
        Gateway(tmp_path, {venue: simulator.url}) as gateway,
    ):
        replies = []
        for name in "first", "second", "third":
            exchange = client(venue.replace("-", ""), {venue: simulator.url}, bot=name)
            replies.append(getattr(tidegate.attach(exchange, bot=name, gateway=gateway.url), method)(params))
        assert replies[0] and replies == replies[:1] * 3
        assert simulator.stats()["calls"] == 1
        assert "Tidegate-Shared" in exchange.last_response_headers
