"""Real processes, killed and racing."""

import contextlib
import random
import sys
import time

import pytest
from harness import TIMEOUT_SECONDS, Process
from hook.support import environment, python, script

import tidegate

from .markets import SPOT, guard

BOT = """
import sys, tidegate
from journal.markets import SPOT

exchange = SPOT.exchange(sys.argv[1])
exchange.load_markets()
orders = tidegate.Orders(exchange, sys.argv[2])
print("ready", flush=True)
sys.stdin.readline()
order = orders.place("signal-42", SPOT.symbol, "buy", "market", "1")
print(order.state, order.order_id, flush=True)
"""

EDITOR = BOT.replace(
    'order = orders.place("signal-42", SPOT.symbol, "buy", "market", "1")',
    'orders.place("stop", SPOT.symbol, "sell", "stop_loss", "1", trigger_price="1000")\n'
    'order = orders.edit("stop", "trail-1", trigger_price="1100")',
)

WRITER = """
import sys, tidegate

guard = tidegate.Guard(sys.argv[1])
for number in range(int(sys.argv[2]), 1_000_000):
    guard.record_failure(f"op-{number}", "e", "ambiguous")
    print(number, flush=True)
"""


@pytest.fixture(autouse=True)
def helpers_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])


def bots(stack, count, *arguments, code=BOT):
    command = [sys.executable, script(code), *arguments]
    started = [stack.enter_context(Process(command)) for _ in range(count)]
    assert [bot.read_line(2 * TIMEOUT_SECONDS) for bot in started] == ["ready"] * count
    for bot in started:
        bot.write_line("go")
    return started


def test_eight_processes_racing_one_operation_make_one_order(store):
    with SPOT.network() as network, contextlib.ExitStack() as stack:
        results = {bot.read_line() for bot in bots(stack, 8, network.url, store)}
        assert (results, len(network.placed)) == ({"filled 1"}, 1)


def test_four_processes_racing_one_edit_make_one_replacement(store):
    with SPOT.network() as network, contextlib.ExitStack() as stack:
        results = {bot.read_line() for bot in bots(stack, 4, network.url, store, code=EDITOR)}
        assert (results, len(network.placed)) == ({"open 2"}, 2)


@pytest.mark.parametrize("step", ["DELETE", "stopPrice=1100"], ids=["the cancel", "the replacement"])
def test_a_bot_killed_mid_edit_finishes_it_when_it_runs_again(store, step):
    with SPOT.network() as network, contextlib.ExitStack() as stack:
        fault = network.add(hangs=True, applies=lambda call: step in call.method + call.body)
        (bot,) = bots(stack, 1, network.url, store, code=EDITOR)
        assert fault.met.wait(TIMEOUT_SECONDS)
        bot.kill()
        (bot,) = bots(stack, 1, network.url, store, code=EDITOR)
        assert (bot.read_line(), len(network.placed)) == ("open 2", 2)


@pytest.mark.parametrize("url", ["sqlite:.", "json:orders.json"])
def test_a_bot_killed_mid_order_finds_it_at_its_next_start(url):
    with SPOT.network() as network, contextlib.ExitStack() as stack:
        fault = network.add(hangs=True)
        (bot,) = bots(stack, 1, network.url, url)
        assert fault.met.wait(TIMEOUT_SECONDS)
        bot.kill()
        assert "signal-42  pending" in guard("list", "--all", "--store", url)

        with tidegate.Orders(SPOT.exchange(network.url), url) as orders:
            assert orders.get("signal-42").state == "filled"
            assert orders.place("signal-42", SPOT.symbol, "buy", "market", "1").state == "filled"
        assert len(network.placed) == 1


@pytest.mark.parametrize("url", ["sqlite:.", "json:journal.json"])
def test_a_journal_opens_whole_after_kills_mid_write(url):
    dice, written = random.Random(1), []
    for life in range(6):
        with Process([sys.executable, script(WRITER), url, str(life * 10_000)]) as writer:
            written += [writer.read_line() for _ in range(3)]
            time.sleep(dice.uniform(0, 0.02))
            writer.child.kill()
            written += writer.child.stdout.read().split()
        with tidegate.Guard(url) as journal:
            assert {journal.decide(f"op-{number}").state for number in written} == {"blocked"}


@pytest.mark.parametrize("url", ["sqlite:.", "json:orders.json"])
def test_a_full_disk_is_an_error_and_never_an_unjournalled_order(url):
    with SPOT.network() as network:
        printed = python(f"""
            import logging, resource, signal, tidegate
            from journal.markets import SPOT

            logging.disable()
            exchange = tidegate.attach(SPOT.exchange({network.url!r}), store="memory")
            orders = tidegate.Orders(exchange, {url!r})
            orders.place("open", SPOT.symbol, "buy", "limit", "1", "1000")
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
            try:
                orders.place("new", SPOT.symbol, "buy", "market", "1")
            except tidegate.Error as error:
                print(error.kind, orders.cancel("open").state)
        """)
        assert (printed, len(network.placed)) == ("store cancelled", 1)
        with tidegate.Orders(SPOT.exchange(network.url), url) as orders:
            assert (orders.get("open").state, orders.get("new")) == ("cancelled", None)
