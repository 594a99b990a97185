"""Only a process that is ending waits for a receiver, and it waits once."""

import sys
import time

from harness import Process
from hook.support import eventually, script

from .receiver import Receiver

# Each limiter has a store of its own. A line of input has them dropped, and the next ends the program.
BOT = """
    import sys, time, tidegate

    limiters = [tidegate.Limiter("binance", url) for url in sys.argv[1:]]
    for at in range(len(limiters)):
        limiters[at].try_acquire("GET", "/api/v3/time").finish(418)
    input()
    started = time.monotonic()
    limiters.clear()
    print(time.monotonic() - started, flush=True)
    sys.stdin.read()
"""
STORES = ["memory", "sqlite:one", "sqlite:two", "sqlite:three"]
EXIT_WAIT = 3


def test_dropping_stores_does_not_wait_for_a_silent_receiver_and_the_exit_waits_once(
    receiver: Receiver,
) -> None:
    receiver.failures = ["silence"] * len(STORES)
    with Process(["env", f"TIDEGATE_NOTIFY={receiver.url}", sys.executable, script(BOT), *STORES]) as bot:
        eventually(lambda: len(receiver.tries) == len(STORES))
        bot.write_line("")
        assert float(bot.read_line()) < EXIT_WAIT
        started = time.monotonic()
        bot.child.communicate(timeout=60)
        assert time.monotonic() - started < 3 * EXIT_WAIT
