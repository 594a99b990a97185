"""`tidegate setup` takes its arguments as people type them, and explains what it cannot do."""

import pytest
from harness import (
    binary,
)

from .support import CLIENTS, TOKEN, USDM, output_of, run


@pytest.mark.parametrize("client", CLIENTS)
def test_a_configured_token_is_explained_and_never_printed(client, tmp_path):
    (tmp_path / "tidegate.toml").write_text(f'token = "{TOKEN}"')
    result = run(binary(), "setup", client, "bybit" if client == "pybit" else "binance")
    assert result.returncode == 0
    assert "TIDEGATE_TOKEN" in result.stderr
    assert TOKEN not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("listen", "flags", "url"),
    [
        (None, [], "http://127.0.0.1:8418"),
        ("0.0.0.0:9000", [], "http://127.0.0.1:9000"),
        ("[::]:9000", [], "http://[::1]:9000"),
        ("127.0.0.1:9000", ["--gateway", "HTTPS://localhost/gate/"], "https://localhost/gate"),
    ],
)
def test_the_gateways_url_follows_the_flag_or_else_the_config(tmp_path, listen, flags, url):
    if listen:
        (tmp_path / "tidegate.toml").write_text(f'listen = "{listen}"')
    assert f"'{url}/binance'" in output_of(binary(), "setup", "curl", "binance", *flags)


def test_a_venue_that_signs_its_host_gets_no_recipe_that_changes_it(tmp_path):
    (tmp_path / "tidegate.toml").write_text("venues.okx.clients.signs_host = true")
    result = run(binary(), "setup", "ccxt", "okx")
    assert (result.returncode, result.stdout) == (2, "")
    assert "tidegate setup proxy" in result.stderr
    assert "/okx" in output_of(binary(), "setup", "curl", "okx")


def test_names_are_taken_in_any_spelling():
    usual = output_of(binary(), "setup", "ccxt", USDM)
    assert output_of(binary(), "setup", "CCXT-Python", "Binance.UM") == usual


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["freqtrade", "binance-coinm"], "does not trade COIN-M"),
        (["pybit", "okx"], "only bybit"),
        (["python-binance", "bybit"], "only binance, binance-coinm"),
        (["ccxt", "bybit", "--bot", "openapi-grid"], "openapi"),
        (["cxxt", "binance"], "ccxt-js"),
        (["ccxt", "binanse"], "did you mean `binance`"),
        (["ccxt", "binance", "--bot", ""], "--bot"),
        (["ccxt", "binance", "--bot", "two\nlines"], "--bot"),
        (["ccxt", "binance", "--gateway", "127.0.0.1:8418"], "--gateway"),
        (["ccxt", "binance", "--gateway", "http://127.0.0.1:99999"], "--gateway"),
        (["curl", "binance", "--gateway", "http://127.0.0.1/'$(exit)"], "--gateway"),
    ],
)
def test_a_wrong_call_is_explained_and_prints_no_recipe(arguments, hint):
    result = run(binary(), "setup", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert hint in result.stderr
