"""The hook on a sync exchange, which also counts the retries that urllib3 makes for it."""

import contextlib
from collections.abc import Callable
from typing import Any

from .._api.errors import Error
from .._api.permit import Acquisition, Permit
from .._runtime import steps
from . import internals, urllib3_retries
from .connect_errors import never_connected
from .gateway import Gateway
from .hook import Hook, Send


class SyncHook(Hook):
    def fetch2(self, *args: Any, **kwargs: Any) -> Any:
        return steps.run(self._fetch2(args, kwargs))

    def _try(self, send: Send, gateway: Gateway | None) -> Any:
        if send.way.keeps_own_pace:
            self._original("throttle")(send.request.ccxt_cost())
        if gateway is not None:
            if gateway.needs_a_look():
                gateway.look()
            if (by_gateway := self._by_gateway(send, gateway)) is not None:
                with self._unless_the_detour_fails(by_gateway):
                    return steps.run(self._signing(by_gateway))
        with contextlib.ExitStack() as permits:
            send.permit = permits.enter_context(_wait_for_permit(send))
            if urllib3_retries.observe_retries(self.exchange.session):
                permits.callback(
                    urllib3_retries.observer.reset, urllib3_retries.observer.set(_Resends(send, permits))
                )
            return steps.run(self._signing(send))

    def fetch(self, url: str, method: str = "GET", headers: Any = None, body: Any = None) -> Any:
        return steps.run(self._fetch(url, method, headers, body))

    @staticmethod
    def _trading_method(name: str) -> Callable[..., Any]:
        def trade(self: Hook, /, *args: Any, **kwargs: Any) -> Any:
            return steps.run(self._trade(name, args, kwargs))

        return trade

    def throttle(self, cost: float | None = None) -> None:
        steps.run(self._throttle(cost))


def _wait_for_permit(send: Send) -> Permit:
    try:
        return Acquisition(send.way.limiter, send.way.priced).wait()
    except Error as error:
        raise internals.refusal(send.request, error, send.way.limiter) from error


class _Resends:
    """Ends the permit of each try that urllib3 gives up on, and waits for another before the next."""

    def __init__(self, send: Send, permits: contextlib.ExitStack) -> None:
        self._send, self._permits = send, permits

    def allows_a_retry(self) -> bool:
        return not any(trace.forbids_a_retry() for trace in self._send.traces)

    def on_failed_try(self, response: Any, error: Exception | None, *, is_last: bool) -> None:
        send = self._send
        permit, send.permit = send.permit, None
        if permit is None:
            return
        if response is not None:
            body = _body_of(response)
            outcome = permit.finish(response.status, response.headers, body, cost=send.way.final_cost)
            send.has_unclear_try |= outcome.verdict == "ambiguous"
            if is_last and send.trace is not None and not send.has_unclear_try:
                send.trace.replied(response.status, response.headers, body, was_refused=False)
        elif never_connected(error):
            permit.unreachable()
            if is_last and send.has_unclear_try:
                raise self._earlier_try_may_have_arrived()
        else:
            permit.lost()
            send.has_unclear_try = True

    def before_next_try(self) -> None:
        send = self._send
        try:
            send.permit = self._permits.enter_context(_wait_for_permit(send))
        except internals.errors().BaseError as refusal:
            if send.has_unclear_try:
                raise self._earlier_try_may_have_arrived() from refusal
            raise
        send.prepay()
        send.permit._permit.try_recheck()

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
