"""Bybit."""

from dataclasses import replace

from .row import SPOT, SWAP, Fault, Load, Row, listed_by, reply


def error(code: int, message: str) -> Fault:
    return reply(200, {"retCode": code, "retMsg": message, "result": {}})


ACCOUNT_LIMITS = {
    "positions": "GET /position/list@{account}",
    "orders": "POST /order/create futures@{account}",
}
# Books alone fill the limit for the address, which every other call needs too.
LOADS = [
    Load({"book": "ip"}, loops=8, least_share=0.97, needs_the_cpu=True),
    Load(ACCOUNT_LIMITS, loops=5, least_share=0.97, needs_the_cpu=True),
]
ROWS = [
    Row(
        venue="bybit",
        hosts=["api.bybit.com"],
        stream_hosts={"stream.bybit.com": ""},
        is_sampled=False,
        lacks={"stops_become_orders"},
        differences={SWAP: {"quick_options": {"fetchMarkets": {"types": ["linear"]}}}},
        ccxt_id="bybit",
        symbols=[SWAP, SPOT],
        fetch_order_params={"acknowledged": True},
        find_by_client_id=listed_by("fetch_open_orders", "orderLinkId"),
        signature_seconds=5,
        places=r"POST \S*/order/create ",
        balance="privateGetV5AccountWalletBalance",
        candle_route="GET /v5/market/kline",
        timeout=(200, '{"retCode":170146,"retMsg":"Order creation timeout","result":{},"retExtInfo":{}}'),
        breach=error(10006, "Too many visits!"),
        paused=["private"],
        invalid_key=error(10003, "API key is invalid."),
        uncertain_codes={
            "candles": error(10006, "Too many visits!"),
            "entry": error(10024, "Compliance rules triggered"),
        },
        loads=[
            *(replace(load, turns_limiter_off=True) for load in LOADS),
            *(replace(load, shows_own_pace=True) for load in LOADS),
            *(replace(load, symbol="ETHUSDT", uses_pybit=True) for load in LOADS),
        ],
    )
]
