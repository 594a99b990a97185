"""The `tidegate` program, as the wheel carries it.

It is kept outside the `tidegate` package, and loads only that package's native module. Importing the rest
would slow the start of every bot under `tidegate run`, and would stay in each companion's memory.
"""

import os
import sys
from importlib.machinery import PathFinder

_NATIVE = "tidegate._native"


def main() -> int:
    import signal

    # Undo what Python set up. Its Ctrl-C handler would never get to run, and `run` would pass on an ignore.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _run_program()


def _run_program() -> int:
    if (native := sys.modules.get(_NATIVE)) is None:
        spec = PathFinder.find_spec(_NATIVE, [os.path.join(os.path.dirname(__file__), os.pardir, "tidegate")])
        if spec is None or spec.loader is None or (native := spec.loader.create_module(spec)) is None:
            raise ImportError(f"{_NATIVE} is missing; install tidegate again")
        spec.loader.exec_module(native)
    own_command = [sys.executable, "-I", "-S", os.path.abspath(__file__)]
    status: int = native.run_program(["tidegate", *sys.argv[1:]], own_command)
    return status


# This is how `tidegate run` starts a companion, which must go on ignoring the signals that stop its bot.
if __name__ == "__main__":
    sys.exit(_run_program())
