"""Kraken and Kraken Futures."""

import base64

from .row import SECRET, Fault, Load, Row, api_key, listed_by, reply


def credentials(name: str) -> dict[str, str]:
    return api_key(name) | {"secret": base64.b64encode(SECRET.encode()).decode()}


def spot_error(error: str) -> Fault:
    return reply(200, {"error": [error]})


def futures_error(error: str) -> Fault:
    return reply(200, {"result": "error", "error": error})


ROWS = [
    Row(
        venue="kraken",
        hosts=["api.kraken.com"],
        stream_hosts={"ws.kraken.com": "", "ws-auth.kraken.com": "/auth"},
        tier="pro",
        is_sampled=False,
        lacks={"stops_become_orders", "stop_look_up_faults", "socket_orders"},
        ccxt_id="kraken",
        symbols=["ETH/USD"],
        credentials=credentials,
        other_urls={"zendesk"},
        find_by_client_id=listed_by("fetch_open_orders", "clientOrderId"),
        # Kraken's "deadline elapsed" leaves the outcome open.
        expired_state="pending",
        places=r"POST \S*/AddOrder ",
        reads=r"GET |POST \S*/(Open|Closed|Query)Orders ",
        balance="privatePostBalance",
        candle_route="* /0/public/OHLC",
        timeout=(200, '{"error":["EService:Deadline elapsed"]}'),
        breach=spot_error("EAPI:Rate limit exceeded"),
        paused=["rest"],
        invalid_key=spot_error("EAPI:Invalid key"),
        uncertain_codes={
            "candles": spot_error("EService:Busy"),
            "entry": spot_error("EService:Market in cancel_only mode"),
        },
        # One key's calls must keep their order, so a read that waits would hold up the orders.
        loads=[
            Load({"book": "public", "balance": "private@{account}"}, loops=1, least_share=0.97),
            Load({"orders": "engine XETHZUSD@{account}"}, loops=1, least_share=0.97),
        ],
    ),
    Row(
        venue="kraken-futures",
        hosts=["futures.kraken.com"],
        stream_hosts={"futures.kraken.com": ""},
        is_sampled=False,
        lacks={"open_prices", "socket_orders"},
        ccxt_id="krakenfutures",
        symbols=["ETH/USD:USD"],
        credentials=credentials,
        find_by_client_id=listed_by("fetch_orders", "cliOrdIds"),
        places=r"POST \S*/sendorder ",
        reads=r"GET |POST \S*/orders/status ",
        balance="privateGetAccounts",
        candle_route="GET /api/charts/v1/{tick_type}/{symbol}/{resolution}",
        timeout=(200, '{"result":"error","error":"unknownError"}'),
        breach=futures_error("apiLimitExceeded"),
        paused=["derivatives", "derivatives_ip"],
        invalid_key=futures_error("authenticationError"),
        uncertain_codes={
            "candles": futures_error("apiLimitExceeded"),
            "entry": futures_error("marketUnavailable"),
        },
        # Public calls have no limit, and the others share one.
        loads=[
            Load({"positions": "derivatives"}, shapes=["fixed", "sliding"], least_share=0.97),
            Load({"orders": "derivatives"}, loops=2, shapes=["fixed", "sliding"], least_share=0.97),
        ],
    ),
]
