"""The dashboard, in a real browser. Also whatever must hold for every place where a person reads."""

import json
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import Gateway, Simulator, client
from hook.support import eventually

import tidegate

from .browser import PHONE, Browser
from .support import DEPTH, FITS, PING, SMALL_CONTROLS, TIGHT, call, metric, status, waiting


def test_it_goes_from_empty_to_busy(browser: Browser, spot: Simulator, tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text(TIGHT)
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        browser.open(gateway.url)
        browser.text_with(
            "No calls yet", f"tidegate run --store sqlite:{tmp_path} --", f"{gateway.url}/binance@BOT"
        )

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

    assert all(url.startswith(gateway.url) for url in browser.urls_asked())


def test_six_busy_venues_fold_on_a_phone_and_stay_as_they_were_left(browser: Browser, tmp_path: Path) -> None:
    for number in range(6):
        limiter = tidegate.Limiter(f"api-{number}", pools={"calls": tidegate.Pool(4, 3600)})
        with limiter.acquire("GET", "/") as permit:
            permit.finish()
        limiter.flush()
    limiter.report(verdict="banned", retry_after=600)
    with Gateway(tmp_path, {}) as gateway:
        browser.look_like(PHONE, "light")
        browser.open(gateway.url)
        browser.text_with("api-0", "Copy")
        assert browser.value("document.body.offsetHeight") < 1500
        assert ["Banned" in line for line in browser.texts(".folded")] == [False] * 5 + [True]

        browser.value("document.querySelector('[data-venue=api-2] .fold').focus()")
        browser.press("Enter")
        browser.text_with("Spent by route")
        assert browser.value(FITS) and browser.value(SMALL_CONTROLS) == []
        browser.open(gateway.url)
        browser.text_with("Spent by route")
        assert browser.texts(".venue:not(.folded) .title") == ["api-2"]


def test_a_link_on_another_page_opens_it(browser: Browser, tmp_path: Path) -> None:
    with Gateway(tmp_path, {}) as gateway:
        browser.open(f"data:text/html,<a href='{gateway.url}/'>dashboard</a>")
        browser.click("a", "dashboard")
        browser.text_with("No calls yet")


def test_it_asks_for_the_token_and_uses_it_for_every_page(browser: Browser, tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text('token = "sixteen-letters-or-more"')
    with Gateway(tmp_path, {}) as gateway:
        browser.open(f"{gateway.url}/#24h")
        browser.text_with("has a token")
        for token, answer in [
            ("wrong", "That is not it."),
            ("wrong", "That is not it either (2 tries)."),
            ("sixteen-letters-or-more", "No usage is on record"),
        ]:
            # The text goes to whatever has the focus.
            browser.send("Input.insertText", text=token)
            browser.press("Enter")
            browser.text_with(answer)
        for link, content in ("JSON", '"problems": []'), ("Metrics", "tidegate_store_up"):
            browser.click("footer a", link)
            browser.text_with(content)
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
        tidegate.Limiter("binance", upstream=spot.url, bot=bot).report(verdict="banned", retry_after=600)
        eventually(lambda: gateway.ask("GET", "/_/history/24h")["venues"])
        for shown, words in ("1 min", "Spent by route"), ("24 h", "Peak use of"):
            browser.click("nav a", shown)
            browser.text_with(words, "after a call by bot <img src=x")
            assert browser.texts("main img, .banners img, main i:not([class])") == [] and browser.value(FITS)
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
        seen += [call(gateway, page)[1] for page in ("/status", "/metrics", "/_/live/0", "/_/history/24h")]
        # Closing a file here would release the locks of this process's SQLite.
        files = [subprocess.check_output(["cat", *filter(Path.is_file, tmp_path.iterdir())])]
    seen += [status(), status("--json"), capfd.readouterr().err, caplog.text]
    files += [subprocess.check_output(["cat", *filter(Path.is_file, tmp_path.iterdir())])]

    assert len(Path("audit.jsonl").read_text().splitlines()) == 6
    assert any(b"account=key-" in file for file in files) and any(b'"mine"' in file for file in files)
    for text in [*files, *(text.encode() for text in seen)]:
        assert b"confidential" not in text.lower()
