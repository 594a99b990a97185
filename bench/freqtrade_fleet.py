"""Ten real freqtrade bots with the same 30 pairs start and loop on one simulated Hyperliquid budget.

Each bot trades live, with a wallet of its own, 5m candles and freqtrade's defaults, WebSocket candles
included. The arms are: `plain`, with no Tidegate; `default`, under `tidegate run` with no settings; and
`tuned`, with the setting that docs/venues/hyperliquid.md gives for a fleet of freqtrade bots alone. A bot
that ends is not started again.

Build first with `cargo build --release`. freqtrade is installed as for scripts/freqtrade-check, or taken
from FREQTRADE_VENV. The logs are left in target/freqtrade-fleet. The exit status is 1 if, under Tidegate, a
bot ends or lacks candles at the cap, or the venue refuses a call.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import CLOCK_OFFSET_MS, DELAY_MS, NETWORK, machine, print_table, require_release_build

# isort: split
from harness import ROOT, Simulator, binary  # `rig` puts tests/ on the path.
from venue_table.hyperliquid import address, private_key

sys.path.insert(0, str(ROOT / "scripts"))
from freqtrade_check.launch import FREQTRADE, environment, launched

LOGS = ROOT / "target" / "freqtrade-fleet"
ARMS = ("plain", "default", "tuned")
TUNING = '[venues.hyperliquid.routes]\n"POST /info?type=candleSnapshot".share = "1h"\n'
COINS = """
    BTC ETH BNB SOL XRP ADA DOGE LTC LINK DOT AVAX TRX BCH ATOM UNI
    XLM ETC NEAR FIL APT ARB OP AAVE INJ SUI ALGO HBAR ICP SAND XTZ
"""
CANDLE_SECONDS = 300
COLUMNS = (
    *("Arm", "First bot has its candles", "All have them", "Weight until then", "Bots that ended"),
    *("Refusals", "After the next close, all have the new candle", "Weight for that"),
)


@dataclass(frozen=True)
class Bot:
    folder: Path
    process: subprocess.Popen[bytes]

    def time_with_candles(self, up_to: float = 0) -> float:
        """The Unix time of its first loop in which every pair had candles `up_to` that time, or infinity."""
        log = self.folder / "candles.jsonl"
        # The last piece is empty, or a line that is still being written.
        loops = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
        return min((loop["time"] for loop in loops if loop["complete_until"] >= up_to), default=math.inf)

    def has_ended(self) -> bool:
        return self.process.poll() is not None


@dataclass(frozen=True)
class Phase:
    """How the bots got their first candles, or the next one."""

    # For each bot, the seconds from the phase's start. They are infinite if it never got them.
    seconds: list[float]
    weight: float

    def first(self) -> str:
        return f"{min(self.seconds):.0f} s" if math.isfinite(min(self.seconds)) else "never"

    def last(self) -> str:
        done = [seconds for seconds in self.seconds if math.isfinite(seconds)]
        if len(done) == len(self.seconds):
            return f"{max(done):.0f} s"
        return f"{len(done)} of {len(self.seconds)}" + (f", by {max(done):.0f} s" if done else "")


@dataclass(frozen=True)
class Result:
    arm: str
    start: Phase
    # None if the cap came before the close, or no bot was left.
    loop: Phase | None
    ended: int
    refusals: int

    @property
    def missed(self) -> bool:
        seconds = self.start.seconds + (self.loop.seconds if self.loop else [])
        return self.arm != "plain" and (self.ended + self.refusals > 0 or math.inf in seconds)

    def row(self) -> list[str]:
        return [
            *(self.arm, self.start.first(), self.start.last(), f"{self.start.weight:,.0f}"),
            *(str(self.ended), f"{self.refusals:,}"),
            *((self.loop.last(), f"{self.loop.weight:,.0f}") if self.loop else ("not reached", "")),
        ]


def config(name: str, coins: Sequence[str], simulator_url: str) -> dict[str, Any]:
    """With no fiat currency, Telegram or API server, ccxt's URLs are all that freqtrade calls."""
    pricing = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
    stream_url = simulator_url.replace("http", "ws", 1) + "/ws"
    urls = {"public": simulator_url, "private": simulator_url, "ws": {"public": stream_url}}
    return {
        "bot_name": name,
        "dry_run": False,
        "initial_state": "running",
        "trading_mode": "futures",
        "margin_mode": "isolated",
        "stake_currency": "USDC",
        "stake_amount": 200,
        "max_open_trades": 3,
        "minimal_roi": {},
        "entry_pricing": pricing,
        "exit_pricing": pricing,
        "pairlists": [{"method": "StaticPairList"}],
        "exchange": {
            "name": "hyperliquid",
            "walletAddress": address(name),
            "privateKey": private_key(name),
            "pair_whitelist": [f"{coin}/USDC:USDC" for coin in coins],
            "ccxt_config": {"urls": {"api": urls}},
        },
    }


