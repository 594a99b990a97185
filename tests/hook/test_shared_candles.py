"""Hooked bots that read candles by POST download each market's history once, however short the budget."""

import asyncio
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import ccxt
import ccxt.async_support
import pytest
from harness import Gateway, closed_url

import tidegate
from tidegate._ccxt.gateway import SharingGateway

HOUR_MS, NOW_MS, COUNT = 3_600_000, 1_700_000_000_000, 200
COINS = ["BTC", "ETH", "SOL"]
VENUE = """
[venues.mine]
hosts.live = "{url}"
pools.calls = {{ shape = "sliding", limit = 2, period = "300ms" }}
[venues.mine.routes."POST /info?type=candleSnapshot"]
mutating = false
[venues.mine.routes."POST /info?type=candleSnapshot".share]
keep = "2s"
interval = "req.interval"
range = ["req.startTime", "req.endTime"]
candles = "t"
newest = 5000
"""


class CandleServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), CandleHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.whole_downloads: list[str] = []
        self.calls = 0


class CandleHandler(BaseHTTPRequestHandler):
    server: CandleServer

    def do_POST(self) -> None:
        read = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["req"]
        opens = range(read["startTime"] // HOUR_MS * HOUR_MS, read["endTime"], HOUR_MS)
        self.server.calls += 1
        if len(opens) >= COUNT:
            self.server.whole_downloads.append(read["coin"])
        body = json.dumps([{"t": t, **dict.fromkeys("ohlcv", str(t % 997))} for t in opens]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def date_time_string(self, *_: Any) -> str:
        """The venue's clock stays far from a close."""
        return super().date_time_string(NOW_MS / 1000)

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def server(tmp_path: Path) -> Iterator[CandleServer]:
    with CandleServer() as server:
        (tmp_path / "tidegate.toml").write_text(VENUE.format(url=server.url))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def exchange_at(library: Any, url: str, clock_ms: int) -> Any:
    exchange = library.hyperliquid({"timeout": 30_000})
    exchange.urls["api"] = dict.fromkeys(exchange.urls["api"], url)
    exchange.milliseconds = lambda: clock_ms
    market = {"type": "swap", "swap": True, "spot": False, "quote": "USDC"}
    exchange.set_markets([{"id": c, "symbol": c, "base": c, "baseName": c, **market} for c in COINS])
    return exchange


@pytest.mark.parametrize("is_named", [False, True], ids=["found", "named"])
def test_each_history_is_downloaded_once(
    tmp_path: Path, server: CandleServer, monkeypatch: pytest.MonkeyPatch, is_named: bool
) -> None:
    # A gateway that was found then refuses most reads at first, as it does when a fleet starts.
    monkeypatch.setattr("tidegate._ccxt.gateway._SHARE_OF_TIMEOUT", 0.001)
    monkeypatch.setattr("tidegate._ccxt.gateway._ASK_AGAIN_SECONDS", 0.05)

    async def download(number: int, gateway: str | None) -> list[Any]:
        exchange = exchange_at(ccxt.async_support, server.url, NOW_MS + number)
        async with tidegate.attach(exchange, bot=f"bot-{number}", gateway=gateway):
            return await asyncio.gather(*(exchange.fetch_ohlcv(coin, "1h", limit=COUNT) for coin in COINS))

    async def fleet(gateway: str | None) -> list[Any]:
        return await asyncio.gather(*(download(number, gateway) for number in range(3)))

    with Gateway(tmp_path, {"mine": server.url}) as gateway:
        url = gateway.url if is_named else None
        downloads = asyncio.run(fleet(url))
        late = tidegate.attach(exchange_at(ccxt, server.url, NOW_MS + HOUR_MS), gateway=url)
        later = late.fetch_ohlcv("BTC", "1h", limit=COUNT)
    assert sorted(server.whole_downloads) == COINS
    for clock_ms, candles in (NOW_MS, downloads), (NOW_MS + HOUR_MS, [[later]]):
        expected = exchange_at(ccxt, server.url, clock_ms).fetch_ohlcv("BTC", "1h", limit=COUNT)
        assert len(expected) == COUNT
        assert all(one == expected for of_bot in candles for one in of_bot)


def test_reads_that_wait_in_their_bots_share_one_call_in_whatever_order_they_go(
    tmp_path: Path, server: CandleServer, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("tidegate._ccxt.read_concurrency._DOWNLOADS_IN_A_LANE", 1)
    monkeypatch.setattr("tidegate._ccxt.gateway._SHORTEST_STATED_WAIT_SECONDS", 0)
    venue = VENUE.format(url=server.url).replace('keep = "2s"', 'keep = "1ms"')
    # The first read uses up the window, so both bots' reads are waiting before any is sent.
    venue = venue.replace('limit = 2, period = "300ms"', 'limit = 1, period = "1500ms"')
    (tmp_path / "tidegate.toml").write_text(venue.replace("mutating", 'priority = "history"\nmutating'))

    async def fleet() -> None:
        first, second = (
            tidegate.attach(exchange_at(ccxt.async_support, server.url, NOW_MS), bot=bot) for bot in "ab"
        )
        async with first, second:
            # Candles are shared only once a reply has shown the venue's clock.
            await first.fetch_ohlcv("BTC", "1h", limit=1)
            reads = [(first, coin) for coin in COINS] + [(second, coin) for coin in reversed(COINS)]
            await asyncio.gather(*(exchange.fetch_ohlcv(coin, "1h", limit=COUNT) for exchange, coin in reads))

    with Gateway(tmp_path, {"mine": server.url}):
        asyncio.run(fleet())
    assert server.calls == 1 + len(COINS)


@pytest.mark.parametrize("has_other_reply", [False, True])
def test_a_timeout_ends_the_sharing_only_if_the_gateway_has_brought_no_other_reply(
    monkeypatch: pytest.MonkeyPatch, has_other_reply: bool
) -> None:
    monkeypatch.setattr("tidegate._ccxt.gateway._last_success", {})
    gateway = SharingGateway(closed_url(), {}, lambda: True, closed_url(), timeout=600)
    if has_other_reply:
        gateway.take_success()
    assert not gateway.take_failure(ccxt.RequestTimeout(), was_answered=False, said=None)
    assert (tidegate._ccxt.gateway._avoid_until == 0) == has_other_reply
