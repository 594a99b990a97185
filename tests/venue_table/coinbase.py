"""Coinbase Advanced Trade."""

import base64
from typing import Any

from .row import Fault, Load, Row, reply


def credentials(name: str) -> dict[str, str]:
    """An Ed25519 key, for which ccxt makes a JWT."""
    return {"apiKey": name, "secret": base64.b64encode(bytes(range(64))).decode()}


def find_in_list(exchange: Any, symbol: str, client_id: str) -> Any:
    [order] = [order for order in exchange.fetch_orders(symbol) if order["clientOrderId"] == client_id]
    return order


def error(status: int, code: str, message: str) -> Fault:
    return reply(status, {"error": code, "message": message})


ROWS = [
    Row(
        venue="coinbase",
        hosts=["api.coinbase.com"],
        stream_hosts={"advanced-trade-ws.coinbase.com": ""},
        lacks={
            "base_url",
            "expiry",
            "batches",
            "amendments",
            "socket_orders",
            "market_stops",
            "stops_become_orders",
        },
        ccxt_id="coinbase",
        symbols=["ETH/USDT"],
        credentials=credentials,
        # The simulator checks the signature of the older kind of key only, which ccxt takes this to be.
        wrong_secret={"secret": "wrong"},
        # Only these balances show what orders have reserved.
        config={"options": {"fetchBalance": "v3PrivateGetBrokerageAccounts"}},
        client_id_param="client_order_id",
        has_error_classes=False,
        made_up_id="ccxt-.*",
        market_prices={"buy": 3000},
        stop_params={},
        find_by_client_id=find_in_list,
        signature_seconds=120,
        places=r"POST \S*/orders ",
        places_batch="(?!)",
        balance="v3PrivateGetBrokerageAccounts",
        candle_route="GET /api/v3/brokerage/market/products/{product_id}/candles",
        ticker_price="last",
        tightest_read="fetch_order_book",
        time_reply=r'epochMillis":"\d{13}',
        breach=error(429, "rate_limit_exceeded", "Too many requests"),
        paused=["private"],
        invalid_key=error(401, "unauthorized", "The key is invalid"),
        uncertain_codes={
            "candles": reply(429, "<html>Too many requests</html>"),
            "entry": reply(429, "<html>Too many requests</html>"),
        },
        loads=[Load({"book": "public", "orders": "private@{account}"}, shapes=["fixed", "sliding"])],
    )
]
