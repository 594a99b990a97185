"""Starts the proxy again if it has been killed, before a connection to it would be refused."""

from __future__ import annotations

import contextlib
from typing import Any

from . import START_UP_VARIABLES, proxy, system

has_used_proxy = False


def apply(module: Any) -> None:
    connect = module.socket.connect

    def connect_to_live_proxy(self: Any, address: Any) -> Any:
        before_connect(address)
        return connect(self, address)

    module.socket.connect = connect_to_live_proxy


def before_connect(address: Any) -> None:
    global has_used_proxy
    if address == proxy.ADDRESS:
        has_used_proxy = True
        with contextlib.suppress(Exception):
            _revive_if_gone()


def _revive_if_gone() -> None:
    command = proxy.settings().revive_command
    # The bot's own socket cannot be the test: it may be non-blocking, and on macOS it cannot connect twice.
    if command and system.is_closed(proxy.ADDRESS):
        import subprocess

        nothing = subprocess.DEVNULL
        subprocess.run(command, env=START_UP_VARIABLES, stdin=nothing, stdout=nothing, timeout=10)
