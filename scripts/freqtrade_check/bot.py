"""Starts one live freqtrade against simulators of its own, and passes it signals."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from harness import SECRET, Simulator, binary, closed_url
from venue_table import venue_at

from .launch import launched

START_SECONDS = 300
STOP_SECONDS = 60

Mode = Literal["spot", "futures"]
# To enter, to keep the position, or to exit with an order of the named type.
Signal = Literal["enter", "hold", "limit", "market"]


@dataclass
class Bot:
    mode: Mode
    folder: Path
    simulators: Mapping[Mode, Simulator]
    process: subprocess.Popen[bytes]
    signals: dict[str, Signal] = field(default_factory=dict)

    @property
    def venue(self) -> Simulator:
        """The simulator that it trades on. freqtrade reads the markets of both."""
        return self.simulators[self.mode]

    def signal(self, coin: str, signal: Signal) -> None:
        self.signals[coin] = signal
        draft = self.folder / "signals.tmp"
        draft.write_text(json.dumps(self.signals))
        draft.replace(self.folder / "signals.json")

    def trades(self) -> dict[str, bool]:
        """The coin of each trade that freqtrade holds open, and whether it has a stop on the exchange."""
        return dict(json.loads((self.folder / "trades.json").read_text()))

    def wait_until(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def log(self) -> str:
        return (self.folder / "output.log").read_text()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(STOP_SECONDS)

    def counted_calls(self) -> int:
        """How many calls `tidegate status` shows as sent. A held order is admitted twice, but sent once."""
        status = json.loads(
            subprocess.check_output([*tidegate(self.folder), "status", "--json"], cwd=self.folder)
        )
        return sum(sum(venue["replies"].values()) for venue in status["venues"])


def tidegate(folder: Path) -> list[str | Path]:
    return [binary(), "--store", f"sqlite:{folder}"]


def redirected(urls: Any, bases: Mapping[str, str]) -> Any:
    """Every URL, WebSockets included, leads to a simulator or to a closed port."""
    if isinstance(urls, dict):
        return {key: redirected(value, bases) for key, value in urls.items()}
    path = urls.partition("://")[2].partition("/")[2]
    return f"{bases.get(venue_at(urls) or '', closed_url())}/{path}"


def config(venv: Path, mode: Mode, coins: Sequence[str], bases: Mapping[str, str]) -> dict[str, Any]:
    """With no fiat currency, Telegram, API server or WebSockets, ccxt's URLs are all that freqtrade calls."""
    ask = "import ccxt.pro, json; print(json.dumps(ccxt.pro.binance().urls['api']))"
    urls = json.loads(subprocess.check_output([venv / "bin" / "python", "-c", ask]))
    pricing = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
    return {
        "dry_run": False,
        "initial_state": "running",
        "trading_mode": mode,
        "margin_mode": "isolated" if mode == "futures" else "",
        "stake_currency": "USDT",
        "stake_amount": 200,
        "max_open_trades": len(coins),
        "minimal_roi": {},
        "order_types": {
            "entry": "limit",
            "exit": "limit",
            "stoploss": "market",
            "stoploss_on_exchange": True,
        },
        "entry_pricing": pricing,
        "exit_pricing": pricing,
        "pairlists": [{"method": "StaticPairList"}],
        "internals": {"process_throttle_secs": 1},
        "exchange": {
            "name": "binance",
            "key": "freqtrade",
            "secret": SECRET,
            "enable_ws": False,
            "pair_whitelist": [
                f"{coin}/USDT:USDT" if mode == "futures" else f"{coin}/USDT" for coin in coins
            ],
            "ccxt_config": {"urls": {"api": redirected(urls, bases)}},
        },
    }


@contextmanager
def running(venv: Path, folder: Path, mode: Mode, coins: Sequence[str], *, protected: bool) -> Iterator[Bot]:
    """A bot that has begun its first loop, under `tidegate run` if it is `protected`."""
    folder.mkdir(parents=True)
    with Simulator("binance") as spot, Simulator("binance-usdm") as futures:
        bases = {"binance": spot.url, "binance-usdm": futures.url, "binance-coinm": futures.url}
        (folder / "config.json").write_text(json.dumps(config(venv, mode, coins, bases)))
        (folder / "signals.json").write_text("{}")
        launcher = [*tidegate(folder), "run", "--"] if protected else []
        with launched(venv, folder, "OnSignal", launcher, home=folder) as process:
            bot = Bot(mode, folder, {"spot": spot, "futures": futures}, process)
            if not bot.wait_until((folder / "trades.json").exists, START_SECONDS):
                raise RuntimeError(f"freqtrade did not start:\n{bot.log()}")
            yield bot
