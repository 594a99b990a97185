"""The dashboard's 24-hour and 7-day ranges, which show what happened while no gateway ran."""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Gateway, Simulator
from hook.support import run, script
from servers import FleetGateway, Redis

from .browser import PHONE, Browser
from .support import FITS, SMALL_CONTROLS, fill_history

READING = ".venue .reading p"


@pytest.fixture(scope="module")
def week(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("week")
    fill_history(folder, bots=2, venues=6, days=7, minutes=360)
    return folder / "history.db"


@pytest.fixture
def morning(week: Path, tmp_path: Path) -> Iterator[Gateway]:
    """A gateway that starts after that week, when no venue has any live state."""
    shutil.copy(week, tmp_path)
    with Gateway(tmp_path, {}) as gateway:
        yield gateway


def test_a_ban_in_the_night_is_noticed_listed_and_marked(browser: Browser, morning: Gateway) -> None:
    browser.open(morning.url)
    shown = browser.text_with("No calls lately", "Clear now", "after a call by bot backfill")
    assert "All clear" not in shown and re.search(r"Banned \d+ h ago", shown)
    assert browser.value("document.title") == "Earlier: Banned · Tidegate"

    browser.click("a", "See the last 24 hours")
    browser.text_with("Events in the last 24 hours", "in 1 ban", "binance-coinm/binance-usdm")
    assert re.search(r"75%\s+weight on binance", browser.texts(".tile")[2])
    ban, pause = browser.texts("li.event")
    assert re.match(
        r"(Today|Yesterday) \d\d:\d\d\s+18 min.*\s+Banned\s+bot backfill\s+binance has banned", ban
    )
    assert "Paused" in pause and len(browser.texts("[data-venue=binance] .mark.bad")) == 1
    assert {row.split()[0] for row in browser.texts(".spending .row")} == {"scalper", "backfill"}

    # At the ban's step, the bot that caused it leads the spending.
    browser.click("li.event button", "Show on the chart")
    assert browser.texts(READING)[0].startswith(ban.splitlines()[0] + " to ")
    assert browser.texts(".spending .row")[0].startswith("backfill")
    assert "Banned" in browser.value("document.activeElement.ariaValueText")
    for key in "ArrowLeft", "ArrowLeft":
        browser.press(key)
    browser.until("document.activeElement.ariaValueText.endsWith('no use on record')")
    browser.press("Escape")
    browser.text_with("at most:", "weight, in the last 24 hours")

    browser.click("nav a", "7 d")
    browser.text_with("Events in the last 7 days", "in each hour")
    assert len(browser.texts("[data-venue=binance] .mark")) == 2
    browser.point_at(".plot", across=0.5)
    browser.until(
        "/^weight, \\w{3} \\d+, \\d\\d:\\d\\d to/.test(document.querySelector('.spending p').innerText)"
    )

    # The status is asked for every second, and each long range has been asked for once.
    def asked(path: str) -> int:
        browser.value("0")
        return browser.urls_asked().count(morning.url + path)

    polls = asked("/status")
    browser.until(f"performance.getEntriesByName('{morning.url}/status').length > {polls}")
    assert (asked("/_/history/24h"), asked("/_/history/7d")) == (1, 1)

    browser.click("nav a", "1 min")
    browser.click("button", "Dismiss")
    browser.open(morning.url)
    assert "Dismiss" not in browser.text_with("Ready", "Earlier in the last day")


def test_six_venues_fit_a_phone_and_a_swipe_leaves_no_reading(browser: Browser, morning: Gateway) -> None:
    browser.look_like(PHONE, "dark")
    browser.open(f"{morning.url}/#7d")
    browser.text_with("Events in the last 7 days", "okx")
    assert len(browser.texts(".venue.folded")) == 6 and browser.value("document.body.offsetHeight") < 2000

    browser.click(".fold", "bybit")
    browser.click(".index button", "okx")
    assert browser.value("document.activeElement.innerText").startswith("okx")
    assert len(browser.texts(".venue.folded")) == 4
    assert browser.value(FITS) and browser.value(SMALL_CONTROLS) == []

    browser.touch("touchStart", browser.place_of(".plot", across=0.2))
    browser.touch("touchMove", browser.place_of(".plot", across=0.6))
    browser.until("document.querySelector('.cursor') !== null")
    assert " to " in browser.texts(READING)[0]
    browser.touch("touchEnd")
    browser.until("document.querySelector('.cursor') === null")
    assert browser.texts(READING)[0].startswith("at most")


def test_a_redis_store_shows_a_hooked_bot_that_ran_with_no_gateway(
    browser: Browser, spot: Simulator, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    with Redis() as redis:
        monkeypatch.setenv("TIDEGATE_STORE", redis.url)
        bot = script(f"""
            import contextlib, ccxt, harness, tidegate, urllib.request
            exchange = harness.client("binance", {{"binance": "{spot.url}"}})
            tidegate.attach(exchange, bot="night-owl")
            exchange.publicGetDepth({{"symbol": "BTCUSDT"}})
            urllib.request.urlopen("{spot.url}/_sim/ban?seconds=600", b"")
            with contextlib.suppress(ccxt.DDoSProtection):
                exchange.publicGetTime()
        """)
        ended = run([sys.executable, bot])
        assert ended.returncode == 0, ended.stderr
        with FleetGateway(redis.url, {"binance": spot.url}, tmp_path) as gateway:
            browser.open(gateway.url)
            browser.text_with("Banned", "night-owl", "GET /api/v3/depth", f"--store {redis.url}")
            browser.click("nav a", "24 h")
            browser.text_with("Events in the last 24 hours", "going on", "Peak use of weight")
            assert browser.texts(".spending .row")[0].startswith("night-owl")

            redis.kill()
            browser.text_with("Cut off from the store")
            browser.click("nav a", "7 d")
            browser.text_with("It cannot be read just now")
