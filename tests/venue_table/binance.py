"""Binance's spot and futures venues."""

from collections.abc import Collection
from typing import Any

from .row import SPOT, SWAP, Feature, Row, reply

OVERLOADED = reply(503, {"code": -1008, "msg": "Server is currently overloaded with other requests."})


def row(kind: str, lacks: Collection[Feature] = (), **fields: Any) -> Row:
    """`kind` is ccxt's name for the venue's markets."""
    if kind == "spot":
        lacks = {*lacks, "batches", "amendments"}
        fields |= {"stop_params": {}, "replacement_id_param": "clientOrderId"}
    return Row(
        is_sampled=False,
        lacks=lacks,
        quick_options={"fetchMarkets": {"types": [kind]}, "fetchCurrencies": False},
        signature_seconds=10,
        places=r"POST \S*/order ",
        timeout=(408, '{"code":-1007,"msg":"Timeout waiting for response from backend server."}'),
        breach=reply(429, {"code": -1003, "msg": "Too many"}),
        paused=["weight"],
        invalid_key=reply(401, {"code": -2015, "msg": "Invalid API-key, IP, or permissions for action."}),
        uncertain_codes={"candles": OVERLOADED, "entry": OVERLOADED},
        # bench/binance.py measures these venues.
        loads=(),
        **fields,
    )


ROWS = [
    row(
        "spot",
        venue="binance",
        hosts=["api.binance.com"],
        stream_hosts={"stream.binance.com": "/streams", "ws-api.binance.com": ""},
        # The file leaves the /sapi routes for conversions, gift cards and equities to its cautious default.
        least_listed_share=0.71,
        ccxt_id="binance",
        symbols=[SPOT],
        balance="privateGetAccount",
        candle_route="GET /api/v3/klines",
    ),
    row(
        "linear",
        venue="binance-usdm",
        hosts=["fapi.binance.com"],
        stream_hosts={"fstream.binance.com": "", "ws-fapi.binance.com": ""},
        ccxt_id="binanceusdm",
        symbols=[SWAP],
        balance="fapiPrivateV3GetAccount",
        candle_route="GET /fapi/v1/klines",
    ),
    row(
        "inverse",
        venue="binance-coinm",
        hosts=["dapi.binance.com"],
        stream_hosts={"dstream.binance.com": "", "ws-dapi.binance.com": ""},
        ccxt_id="binancecoinm",
        symbols=["ETH/USD:ETH"],
        balance="dapiPrivateGetAccount",
        candle_route="GET /dapi/v1/klines",
    ),
    row(
        "spot",
        venue="binance-us",
        hosts=["api.binance.us"],
        stream_hosts={"ws-api.binance.us": ""},
        # ccxt.pro's class has binance.com's WebSocket API as its own, so the hook takes it for that venue.
        lacks={"hooked_order_events", "socket_orders"},
        # The file lists all of the /api routes, and none of the /sapi ones that ccxt's class inherits.
        least_listed_share=0.3,
        ccxt_id="binanceus",
        symbols=[SPOT],
        balance="privateGetAccount",
        candle_route="GET /api/v3/klines",
    ),
]
