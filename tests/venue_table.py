"""One row for each built-in venue, with what the tests need to trade there. A new venue adds a row here."""

from dataclasses import dataclass

SPOT, SWAP = "ETH/USDT", "ETH/USDT:USDT"


@dataclass(frozen=True)
class Row:
    host: str
    ccxt_id: str
    # The first is used where one is enough.
    symbols: tuple[str, ...]
    # The reply when the venue itself times out. ccxt takes several of these for sure failures.
    timeout: tuple[int, str]
    # A signed read that needs no markets, as ccxt names it.
    balance: str
    # The body that refuses that read for its rate, and the pools that are then paused.
    breach: dict[str, object]
    paused: list[str]
    # The simulator's tier, where the lowest would make a test wait for many seconds.
    tier: str | None = None
    # Bots' names are also their API keys. At some venues a key chooses the kind of account.
    bots: tuple[str, ...] = ("bot",)

    @property
    def tier_flags(self) -> list[str]:
        return ["--tier", self.tier] if self.tier else []


def _binance(host: str, ccxt_id: str, symbol: str, balance: str) -> Row:
    timeout = (408, '{"code":-1007,"msg":"Timeout waiting for response from backend server."}')
    return Row(host, ccxt_id, (symbol,), timeout, balance, {"code": -1003, "msg": "Too many"}, ["weight"])


ROWS = {
    "binance": _binance("api.binance.com", "binance", SPOT, "privateGetAccount"),
    "binance-usdm": _binance("fapi.binance.com", "binanceusdm", SWAP, "fapiPrivateV3GetAccount"),
    "binance-coinm": _binance("dapi.binance.com", "binancecoinm", "ETH/USD:ETH", "dapiPrivateGetAccount"),
    "binance-us": _binance("api.binance.us", "binanceus", SPOT, "privateGetAccount"),
    "okx": Row(
        host="www.okx.com",
        ccxt_id="okx",
        symbols=(SWAP, SPOT),
        timeout=(400, '{"code":"50004","msg":"API endpoint request timeout.","data":[]}'),
        balance="privateGetAccountBalance",
        breach={"code": "50011", "msg": "Too Many Requests", "data": []},
        paused=["private"],
    ),
    "bybit": Row(
        host="api.bybit.com",
        ccxt_id="bybit",
        symbols=(SWAP, SPOT),
        timeout=(200, '{"retCode":170146,"retMsg":"Order creation timeout","result":{},"retExtInfo":{}}'),
        balance="privateGetV5AccountWalletBalance",
        breach={"retCode": 10006, "retMsg": "Too many visits!", "result": {}},
        paused=["private"],
    ),
    "bitget": Row(
        host="api.bitget.com",
        ccxt_id="bitget",
        symbols=(SPOT, SWAP),
        timeout=(400, '{"code":"40010","msg":"Request timed out","data":null}'),
        balance="privateSpotGetV2SpotAccountAssets",
        breach={"code": "429", "msg": "Too Many Requests", "data": None},
        paused=["private"],
        bots=("bot", "uta-bot"),
    ),
    "kraken": Row(
        host="api.kraken.com",
        ccxt_id="kraken",
        symbols=("ETH/USD",),
        timeout=(200, '{"error":["EService:Deadline elapsed"]}'),
        balance="privatePostBalance",
        breach={"error": ["EAPI:Rate limit exceeded"]},
        paused=["rest"],
        tier="pro",
    ),
    "kraken-futures": Row(
        host="futures.kraken.com",
        ccxt_id="krakenfutures",
        symbols=("ETH/USD:USD",),
        timeout=(200, '{"result":"error","error":"unknownError"}'),
        balance="privateGetAccounts",
        breach={"result": "error", "error": "apiLimitExceeded"},
        paused=["derivatives", "derivatives_ip"],
    ),
}
