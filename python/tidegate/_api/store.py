"""`Store`: a handle to the state that limiters share. Each process, forked ones too, opens it for itself."""

from .. import _native
from .._native import Config
from .._runtime.process import PerProcess, log_warnings
from .errors import check_type


class Store:
    """Where budgets and pauses are kept. Limiters on one store share them.

    A store that cannot be used raises no error. A warning is logged, and limiters count alone until it works.

    Args:
        url: "memory", "sqlite:FOLDER", or "redis://HOST" for several hosts. The default is the store that the
            `tidegate` program uses here.
        config: Where to look for that default and for `notify`, in place of `Config.discover()`.
    """

    def __init__(self, url: str | None = None, *, config: Config | None = None) -> None:
        check_type("store", url, str, None)
        settings = config or Config.discover()

        def connect() -> _native.Store:
            nonlocal url
            store = _native.Store(url, settings)
            # A forked child must find the same store, whatever its folder and variables are by then.
            url = store.secret_url()
            log_warnings()
            return store

        self._native = PerProcess(connect)
