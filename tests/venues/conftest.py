from hook.conftest import store  # noqa: F401
