"""What the package does differently on each operating system."""

import asyncio
import os
import sys
from collections.abc import Callable

if sys.platform == "win32":
    import msvcrt
    import socket
    from typing import Any

    # A lock on Windows stops others from reading, so it is on a byte that no file of ours reaches.
    _LOCKED_BYTE = 1 << 30
    OPEN_FLAGS = os.O_BINARY

    def around_forks(
        before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]
    ) -> None:
        """Windows has no fork."""

    def try_lock(file: int) -> bool:
        os.lseek(file, _LOCKED_BYTE, os.SEEK_SET)
        try:
            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def unlock(file: int) -> None:
        os.lseek(file, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

    def read_start(file: int, size: int) -> bytes:
        os.lseek(file, 0, os.SEEK_SET)
        return os.read(file, size)

    def write_start(file: int, data: bytes) -> None:
        os.lseek(file, 0, os.SEEK_SET)
        os.write(file, data)

    class _BorrowedSocket(socket.socket):
        """A socket that native code owns and closes."""

        def __del__(self) -> None:
            self.detach()

    def on_readable(loop: asyncio.AbstractEventLoop, number: int, callback: Callable[[], None]) -> None:
        """Runs `callback` whenever bytes come on a socket, until the loop is closed. It may read them."""
        if not isinstance(loop, asyncio.ProactorEventLoop):
            loop.add_reader(number, callback)
            return
        # This loop has no `add_reader`. `sock_recv` would need a task, and a bot that is shutting down
        # cancels every task just before it cancels its orders. So this reads as the loop's own waker does.
        proactor: Any = vars(loop)["_proactor"]
        reader = _BorrowedSocket(fileno=number)

        def read_again(last: "asyncio.Future[bytes]") -> None:
            if not last.cancelled() and last.exception() is None:
                proactor.recv(reader, 64).add_done_callback(read_again)
                callback()

        reader.setblocking(False)
        proactor.recv(reader, 64).add_done_callback(read_again)

else:
    import fcntl

    OPEN_FLAGS = os.O_NOFOLLOW

    def around_forks(
        before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]
    ) -> None:
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)

    def try_lock(file: int) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def read_start(file: int, size: int) -> bytes:
        return os.pread(file, size, 0)

    def write_start(file: int, data: bytes) -> None:
        os.pwrite(file, data, 0)

    def on_readable(loop: asyncio.AbstractEventLoop, number: int, callback: Callable[[], None]) -> None:
        """Runs `callback` whenever bytes come on a socket, until the loop is closed. It must read them."""
        loop.add_reader(number, callback)
