"""Each test has a store, a state folder and a working directory of its own, as the hook's tests do."""

from hook.conftest import spot, store

__all__ = ["spot", "store"]
