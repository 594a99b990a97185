"""Python blocks run against a simulated Binance. What they leave to the reader is given here."""

import contextlib
import decimal
import hmac
import re
import time
from pathlib import Path
from typing import Any

import ccxt
import pytest
import requests
from harness import OTHER_VENUES, SECRET, VENUES, Simulator, _redirected, closed_url

import tidegate

from .pages import Block, each


class Enough(Exception):
    """Ends a loop over a feed, which has no end of its own."""


@pytest.fixture
def given(spot: Simulator, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> dict[str, Any]:
    """The names that a block may use. No client that it can make has a URL beyond loopback."""
    upstreams = dict.fromkeys(VENUES + OTHER_VENUES, closed_url()) | {"binance": spot.url}
    settings = [f'venues.{venue}.upstream = "{url}"\n' for venue, url in upstreams.items()]
    (tmp_path / "tidegate.toml").write_text("".join(settings))
    construct = ccxt.Exchange.__init__

    def construct_on_loopback(exchange: Any, *arguments: Any) -> None:
        construct(exchange, *arguments)
        exchange.urls = _redirected(exchange.urls, {"binance": spot.url}, exchange.hostname or "")
        exchange.options |= {
            "fetchCurrencies": False,
            "fetchMargins": False,
            "fetchMarkets": {"types": ["spot"]},
        }

    monkeypatch.setattr(ccxt.Exchange, "__init__", construct_on_loopback)
    exchange, session = ccxt.binance({"apiKey": "bot", "secret": SECRET}), requests.Session()
    session.headers["X-MBX-APIKEY"] = "bot"

    def signed(path: str) -> str:
        query = f"timestamp={exchange.milliseconds()}&recvWindow=60000"
        signature = hmac.digest(SECRET.encode(), query.encode(), "sha256").hex()
        return f"{spot.url}{path}?{query}&signature={signature}"

    return {
        "tidegate": tidegate,
        "time": time,
        "Decimal": decimal.Decimal,
        "key": "bot",
        "secret": SECRET,
        "exchange": exchange,
        "session": session,
        "url": f"{spot.url}/api/v3/depth?symbol=BTCUSDT",
        "signed": signed,
        "send_transfer": lambda: (200, {}, '{"tranId":1}'),
        "send": lambda: None,
        "is_at_the_exchange": lambda: False,
        "post_to_webhook": lambda: None,
        "failures": 0,
    }


@each("python")
def test_python_runs(block: Block, given: dict[str, Any], spot: Simulator) -> None:
    def stop(*_: object) -> None:
        raise Enough

    code = re.sub(r"\b(http|ws)s?://[^/\s\"']+", spot.url.replace("http", r"\1"), block.code)
    given |= {"print": stop} if "Feed(" in code else {}
    try:
        with contextlib.suppress(Enough):
            exec(compile("\n" * block.line + code, str(block.page), "exec"), given)
    finally:
        for value in list(given.values()):
            if isinstance(value, tidegate.Orders | tidegate.Guard | requests.Session):
                value.close()
    stats = spot.stats()
    assert stats["refused"] == stats["rejected_orders"] == 0
