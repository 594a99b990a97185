"""Every venue that has a file, behind a network that can fail."""

import contextlib
import subprocess
from dataclasses import dataclass

from faults import FaultyNetwork
from harness import PATIENCE_SECONDS, Simulator, binary, client
from hook.support import Blocking


@dataclass(frozen=True)
class Market:
    venue: str
    exchange_id: str
    symbol: str
    # How the venue says that it has timed out itself. ccxt takes several of these for sure failures.
    timeout: tuple[int, str]
    bot: str = "bot"
    amount: str = "1"

    def __str__(self):
        return f"{self.venue}-{self.symbol.replace('/', '')}-{self.bot}"

    @contextlib.contextmanager
    def network(self):
        tier = ["--tier", "pro"] if self.venue == "kraken" else []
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


BINANCE = (408, '{"code":-1007,"msg":"Timeout waiting for response from backend server."}')
OKX = (400, '{"code":"50004","msg":"API endpoint request timeout.","data":[]}')
BYBIT = (200, '{"retCode":170146,"retMsg":"Order creation timeout","result":{},"retExtInfo":{}}')
BITGET = (400, '{"code":"40010","msg":"Request timed out","data":null}')
SPOT = Market("binance", "binance", "ETH/USDT", BINANCE)
FUTURES = Market("binance-usdm", "binanceusdm", "ETH/USDT:USDT", BINANCE)
MARKETS = [
    SPOT,
    FUTURES,
    Market("binance-coinm", "binancecoinm", "ETH/USD:ETH", BINANCE),
    Market("binance-us", "binanceus", "ETH/USDT", BINANCE),
    Market("okx", "okx", "ETH/USDT:USDT", OKX),
    Market("bybit", "bybit", "ETH/USDT:USDT", BYBIT),
    Market("bitget", "bitget", "ETH/USDT", BITGET),
    Market("bitget", "bitget", "ETH/USDT:USDT", BITGET),
    Market("bitget", "bitget", "ETH/USDT:USDT", BITGET, "uta-bot"),
    Market("kraken", "kraken", "ETH/USD", (200, '{"error":["EService:Deadline elapsed"]}')),
    Market(
        "kraken-futures", "krakenfutures", "ETH/USD:USD", (200, '{"result":"error","error":"unknownError"}')
    ),
]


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
        [binary(), "guard", *arguments], capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert ended.returncode == status, ended.stderr
    return ended.stdout + ended.stderr
