"""Bitvavo."""

from .row import SPOT, Fault, Load, Row, reply, uuid_of


def error(status: int, code: int, message: str) -> Fault:
    return reply(status, {"errorCode": code, "error": message})


ROWS = [
    Row(
        venue="bitvavo",
        hosts=["api.bitvavo.com"],
        stream_hosts={"ws.bitvavo.com": ""},
        lacks={"batches", "expiry", "shown_client_ids", "stops_become_orders"},
        ccxt_id="bitvavo",
        symbols=[SPOT],
        config={"options": {"operatorId": 1}},
        client_id=uuid_of,
        made_up_id="[0-9a-f-]{36}",
        stop_params={},
        signature_seconds=10,
        places=r"POST \S*/v2/order ",
        balance="privateGetBalance",
        candle_route="GET /v2/{market}/candles",
        timeout=(503, '{"errorCode":109,"error":"The matching engine did not respond in time."}'),
        breach=error(429, 103, "You have been rate limited."),
        paused=["signed"],
        invalid_key=error(403, 305, "No active API key found."),
        uncertain_codes={"entry": error(503, 107, "The matching engine is overloaded.")},
        loads=[Load({"book": "weight", "orders": "weight@{account}"}, window_seconds=60)],
    )
]
