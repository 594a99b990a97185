"""One call, tried again for as long as that is safe."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _native
from .._runtime import steps
from .._runtime.connect_errors import is_of_network, never_connected
from .._runtime.dispatch import begin, completing, wait
from .._runtime.process import PerProcess
from .._runtime.steps import Steps, blocking, sleep
from .._runtime.workers import Purpose, purpose_of
from .errors import Error, check_type
from .guard import Decision, Guard, decision_of
from .limiter import Limiter, _call
from .types import CallDetails, Verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack

Reply = TypeVar("Reply")


class GaveUp(Error):
    """A call through `Retry` did not work. Its `__cause__` is what the last try raised, if it raised.

    Attributes:
        decision: Blocked, or else still to be tried: the time or the retry budget ran out.
        reply: The last try's reply, if it had one.
    """

    def __init__(self, decision: Decision, reply: Any = None) -> None:
        why = decision.reason if decision.state == "blocked" else "out of time or of retry budget"
        super().__init__(
            f"the call has failed {decision.attempts} time(s), and is given up: {why}", "gave_up"
        )
        self.decision = decision
        self.reply = reply

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.decision, self.reply)


class Retry:
    """Joins a limiter, its circuit breakers and a guard for one call.

    Only what surely changed nothing is tried again: a refusal for rate, a stale timestamp, a failed
    connection, or a read that got no answer.

    Args:
        guard: Gives the waits and the attempt limit, and journals calls that name an operation.
        timeout: The seconds for which one call may go on waiting and trying.
        share, burst: The retry budget, over all calls: `burst` at once, then `share` of one for each call.
    """

    def __init__(
        self, limiter: Limiter, guard: Guard, *, timeout: float = 60, share: float = 0.1, burst: int = 10
    ) -> None:
        check_type("limiter", limiter, Limiter)
        check_type("guard", guard, Guard)
        if not 0 <= burst <= 1_000_000:
            raise ValueError(f"burst must be from 0 to a million, not {burst}")
        self._limiter = limiter
        self._native = PerProcess(
            lambda: _native.Retry(limiter._native.get(), guard._for(), timeout, share, burst)
        )

    def call(
        self,
        send: Callable[[], Reply],
        route: str,
        target: str | None = None,
        *,
        operation: str | None = None,
        **details: Unpack[CallDetails],
    ) -> Reply | None:
        """Calls `send` after each wait, until a reply is ok, and returns that reply.

        Args:
            send: Signs and sends once. It returns `(status, headers, body)`, or a response of requests,
                httpx or aiohttp. An error from `raise_for_status` counts as its reply. Anything else that it
                raises counts as maybe sent, unless it is a failure to connect.
            route, target, details: Describe the call, as for `Limiter.acquire`.
            operation: Makes it take effect at most once, across restarts and processes. If it is done
                already, nothing is sent and the result is `None`.

        Raises:
            GaveUp: It was rejected, is in doubt, or ran out of tries, time or retry budget.
            Error: The limiter gave no permit in time, or the journal cannot be used. That try was not sent.
        """
        if inspect.iscoroutinefunction(send):
            raise TypeError("send is async; use call_async")
        reply: Reply | None = steps.run(self._tries(send, route, target, operation, details))
        return reply

    async def call_async(
        self,
        send: Callable[[], Awaitable[Reply]],
        route: str,
        target: str | None = None,
        *,
        operation: str | None = None,
        **details: Unpack[CallDetails],
    ) -> Reply | None:
        """The same, for an async `send`. Cancelling it mid-send leaves an operation blocked as ambiguous."""
        reply: Reply | None = await steps.run_async(self._tries(send, route, target, operation, details))
        return reply

    def _tries(
        self,
        send: Callable[[], Any],
        route: str,
        target: str | None,
        operation: str | None,
        details: CallDetails,
    ) -> Steps[Any]:
        if not callable(send):
            raise TypeError(f"send must be callable, not {type(send).__name__}")
        check_type("operation", operation, str, None)
        call = _call(route, target, details)
        run = self._native.get().run(operation, call)
        limiter = self._limiter._native.get()
        purpose = purpose_of(limiter.prepare(call))
        reply, error, verdict = None, None, None
        while not isinstance(step := (yield blocking(run.advance, purpose)), tuple):
            if step is not None:
                yield sleep(step)
                continue
            dispatch = yield from begin(limiter.prepare(run.call()))
            if (tried := (yield from completing(dispatch, _try(run, dispatch, send, purpose)))) is not None:
                reply, error, verdict = tried
        decision = decision_of(step)
        if verdict == "ok" or decision.state == "done":
            return reply if verdict == "ok" else None
        raise GaveUp(decision, reply) from error


def _try(
    run: _native.Run, dispatch: _native.Dispatch, send: Callable[[], Any], purpose: Purpose
) -> Steps[tuple[Any, Exception | None, Verdict | None] | None]:
    """The reply, the error and the verdict, or `None` if another caller has claimed the operation.

    With no verdict, the call may have left.
    """
    if not (yield blocking(run.claim, purpose)):
        return None
    reply, error, retry_after = None, None, None
    verdict: Verdict | None = "transient"
    try:
        yield from wait(dispatch.commit())
        verdict = None
        reply, parts, error = yield from _answer(send)
        outcome = dispatch.settle_reply(_native.Reply(*parts))
        verdict, retry_after = outcome.verdict, outcome.retry_after
    except Exception as raised:
        error = raised
        if never_connected(raised):
            dispatch.settle("unreachable", type(raised).__name__)
            verdict = "transient"
        else:
            # An error that is not the network's is the caller's own, and must not open a breaker.
            dispatch.settle("lost" if is_of_network(raised) else "abandoned", type(raised).__name__)
    yield blocking(lambda: run.record(verdict, retry_after), purpose)
    return reply, error, verdict


def _answer(send: Callable[[], Any]) -> Steps[tuple[Any, tuple[Any, ...], Exception | None]]:
    """The reply, its status, headers and body, and the error that carried it, as from `raise_for_status`."""
    try:
        reply = yield send()
    except Exception as error:
        # The errors of requests and httpx hold the response. Those of aiohttp and urllib look like one.
        response = getattr(error, "response", None)
        reply = error if response is None else response
        status = getattr(reply, "status_code", None) or getattr(reply, "status", None)
        if not (isinstance(status, int) and status >= 400 and hasattr(reply, "headers")):
            raise
        return response, (yield from _parts(reply)), error
    return reply, (yield from _parts(reply)), None


def _parts(reply: Any) -> Steps[tuple[Any, ...]]:
    if isinstance(reply, tuple) and len(reply) == 3:
        return reply
    status = getattr(reply, "status_code", None) or getattr(reply, "status", None)
    if not isinstance(status, int):
        raise TypeError(f"send must return (status, headers, body) or a response, not {type(reply).__name__}")
    try:
        body = yield from _body(reply)
    except Exception as error:
        if status < 400:
            # aiohttp calls a response that was released unread a closed connection.
            if str(error) == "Connection closed":
                raise TypeError("send must read its response before releasing it") from None
            raise
        # A ban must be learned even if its body cannot be read.
        body = b""
    return status, reply.headers, body


def _body(reply: Any) -> Steps[Any]:
    if hasattr(reply, "status_code"):
        return reply.content
    if inspect.iscoroutinefunction(getattr(reply, "text", None)):
        # Unlike aiohttp's `read`, this works on a response that has been read and released.
        return (yield reply.text(errors="replace"))
    return reply.data if hasattr(reply, "data") else reply.read()
