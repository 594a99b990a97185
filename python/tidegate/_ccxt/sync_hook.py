"""The hook on a sync exchange, which also counts the retries that urllib3 makes for it."""

from collections.abc import Callable
from typing import Any

from .._runtime import steps
from .hook import Hook, Send
from .urllib3_retries import Resends, observe_retries, observer


class SyncHook(Hook):
    def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        return steps.run(self._fetch2(args, kwargs))

    def _signing(self, send: Send) -> steps.Steps[Any]:
        if send.dispatch is None or not observe_retries(self.exchange.session):
            return (yield from super()._signing(send))
        token = observer.set(Resends(send, send.dispatch))
        try:
            return (yield from super()._signing(send))
        finally:
            observer.reset(token)

    def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return steps.run(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return steps.run(self._trade(name, args, kwargs))

        return trade

    def throttle(self, cost: float | None = None) -> None:
        steps.run(self._throttle(cost))
