"""Written by `tidegate run`: attaches Tidegate to every ccxt exchange, or stops the program.

Python imports this file at start-up. It installs an import hook, which attaches Tidegate once the program
imports ccxt. Any version of Python may run it, so it uses only old syntax, and imports little until then.
"""

import importlib.machinery
import importlib.util
import os
import sys

CCXT_BASE = "ccxt.base.exchange"
STOPPING = (
    "Stopping, so that the bot does not run unprotected.\n"
    "THE BOT IS NOT RUNNING, and nothing is managing its open orders or positions. "
    "To trade at once, with no protection, start it without `tidegate run`."
)


def report_failure(cause, consequence):
    sys.stderr.write("Tidegate cannot attach in " + sys.executable + ": " + cause + ". " + consequence + "\n")


def protect(module):
    try:
        from tidegate._attach import attach_to_all

        attach_to_all(module)
    except Exception as error:
        report_failure(str(error), STOPPING)
        raise SystemExit(1) from error


class CcxtWatcher:
    """An import finder that calls `protect` as soon as ccxt's base class exists."""

    def find_spec(self, name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == CCXT_BASE else None
        if spec is not None:
            spec.loader = ProtectingLoader(spec.loader)
        return spec


class ProtectingLoader:
    """Wraps a module's loader, to call `protect` right after the module has run."""

    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        self.loader.exec_module(module)
        protect(module)


def import_user_sitecustomize():
    """Imports the user's own `sitecustomize`, since Python imports only the first one on its path."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    if importlib.machinery.PathFinder.find_spec(__name__) is not None:
        ours = sys.modules.pop(__name__)
        try:
            importlib.import_module(__name__)
        finally:
            sys.modules.setdefault(__name__, ours)


if CCXT_BASE in sys.modules:
    protect(sys.modules[CCXT_BASE])
sys.meta_path.insert(0, CcxtWatcher())
import_user_sitecustomize()
if importlib.util.find_spec("tidegate") is None:
    report_failure("the tidegate package is not installed there", "The program will stop if it imports ccxt.")
