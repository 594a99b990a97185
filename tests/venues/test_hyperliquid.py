"""What only Hyperliquid has: signed actions with nonces and an expiry, an action quota, and its own SDK."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import ccxt
import pytest
from harness import Gateway, client
from hook.conftest import store  # noqa: F401
from hook.support import Blocking, eventually
from journal.markets import guard, market_at
from proxy.network import Network
from proxy.support import admitted, under_run
from venue_table.hyperliquid import SWAP, address, private_key

import tidegate
from tidegate._ccxt import nonces
from tidegate._ccxt.quirks import hyperliquid

MARKET = market_at("hyperliquid")
TRY_LATER = (ccxt.DDoSProtection, ccxt.RateLimitExceeded)
VAULT = "0x" + "aB" * 20
CLOID = MARKET.row.client_id("mine")


def buy(exchange, **params):
    return exchange.create_order(SWAP, "market", "buy", 1, 3100, params)


def hooked(bases, asynchronous=False, **options):
    return tidegate.attach(MARKET.exchange(bases, asynchronous, **options))


def bodies(network):
    return [json.loads(call.body) for call in network.calls if call.places]


def in_doubt():
    return json.loads(guard("list", "--json"))["entries"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_scenario_62_the_hook_returns_an_order_that_filled_behind_a_504(asynchronous):
    with MARKET.network() as network, Blocking(hooked(network.bases, asynchronous)) as bot:
        network.add(answer=MARKET.timeout)
        assert buy(bot)["status"] == "closed"
        assert len(network.simulator.fills()) == 1
        eventually(lambda: in_doubt() == [])


def test_scenario_62_the_gateway_holds_the_retry_until_the_bot_has_found_the_first(tmp_path):
    with MARKET.network() as network, Gateway(tmp_path, network.bases) as gateway:
        bot = MARKET.exchange(gateway.bases("bot"))
        network.add(answer=MARKET.timeout)
        with pytest.raises(ccxt.NetworkError):
            buy(bot, clientOrderId=CLOID)
        with pytest.raises(TRY_LATER, match="this order was NOT sent"):
            bot.create_order(SWAP, "market", "buy", 1, 3101)
        assert len(network.simulator.fills()) == 1
        eventually(lambda: len(in_doubt()) == 1)
        assert bot.fetch_order(CLOID, SWAP)["status"] == "closed"
        eventually(lambda: in_doubt() == [])


@pytest.mark.parametrize(
    ("options", "params"), [({"vaultAddress": VAULT}, {}), ({}, {"subAccountAddress": VAULT})]
)
def test_a_vaults_lost_order_is_found_at_the_vault(options, params):
    with MARKET.network() as network:
        bot = hooked(network.bases, **options)
        network.add(answer=MARKET.timeout)
        assert buy(bot, **params)["status"] == "closed"

        network.add(answer=MARKET.timeout)
        orders = tidegate.Orders(bot)
        order = orders.place("bid", SWAP, "buy", "limit", Decimal(1), Decimal(1000), params=params)
        assert (order.state, orders.cancel("bid").state) == ("open", "cancelled")
        assert [order["account"] for order in network.simulator.orders()] == [VAULT.lower()] * 2


def test_an_api_wallets_order_is_found_even_if_the_bot_names_the_wrong_address(monkeypatch):
    monkeypatch.setattr(hyperliquid, "_YOUNG_SECONDS", 0)
    with MARKET.network() as network:
        MARKET.exchange(network.bases).approve_agent(address("agent"))
        bot = client("hyperliquid", network.bases, bot="agent", config={"options": MARKET.options})
        network.add(answer=MARKET.timeout)
        order = tidegate.Orders(bot).place("bid", SWAP, "buy", "limit", Decimal(1), Decimal(1000))
        assert order.state == "open"
        assert [order["account"] for order in network.simulator.orders()] == [address("bot")]


def test_threads_and_processes_on_one_store_never_get_the_same_nonce(store):  # noqa: F811
    with MARKET.simulator() as simulator, ThreadPoolExecutor(4) as pool:
        bots = [hooked(simulator.bases) for _ in range(4)]
        drawn = [
            n
            for each in pool.map(lambda bot: [bot.incrementing_nonce() for _ in range(200)], bots)
            for n in each
        ]
    assert len(set(drawn)) == 800

    # A process that starts has no count of its own, and has to learn this one from the store's folder.
    nonces._counter.get().latest = 0
    assert nonces.unique(min(drawn), store) == max(drawn) + 1


def test_a_held_order_is_signed_again_but_a_retry_repeats_its_bytes(monkeypatch):
    monkeypatch.setattr(hyperliquid, "_FRESH_SECONDS", 0)
    with MARKET.network() as network:
        bot = hooked(network.bases, maxRetriesOnFailure=1)
        buy(bot)
        draw, drawn = bot.incrementing_nonce, []
        bot.incrementing_nonce = lambda: drawn.append(draw()) or drawn[-1]
        network.add(executes=False, answer=MARKET.timeout)
        bot.create_order(SWAP, "market", "sell", 1, 2900, {"reduceOnly": True})
        _, first, retry = bodies(network)
        assert (first, first["nonce"], len(drawn)) == (retry, drawn[1], 2)
        assert network.simulator.positions() == []


@pytest.mark.parametrize("venue_ahead_ms", [0, 600_000, -600_000])
def test_the_hook_adds_an_expiry_that_a_wrong_clock_cannot_bring_early(venue_ahead_ms):
    with MARKET.simulator(f"--clock-offset={venue_ahead_ms}") as simulator:
        bot = hooked(simulator.bases)
        assert buy(bot)["filled"] == 1
        sent = json.loads(bot.last_request_body)
        assert sent["expiresAfter"] - sent["nonce"] == pytest.approx(
            10_000 + max(venue_ahead_ms, 0), abs=5_000
        )
        assert tidegate.Orders(bot).place("bid", SWAP, "buy", "limit", 1, 1000).state == "open"


def test_no_expiry_is_added_without_the_venues_time_and_the_bots_own_is_kept():
    with MARKET.network() as network:
        network.hides_date, own = True, int(time.time() * 1000) + 300_000
        bot = hooked(network.bases)
        buy(bot)
        buy(bot, expiresAfter=own)
        assert [body.get("expiresAfter") for body in bodies(network)] == [None, own]


def test_a_low_quota_is_read_in_the_background_and_holds_no_order_that_may_be_an_exit(monkeypatch, caplog):
    monkeypatch.setattr(hyperliquid, "_BRIEF_SECONDS", 0)
    with MARKET.simulator("--tier=nearly-spent") as simulator:
        bot = tidegate.attach(MARKET.exchange(simulator.bases), max_wait=0.5)
        bid = bot.create_order(SWAP, "limit", "buy", 1, 1000)
        eventually(lambda: "of 10000 left" in caplog.text)
        with pytest.raises(TRY_LATER):
            for price in 1001, 1002:
                bot.create_order(SWAP, "limit", "buy", 1, price, {"postOnly": True})
        bot.create_order(SWAP, "limit", "sell", 1, 4000)
        bot.create_order(SWAP, "market", "sell", 1, 1111, {"stopLossPrice": 1111, "reduceOnly": True})
        bot.cancel_order(bid["id"], SWAP)
        assert simulator.stats()["refused"] == 0


SDK_BOT = """
import queue, sys
from eth_account import Account
from hyperliquid.exchange import Exchange
from hyperliquid.info import Info
from hyperliquid.utils.error import ClientError, ServerError
from hyperliquid.utils.types import Cloid

