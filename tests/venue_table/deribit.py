"""Deribit."""

from typing import Any

from .row import SPOT, SWAP, Fault, Load, Row, reply


def error(code: int, message: str) -> Fault:
    return reply(400, {"jsonrpc": "2.0", "error": {"code": code, "message": message}})


def find_by_label(exchange: Any, symbol: str, label: str) -> Any:
    [order] = [order for order in exchange.fetch_open_orders(symbol) if order["info"]["label"] == label]
    return order


ROWS = [
    Row(
        venue="deribit",
        hosts=["www.deribit.com"],
        stream_hosts={"www.deribit.com": ""},
        lacks={"freqtrade", "batches", "shown_client_ids", "socket_orders", "stops_become_orders"},
        differences={SPOT: {"lacks": {"stops"}}},
        ccxt_id="deribit",
        symbols=[SWAP, SPOT],
        client_id=lambda name: f"tg-{name}",
        client_id_param="label",
        made_up_id="tg-tg.*",
        find_by_client_id=find_by_label,
        stop_params={},
        signature_seconds=60,
        places=r"GET \S*/private/(buy|sell) ",
        reads=r"GET \S*/(public/|private/get_)",
        placement={"contains": "amount="},
        look_up={"path": "/api/v2/private/get_order*"},
        balance="privateGetGetAccountSummaries",
        candle_route="* /api/v2/public/get_tradingview_chart_data",
        time_reply=r'"result":\d{13}',
        timeout=(400, '{"jsonrpc":"2.0","error":{"code":13028,"message":"temporarily_unavailable"}}'),
        breach=error(10028, "too_many_requests"),
        paused=["non_matching"],
        invalid_key=error(13004, "invalid_credentials"),
        uncertain_codes={
            "candles": error(10066, "too_many_concurrent_requests"),
            "entry": error(10047, "matching_engine_queue_full"),
        },
        loads=[
            Load({"book": "public", "balance": "non_matching@{account}"}, loops=6, turns_limiter_off=True),
            Load({"orders": "matching@{account}"}),
            Load({"book": "public"}, shows_own_pace=True),
        ],
    )
]
