"""MEXC, whose spot and contract APIs are one venue."""

from typing import Any

from .row import SPOT, SWAP, Load, Row, reply


def find_contract_order(exchange: Any, symbol: str, client_id: str) -> Any:
    ids = {"symbol": exchange.market_id(symbol), "external_oid": client_id}
    order = exchange.contractPrivateGetOrderExternalSymbolExternalOid(ids)["data"]
    return exchange.parse_order(order) | {"clientOrderId": order["externalOid"]}


ROWS = [
    Row(
        venue="mexc",
        hosts=["api.mexc.com"],
        stream_hosts={"wbs-api.mexc.com": "", "contract.mexc.com": ""},
        # Spot has no stops, and a contract's cannot be found by a client id.
        lacks={"stops", "edits", "socket_orders"},
        differences={
            # Spot events come as Protocol Buffers, which Tidegate does not read. ccxt reads the code for a
            # missing spot order as a bad request.
            SPOT: {"lacks": {"order_events", "batch_cancels"}, "has_error_classes": False},
            SWAP: {
                "lacks": {"batches", "shown_client_ids"},
                "find_by_client_id": find_contract_order,
                "signature_seconds": 10,
                "timeout": (200, '{"success":false,"code":501,"message":"System busy"}'),
                "candle_route": "GET /api/v1/contract/kline/{symbol}",
            },
        },
        ccxt_id="mexc",
        symbols=[SPOT, SWAP],
        other_urls=["spot2"],
        signature_seconds=5,
        places=r"POST \S*/(order|order/create|planorder/place) ",
        balance="spotPrivateGetAccount",
        candle_route="GET /api/v3/klines",
        breach=reply(429, {"code": 429, "msg": "Too Many Requests"}),
        paused=["ip", "uid", "spot_private"],
        invalid_key=reply(400, {"code": 10072, "msg": "Api key info invalid"}),
        uncertain_codes={
            "candles": reply(403, "Access Denied"),
            "entry": reply(400, {"code": 70011, "msg": "Pair user ban trade apikey"}),
        },
        loads=[
            Load({"book": "ip"}, shapes=["fixed", "sliding"]),
            Load({"orders": "contract POST /api/v1/private/order/create@{account}"}, symbol=SWAP),
        ],
    )
]
