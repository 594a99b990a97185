"""Binance's Portfolio Margin and Options."""

import functools
from typing import Any

from .binance import OVERLOADED
from .row import SPOT, SWAP, Load, Row, reply

OPTION = "ETH/USDT:USDT-991225-0.001-C"


def suit_options(exchange: Any) -> None:
    """Options has only limit orders, so a market order becomes one with a price that fills at once."""
    request_for = exchange.create_order_request

    def limit_request(symbol: str, kind: str, side: str, amount: Any, price: Any, params: Any) -> Any:
        if kind == "market":
            kind, price = "limit", 4000 if side == "buy" else 500
        return request_for(symbol, kind, side, amount, price, params)

    exchange.create_order_request = limit_request
    # ccxt would take the options for linear contracts, and ask USD-M for their tickers.
    exchange.fetch_tickers = functools.partial(exchange.fetch_tickers, params={"subType": "option"})


def row(kinds: list[str], options: dict[str, Any], **fields: Any) -> Row:
    """`kinds` are ccxt's names for the markets to load."""
    return Row(
        ccxt_id="binance",
        config={"options": {"fetchMarkets": {"types": kinds}, "fetchCurrencies": False, **options}},
        # ccxt chooses its classes by the URL, so it has none for a simulator's.
        has_error_classes=False,
        signature_seconds=10,
        places=r"POST \S*/order ",
        timeout=(408, '{"code":-1007,"msg":"Timeout waiting for response from backend server."}'),
        breach=reply(429, {"code": -1003, "msg": "Too many"}),
        paused=["weight"],
        invalid_key=reply(401, {"code": -2015, "msg": "Invalid API-key, IP, or permissions for action."}),
        uncertain_codes={"candles": OVERLOADED, "entry": OVERLOADED},
        **fields,
    )


ROWS = [
    row(
        ["spot", "linear"],
        {"portfolioMargin": True, "fetchMargins": False},
        venue="binance-portfolio",
        hosts=["papi.binance.com"],
        also_calls=["binance", "binance-usdm"],
        # Its candles are those of the venues that it also calls, and its streams are on USD-M's host.
        lacks={"freqtrade", "shared_candles", "batches", "order_events", "socket_orders", "used_funds"},
        # ccxt cannot edit a margin order, and sends a margin stop with the fields of a COIN-M one.
        differences={SPOT: {"lacks": {"stops", "edits"}}},
        symbols=[SWAP, SPOT],
        ticker_price="last",
        balance="papiGetBalance",
        time_reply=r"^\{\}$",
        loads=[
            Load({"balance": "weight"}, window_seconds=60),
            Load({"orders": "orders-1m@{account}"}, window_seconds=60),
        ],
    ),
    row(
        ["option"],
        {"fetchPositions": {"method": "option"}},
        venue="binance-options",
        hosts=["eapi.binance.com"],
        # ccxt reads the time and the balance there.
        also_calls=["binance-usdm"],
        # ccxt sends a batch of options to USD-M, and has no method for the balance.
        lacks={"freqtrade", "stops", "batches", "edits", "order_events", "socket_orders", "used_funds"},
        symbols=[OPTION],
        prepare=suit_options,
        balance="eapiPrivateGetMarginAccount",
        candle_route="GET /eapi/v1/klines",
        loads=[
            Load({"book": "weight"}, window_seconds=60),
            Load({"orders": "orders-1m@{account}"}, window_seconds=60),
        ],
    ),
]
