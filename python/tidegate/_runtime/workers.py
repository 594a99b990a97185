"""The threads on which async callers wait for a store. They are Tidegate's own, and few.

Each purpose has a pool of its own, so work that is stuck for entries never delays a cancel or an exit.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

from .. import _native
from .process import PerProcess

Purpose = Literal["cancel", "exit", "possible_exit", "other"]

# A thread is started only when its pool has no idle one.
_MOST_THREADS: dict[Purpose, int] = {"cancel": 8, "exit": 16, "possible_exit": 8, "other": 8}

_pools = PerProcess(
    lambda: {name: ThreadPoolExecutor(most, f"tidegate-{name}") for name, most in _MOST_THREADS.items()}
)


def purpose_of(call: _native.Prepared) -> Purpose:
    priority = call.priority()
    if priority == "cancel" or priority == "exit":
        return priority
    return "possible_exit" if call.serves_exit() else "other"


def start(work: Callable[[], Any], purpose: Purpose = "other") -> Future[Any]:
    """Runs `work` on another thread. Cancelling the result drops work that has not begun."""
    result: Future[Any] = Future()
    unclaimed = threading.Lock()

    def run_once() -> None:
        if unclaimed.acquire(blocking=False) and result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

    try:
        _pools.get()[purpose].submit(run_once)
    except RuntimeError:
        # Python is exiting, or can start no more threads. A bot may still be closing its positions.
        run_once()
    return result


async def run(work: Callable[[], Any], purpose: Purpose = "other") -> Any:
    return await asyncio.wrap_future(start(work, purpose))
