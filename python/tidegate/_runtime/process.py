"""What belongs to the process as a whole: forks, exit and the log."""

import atexit
import logging
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from .. import _native
from .._native import process_id, take_warnings
from . import system

T = TypeVar("T")

log = logging.getLogger("tidegate")

# Held while a value is built, and across a fork, so that no child inherits it locked by another thread.
_building = threading.RLock()


class PerProcess(Generic[T]):
    """A value that is built now, and built again when a forked child first needs it."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._value = build()
        self._process = process_id()

    def get(self) -> T:
        if self._process != process_id():
            with _building:
                if self._process != process_id():
                    self._value = self._build()
                    self._process = process_id()
        return self._value

    def latest(self) -> T:
        """The value as last built, which may be the parent's."""
        return self._value


def once(table: dict[object, T], key: object, build: Callable[[], T]) -> T:
    """`table[key]`, built by just one thread if it is missing."""
    if (found := table.get(key)) is None:
        with _building:
            if (found := table.get(key)) is None:
                found = table[key] = build()
    return found


def _before_fork() -> None:
    _building.acquire()
    _native.before_fork()


def _after_fork_in_parent() -> None:
    _native.after_fork()
    _building.release()


def _after_fork_in_child() -> None:
    global _building
    _building = threading.RLock()
    _native.after_fork()
    # Warnings from before the fork are the parent's to log.
    take_warnings()


def log_warnings() -> None:
    """Passes on what the engine has warned of since the last time."""
    for warning in take_warnings():
        log.warning("%s", warning)


_to_flush: "weakref.WeakSet[PerProcess[_native.Limiter] | PerProcess[_native.Watch]]" = weakref.WeakSet()
_flushing_workers: dict[object, object] = {}


def flush_at_exit(value: PerProcess[_native.Limiter] | PerProcess[_native.Watch]) -> None:
    with _building:
        _to_flush.add(value)


def flush_at_workers_exit() -> None:
    """A `multiprocessing` worker ends without running `atexit`."""
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        once(_flushing_workers, process_id(), lambda: util.Finalize(None, _flush_all, exitpriority=0))


def _flush_all() -> None:
    with _building:
        values = list(_to_flush)
    for value in values:
        value.latest().flush()
    _native.finish_histories()
    log_warnings()


system.around_forks(_before_fork, _after_fork_in_parent, _after_fork_in_child)
_native.after_fork()
atexit.register(_flush_all)
