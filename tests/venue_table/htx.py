"""HTX's spot and contract hosts. One simulator plays both."""

from .row import SPOT, SWAP, Fault, Load, Row, hex_of, reply


def spot_error(code: str, message: str) -> Fault:
    return reply(200, {"status": "error", "err-code": code, "err-msg": message, "data": None})


def contract_error(code: int, message: str) -> Fault:
    return reply(200, {"status": "error", "err_code": code, "err_msg": message})


SPOT_LIMITS = {
    "book": "public GET /market/depth",
    "orders": "private POST /v1/order/orders/place@{account}",
}
ROWS = [
    Row(
        venue="htx",
        hosts=["api.huobi.pro"],
        stream_hosts={"api.huobi.pro": ""},
        also_simulates=["htx-futures"],
        lacks={"base_url", "expiry", "edits", "socket_orders", "market_stops", "stops_become_orders"},
        ccxt_id="htx",
        symbols=[SPOT],
        quick_options={"fetchMarkets": {"types": {"spot": True, "linear": False, "inverse": False}}},
        made_up_id="AA03022abc.*",
        tightest_read="fetch_order_book",
        market_prices={"buy": 3000},
        stop_param="triggerPrice",
        stop_params={},
        signature_seconds=300,
        places=r"POST \S*/orders/place ",
        places_batch=r"POST \S*/batch-orders ",
        balance="spotPrivateGetV1AccountAccountsAccountIdBalance",
        balance_params={"account-id": "1"},
        candle_route="GET /market/history/candles",
        timeout=(200, '{"status":"error","err-code":"bad-request","err-msg":"request timeout"}'),
        breach=spot_error("base-request-exceed-frequency-limit", "The frequency is over the limit"),
        paused=["private"],
        invalid_key=spot_error("api-signature-not-valid", "Signature not valid: Incorrect Access key"),
        uncertain_codes={
            "candles": spot_error("invalid-parameter", "request limit"),
            "entry": spot_error("base-system-error", "System error"),
        },
        loads=[Load(SPOT_LIMITS, shapes=["fixed", "sliding"])],
    ),
    Row(
        venue="htx-futures",
        hosts=["api.hbdm.vn"],
        stream_hosts={"api.hbdm.vn": ""},
        also_simulates=["htx"],
        lacks={"base_url", "expiry", "edits", "socket_orders"},
        ccxt_id="htx",
        symbols=[SWAP],
        config={"options": {"defaultType": "swap"}},
        quick_options={"fetchMarkets": {"types": {"spot": False, "linear": True, "inverse": False}}},
        client_id=lambda name: f"7{int(hex_of(name, 11), 16):014}",
        made_up_id=r"7\d{14}",
        tightest_read="fetch_open_orders",
        has_rate_limit_class=False,
        stop_params={"stopLoss": True},
        signature_seconds=300,
        places=r"POST \S*/v5/(trade|algo)/order ",
        places_batch=r"POST \S*/batch_orders ",
        balance="contractPrivateGetV5AccountBalance",
        candle_route="GET /linear-swap-ex/market/history/kline",
        timeout=(200, '{"status":"error","err_code":1004,"err_msg":"System busy"}'),
        breach=contract_error(1032, "The number of requests is over the limit"),
        paused=["reads"],
        invalid_key=contract_error(403, "Incorrect Access key"),
        uncertain_codes={
            "candles": contract_error(1032, "The number of requests is over the limit"),
            "entry": contract_error(1084, "Orders of this type are blocked"),
        },
        loads=[
            Load(
                {"positions": "reads@{account}", "orders": "trades@{account}"},
                amount=1,
                shapes=["fixed", "sliding"],
            )
        ],
    ),
]
