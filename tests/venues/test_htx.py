"""What only HTX needs. Its API key is in every signed URL, which ccxt puts into its own exceptions."""

import contextlib
import logging
from pathlib import Path

import ccxt
import pytest
from harness import Service, client
from hook.support import eventually
from journal.markets import guard, market_at

import tidegate

KEY = "k3y9zq"
SPOT, SWAP = market_at("htx"), market_at("htx-futures")


def assert_no_key(folder, *texts):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert [path for path, content in files.items() if KEY.encode() in content] == []
    assert [text for text in texts if KEY in text] == []


@pytest.fixture
def folder(store, tmp_path, monkeypatch):
    """Has the store, the journal and the audit log."""
    monkeypatch.setenv("TIDEGATE_AUDIT", str(tmp_path / "audit.jsonl"))
    return tmp_path


def has_audited_an_order(folder):
    audit = folder / "audit.jsonl"
    return audit.exists() and "/v1/order/orders/place" in audit.read_text()


@pytest.mark.parametrize(
    "fault", [{"lose": "request"}, {"status": 502, "body": "Bad gateway"}], ids=["lost", "502"]
)
def test_the_key_reaches_no_log_error_or_file_of_a_bot(folder, caplog, fault):
    caplog.set_level(logging.DEBUG, "tidegate")
    with SPOT.simulator() as simulator:
        exchange = client("htx", simulator.bases, bot=KEY, config={"options": SPOT.options})
        with tidegate.Orders(exchange, reconcile_every=None) as orders:
            exchange.fetch_balance()
            simulator.fault(**fault)
            order = orders.place("entry", SPOT.symbol, "buy", "limit", 1, 1000, timeout=0.5)
            assert order.state == "pending"
            with pytest.raises(ccxt.NetworkError, match=KEY):
                exchange.create_order(SPOT.symbol, "market", "sell", 2)
            eventually(lambda: has_audited_an_order(folder))
            listed = guard("list", "--json")
    assert "ETHUSDT" in listed
    logged = [caplog.handler.format(record) for record in caplog.records if "tidegate" in record.name]
    assert logged
    assert_no_key(folder, repr(order), str(order.reason), listed, *logged)


def test_the_key_reaches_no_log_answer_or_file_of_the_gateway(folder):
    with SPOT.simulator() as simulator, Path(folder / "gateway.log").open("w") as log:
        with Service(
            "serve", f"--upstream=htx={simulator.url}", "--audit", "audit.jsonl", cwd=folder, log=log
        ) as gateway:
            exchange = client(
                "htx", {"htx": f"{gateway.url}/htx"}, bot=KEY, config={"options": SPOT.options, "headers": {}}
            )
            exchange.fetch_balance()
            simulator.fault(method="POST", lose="reply")
            answers = []
            for _ in range(2):
                with contextlib.suppress(ccxt.NetworkError):
                    exchange.create_order(SPOT.symbol, "limit", "buy", 1, 1000)
                answers += [exchange.last_http_response, str(exchange.last_response_headers)]
            assert len(simulator.orders()) == 1
            answers.append(str(gateway.ask("GET", "/status")))
        assert has_audited_an_order(folder)
    assert_no_key(folder, *answers)


def test_orders_refuses_a_coin_margined_contract():
    with SWAP.simulator() as simulator:
        orders = tidegate.Orders(client("htx", simulator.bases), reconcile_every=None)
        with orders, pytest.raises(ValueError, match="coin-margined"):
            orders.place("entry", "BTC/USD:BTC", "buy", "limit", 1, 1000)
        assert simulator.orders() == []
