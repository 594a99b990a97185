"""A strategy that enters and exits when signals.json says so, and lists its trades in trades.json."""

import json
import os
from pathlib import Path
from typing import Any

from freqtrade.persistence import Trade
from freqtrade.strategy import IStrategy

# freqtrade loads its strategy before it calls the exchange.
if "KEPT_TO_LOOPBACK" not in os.environ:
    raise SystemExit("The guard in sitecustomize.py was not loaded.")


def coin_of(pair: str) -> str:
    return pair.partition("/")[0]


class OnSignal(IStrategy):
    # With hourly candles a signal does not expire, and a pair stays locked after its one trade.
    timeframe = "1h"
    process_only_new_candles = False
    stoploss = -0.05

    def bot_loop_start(self, **_: Any) -> None:
        self.signals = json.loads(Path("signals.json").read_text())
        trades = {coin_of(trade.pair): trade.has_open_sl_orders for trade in Trade.get_open_trades()}
        Path("trades.tmp").write_text(json.dumps(trades))
        Path("trades.tmp").replace("trades.json")

    def populate_indicators(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe

    def populate_entry_trend(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe.assign(enter_long=int(self.signals.get(coin_of(metadata["pair"])) == "enter"))

    def populate_exit_trend(self, dataframe: Any, metadata: dict[str, str]) -> Any:
        return dataframe.assign(exit_long=0)

    def custom_exit(self, pair: str, **_: Any) -> bool:
        order_type = self.signals.get(coin_of(pair))
        if order_type not in ("limit", "market"):
            return False
        self.order_types["exit"] = order_type
        return True
