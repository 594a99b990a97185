"""Brings a Python bot under Tidegate, by patching each network library at the moment that the bot imports it.

Python imports this file at start-up, because its folder is on PYTHONPATH. Python 3.6 may run it,
so it uses only old syntax, and it imports little until a library needs its patch.
"""

import importlib
import importlib.machinery
import os
import sys

# Importing `typing` would slow the start of every Python program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

PROXY_VARIABLES = ("TIDEGATE_PROXY_URL", "TIDEGATE_PROXY_FOLDER")
HAS_PROXY = all(map(os.environ.get, PROXY_VARIABLES)) and sys.hexversion >= 0x03080000
THROUGH_THE_PROXY = "Its ccxt calls go through Tidegate's proxy instead, where they wait after being signed."
STOPPING = (
    "Stopping, so that the bot does not run unprotected.\n"
    "THE BOT IS NOT RUNNING, and nothing is managing its open orders or positions. "
    "To trade at once, with no protection, start it without `tidegate run`."
)


def attach_ccxt(module: "ModuleType") -> None:
    if HAS_PROXY and not _tidegate_proxy.wants_hook():
        return
    try:
        from tidegate._attach import attach_to_all

        if HAS_PROXY and "tidegate._ccxt.run_proxy" not in sys.modules:
            raise RuntimeError(
                "the tidegate package there is older than this program, and would charge twice"
            )
        attach_to_all(module)
    except Exception as error:
        is_missing = isinstance(error, ImportError) and error.name in ("tidegate", "tidegate._attach")
        cause = "the tidegate package is not installed there" if is_missing else str(error)
        consequence = THROUGH_THE_PROXY if HAS_PROXY else STOPPING
        print(f"Tidegate cannot attach in {sys.executable}: {cause}. {consequence}", file=sys.stderr)
        if not HAS_PROXY:
            raise SystemExit(1) from error


class ImportWatcher:
    """An import finder that has a module patched as soon as it has run. The other finders do the finding."""

    def __init__(self, patches: "dict[str, Callable[[ModuleType], None]]") -> None:
        self.patches = patches
        # Another finder of this kind, such as a tracer's, asks this one in turn.
        self.in_progress: set[str] = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self.patches or name in self.in_progress:
            return None
        self.in_progress.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.in_progress.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = PatchingLoader(spec.loader, self.patches[name])
        return spec


class PatchingLoader:
    """Stands in for a module's loader until the module runs, and then applies the patch."""

    def __init__(self, loader: "Any", patch: "Callable[[ModuleType], None]") -> None:
        self.loader = loader
        self.patch = patch

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.patch(module)


def watch_imports(patches: "dict[str, Callable[[ModuleType], None]]") -> None:
    for name in [name for name in patches if name in sys.modules]:
        patches[name](sys.modules[name])
    sys.meta_path.insert(0, ImportWatcher(patches))


def import_user_sitecustomize() -> None:
    """Imports the user's own `sitecustomize`, since Python imports only the first one on its path."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    if importlib.machinery.PathFinder.find_spec(__name__) is not None:
        ours = sys.modules.pop(__name__)
        try:
            importlib.import_module(__name__)
        finally:
            sys.modules.setdefault(__name__, ours)


def leave_ended_run() -> None:
    """A process manager may restart a bot with the variables of a run whose proxy has ended."""
    import json

    for name, original in json.loads(os.environ.pop("TIDEGATE_REPLACED")).items():
        os.environ.pop(name, None)
        os.environ.update({} if original is None else {name: original})
    for name in PROXY_VARIABLES:
        del os.environ[name]
    print(
        "The `tidegate run` that started this bot has ended. Its calls are UNPROTECTED, except ccxt's.",
        file=sys.stderr,
    )


if HAS_PROXY and "TIDEGATE_REPLACED" in os.environ and not os.path.isdir(os.environ["TIDEGATE_PROXY_FOLDER"]):
    leave_ended_run()
    HAS_PROXY = False
if HAS_PROXY:
    import _tidegate_proxy

    watch_imports(dict.fromkeys(_tidegate_proxy.PATCHES, _tidegate_proxy.patch))
watch_imports({"ccxt.base.exchange": attach_ccxt})
import_user_sitecustomize()
