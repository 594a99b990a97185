"""The background thread that passes a limiter's snapshot to the user's callback at a fixed interval."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._runtime.process import log

if TYPE_CHECKING:
    from typing_extensions import Self


class Monitor:
    """Made by `Limiter.monitor`. It runs until `close`, the end of its `with` block, or exit."""

    def __init__(self, tick: Callable[[], object], interval: float) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(tick, interval), name="tidegate-monitor", daemon=True
        )
        atexit.register(self.close)
        self._thread.start()

    def _run(self, tick: Callable[[], object], interval: float) -> None:
        while not self._stopped.wait(interval):
            try:
                tick()
            except Exception:
                log.exception("a metrics callback failed, and will be called again")

    def close(self) -> None:
        """Stops the monitor, and waits for any callback that is in progress."""
        atexit.unregister(self.close)
        # A forked child does not inherit the thread, so there it has nothing to stop.
        if self._thread.is_alive():
            self._stopped.set()
            if self._thread is not threading.current_thread():
                self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
