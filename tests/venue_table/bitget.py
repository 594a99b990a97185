"""Bitget. A bot whose name starts with "uta" has a unified account, and any other a classic one."""

from .row import SPOT, SWAP, Fault, Load, Row, reply


def error(status: int, code: str, message: str) -> Fault:
    return reply(status, {"code": code, "msg": message, "data": None})


LIMITS = {
    "book": "GET /v2/spot/market/orderbook",
    "balance": "GET /v2/spot/account/assets@{account}",
    "orders": "POST /v2/spot/trade/place-order@{account}",
}
ROWS = [
    Row(
        venue="bitget",
        hosts=["api.bitget.com"],
        stream_hosts={"ws.bitget.com": ""},
        is_sampled=False,
        lacks={"socket_orders"},
        # ccxt's sockets do not find out for themselves which kind of account a key has.
        differences={
            # Bitget sizes a spot market buy in money.
            SPOT: {"market_prices": {"buy": 1000}, "lacks": {"limit_stops"}},
            "bot": {
                "lacks": {"amendments"},
                "replacement_id_param": "newClientOid",
                "stream_options": {"uta": False},
            },
            "uta-bot": {
                "lacks": {"limit_stops"},
                "stream_options": {"uta": True},
                "has_error_classes": False,
                "open_stop_status": "pending",
            },
            (SPOT, "bot"): {"stop_param": "triggerPrice"},
            (SWAP, "bot"): {"stop_list_params": {"planType": "profit_loss"}},
        },
        ccxt_id="bitget",
        exit_symbol=SWAP,
        symbols=[SPOT, SWAP],
        bots=["bot", "uta-bot"],
        places=r"POST \S*/place-order ",
        balance="privateSpotGetV2SpotAccountAssets",
        candle_route="GET /api/v2/spot/market/candles",
        timeout=(400, '{"code":"40010","msg":"Request timed out","data":null}'),
        breach=error(200, "429", "Too Many Requests"),
        paused=["private"],
        invalid_key=error(400, "40006", "Invalid ACCESS_KEY"),
        uncertain_codes={
            "candles": error(429, "429", "Too Many Requests"),
            "entry": error(400, "40015", "System error"),
        },
        loads=[Load(LIMITS, symbol=SPOT, shapes=["fixed", "sliding"], least_share=0.97)],
    )
]
