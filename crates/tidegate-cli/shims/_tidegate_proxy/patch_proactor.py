"""Does the job of `patch_socket` for Windows' default event loop, which connects without `socket.connect`."""

from __future__ import annotations

from typing import Any

from . import patch_socket


def apply(module: Any) -> None:
    connect = module.IocpProactor.connect

    def connect_to_live_proxy(self: Any, conn: Any, address: Any) -> Any:
        patch_socket.before_connect(address)
        return connect(self, conn, address)

    module.IocpProactor.connect = connect_to_live_proxy
