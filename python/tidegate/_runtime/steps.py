"""Lets one piece of code serve sync and async callers.

It is written as a generator, and yields where async code would await. A sync call's result just comes back.
"""

import asyncio
import inspect
import time
from collections.abc import Callable, Generator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from . import workers

T = TypeVar("T")
Steps = Generator[Any, Any, T]


@dataclass(slots=True)
class Either:
    """A wait that has a form for each kind of caller."""

    blocking: Callable[[], Any]
    awaitable: Callable[[], Any]


def sleep(seconds: float) -> Either:
    return Either(lambda: time.sleep(seconds), lambda: asyncio.sleep(seconds))


def blocking(work: Callable[[], Any], purpose: workers.Purpose = "other") -> Either:
    """Work that waits for a store, and so must stay off an event loop."""
    return Either(work, lambda: workers.run(work, purpose))


def calling(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Any]:
    return (yield function(*args, **kwargs))


def inside(manager: AbstractAsyncContextManager[object] | None, work: Steps[T]) -> Steps[T]:
    """`async with manager`, around `work`. Sync callers give none. It cannot swallow an error."""
    return work if manager is None else _inside(manager, work)


def _inside(manager: AbstractAsyncContextManager[object], work: Steps[T]) -> Steps[T]:
    yield manager.__aenter__()
    try:
        result = yield from work
    except BaseException as error:
        yield manager.__aexit__(type(error), error, error.__traceback__)
        raise
    yield manager.__aexit__(None, None, None)
    return result


def run(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            resume, value = steps.send, step.blocking() if isinstance(step, Either) else step
        except BaseException as error:
            resume, value = steps.throw, error


async def run_async(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            step = resume(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            step = step.awaitable() if isinstance(step, Either) else step
            resume, value = steps.send, await step if inspect.isawaitable(step) else step
        except BaseException as error:
            resume, value = steps.throw, error
