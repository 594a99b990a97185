"""The `tidegate` program, as the wheel carries it."""

import signal
import sys

from . import _native


def main() -> int:
    # Undo what Python set up. Its Ctrl-C handler would never get to run, and `run` would pass on an ignore.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _native.run_program(["tidegate", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
