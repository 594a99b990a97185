"""Gate, and Gate EU, which has only its spot API."""

from dataclasses import replace

from .row import SPOT, SWAP, Fault, Load, Row, reply


def error(status: int, label: str, message: str) -> Fault:
    return reply(status, {"label": label, "message": message})


SPOT_LOAD = Load(
    {
        "book": "public GET /api/v4/spot/order_book",
        "balance": "private GET /api/v4/spot/accounts@{account}",
        "orders": "spot_place ETH_USDT@{account}",
    },
    symbol=SPOT,
    shapes=["fixed", "sliding"],
)
GATE = Row(
    venue="gate",
    hosts=["api.gateio.ws"],
    stream_hosts={"api.gateio.ws": "", "fx-ws.gateio.ws": ""},
    # Gate documents no client id for a stop. tests/venues/test_gate.py covers its stops.
    lacks={"stops"},
    # Gate sizes a spot market buy in money.
    differences={SPOT: {"market_prices": {"buy": 3000}}},
    ccxt_id="gate",
    symbols=[SPOT, SWAP],
    exit_symbol=SWAP,
    # ccxt.pro needs the account's number for a private futures stream.
    config={"uid": "1"},
    quick_options={"unifiedAccount": False, "fetchMarkets": {"types": ["spot", "swap"]}},
    client_id=lambda name: f"t-{name}",
    made_up_id="api|t-(tg)?[0-9a-f]{16}",
    signature_seconds=60,
    places=r"POST \S*/(price_)?orders ",
    places_batch=r"POST \S*/batch_orders ",
    balance="privateSpotGetAccounts",
    candle_route="GET /api/v4/spot/candlesticks",
    endpoint_params={"privateFuturesPostSettleBatchCancelOrders": [[{"settle": "usdt"}, "1"]]},
    timeout=(500, '{"label":"SERVER_ERROR","message":"Internal server error"}'),
    breach=error(429, "TOO_MANY_REQUESTS", "Request Rate limit Exceeded"),
    paused=["private"],
    invalid_key=error(401, "INVALID_KEY", "Invalid key provided"),
    uncertain_codes={
        "candles": error(429, "TOO_MANY_REQUESTS", "Request Rate limit Exceeded (100)"),
        "entry": error(403, "ACCOUNT_LOCKED", "Account is locked"),
    },
    loads=[
        SPOT_LOAD,
        Load(
            {"orders": "futures_place@{account}"}, loops=8, symbol=SWAP, window_seconds=1, needs_the_cpu=True
        ),
    ],
)
ROWS = [
    GATE,
    replace(
        GATE,
        venue="gate-eu",
        hosts=["api.gateeu.com"],
        stream_hosts={"api.gateeu.com": ""},
        ccxt_id="gateeu",
        symbols=[SPOT],
        exit_symbol=None,
        # ccxt's class keeps Gate's own URLs for derivatives, but never calls them. Recipes leave them alone.
        config={"urls": {"api": {"private": dict.fromkeys(["futures", "delivery", "options"])}}},
        other_urls={"public", "private"},
        quick_options={"unifiedAccount": False},
        loads=[SPOT_LOAD],
    ),
]
