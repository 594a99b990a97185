"""Every venue that has a file, behind a network that can fail."""

import contextlib
import copy
import functools
import subprocess
from dataclasses import dataclass

from faults import FaultyNetwork
from harness import TIMEOUT_SECONDS, Simulator, binary, client
from hook.support import Blocking
from venue_table import ROWS


@dataclass(frozen=True)
class Market:
    venue: str
    symbol: str
    bot: str = "bot"
    amount: str = "1"
    # A ccxt class to use in place of the row's.
    ccxt_id: str | None = None

    def __str__(self):
        return f"{self.venue}-{self.symbol.replace('/', '')}-{self.bot}"

    @functools.cached_property
    def row(self):
        return ROWS[self.venue].at(self.symbol, self.bot)

    @property
    def timeout(self):
        return self.row.timeout

    @property
    def is_contract(self):
        return ":" in self.symbol

    @property
    def options(self):
        return {"fetchCurrencies": False, "fetchMargins": False, **copy.deepcopy(self.row.quick_options)}

    def simulator(self, *flags):
        return Simulator(self.venue, *self.row.tier_flags, *flags)

    @contextlib.contextmanager
    def network(self):
        """A `FaultyNetwork`, with its `simulator`, and the `bases` that lead through it."""
        with self.simulator() as simulator, FaultyNetwork(simulator.url, self.venue) as network:
            network.simulator = simulator
            network.bases = simulator.bases | self.own(network.url)
            yield network

    def own(self, bases):
        """The base URLs that this market's client needs, from those of many venues or its simulator's."""
        if isinstance(bases, str):
            return dict.fromkeys([self.venue, *self.row.also_simulates], bases)
        return {venue: bases[venue] for venue in self.row.venues}

    def exchange(self, bases, asynchronous=False, **options):
        config, name = {"options": self.options | options}, self.ccxt_id or self.venue
        return client(name, self.own(bases), bot=self.bot, asynchronous=asynchronous, config=config)


MARKETS = [
    Market(venue, symbol, bot) for venue, row in ROWS.items() for bot in row.bots for symbol in row.symbols
]


def markets_with(*features):
    return [market for market in MARKETS if market.row.has(*features)]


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
