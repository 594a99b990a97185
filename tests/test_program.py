"""The tidegate program's commands, settings and exit statuses."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from harness import OTHER_VENUES, TIMEOUT_SECONDS, VENUES, Process, binary, closed_url

DEPTH = ("cost", "binance", "GET", "/api/v3/depth?symbol=BTCUSDT&limit=500")
SERVE = ("serve", *(f"--upstream={venue}={closed_url()}" for venue in (*VENUES, *OTHER_VENUES)))
FREE_PORT = ("--listen", "127.0.0.1:0")


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """A new user in an empty folder."""
    for name in [name for name in os.environ if name.startswith("TIDEGATE_") and name != "TIDEGATE_BIN"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TIDEGATE_BIN", str(binary()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home" / "state"))
    monkeypatch.chdir(tmp_path)


def run(*arguments: str, status: int = 0, **variables: str) -> str:
    """What a command prints: to stdout if it succeeds, and otherwise only to stderr."""
    ended = subprocess.run(
        [binary(), *arguments],
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert ended.returncode == status, ended.stderr
    assert (ended.stdout if status else ended.stderr) == ""
    return ended.stderr if status else ended.stdout


def run_json(*arguments: str, **variables: str) -> Any:
    return json.loads(run(*arguments, "--json", **variables))


def rows(output: str) -> list[list[str]]:
    return [line.split() for line in output.splitlines()]


@contextmanager
def taken_address() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ((), "Usage:"),
        (("statsu",), "status"),
        (("venues", "binanse"), "did you mean `binance`"),
        (("resume", "binanse"), "did you mean `binance`"),
        (("cost", "binance", "/api/v3/depth"), "give a method and a target"),
        (("cost", "binance", "/api/v3/depth", "GET"), "not an HTTP method"),
        (("status", "--store", "mysql://user:hunter2@127.0.0.1"), "sqlite:FOLDER"),
        ((*SERVE, "--listen", "nowhere"), "127.0.0.1:8418"),
        ((*SERVE, *FREE_PORT, "--upstream", "binance"), "VENUE=URL"),
        ((*SERVE, *FREE_PORT, "--upstream", "binance=ftp://user:hunter2@127.0.0.1"), "--upstream: "),
    ],
)
def test_a_wrong_call_exits_with_2_and_a_hint(arguments: tuple[str, ...], hint: str) -> None:
    output = run(*arguments, status=2)
    assert hint in output
    assert "hunter2" not in output


def test_a_failure_exits_with_1() -> None:
    assert "cannot read absent.toml" in run("check", "absent.toml", status=1)
    with taken_address() as address:
        assert f"cannot listen on {address}" in run(*SERVE, "--listen", address, status=1)
    Path("file").write_text("not a folder")
    assert "file" in run("status", "--store", "sqlite:file", status=1)


def test_cost_prices_a_call_for_people_and_for_scripts() -> None:
    assert ["weight", "25", "6000", "per", "1m", "ip=default"] in rows(run(*DEPTH))
    price = run_json(*DEPTH)
    assert (price["known"], price["priority"], price["mutating"]) == (True, "market", False)
    assert (
        price["costs"][0].items() >= {"pool": "weight", "cost": 25, "limit": 6000, "period_ms": 60000}.items()
    )


def test_cost_reads_the_body_and_any_spelling_of_the_venue() -> None:
    price = run_json(
        "cost", "BINANCE.spot", "post", "/api/v3/order/test", "--body", "computeCommissionRates=true"
    )
    assert price["costs"][0]["cost"] == 20


def test_cost_says_when_it_is_guessing() -> None:
    assert run_json("cost", "binance", "GET", "/api/v9/new")["known"] is False
    assert "cautious defaults" in run("cost", "binance", "GET", "/api/v9/new")


def test_venues_lists_them_all_and_shows_one() -> None:
    # Were the harness to miss a venue, a test's gateway would lead to its real host.
    assert {row[0] for row in rows(run("venues"))[1:]} == {*VENUES, *OTHER_VENUES}
    shown = run("venues", "binanceusdm")
    assert "2400 per 1m" in shown
    assert "GET /fapi/v1/klines" in shown


def test_check_takes_a_file_as_people_save_it_and_shows_its_effect() -> None:
    Path("mine.toml").write_bytes(
        b'\xef\xbb\xbf[venues.Binance.pools.weight]\r\nlimit = 100\r\nperiod = "60s"\r\n'
    )
    output = run("check", "mine.toml")
    assert output.startswith("mine.toml is fine.")
    assert "100 per 1m" in output
    assert "GET /api/v3/depth can cost more than its pool holds" in output


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (
            "[venues.binance.pools.weight]\nlimt = 5",
            "toml:2: venues.binance.pools.weight.limt: unknown key; did",
        ),
        ("max_wait = ", "tidegate.toml:1"),
        ('ca_file = "absent.pem"', "absent.pem"),
        ('token = "short"', "16 or more"),
        ("#" * (1 << 20) + "\n", "1 MiB"),
    ],
    ids=["key", "syntax", "ca_file", "token", "size"],
)
def test_a_wrong_config_fails_its_check_and_stops_serve_before_anything_starts(text: str, hint: str) -> None:
    Path("tidegate.toml").write_text(text)
    assert hint in run("check", "tidegate.toml", status=1)
    assert hint in run(*SERVE, *FREE_PORT, status=1)
    assert not Path("home").exists()


def test_serve_does_not_listen_beyond_loopback_unguarded() -> None:
    assert "`token`" in run(*SERVE, "--listen", "192.0.2.1:1", status=1)
    assert "TIDEGATE_TOKEN" in run(*SERVE, *FREE_PORT, status=2, TIDEGATE_TOKEN="short")


def test_the_store_is_chosen_by_flag_then_variable_then_file_then_state_folder() -> None:
    def store(*flags: str, **variables: str) -> Path:
        return Path(run_json("status", *flags, **variables)["store"].removeprefix("sqlite:")).resolve()

    assert store().is_relative_to(Path("home").resolve())
    assert any(store().iterdir())
    Path("tidegate.toml").write_text('store = "sqlite:by-file"')
    assert store().name == store(TIDEGATE_STORE="").name == "by-file"
    assert store(TIDEGATE_STORE="sqlite:by-variable").name == "by-variable"
    Path("by-flag").mkdir()
    assert store("--store", "sqlite:by-flag", TIDEGATE_STORE="sqlite:by-variable").name == "by-flag"


def test_the_config_is_chosen_by_flag_then_variable_then_working_folder() -> None:
    def limit(*flags: str, **variables: str) -> Any:
        return run_json(*DEPTH, *flags, **variables)["costs"][0]["limit"]

    for name, value in [("tidegate", 1000), ("variable", 2000), ("flag", 3000)]:
        Path(f"{name}.toml").write_text(f"venues.binance.pools.weight.limit = {value}")
    assert limit() == 1000
    assert limit(TIDEGATE_CONFIG="variable.toml") == 2000
    assert limit("--config", "flag.toml", TIDEGATE_CONFIG="variable.toml") == 3000


def test_the_address_is_chosen_by_flag_then_variable_then_file() -> None:
    # Each address is taken, so the error says which one was tried.
    with taken_address() as by_file, taken_address() as by_variable, taken_address() as by_flag:
        Path("tidegate.toml").write_text(f'listen = "{by_file}"')
        assert by_file in run(*SERVE, status=1, TIDEGATE_LISTEN="")
        assert by_variable in run(*SERVE, status=1, TIDEGATE_LISTEN=by_variable)
        assert by_flag in run(*SERVE, "--listen", by_flag, status=1, TIDEGATE_LISTEN=by_variable)


def test_serve_and_status_meet_on_the_default_store() -> None:
    store = run_json("status")["store"]
    with Process([binary(), *SERVE, *FREE_PORT]) as gateway:
        assert any(store in gateway.read_line() for _ in range(len(VENUES + OTHER_VENUES) + 6))


def test_status_and_resume_say_when_there_is_nothing() -> None:
    assert run("status").startswith("No calls have been made")
    assert run_json("status")["venues"] == []
    assert run("resume", "binance").startswith("binance is not paused")


@pytest.mark.parametrize("command", [("status",), ("resume", "binance")])
def test_a_memory_store_is_not_reported_as_idle(command: tuple[str, ...]) -> None:
    assert "/status" in run(*command, "--store", "memory", status=1)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(("venues", "binance"), 0), (DEPTH, 0), (("status",), 0), (("--help",), 0), (("venues", "none"), 2)],
)
def test_output_that_nobody_reads_causes_no_panic(arguments: tuple[str, ...], status: int) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        ended = subprocess.run(
            [binary(), *arguments], stdout=closed, stderr=closed, timeout=TIMEOUT_SECONDS, check=False
        )
    assert ended.returncode == status
