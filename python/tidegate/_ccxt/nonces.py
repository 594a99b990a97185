"""Hands out millisecond nonces that no other thread, and no other process on the same store, gets too."""

import contextlib
import os
import threading
import time

from .._runtime import system
from .._runtime.process import PerProcess

_FILE = "nonce"
# A counter that is further ahead than this is from before the clock was set back.
_MOST_AHEAD_MS = 5_000
# A process that is stopped while it holds the file's lock must not hold up another's order.
_TRIES, _PAUSE_SECONDS = 25, 0.0002


class _Counter:
    def __init__(self) -> None:
        # Reentrant, since a signal handler may cancel orders while its thread holds the lock.
        self.lock = threading.RLock()
        self.latest = 0


_counter = PerProcess(_Counter)


def unique(proposed: int, store_url: str) -> int:
    """The lowest unused nonce from `proposed` on. Processes share a counter only on an SQLite store."""
    if abs(proposed - time.time() * 1000) > _MOST_AHEAD_MS:
        # The bot has a scheme of its own, which must not move the nonces of other bots.
        return proposed
    counter, (kind, _, folder) = _counter.get(), store_url.partition(":")
    with counter.lock:
        nonce = _after(counter.latest, proposed)
        if kind == "sqlite":
            with contextlib.suppress(OSError):
                nonce = _take_from_file(os.path.join(folder, _FILE), nonce)
        counter.latest = nonce
    return nonce


def _after(latest: int, proposed: int) -> int:
    return latest + 1 if proposed <= latest <= proposed + _MOST_AHEAD_MS else proposed


def _take_from_file(path: str, proposed: int) -> int:
    file = os.open(path, os.O_RDWR | os.O_CREAT | system.OPEN_FLAGS, 0o666)
    try:
        for _ in range(_TRIES):
            if is_locked := system.try_lock(file):
                break
            time.sleep(_PAUSE_SECONDS)
        nonce = _after(int.from_bytes(system.read_start(file, 8), "big"), proposed)
        system.write_start(file, nonce.to_bytes(8, "big"))
        if is_locked:
            # Closing would not release the lock if another thread has forked meanwhile.
            system.unlock(file)
        return nonce
    finally:
        os.close(file)
