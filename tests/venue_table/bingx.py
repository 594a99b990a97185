"""BingX."""

from .row import SPOT, SWAP, Fault, Load, Row, reply


def error(code: int, message: str) -> Fault:
    return reply(200, {"code": code, "msg": message})


LIMITS = {
    "balance": "private GET /openApi/spot/v1/account/balance@{account}",
    "orders": "private POST /openApi/spot/v1/trade/order@{account}",
}
ROWS = [
    Row(
        venue="bingx",
        hosts=["open-api.bingx.com"],
        stream_hosts={"open-api-ws.bingx.com": "", "open-api-swap.bingx.com": ""},
        # A stop on perpetuals has no client id, and the orders of a batch have no results of their own.
        # tests/venues/test_bingx.py covers both.
        lacks={"socket_orders", "amendments", "stops", "batches"},
        differences={SPOT: {"has_error_classes": False}},
        ccxt_id="bingx",
        symbols=[SPOT, SWAP],
        exit_symbol=SWAP,
        replacement_id_param="clientOrderId",
        made_up_id="tg[0-9a-f]{16}",
        signature_seconds=5,
        places=r"POST \S*/trade/order ",
        cancels=r"DELETE |POST \S*/trade/cancel(Orders|OpenOrders)? ",
        balance="spotV1PrivateGetAccountBalance",
        candle_route="GET /openApi/spot/v1/market/kline",
        timeout=(200, '{"code":100500,"msg":"System busy"}'),
        breach=error(100410, "Rate limited"),
        has_rate_limit_class=False,
        paused=["private"],
        invalid_key=error(100413, "Incorrect apiKey"),
        uncertain_codes={"candles": error(100410, "Rate limited"), "entry": error(109403, "Risk control")},
        loads=[
            Load(LIMITS, symbol=SPOT, window_seconds=1, shapes=["fixed", "sliding"]),
            # The venue's file keeps to 600 of the documented 1,000 a minute.
            Load({"book": "market_1m"}, window_seconds=60, turns_limiter_off=True),
        ],
    )
]
