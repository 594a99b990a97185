"""Twenty bots ask a simulated Binance for the same 50 pairs' candles after a close, as a Markdown table.

Build first with `cargo build --release`. It takes about a minute.
The exit status is 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from cases import p99
from rig import DELAY_MS, require_release_build

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import Gateway, Simulator

BOTS = 20
COINS = (
    "BTC ETH BNB SOL XRP ADA DOGE LTC LINK DOT AVAX TRX BCH ATOM UNI XLM ETC NEAR FIL APT ARB OP AAVE INJ SUI"
)
# The simulator has too few coins for one venue, so half of the pairs are futures.
PATHS = {"binance": "/api/v3/klines", "binance-usdm": "/fapi/v1/klines"}
MOST_CALLS = 60
# How long after its start the simulator's minute closes.
LEAD_SECONDS = 3
CASES = [
    ("Sharing off, spread over 1 s", 1.0, ["--no-share"]),
    ("Sharing on, spread over 1 s", 1.0, []),
    ("Sharing on, all at once", 0.0, []),
]


@dataclass(frozen=True)
class Result:
    calls: int
    weight: int
    fresh: int
    times_ms: list[float]


async def ask_all(gateway: Gateway, close: float, close_ms: int, spread: float) -> list[tuple[bool, float]]:
    """For each request, whether its reply held the new candle, and the milliseconds that it took."""
    chance = random.Random(1)

    async def ask(session: aiohttp.ClientSession, url: str, after: float) -> tuple[bool, float]:
        await asyncio.sleep(close + after - time.time())
        asked = time.perf_counter()
        async with session.get(url) as reply:
            body = await reply.read()
        elapsed_ms = (time.perf_counter() - asked) * 1000
        return reply.status == 200 and json.loads(body)[-1][0] == close_ms, elapsed_ms

    urls = [
        f"{gateway.bases(f'bot-{bot}')[venue]}{path}?symbol={coin}USDT&interval=1m&limit=100"
        for bot in range(BOTS)
        for venue, path in PATHS.items()
        for coin in COINS.split()
    ]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return await asyncio.gather(*(ask(session, url, chance.uniform(0, spread)) for url in urls))


def measure(spread: float, flags: list[str]) -> Result:
    """One close, on a gateway that has made no call yet and so knows nothing of the venue's clock."""
    close = int(time.time()) + LEAD_SECONDS
    offset_ms = -close % 60 * 1000
    conditions = (f"--delay={DELAY_MS}", f"--clock-offset={offset_ms}")
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder,
        Simulator("binance", *conditions) as spot,
        Simulator("binance-usdm", *conditions) as futures,
        Gateway(Path(folder), {"binance": spot.url, "binance-usdm": futures.url}, *flags) as gateway,
    ):
        replies = asyncio.run(ask_all(gateway, close, close * 1000 + offset_ms, spread))
        stats = [spot.stats(), futures.stats()]
    return Result(
        calls=sum(venue["calls"] for venue in stats),
        weight=sum(window["used"] for venue in stats for window in venue["windows"]),
        fresh=sum(is_fresh for is_fresh, _ in replies),
        times_ms=[elapsed_ms for _, elapsed_ms in replies],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--closes", type=int, default=3, help="closes for each case; the worst is shown")
    closes = parser.parse_args().closes
    require_release_build(parser)
    print("| Case | Requests | Upstream calls | Weight | Replies with the new candle | Median | p99 |")
    print("|---|---|---|---|---|---|---|")
    is_met = True
    for title, spread, flags in CASES:
        results = [measure(spread, flags) for _ in range(closes)]
        worst = max(results, key=lambda result: result.calls)
        fresh, requests = min(result.fresh for result in results), len(worst.times_ms)
        times = [elapsed_ms for result in results for elapsed_ms in result.times_ms]
        figures = [
            requests,
            worst.calls,
            worst.weight,
            fresh,
            f"{statistics.median(times):.0f} ms",
            f"{p99(times):.0f} ms",
        ]
        print(f"| {title} | {' | '.join(map(str, figures))} |", flush=True)
        is_met &= bool(flags) or (worst.calls <= MOST_CALLS and fresh == requests)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
