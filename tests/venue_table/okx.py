"""OKX."""

from .row import SPOT, SWAP, Fault, Load, Row, reply


def error(status: int, code: str, message: str) -> Fault:
    return reply(status, {"code": code, "msg": message, "data": []})


LIMITS = {
    "book": "GET /market/books",
    "balance": "GET /account/balance@{account}",
    "orders": "POST /trade/order ETH-USDT@{account}",
}
ROWS = [
    Row(
        venue="okx",
        hosts=["www.okx.com"],
        stream_hosts={"ws.okx.com": ""},
        is_sampled=False,
        differences={SWAP: {"quick_options": {"fetchMarkets": {"types": ["swap"]}}}},
        ccxt_id="okx",
        symbols=[SWAP, SPOT],
        stop_params={"trigger": True, "ordType": "conditional"},
        places=r"POST \S*/(order|batch-orders) ",
        balance="privateGetAccountBalance",
        candle_route="GET /api/v5/market/candles",
        timeout=(400, '{"code":"50004","msg":"API endpoint request timeout.","data":[]}'),
        breach=error(200, "50011", "Too Many Requests"),
        paused=["private"],
        invalid_key=error(401, "50111", "Invalid OK-ACCESS-KEY"),
        uncertain_codes={
            "candles": error(429, "50011", "Too Many Requests"),
            "entry": error(429, "50013", "Systems are busy"),
        },
        loads=[Load(LIMITS, loops=6, symbol=SPOT, shapes=["fixed", "sliding"], least_share=0.97)],
    )
]
