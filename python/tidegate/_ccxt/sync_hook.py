"""The hook on a sync exchange, which also counts the retries that urllib3 makes for it."""

from collections.abc import Callable
from typing import Any

from .. import _native
from .._runtime import steps
from .._runtime.connect_errors import never_connected
from . import internals
from .hook import Hook, Send
from .urllib3_retries import observe_retries, observer


class SyncHook(Hook):
    def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        return steps.run(self._fetch2(args, kwargs))

    def _signing(self, send: Send) -> steps.Steps[Any]:
        if send.dispatch is None or not observe_retries(self.exchange.session):
            return (yield from super()._signing(send))
        token = observer.set(_Resends(send, send.dispatch))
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


class _Resends:
    """Settles each try that urllib3 gives up on, and waits for another permit before the next."""

    def __init__(self, send: Send, dispatch: _native.Dispatch) -> None:
        self._send, self._dispatch = send, dispatch

    def allows_a_retry(self) -> bool:
        return not any(trace.forbids_a_retry() for trace in self._send.traces)

    def on_failed_try(self, response: Any, error: Exception | None, *, is_last: bool) -> None:
        cause = f"no reply: {type(error).__name__}"
        if response is not None:
            self._send.replied(response.status, response.headers, _body_of(response), is_last=is_last)
        elif never_connected(error):
            self._dispatch.settle("unreachable", cause)
            if is_last and self._dispatch.is_in_doubt:
                raise self._earlier_try_may_have_arrived()
        else:
            self._dispatch.settle("lost", cause)

    def before_next_try(self) -> None:
        try:
            self._dispatch.retry_with(steps.run(self._send.begin()))
            steps.run(self._send.commit(self._dispatch))
        except internals.errors().BaseError as refusal:
            if self._dispatch.is_in_doubt:
                raise self._earlier_try_may_have_arrived() from refusal
            raise

    def _earlier_try_may_have_arrived(self) -> Exception:
        """The error of the last try would say that nothing was sent."""
        request = self._send.request
        problem = "got no clear reply, and could not be sent again"
        error: Exception = internals.errors().NetworkError(f"{request.exchange.id} {request.path} {problem}")
        return error


def _body_of(response: Any) -> str:
    try:
        return str(response.read(decode_content=True).decode(errors="replace"))
    except Exception:
        # urllib3 passes over a body that it cannot drain. The status and the headers still count.
        return ""
