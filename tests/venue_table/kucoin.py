"""KuCoin's two hosts. Each of ccxt's classes calls both, so each simulator plays both."""

from collections.abc import Collection
from typing import Any

from .row import FULLEST, SPOT, SWAP, Fault, Feature, Load, Row, reply


def error(status: int, code: str, message: str) -> Fault:
    return reply(status, {"code": code, "msg": message})


def row(lacks: Collection[Feature], **fields: Any) -> Row:
    return Row(
        lacks={*lacks, "routed_streams", "socket_orders"},
        made_up_id="[0-9a-f-]{36}",
        signature_seconds=5,
        book_depth=20,
        other_urls=["webExchange", "broker"],
        time_reply=r'"data":\d{13}',
        timeout=(200, '{"code":"230005","msg":"The system is busy"}'),
        breach=error(429, "429000", "Too many requests. User-level rate limit exceeded."),
        invalid_key=error(401, "400003", "KC-API-KEY not exists"),
        uncertain_codes={
            "candles": error(429, "429000", "Too many requests. System-level rate limit exceeded."),
            "entry": error(200, "200002", "Too many requests in a short period of time."),
        },
        **fields,
    )


ROWS = [
    row(
        venue="kucoin",
        hosts=["api.kucoin.com"],
        also_simulates=["kucoin-futures"],
        # ccxt's `create_orders` drops the results of a spot batch. An edit gives the order another id, under
        # which the hook cannot confirm its price.
        lacks={"batches", "amendments", "open_prices"},
        ccxt_id="kucoin",
        tightest_read="fetch_ticker",
        symbols=[SPOT],
        places=r"POST \S*/(hf/orders|stop-order) ",
        places_batch=r"POST \S*/multi ",
        balance="privateGetAccounts",
        paused=["management"],
        candle_route="GET /api/v1/market/candles",
        loads=[Load({"ticker": "public"}, window_seconds=30), Load({"orders": FULLEST})],
    ),
    row(
        venue="kucoin-futures",
        hosts=["api-futures.kucoin.com"],
        also_simulates=["kucoin"],
        lacks={"edits", "freqtrade"},
        ccxt_id="kucoinfutures",
        symbols=[SWAP],
        # ccxt reads the code for a missing order as a bad request.
        has_error_classes=False,
        ticker_price="last",
        tightest_read="cancel_all_orders",
        places=r"POST \S*/orders ",
        places_batch=r"POST \S*/multi ",
        balance="futuresPrivateGetAccountOverview",
        balance_params={"currency": "USDT"},
        paused=["futures"],
        candle_route="GET /api/v1/kline/query",
        loads=[Load({"balance": "futures@{account}"}, window_seconds=30)],
    ),
]
