"""The Python package, in a thread and on each kind of event loop."""

import asyncio
import gc
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import harness
import pytest
from harness import Simulator

import tidegate

from .support import PATIENCE, SPOT_ONLY, admitted, bot, eventually

# On Windows the default is the proactor loop.
LOOPS = {"default": asyncio.new_event_loop, "selector": asyncio.SelectorEventLoop}


@pytest.fixture(params=LOOPS)
def new_loop(request: pytest.FixtureRequest) -> Callable[[], asyncio.AbstractEventLoop]:
    return LOOPS[request.param]


def test_a_sync_order_whose_reply_is_lost_is_found(spot: Simulator) -> None:
    exchange = tidegate.attach(harness.client("binance", spot.bases, config=SPOT_ONLY), bot="sync")
    exchange.load_markets()
    spot.fault(method="POST", lose="reply", times=1)
    assert exchange.create_order("BTC/USDT", "market", "buy", 0.01)["status"] == "closed"
    assert ([fault["hits"] for fault in spot.faults()], len(spot.orders())) == ([1], 1)
    eventually(lambda: admitted() == {"sync": spot.stats()["calls"]})


def test_async_calls_are_counted_and_a_lost_order_is_found(spot: Simulator, new_loop) -> None:
    async def trade() -> str:
        client = harness.client("binance", spot.bases, asynchronous=True, config=SPOT_ONLY)
        async with tidegate.attach(client, bot="async") as exchange:
            await asyncio.gather(*(exchange.fetch_ticker("BTC/USDT") for _ in range(10)))
            spot.fault(method="POST", lose="reply", times=1)
            return (await exchange.create_order("BTC/USDT", "market", "buy", 0.01))["status"]

    with asyncio.Runner(loop_factory=new_loop) as runner:
        assert runner.run(trade()) == "closed"
    assert ([fault["hits"] for fault in spot.faults()], len(spot.orders())) == ([1], 1)
    eventually(lambda: admitted() == {"async": spot.stats()["calls"]})


@pytest.mark.filterwarnings("error")
def test_waiters_are_woken_with_no_task_that_a_bot_could_cancel(new_loop) -> None:
    limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(1, 0.05)})

    async def call_thrice() -> None:
        for _ in range(3):
            (await limiter.acquire("call")).finish()

    async def wait() -> None:
        await call_thrice()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        await asyncio.wait_for(call_thrice(), PATIENCE)

    began = time.perf_counter()
    # A second loop shows that the first has left nothing in the way.
    for _ in range(2):
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(wait())
        gc.collect()
    assert time.perf_counter() - began >= 11 * 0.05


def test_processes_never_get_the_same_nonce() -> None:
    Path("store").mkdir()
    taker = """
        import os, time
        from tidegate._ccxt.nonces import unique
        print(*(unique(int(time.time() * 1000), os.environ["TIDEGATE_STORE"]) for _ in range(200)))
    """
    takers = [subprocess.Popen(bot(taker), stdout=subprocess.PIPE, text=True) for _ in range(2)]
    nonces = {int(word) for process in takers for word in process.communicate(timeout=PATIENCE)[0].split()}
    assert len(nonces) == 400
    assert int.from_bytes(Path("store/nonce").read_bytes()) == max(nonces)