def measure(bots: Sequence[Bot], venue: Simulator, began: float, up_to: float, cap: float) -> Phase:
    """Waits until each bot has its candles `up_to` that time or has ended, or until the time is `cap`."""
    while time.time() < cap and any(
        bot.time_with_candles(up_to) == math.inf and not bot.has_ended() for bot in bots
    ):
        time.sleep(1)
    weight = venue.stats()["limits"].get("weight")
    charges = weight["accepted"] if weight else []
    return Phase(
        [bot.time_with_candles(up_to) - began for bot in bots],
        sum(cost for at_ms, cost in charges if at_ms >= began * 1000),
    )


def run(arm: str, venv: Path, count: int, coins: Sequence[str], cap_seconds: float) -> Result:
    home = LOGS / arm
    shutil.rmtree(home, ignore_errors=True)
    with contextlib.ExitStack() as cleanup:
        flags = [f"--delay={DELAY_MS}", f"--clock-offset={CLOCK_OFFSET_MS}"]
        venue = cleanup.enter_context(Simulator("hyperliquid", *flags))
        folders = [home / f"bot-{number}" for number in range(1, count + 1)]
        for folder in folders:
            folder.mkdir(parents=True)
            (folder / "config.json").write_text(json.dumps(config(folder.name, coins, venue.url)))
            if arm == "tuned":
                (folder / "tidegate.toml").write_text(TUNING)
        # The bots of one arm have one home, and so Tidegate's default store is the same for them all.
        launcher: list[str | Path] = [] if arm == "plain" else [binary(), "run", "--"]
        began, cap = time.time(), time.time() + cap_seconds
        bots = [
            Bot(folder, cleanup.enter_context(launched(venv, folder, "ReportCandles", launcher, home)))
            for folder in folders
        ]
        start, loop = measure(bots, venue, began, 0, cap), None
        close = math.ceil(time.time() / CANDLE_SECONDS) * CANDLE_SECONDS
        if close < cap and not all(bot.has_ended() for bot in bots):
            loop = measure(bots, venue, close, close, cap)
        stats = venue.stats()
        (home / "simulator.json").write_text(json.dumps(stats))
        return Result(arm, start, loop, sum(bot.has_ended() for bot in bots), stats["refused"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", action="append", choices=ARMS, help="may be repeated (default: all)")
    parser.add_argument("--bots", type=int, default=10, help="how many bots each arm has (default: 10)")
    parser.add_argument("--pairs", type=int, default=30, help="how many pairs each bot has (default: 30)")
    parser.add_argument("--cap", type=float, default=15, help="the most minutes for an arm (default: 15)")
    parser.add_argument("--side-by-side", action="store_true", help="run the arms at the same time")
    arguments = parser.parse_args()
    coins = COINS.split()
    if not (1 <= arguments.bots <= 50 and 1 <= arguments.pairs <= len(coins) and 0 < arguments.cap <= 120):
        parser.error(f"--bots takes 1 to 50, --pairs 1 to {len(coins)}, and --cap up to 120")
    require_release_build(parser)
    venv, arms = environment(), [arm for arm in ARMS if arm in (arguments.arm or ARMS)]
    with ThreadPoolExecutor(len(arms) if arguments.side_by_side else 1) as pool:
        settings = (venv, arguments.bots, coins[: arguments.pairs], arguments.cap * 60)
        results = list(pool.map(lambda arm: run(arm, *settings), arms))
    conditions = (
        f"{FREQTRADE.replace('==', ' ')}, {machine()} {NETWORK} {arguments.bots} bots with "
        f"{arguments.pairs} pairs, for at most {arguments.cap:g} minutes"
        f"{', the arms side by side' if arguments.side_by_side else ''}. Times include freqtrade's own start."
    )
    print_table(conditions, COLUMNS, (result.row() for result in results))
    return 1 if any(result.missed for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
