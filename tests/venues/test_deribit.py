"""What only Deribit has: labels that many orders share, nonces for one use, and limits in a balance."""

import ccxt
import pytest
from harness import Gateway
from journal.markets import market_at

import tidegate
from tidegate._ccxt.quirks.deribit import _labelled

MARKET = market_at("deribit")


def test_a_lost_order_neither_holds_nor_stands_for_another_with_the_bots_usual_label(tmp_path):
    with MARKET.network() as network, Gateway(tmp_path, {"deribit": network.url}) as gateway:
        bot = MARKET.exchange(gateway.bases("bot")["deribit"])

        def order(side, amount):
            return bot.create_order(MARKET.symbol, "market", side, amount, None, {"label": "grid"})

        network.add()
        with pytest.raises(ccxt.NetworkError):
            order("buy", 1)
        assert [order("buy", 2)["amount"], order("sell", 3)["amount"]] == [2, 3]
        with pytest.raises(ccxt.DDoSProtection, match="this order was NOT sent"):
            order("buy", 1)
        assert len(network.placed) == 3


def test_calls_that_are_signed_in_one_millisecond_have_different_nonces():
    exchange = tidegate.attach(MARKET.exchange("http://127.0.0.1:9"), store="memory")
    exchange.milliseconds = lambda: 1_800_000_000_000
    assert len({exchange.nonce() for _ in range(5)}) > 1


def test_orders_reads_the_label_of_an_event_that_ccxt_gives_no_client_id():
    with MARKET.simulator() as simulator:
        exchange = MARKET.exchange(simulator.bases)
        with tidegate.Orders(exchange) as orders:
            placed = orders.place("bid", MARKET.symbol, "buy", "limit", 1, 1000)
            event = exchange.cancel_order(placed.order_id)
            assert (event["clientOrderId"], orders.observe(event).state) == (None, "cancelled")


def test_a_stop_that_has_triggered_has_its_own_id_and_the_progress_of_its_order():
    stop = {"id": "SLTS-1", "status": "triggered", "info": {"label": "tg-a"}}
    order = {"id": "2", "status": "closed", "info": {"label": "tg-a", "trigger_order_id": "SLTS-1"}}
    other = {"id": "3", "status": "open", "info": {"label": "tg-b"}}
    found = _labelled([other, stop, order], "tg-a")
    assert [(each["id"], each["status"]) for each in found] == [("SLTS-1", "closed"), ("SLTS-1", "triggered")]


@pytest.mark.parametrize("method", ["get_account_summary", "get_account_summaries"])
def test_a_balance_teaches_the_size_of_the_bucket_for_orders(method):
    limiter = tidegate.Limiter("deribit", store="memory")
    body = '{"result":{"limits":{"matching_engine":{"trading":{"total":{"burst":100,"rate":30}}}}}}'
    limiter.try_acquire("GET", f"/api/v2/private/{method}", api_key="ann").finish(200, {}, body)
    for number in range(80):
        permit = limiter.try_acquire("GET", f"/api/v2/private/cancel?order_id={number}", api_key="ann")
        assert permit.finish(200, {}, '{"result":{}}').verdict == "ok"
