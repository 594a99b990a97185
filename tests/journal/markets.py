"""Every venue that has a file, behind a network that can fail."""

import contextlib
import subprocess
from dataclasses import dataclass

from faults import FaultyNetwork
from harness import TIMEOUT_SECONDS, Simulator, binary, client
from hook.support import Blocking
from venue_table import ROWS


@dataclass(frozen=True)
class Market:
    venue: str
    exchange_id: str
    symbol: str
    timeout: tuple[int, str]
    bot: str = "bot"
    amount: str = "1"

    def __str__(self):
        return f"{self.venue}-{self.symbol.replace('/', '')}-{self.bot}"

    @contextlib.contextmanager
    def network(self):
        tier = ROWS[self.venue].tier_flags
        with Simulator(self.venue, *tier) as simulator, FaultyNetwork(simulator.url) as network:
            yield network

    def exchange(self, url, asynchronous=False, **options):
        kind = "inverse" if self.venue == "binance-coinm" else "linear" if ":" in self.symbol else "spot"
        options = {"fetchCurrencies": False, "fetchMargins": False, **options}
        options |= {"fetchMarkets": {"types": [kind]}} if self.venue.startswith("binance") else {}
        bases = {self.venue: url}
        return client(
            self.exchange_id, bases, bot=self.bot, asynchronous=asynchronous, config={"options": options}
        )


MARKETS = [
    Market(venue, row.ccxt_id, symbol, row.timeout, bot)
    for venue, row in ROWS.items()
    for bot in row.bots
    for symbol in row.symbols
]


def market_at(venue):
    return next(market for market in MARKETS if market.venue == venue)


SPOT, FUTURES = market_at("binance"), market_at("binance-usdm")


class Driven(Blocking):
    """Sync or async orders, and their exchange, on one event loop."""

    def __init__(self, orders, exchange):
        super().__init__(orders)
        self._own_exchange = exchange

    def __exit__(self, *_):
        self.close()
        self.exchange = self._own_exchange
        super().__exit__()


def guard(*arguments, status=0):
    """The output of `tidegate guard`, on the test's own store."""
    ended = subprocess.run(
        [binary(), "guard", *arguments], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert ended.returncode == status, ended.stderr
    return ended.stdout + ended.stderr
