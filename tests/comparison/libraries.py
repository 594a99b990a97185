"""How the bot makes each of its calls on each library. A bot imports only the library that it uses."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Callable, MutableMapping
from typing import Any, Protocol

from harness import SECRET

from .cases import MARKETS, Case
from .client import Site, result_of

NAME = "trader"
AMOUNT = 1
# Far below the market, so that a bid rests and a stop does not trigger.
LOW_PRICE = 1000


class Library(Protocol):
    """A client for one venue, whose calls may be sync or async."""

    # The headers that go with every call.
    headers: MutableMapping[str, str]

    async def enter(self) -> None:
        """Opens a position, and places an order that rests."""

    def call(self, step: str, number: int) -> Any: ...

    def close(self) -> Any: ...


class Ccxt:
    def __init__(self, site: Site, case: Case, asynchronous: bool) -> None:
        self.case, self.market = case, MARKETS[site.venue]
        self.earlier_life = site.plain_client(NAME, enableRateLimit=False)
        self.earlier_life.load_markets()
        timeout = case.timeout_seconds * 1000
        self.exchange = site.client(NAME, self.earlier_life, asynchronous=asynchronous, timeout=timeout)
        self.headers, self.close = self.exchange.headers, self.exchange.close

    async def enter(self) -> None:
        price = self.market.row.market_price("buy")
        self.earlier_life.create_order(self.market.symbol, "market", "buy", AMOUNT, price)
        bid = self.earlier_life.create_order(self.market.symbol, "limit", "buy", AMOUNT, LOW_PRICE)
        self.resting = bid["id"]

    def call(self, step: str, number: int) -> Any:
        exchange, symbol, row = self.exchange, self.market.symbol, self.market.row
        reducing = {} if self.market.is_spot else {"reduceOnly": True}
        closing = reducing if self.case.says_reduce_only else {}
        stop = reducing | {row.stop_param: LOW_PRICE}
        look_up = dict(row.fetch_order_params)
        calls: dict[str, Callable[[], Any]] = {
            "candles": lambda: (
                exchange.fetch_ohlcv(symbol, "1m", limit=5)
                if row.has("candles")
                else exchange.fetch_order_book(symbol)
            ),
            "balance": exchange.fetch_balance,
            "entry": lambda: exchange.create_order(symbol, "limit", "buy", AMOUNT, LOW_PRICE + 1 + number),
            "price": lambda: exchange.fetch_ticker(symbol),
            "look-up": lambda: exchange.fetch_order(self.resting, symbol, look_up),
            "cancel": lambda: exchange.cancel_order(self.resting, symbol),
            "stop": lambda: exchange.create_order(
                symbol, row.stop_type, "sell", AMOUNT, row.stop_price(LOW_PRICE), stop
            ),
            "close": lambda: exchange.create_order(
                symbol, "market", "sell", AMOUNT, row.market_price("sell"), closing
            ),
        }
        return calls[step]()


class PythonBinance:
    # The library's methods for spot and for futures.
    METHODS = (
        ("get_klines", "futures_klines"),
        ("get_account", "futures_account"),
        ("get_symbol_ticker", "futures_symbol_ticker"),
        ("get_order", "futures_get_order"),
        ("cancel_order", "futures_cancel_order"),
        ("create_order", "futures_create_order"),
    )

    def __init__(self, site: Site, case: Case, asynchronous: bool) -> None:
        binance = importlib.import_module("binance")
        self.case, self.is_spot = case, MARKETS[site.venue].is_spot
        settings = (NAME, SECRET, {"timeout": case.timeout_seconds})
        client = binance.AsyncClient(*settings) if asynchronous else binance.Client(*settings, ping=False)
        self.headers, self.close = client.session.headers, client.close_connection
        methods = (getattr(client, spot if self.is_spot else futures) for spot, futures in self.METHODS)
        self.candles, self.balance, self.price, self.look_up, self.cancel, self.place = methods

    def order(self, side: str, kind: str, **fields: object) -> Any:
        return self.place(symbol="ETHUSDT", side=side, type=kind, quantity=AMOUNT, **fields)

    def bid(self, price: int) -> Any:
        return self.order("BUY", "LIMIT", price=price, timeInForce="GTC")

    async def enter(self) -> None:
        await result_of(self.order("BUY", "MARKET"))
        self.resting = (await result_of(self.bid(LOW_PRICE)))["orderId"]

    def call(self, step: str, number: int) -> Any:
        reducing = {} if self.is_spot else {"reduceOnly": "true"}
        closing = reducing if self.case.says_reduce_only else {}
        stop = "STOP_LOSS" if self.is_spot else "STOP_MARKET"
        calls: dict[str, Callable[[], Any]] = {
            "candles": lambda: self.candles(symbol="ETHUSDT", interval="1m", limit=5),
            "balance": self.balance,
            "entry": lambda: self.bid(LOW_PRICE + 1 + number),
            "price": lambda: self.price(symbol="ETHUSDT"),
            "look-up": lambda: self.look_up(symbol="ETHUSDT", orderId=self.resting),
            "cancel": lambda: self.cancel(symbol="ETHUSDT", orderId=self.resting),
            "stop": lambda: self.order("SELL", stop, stopPrice=LOW_PRICE, **reducing),
            "close": lambda: self.order("SELL", "MARKET", **closing),
        }
        return calls[step]()


class Pybit:
    def __init__(self, _site: Site, case: Case, _asynchronous: bool) -> None:
        self.case, self.market = case, {"category": "linear", "symbol": "ETHUSDT"}
        self.session = importlib.import_module("pybit.unified_trading").HTTP(
            api_key=NAME, api_secret=SECRET, timeout=case.timeout_seconds, logging_level=logging.CRITICAL
        )
        self.headers, self.close = self.session.client.headers, self.session.client.close

    def order(self, side: str, kind: str, **fields: object) -> Any:
        return self.session.place_order(**self.market, side=side, orderType=kind, qty=AMOUNT, **fields)

    async def enter(self) -> None:
        self.order("Buy", "Market")
        self.resting = self.order("Buy", "Limit", price=LOW_PRICE)["result"]["orderId"]

    def call(self, step: str, number: int) -> Any:
        session, market = self.session, self.market
        closing = {"reduceOnly": True} if self.case.says_reduce_only else {}
        stop = {"triggerPrice": LOW_PRICE, "triggerDirection": 2, "reduceOnly": True}
        calls: dict[str, Callable[[], Any]] = {
            "candles": lambda: session.get_kline(**market, interval=1, limit=5),
            "balance": lambda: session.get_wallet_balance(accountType="UNIFIED"),
            "entry": lambda: self.order("Buy", "Limit", price=LOW_PRICE + 1 + number),
            "price": lambda: session.get_tickers(**market),
            "look-up": lambda: session.get_open_orders(**market, orderId=self.resting),
            "cancel": lambda: session.cancel_order(**market, orderId=self.resting),
            "stop": lambda: self.order("Sell", "Market", **stop),
            "close": lambda: self.order("Sell", "Market", **closing),
        }
        return calls[step]()


LIBRARIES: dict[str, Callable[[Site, Case, bool], Library]] = {
    "ccxt": Ccxt,
    "python-binance": PythonBinance,
    "pybit": Pybit,
}


def supports(library: str, venue: str, asynchronous: bool) -> bool:
    return {
        "ccxt": True,
        "python-binance": venue in ("binance", "binance-usdm"),
        "pybit": venue == "bybit" and not asynchronous,
    }[library]
