"""The user's config file under the local one, and mistakes in `notify`."""

from pathlib import Path

import harness
import pytest
from harness import binary
from hook.support import run

import tidegate

from .receiver import SECRET
from .support import program

URL = f"https://example.test/{SECRET}"


def limits() -> dict[str, float]:
    pools = tidegate.Limiter("mine", "memory").snapshot().pools
    return {pool.name: pool.limit for pool in pools}


def test_the_local_file_or_the_named_one_goes_over_the_users(
    user_file: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    pools = "pools.a = { limit = 10, period = '1s' }\npools.b = { limit = 20, period = '1s' }"
    user_file.with_name("mine.toml").write_text(f"name = 'mine'\n{pools}")
    user_file.write_text("venue_files = ['mine.toml']")
    assert limits() == {"a": 10, "b": 20}
    Path("tidegate.toml").write_text("[venues.mine]\npools.a.limit = 11")
    assert limits() == {"a": 11, "b": 20}
    assert f"It goes over {user_file}" in program("check", "tidegate.toml")
    assert "goes over" not in program("check", user_file)

    Path("other.toml").write_text("[venues.mine]\npools.b.limit = 22")
    shown = program("venues", "mine", "--config", "other.toml")
    assert "10 per 1s" in shown and "22 per 1s" in shown
    monkeypatch.setenv("TIDEGATE_CONFIG", "other.toml")
    assert limits() == {"a": 10, "b": 22}


def test_the_users_store_is_one_for_every_folder(user_file: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("TIDEGATE_STORE")
    user_file.write_text("store = 'sqlite:fleet'")
    Path("tidegate.toml").write_text("target = 0.9")
    assert program("run", "--", "printenv", "TIDEGATE_STORE") == f"sqlite:{user_file.parent}/fleet\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"notify = [\n  '{URL}',\n  'htps://example.test/{SECRET}',\n]", ":3: notify: expected a URL"),
        (f"notify = {URL}?a=1", ":1: notify: "),
        (f'notify = [\n"{URL}?chat_id=1\n]', ":2: "),
        (f'notify: "{URL}?chat_id=1"', ":1: "),
        (f'notify = {{ "{URL}" = true }}', ":1: notify: expected a URL or a list"),
        (f'"{URL}" = true', ":1: (a URL): unknown key"),
        (f"[venues.binance]\nnotify = '{URL}'", ":2: venues.binance.notify: `notify` goes at the top"),
    ],
)
def test_a_wrong_notify_is_named_by_its_file_and_line_and_never_quoted(
    text: str, error: str, user_file: Path
) -> None:
    user_file.write_text(text)
    Path("tidegate.toml").write_text("notify = []")
    with pytest.raises(tidegate.Error) as raised:
        tidegate.attach(harness.client("binance", {}), store="sqlite:own")
    assert str(raised.value).startswith(f"{user_file}{error}") and SECRET not in str(raised.value)


def test_a_wrong_variable_stops_what_would_send_alerts_and_nothing_else(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.setenv("TIDEGATE_NOTIFY", f"{URL},{SECRET}")
    for command in ["run", "--", "true"], ["serve"]:
        ended = run([binary(), *command])
        assert ended.stderr.startswith("error: TIDEGATE_NOTIFY: URL 2 of 2: expected a URL")
        assert ended.returncode != 0 and SECRET not in ended.stderr
    with pytest.raises(tidegate.Error, match="TIDEGATE_NOTIFY"):
        tidegate.attach(harness.client("binance", {}))
    assert program("guard", "list").startswith("Nothing")
