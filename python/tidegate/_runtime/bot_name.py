"""The name of this process's bot, for calls that give none."""

import os
import sys

from .. import _native
from .process import once

_names: dict[object, _native.BotName] = {}


def default_bot(store: _native.Store) -> str:
    """`TIDEGATE_BOT`, or a name from the command line that no other bot on the store has."""
    if name := os.environ.get("TIDEGATE_BOT"):
        return name
    return once(_names, store.secret_url(), lambda: _native.BotName(_command(), store)).name


def _command() -> list[str]:
    # A `multiprocessing` worker is started with `-c`, and is then given its parent's arguments.
    is_worker = "-c" in sys.orig_argv[:3] and sys.argv[:1] != ["-c"]
    return sys.argv if is_worker else sys.orig_argv
