from hook.conftest import spot, store  # noqa: F401
