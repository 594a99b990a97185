"""How a store fails: before Tidegate starts, or under it."""

from __future__ import annotations

import resource
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from harness import closed_url


def healthy(folder: Path) -> str:
    return f"sqlite:{folder}"


def damaged(folder: Path) -> str:
    for name in "budgets.db", "journal.db":
        (folder / name).write_bytes(b"not a database " * 1000)
    return healthy(folder)


def redis_down(_folder: Path) -> str:
    return closed_url().replace("http", "redis")


def hold_locks(folder: Path, _users: list[int], cleanup: ExitStack) -> None:
    """As a process does that is stopped in the middle of a write."""
    for name in "budgets.db", "journal.db":
        connection = sqlite3.connect(folder / name, timeout=30, isolation_level=None)
        cleanup.enter_context(closing(connection)).execute("BEGIN IMMEDIATE")


def delete(folder: Path, _users: list[int], _cleanup: ExitStack) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def fill_disk(_folder: Path, users: list[int], _cleanup: ExitStack) -> None:
    for user in users:
        resource.prlimit(user, resource.RLIMIT_FSIZE, (0, 0))


@dataclass(frozen=True)
class Failure:
    # Prepares the store's folder, and gives the store's URL.
    at_start: Callable[[Path], str] = healthy
    # Takes the folder, the ids of the processes that use it, and what is undone at the end of the run.
    later: Callable[[Path, list[int], ExitStack], None] = lambda *_: None


FAILURES = {
    None: Failure(),
    "frozen-neighbour": Failure(later=hold_locks),
    "damaged-store": Failure(at_start=damaged),
    "deleted-store": Failure(later=delete),
    "full-disk": Failure(later=fill_disk),
    "redis-down": Failure(at_start=redis_down),
}