wallet = Account.from_key(sys.argv[1])
exchange, info, events = Exchange(wallet), Info(), queue.Queue()
try:
    info.subscribe({"type": "l2Book", "coin": "ETH"}, events.put)
    print(events.get(timeout=30)["channel"])
finally:
    info.disconnect_websocket()
cloid = Cloid.from_int(7)
placed = exchange.order("ETH", True, 1, 1000, {"limit": {"tif": "Gtc"}}, cloid=cloid)
print(*placed["response"]["data"]["statuses"][0])
print(*exchange.cancel_by_cloid("ETH", cloid)["response"]["data"]["statuses"])
for _ in range(2):
    try:
        exchange.market_open("ETH", True, 1)
    except (ClientError, ServerError) as error:
        print(error.status_code)
"""


def test_hyperliquids_own_sdk_is_protected_under_tidegate_run():
    with Network({"hyperliquid": ()}) as network:
        simulator = network.simulators["hyperliquid"]
        simulator.fault(path="/exchange", contains="Ioc", status=504, execute=True, times=1)
        ended = network.run(*under_run("--bot", "sdk"), sys.executable, "-c", SDK_BOT, private_key("sdk"))
        assert ended.stdout.split() == ["l2Book", "resting", "success", "504", "409"], ended.stderr
        assert [order["account"] for order in simulator.orders()] == [address("sdk")] * 2
        assert admitted(network)["sdk"] >= simulator.stats()["calls"]
