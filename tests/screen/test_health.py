"""The dashboard says what is wrong, and the commands that it and the terminal give work when pasted."""

import contextlib
import re
from pathlib import Path
from urllib.parse import quote

import ccxt
from harness import Gateway, Simulator, client, closed_url
from hook.support import eventually

import tidegate

from .browser import Browser
from .support import DEPTH, PING, TIGHT, call, metric, paste, status


def test_a_wrong_clock_is_named_with_its_offset_and_the_cure(browser: Browser, tmp_path: Path) -> None:
    with (
        Simulator("binance", "--clock-offset=-3000") as venue,
        Gateway(tmp_path, {"binance": venue.url}) as gateway,
    ):
        exchange = client("binance", gateway.bases("grid"))
        for _ in range(8):
            with contextlib.suppress(ccxt.BaseError):
                exchange.privateGetAccount()
        browser.open(gateway.url)
        shown = browser.text_with("Wrong clock", "bot grid", "NTP")
        assert re.search(r"about [234]s ahead of binance", shown) and "All clear" not in shown
        assert metric(gateway, "problems", kind="wrong_clock", severity="critical") == [1]
        [ahead] = metric(gateway, "clock_ahead_seconds")
        assert 2 < ahead < 5


def test_refused_and_rejected_calls_are_not_all_clear(
    browser: Browser, spot: Simulator, tmp_path: Path
) -> None:
    (tmp_path / "tidegate.toml").write_text(TIGHT)
    with Simulator("bybit") as bybit, Gateway(tmp_path, {"binance": spot.url, "bybit": bybit.url}) as gateway:
        browser.open(gateway.url)
        for _ in range(10):
            call(gateway, f"/binance@greedy{DEPTH}", Tidegate_Max_Wait="0")
        browser.text_with("Calls refused", "9 of the last 10 calls by bot greedy", "no budget left")
        assert browser.texts("[role=status]") == ["Calls refused"]

        bybit.fault(status=451, body="Unavailable")
        for _ in range(5):
            call(gateway, "/bybit@abroad/v5/market/time")
        browser.text_with("HTTP 451", "does not serve the country")
        assert browser.texts("[role=status]")[0].startswith("Calls rejected +")


def test_an_outage_has_no_end_and_its_calls_were_not_sent(browser: Browser, tmp_path: Path) -> None:
    with Gateway(tmp_path, {"binance-usdm": closed_url()}) as gateway:
        for _ in range(5):
            call(gateway, "/binance-usdm/fapi/v1/time")
        browser.open(gateway.url)
        shown = browser.text_with("Outage", "seems to be down", "0\xa0sent", "never left", "of 0 calls sent")
        assert browser.texts(".banner time") == []
        assert browser.texts(".venue .title") == ["binance-coinm/binance-usdm"]
        assert "binance-futures" not in shown + status()
        assert (
            sum(metric(gateway, "unsent_calls_total"))
            == sum(metric(gateway, "calls_total", fate="admitted"))
            > 0
        )


def test_an_idle_pool_is_not_the_fullest_and_a_note_is_no_alarm(browser: Browser, tmp_path: Path) -> None:
    limiter = tidegate.Limiter("api", pools={"brief": tidegate.Pool(100, 0.1)})
    with limiter.acquire("GET", "/") as permit:
        permit.finish()
    limiter.flush()
    with Gateway(tmp_path, {}) as gateway:
        browser.open(gateway.url)
        browser.text_with("All clear", "no pool is in use")
    with (
        Simulator("binance", "--weight-limit=1000") as smaller,
        Gateway(tmp_path, {"binance": smaller.url}) as gateway,
    ):
        call(gateway, "/binance/api/v3/exchangeInfo")
        browser.open(gateway.url)
        browser.text_with("All clear", "has a limit of 1000, where 6000 is configured")
        assert browser.texts(".banner") == []


def test_the_heaviest_bot_stays_in_sight_among_very_many(browser: Browser, tmp_path: Path) -> None:
    limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(10_000, 3600)})
    for bot in [*(f"light-{number}" for number in range(330)), *["heavy"] * 20]:
        with limiter.acquire("GET", "/", bot=bot) as permit:
            permit.finish()
    limiter.flush()
    with Gateway(tmp_path, {}) as gateway:
        browser.open(gateway.url)
        browser.text_with("Spent by bot", "(others)")
        assert any(re.match(r"heavy 20\ssent\s+20", row) for row in browser.texts(".spending .row")[:2])


def test_a_ban_reaches_a_hidden_tab_and_outlasts_the_gateway(
    browser: Browser, spot: Simulator, tmp_path: Path
) -> None:
    with Gateway(tmp_path, {"binance": spot.url}) as gateway:
        browser.open(gateway.url)
        browser.text_with("Ready")
        with browser.hidden():
            # That reads as two hours for most of a minute.
            spot.ban(7255)
            call(gateway, f"/binance{PING}")
            browser.until("document.title === 'Banned · Tidegate'")
        browser.text_with("2 h left", "manage open positions")

        gateway.kill()
        browser.text_with("No answer", "What follows is from", "has banned", "2 h left")
        assert browser.value("document.title") == "No answer · Banned · Tidegate"
    browser.click(".banner button", "Copy")
    assert "lifted 1 pause" in paste(browser.clipboard(), tmp_path / "elsewhere")


def test_the_commands_for_orders_in_doubt_work_when_pasted(
    browser: Browser, spot: Simulator, tmp_path: Path
) -> None:
    store, elsewhere, awkward = tmp_path / "my store", tmp_path / "elsewhere", "-it's  $(x) `y`"
    store.mkdir()
    spot.fault(method="POST", lose="request")
    with Gateway(store, {"binance": spot.url}) as gateway:
        for quantity, (key, name) in enumerate([("ann", "grid-7"), ("bob", "grid-7"), ("cy", awkward)], 1):
            order = f"symbol=BTCUSDT&side=BUY&type=MARKET&quantity={quantity}&newClientOrderId={quote(name)}"
            assert (
                call(gateway, f"/binance@{key}/api/v3/order?{order}", "POST", X_MBX_APIKEY=key)[0].status
                == 504
            )
        browser.open(gateway.url)
        browser.text_with("Order in doubt", "buy 1 BTCUSDT", "buy 2 BTCUSDT", "buy 3 BTCUSDT")
        copied = []
        for number in range(3):
            browser.click(f".banner:nth-child({number + 1}) button", "Copy")
            copied.append(browser.clipboard())

        in_status = status("--store", f"sqlite:{store}")
        assert re.search(r"(?s)IN DOUBT: 3 orders.*grid-7 .*BTCUSDT.* \d{4}-\d\d-\d\d", in_status)
        assert sorted(re.findall(r"tidegate guard show .*", in_status)) == sorted(copied)
        *table, _, _, template = paste(
            f"tidegate guard list --store 'sqlite:{store}'", elsewhere
        ).splitlines()
        listed = [template.replace(" ID ", row.split("in_doubt")[0]) for row in table[1:]]
        for commands in listed, copied:
            shown = [paste(command, elsewhere) for command in commands]
            assert sorted(re.findall(r"Order +buy (\d)", "".join(shown))) == ["1", "2", "3"]

        for text in shown:
            [settle] = re.findall(r"tidegate guard resolve .* --as not_placed.*", text)
            assert "is resolved as not_placed" in paste(settle, elsewhere)
        eventually(lambda: not gateway.ask("GET", "/status")["in_doubt"])
        browser.until("!document.title.startsWith('Order in doubt')")
