"""The threads on which an async bot's calls wait for the store."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import harness
from harness import TIMEOUT_SECONDS

import tidegate
from tidegate._runtime import workers as _workers

from .support import SPOT_ONLY, python


def test_an_exit_needs_no_thread_of_the_bots(spot, gateway):
    async def sell_while_busy(release):
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        own_job = loop.run_in_executor(None, release.wait, TIMEOUT_SECONDS)
        exchange = harness.client("binance", {"binance": spot.url}, asynchronous=True, config=SPOT_ONLY)
        async with tidegate.attach(exchange, gateway=gateway.url):
            order = await exchange.create_order("ETH/USDT", "market", "sell", 0.01)
            assert not own_job.done()
            release.set()
        return order["status"]

    assert asyncio.run(sell_while_busy(threading.Event())) == "closed"


def test_stuck_work_takes_few_threads_and_holds_up_no_cancel_or_exit():
    async def scenario(release):
        stuck = [
            asyncio.ensure_future(_workers.run(lambda: release.wait(TIMEOUT_SECONDS), purpose))
            for purpose in ["other", "possible_exit"] * 500
        ]
        for purpose in "cancel", "exit":
            assert await _workers.run(lambda: "done", purpose) == "done"
        assert not any(work.done() for work in stuck)
        threads = sum(thread.name.startswith("tidegate-") for thread in threading.enumerate())
        release.set()
        await asyncio.gather(*stuck)
        return threads

    assert asyncio.run(scenario(threading.Event())) <= 44


def test_a_forked_child_and_an_exit_handler_can_still_trade(spot):
    statuses = python(f"""
        import asyncio, atexit, harness, os, tidegate

        async def sell():
            exchange = harness.client("binance", {{"binance": "{spot.url}"}}, asynchronous=True)
            async with tidegate.attach(exchange):
                sale = {{"symbol": "ETHUSDT", "side": "SELL", "type": "MARKET", "quantity": "0.01"}}
                print((await exchange.privatePostOrder(sale))["status"], flush=True)

        asyncio.run(sell())
        atexit.register(lambda: asyncio.run(sell()))
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            asyncio.run(sell())
    """)
    assert statuses.split() == ["FILLED"] * 4
