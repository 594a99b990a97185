"""The memory of a hooked async ccxt bot over an hour, beside the same bot alone, as a Markdown table.

Each bot has a simulated Binance of its own. It reads as fast as its limiter lets it, and places and cancels
two orders a second. Build first with `cargo build --release` and `pip install .`. The exit status is 1 if the
hooked bot's memory is not flat.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import bots
from load import Server
from rig import machine, print_table, require_release_build

# isort: split
from harness import Process, Simulator, binary  # `rig` puts it on the path.

AS_BOT = "--as-bot"
ORDERS_PER_SECOND = 2
# Caches and SQLite's pages fill during these.
WARM_MINUTES = 10
MOST_GROWTH_MB = 2


async def reading_trader(bot: bots.Bot) -> bots.Report:
    exchange = bot.connect()
    seconds = await bots.starting_gun()

    async def bid_and_cancel() -> None:
        [order_id] = await bots.place_bids(exchange, 1)
        await exchange.cancel_order(order_id, bots.TRADED)

    async with bot.repeating(bots.mixed_reads(exchange), bot.count):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for _ in bots.paced(int(seconds * ORDERS_PER_SECOND), seconds):
                    await bot.attempt(bid_and_cancel())
    return {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="how long to run (default: 60)")
    minutes = parser.parse_args().minutes
    require_release_build(parser)
    if minutes <= WARM_MINUTES:
        parser.error(f"it needs more than {WARM_MINUTES} minutes")
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-bench-")))
        venues, watched = [], []
        for launcher in [], [binary(), "run", "--store", f"sqlite:{folder}", "--"]:
            venues.append(cleanup.enter_context(Simulator("binance", "--delay=5-80")))
            settings = {"name": "bot", "simulator_url": venues[-1].url, "gateway_bases": None, "count": 8}
            command = [sys.executable, __file__, AS_BOT, reading_trader.__name__, json.dumps(settings)]
            bot = cleanup.enter_context(Process([*launcher, *command], folder))
            bot.read_line()
            bot.write_line(str(60 * (minutes + 1)))
            watched.append(Server("", [bot.child.pid]))
        by_minute = []
        for minute in range(1, minutes + 1):
            samples = []
            for _ in range(60):
                time.sleep(1)
                # Pages of code come and go as the kernel sees fit, which could hide a leak.
                samples.append([process.megabytes("RssAnon") for process in watched])
            by_minute.append([median(sizes) for sizes in zip(*samples, strict=True)])
            print(f"minute {minute}: {by_minute[-1][0]:.1f} and {by_minute[-1][1]:.1f} MB", file=sys.stderr)
        counts = [venue.stats() for venue in venues]
    shown = sorted({1, *range(WARM_MINUTES, minutes, WARM_MINUTES), minutes})
    rows = [[f"Minute {minute}", *(f"{size:.1f} MB" for size in by_minute[minute - 1])] for minute in shown]
    rows += [[name.capitalize(), *(f"{stats[name]:,}" for stats in counts)] for name in ("calls", "cancels")]
    print_table(machine(), ["Anonymous memory", "Plain ccxt", "Under `tidegate run`"], rows)
    return 0 if by_minute[-1][1] - by_minute[WARM_MINUTES - 1][1] <= MOST_GROWTH_MB else 1


if __name__ == "__main__":
    if sys.argv[1:2] == [AS_BOT]:
        bots.ROLES[reading_trader.__name__] = reading_trader
        asyncio.run(bots.main(*sys.argv[2:]))
    else:
        sys.exit(main())
