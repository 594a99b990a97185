"""A strategy that never trades, and logs in candles.jsonl each loop in which every pair has candles."""

import json
import os
import time
from pathlib import Path
from typing import Any

from freqtrade.exchange import timeframe_to_seconds
from freqtrade.strategy import IStrategy

# freqtrade loads its strategy before it calls the exchange.
if "KEPT_TO_LOOPBACK" not in os.environ:
    raise SystemExit("The guard in sitecustomize.py was not loaded.")


class ReportCandles(IStrategy):
    timeframe = "5m"
    stoploss = -0.05

    def bot_loop_start(self, **_: Any) -> None:
        """freqtrade calls this just after it has refreshed the candles."""
        frames = [self.dp.ohlcv(pair, copy=False) for pair in self.config["exchange"]["pair_whitelist"]]
        if not frames or any(frame.empty for frame in frames):
            return
        opened = min(frame["date"].iloc[-1].timestamp() for frame in frames)
        loop = {"time": time.time(), "complete_until": opened + timeframe_to_seconds(self.timeframe)}
        with Path("candles.jsonl").open("a") as log:
            print(json.dumps(loop), file=log)

    def populate_indicators(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe

    def populate_entry_trend(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe.assign(enter_long=0)

    def populate_exit_trend(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe.assign(exit_long=0)
