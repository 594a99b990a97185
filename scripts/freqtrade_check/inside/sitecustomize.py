"""A second line of defence, should a later freqtrade gain a host that the config does not override."""

import os
import sys
from typing import Any


def keep_to_loopback(event: str, args: tuple[Any, ...]) -> None:
    is_connect = event == "socket.connect" and isinstance(args[1], tuple)
    host = args[1][0] if is_connect else args[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1"):
        print("Stopped before a call to", host, flush=True)
        os._exit(1)


sys.addaudithook(keep_to_loopback)
os.environ["KEPT_TO_LOOPBACK"] = "1"
