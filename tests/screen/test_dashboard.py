"""The dashboard, in a real browser. Also whatever must hold for every place where a person reads."""

import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import Gateway, Simulator, client
from hook.support import eventually

import tidegate

from .browser import Browser
from .support import DEPTH, PING, TIGHT, call, metric, status, waiting

FITS = "document.documentElement.scrollWidth <= innerWidth"


def test_it_goes_from_empty_to_busy_to_banned_to_gone(
    browser: Browser, spot: Simulator, tmp_path: Path
) -> None:
    (tmp_path / "tidegate.toml").write_text(TIGHT)
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        browser.open(gateway.url)
        browser.text_with("No calls yet", f"{gateway.url}/binance@BOT")

        # One bot has the hook, and another calls a venue that the gateway knows nothing of.
        hooked = tidegate.attach(client("binance", {"binance": spot.url}), bot="hooked")
        hooked.publicGetDepth({"symbol": "BTCUSDT"})
        with tidegate.Limiter("own-api", pools={"calls": tidegate.Pool(9, 60)}).acquire("GET", "/") as permit:
            permit.finish()
        with waiting(gateway, f"/binance@patient{DEPTH}"):
            browser.text_with("All clear", "hooked", "GET /api/v3/depth", "100%", "own-api", "is at 5 of 5")
            eventually(lambda: browser.value("document.querySelector('.line').getTotalLength() > 1"))
            backgrounds = set()
            for width, scheme in (360, "dark"), (1200, "light"):
                browser.look_like(width, scheme)
                assert browser.value(FITS)
                backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
            assert len(backgrounds) == 2

        # That reads as two hours for most of a minute.
        tidegate.Limiter("binance", upstream=spot.url).report(verdict="banned", retry_after=7255)
        browser.text_with("Banned", "2 h left")
        assert browser.value("document.title") == "Banned · Tidegate"

        gateway.kill()
        browser.text_with("No answer", "What follows is from", "hooked")
    assert browser.faults() == []
    assert all(url.startswith(gateway.url) for url in browser.urls_asked())


def test_an_order_in_doubt_is_shown_with_what_to_do(browser: Browser, tmp_path: Path) -> None:
    # The gateway must connect within this too, or the order is known not to have left.
    (tmp_path / "tidegate.toml").write_text('upstream_timeout = "4s"')
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Gateway(tmp_path, {"binance": f"http://127.0.0.1:{silent.getsockname()[1]}"}) as gateway,
    ):
        order = "symbol=BTCUSDT&side=BUY&type=MARKET&quantity=2&newClientOrderId=grid-7"
        assert call(gateway, f"/binance/api/v3/order?{order}", "POST", X_MBX_APIKEY="key")[0].status == 504
        browser.open(gateway.url)
        shown = browser.text_with("Order in doubt", "BTCUSDT", "timed out", "tidegate guard show grid-7")
        assert re.search(r"\b20\d\d\b", shown)
    assert re.search(r"(?s)IN DOUBT: 1 order.*grid-7 .*BTCUSDT.* \d{4}-\d\d-\d\d.*timed out", status())


def test_it_asks_for_the_token(browser: Browser, tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text('token = "sixteen-letters-or-more"')
    with Gateway(tmp_path, {}) as gateway:
        browser.open(gateway.url)
        browser.text_with("has a token")
        for token, answer in ("wrong", "That is not it"), ("sixteen-letters-or-more", "No calls yet"):
            browser.value(f"document.forms[0].token.value = '{token}'; document.forms[0].requestSubmit()")
            browser.text_with(answer)
    assert not any("sixteen" in url for url in browser.urls_asked())


def test_hostile_names_stay_text_everywhere(browser: Browser, spot: Simulator, tmp_path: Path) -> None:
    bot = "<img src=x onerror=\"alert('\\n')\">}\u2028\u202e" + "W" * 24
    path = '/<i>a</i>\n\x1b[2J"b'
    with Gateway(tmp_path, {"binance": spot.url}, "--audit", "audit.jsonl") as gateway:
        assert call(gateway, f"/binance@{quote(bot, safe='')}{PING}")[0].status == 200
        assert call(gateway, f"/binance@line%0Abreak{PING}")[0].status == 400
        limiter = tidegate.Limiter("binance", upstream=spot.url, audit="audit.jsonl")
        with limiter.acquire("GET", path) as permit:
            permit.finish()
        limiter.flush()

        browser.open(gateway.url)
        browser.look_like(360, "light")
        browser.text_with("<img src=x onerror=\"alert('\\n')\">", "/<i>a</i>\\n")
        assert browser.value("document.querySelectorAll('main img, main i:not([class])').length") == 0
        assert browser.value(FITS) and browser.faults() == []
        assert metric(gateway, "bot_calls_total", bot=bot) == [1]

    shown = status()
    assert "<img src=x" in shown and "/<i>a</i>\\n\\u{1b}[2J" in shown
    assert not set(shown) & set("\x1b\u2028\u202e")
    lines = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    assert len(lines) == 2 and bot in [line["bot"] for line in lines]


def test_no_secret_reaches_a_log_a_page_a_metric_or_the_store(
    browser: Browser,
    spot: Simulator,
    tmp_path: Path,
    capfd: pytest.CaptureFixture[str],
    caplog: pytest.LogCaptureFixture,
) -> None:
    listen_key = "ConfidentialListenKey0123456789abcdefghijklmnopqrstuvwxyzABCDEFG"
    secrets = {"X_MBX_APIKEY": "ConfidentialKey", "Authorization": "Bearer Confidential"}
    secrets |= {f"OK_ACCESS_{name}": f"Confidential{name}" for name in ("KEY", "SIGN", "PASSPHRASE")}
    with Gateway(tmp_path, {"binance": spot.url}, "--audit", "audit.jsonl") as gateway:
        for method, target in [
            ("POST", "/binance/api/v3/order?newClientOrderId=mine&signature=Confidential"),
            ("GET", "/binance/api/v3/account&signature=Confidential"),
            ("PUT", f"/binance/api/v3/userDataStream/{listen_key}"),
            ("PUT", f"/binance-usdm/fapi/v1/listenKey?listenKey={listen_key}"),
            ("GET", f"/okx/api/v5/stream/{listen_key}"),
            ("GET", "/okx/api/v5/account/balance"),
        ]:
            call(gateway, target, method, **secrets)
        limiter = tidegate.Limiter("binance", upstream=spot.url, audit="hook.jsonl")
        with limiter.acquire(
            "PUT", f"/ws/{listen_key}", api_key="ConfidentialKey", body="password=Confidential"
        ):
            pass
        limiter.flush()
        browser.open(gateway.url)
        seen = [browser.text_with("okx", "PUT /ws/{…}"), browser.value("document.body.innerHTML")]
        seen += [call(gateway, page)[1] for page in ("/status", "/metrics", "/_/live/0")]
        # Closing a file here would release the locks of this process's SQLite.
        files = [subprocess.check_output(["cat", *filter(Path.is_file, tmp_path.iterdir())])]
    seen += [status(), status("--json"), capfd.readouterr().err, caplog.text]
    files += [subprocess.check_output(["cat", *filter(Path.is_file, tmp_path.iterdir())])]

    assert len(Path("audit.jsonl").read_text().splitlines()) == 6
    assert any(b"account=key-" in file for file in files) and any(b'"mine"' in file for file in files)
    for text in [*files, *(text.encode() for text in seen)]:
        assert b"confidential" not in text.lower()
