"""Four ccxt readers with endless demand, a trader and a light bot on one simulated Hyperliquid budget.

Each bot is a process. They run with ccxt's own throttle, under the hook, and through the gateway. Build first
with `cargo build --release`, and install the Python package. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import importlib
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bots import Bot, Report, paced, starting_gun
from rig import (
    BOT_PATIENCE_SECONDS,
    CLOCK_OFFSET_MS,
    DELAY_MS,
    NETWORK,
    WINDOW_SECONDS,
    machine,
    print_table,
    require_release_build,
)
from venue_cases import share_used

# isort: split
import harness  # `rig` puts it on the path.

VENUE = "hyperliquid"
ARMS = ("direct", "hook", "gateway")
ROLES = {**{f"reader-{number}": "reader" for number in range(1, 5)}, "trader": "trader", "light": "light"}
SYMBOLS = [f"{coin}/USDC:USDC" for coin in ("ETH", "BTC", "SOL", "BNB", "XRP", "ADA", "DOGE")]
CALLS_OUT_PER_READER = 2
TRADE_GAP_SECONDS, LIGHT_GAP_SECONDS = 2, 3
LEAST_SHARE, MOST_OVERHEAD_MS, LONGEST_LIGHT_READ_SECONDS = 0.9, 20, 2
COLUMNS = (
    *("Arm", "Share of the budget", "Refusals", "Failed calls: trader, light bot"),
    *("Order over the network's time: median, worst", "Cancel: median, worst", "Light bot's worst read"),
    "Result",
)


async def reported(bot: Bot, call: Awaitable[Any]) -> None:
    """Counts a call that fails, and prints the reason."""

    async def printing() -> None:
        try:
            await call
        except Exception as error:
            print(f"{bot.name}: {error!r:.300}", file=sys.stderr)
            raise

    await bot.attempt(printing())


async def reader(bot: Bot, exchange: Any, seconds: float) -> Report:
    reads: list[Callable[[str], Awaitable[Any]]] = [
        lambda symbol: exchange.fetch_ohlcv(symbol, "1m", limit=500),
        exchange.fetch_order_book,
        exchange.fetch_open_orders,
        lambda symbol: exchange.fetch_ohlcv(symbol, "15m", limit=100),
        exchange.fetch_funding_rate,
        lambda _: exchange.fetch_positions(),
    ]
    async with bot.repeating(lambda turn: reads[turn % len(reads)](SYMBOLS[turn % len(SYMBOLS)]), bot.count):
        await asyncio.sleep(seconds)
    return {}


async def trader(bot: Bot, exchange: Any, seconds: float) -> Report:
    """Times each whole call, less the time in the simulator and the time that ccxt takes to sign."""
    overheads_ms: dict[str, list[float]] = {"order": [], "cancel": []}
    sign, signing = exchange.sign_l1_action, []

    def timed_sign(*arguments: Any) -> Any:
        began = time.perf_counter()
        signature = sign(*arguments)
        signing.append(time.perf_counter() - began)
        return signature

    async def timed(kind: str, call: Awaitable[Any]) -> Any:
        signing.clear()
        began = time.perf_counter()
        result = await call
        # Signing again after a wait is Tidegate's doing, so only the first signature is left out.
        elapsed_ms = (time.perf_counter() - began - signing[0]) * 1000
        headers = {name.lower(): value for name, value in exchange.last_response_headers.items()}
        overheads_ms[kind].append(elapsed_ms - int(headers["x-sim-held-us"]) / 1000)
        return result

    async def place_and_cancel(turn: int) -> None:
        order = await timed("order", exchange.create_order(SYMBOLS[0], "limit", "buy", 0.1, 1000 + turn))
        await timed("cancel", exchange.cancel_order(order["id"], SYMBOLS[0]))

    exchange.sign_l1_action = timed_sign
    async for turn in paced(int(seconds / TRADE_GAP_SECONDS), seconds):
        await reported(bot, place_and_cancel(turn))
    return overheads_ms


async def light(bot: Bot, exchange: Any, seconds: float) -> Report:
    durations = []
    async for turn in paced(int(seconds / LIGHT_GAP_SECONDS), seconds):
        began = time.perf_counter()
        await reported(bot, exchange.fetch_positions() if turn % 2 else exchange.fetch_order_book(SYMBOLS[0]))
        durations.append(time.perf_counter() - began)
    return {"worst": max(durations)}


async def play(settings: str) -> None:
    """One bot's process, which speaks as those of bots.py do."""
    bot = Bot(**json.loads(settings))
    config = {"enableRateLimit": bot.gateway_bases is None, "options": {"fetchMarkets": {"types": ["swap"]}}}
    bases = bot.gateway_bases or {VENUE: bot.simulator_url}
    async with harness.client(VENUE, bases, bot=bot.name, asynchronous=True, config=config) as exchange:
        if bot.store is not None:
            importlib.import_module("tidegate").attach(exchange, store=bot.store, bot=bot.name)
        await exchange.load_markets()
        role = {"reader": reader, "trader": trader, "light": light}[ROLES[bot.name]]
        report = await role(bot, exchange, await starting_gun())
        print(json.dumps(report | {"failures": bot.failures}), flush=True)


