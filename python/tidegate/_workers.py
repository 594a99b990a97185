"""The threads on which async callers wait for a store. They are Tidegate's own, and few.

Each kind of call has a pool of its own, so work that is stuck for entries never delays an exit.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, Literal

from ._process import PerProcess

Purpose = Literal["cancel", "exit", "possible_exit", "other"]

# A thread is started only when its pool has no idle one.
_MOST_THREADS = {"cancel": 4, "exit": 24, "possible_exit": 8, "other": 8, "urgent": 4}

_pools = PerProcess(
    lambda: {name: ThreadPoolExecutor(most, f"tidegate-{name}") for name, most in _MOST_THREADS.items()}
)
_purpose: ContextVar[Purpose] = ContextVar("tidegate_purpose", default="other")


@contextlib.contextmanager
def working_for(purpose: Purpose) -> Iterator[None]:
    """Says which kind of call the work inside the block is done for."""
    token = _purpose.set(purpose)
    try:
        yield
    finally:
        _purpose.reset(token)


def start(work: Callable[[], Any], *, is_urgent: bool = False) -> "asyncio.Future[Any]":
    """Runs `work` off the event loop. Cancelling the result drops work that has not begun."""
    result: Future[Any] = Future()
    unclaimed = threading.Lock()

    def run_once() -> None:
        if unclaimed.acquire(blocking=False) and result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

    purpose = _purpose.get()
    pool = "urgent" if is_urgent and purpose not in ("cancel", "exit") else purpose
    try:
        _pools.get()[pool].submit(run_once)
    except RuntimeError:
        # Python is exiting, or can start no more threads. A bot may still be closing its positions.
        run_once()
    return asyncio.wrap_future(result)