@dataclass(frozen=True)
class Result:
    arm: str
    share: float
    refusals: int
    trader: Report
    light: Report

    @property
    def missed(self) -> bool:
        failures = self.refusals + self.trader["failures"] + self.light["failures"]
        return self.arm != "direct" and (
            failures > 0
            or self.share < LEAST_SHARE
            or max(self.trader["order"] + self.trader["cancel"]) > MOST_OVERHEAD_MS
            or self.light["worst"] > LONGEST_LIGHT_READ_SECONDS
        )

    def row(self) -> list[str]:
        def spread(times: list[float]) -> str:
            return f"{statistics.median(times):.1f} ms, {max(times):.1f} ms" if times else "none went"

        return [
            *(self.arm, f"{self.share:.1%}", f"{self.refusals:,}"),
            f"{self.trader['failures']}, {self.light['failures']}",
            *(spread(self.trader["order"]), spread(self.trader["cancel"]), f"{self.light['worst']:.2f} s"),
            "" if self.arm == "direct" else "**missed**" if self.missed else "met",
        ]


def run(arm: str, seconds: int) -> Result:
    with contextlib.ExitStack() as cleanup:
        flags = [f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}"]
        venue = cleanup.enter_context(harness.Simulator(VENUE, *flags))
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
        gateway = cleanup.enter_context(harness.Gateway(folder, venue.bases)) if arm == "gateway" else None
        bots = {}
        for name in ROLES:
            settings = {
                "name": name,
                "simulator_url": venue.url,
                "gateway_bases": gateway and gateway.bases(name),
                "count": CALLS_OUT_PER_READER,
                "store": f"sqlite:{folder}" if arm == "hook" else None,
            }
            command = [sys.executable, __file__, "--bot", json.dumps(settings)]
            bots[name] = cleanup.enter_context(harness.Process(command))
        for bot in bots.values():
            bot.read_line(BOT_PATIENCE_SECONDS)
        # The share is judged once the first burst is over. Everything else is judged from the start.
        warm_up = WINDOW_SECONDS / 2
        for bot in bots.values():
            bot.write_line(str(warm_up + seconds + 1))
        time.sleep(warm_up)
        before = venue.stats()
        time.sleep(seconds)
        share = share_used("weight", before, venue.stats())
        reports = {name: json.loads(bot.read_line(BOT_PATIENCE_SECONDS)) for name, bot in bots.items()}
        return Result(arm, share, venue.stats()["refused"], reports["trader"], reports["light"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", action="append", choices=ARMS, help="may be repeated (default: all)")
    parser.add_argument("--windows", type=int, default=3, help="how many minutes are judged (default: 3)")
    parser.add_argument("--bot", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.bot:
        asyncio.run(play(arguments.bot))
        return 0
    if not 1 <= arguments.windows <= 30:
        parser.error("--windows takes 1 to 30")
    require_release_build(parser)
    seconds = arguments.windows * WINDOW_SECONDS
    results = [run(arm, seconds) for arm in ARMS if arm in (arguments.arm or ARMS)]
    conditions = (
        f"{machine()} {NETWORK} Judged for {seconds} s. The targets are {LEAST_SHARE:.0%} of the budget, no "
        f"refusal, {MOST_OVERHEAD_MS} ms for every order and cancel, and {LONGEST_LIGHT_READ_SECONDS} s "
        "for the light bot. An order's time leaves out ccxt's signing."
    )
    print_table(conditions, COLUMNS, (result.row() for result in results))
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
