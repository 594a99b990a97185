"""The hook: the methods that replace ccxt's own on an attached exchange.

`fetch2` waits for a permit and then calls ccxt's own, which signs and sends. The others are called from
inside that, and find the send in progress in a context variable.
"""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _native
from .._api.errors import Error
from .._runtime import steps, workers
from .._runtime.dispatch import begin, completing, wait
from . import exceptions, internals, proxies, quirks, run_proxy, stand_ins
from .gateway import Gateway, gateway_at, may_go_by_gateway, pause_before_asking_again, sharing_gateway
from .internals import Request
from .orders import background, intent, watch
from .orders.arguments import OrderCall
from .read_concurrency import ReadSlot
from .routing import SEARCH_BOT, RoutedCall, Router
from .trace import Signed, Trace, current_recorder, fetch_by
from .unpriced import Unpriced


@dataclass(frozen=True)
class Settings:
    router: Router
    bot: str
    gateway: str | None
    max_wait: float | None


@dataclass(slots=True)
class Send:
    """One try at sending a request: under a permit, or through a gateway, which charges it itself."""

    request: Request
    routed: RoutedCall
    # The record of each try of this request so far. All of its tries share the list.
    traces: list[Trace]
    dispatch: _native.Dispatch | None = None
    # A gateway that carries this read in place of the venue's own URL, so that it can be shared.
    via: Gateway | None = None
    # The URL that ccxt is shown with the reply. It chooses Binance's table of exceptions.
    shown_url: str | None = None
    was_answered: bool = False
    # If the answer was a gateway's own: the reason for its refusal, or "unknown" for a reply that it lost.
    gateway_said: str | None = None
    trace: Trace | None = None
    made_at: float = field(default_factory=time.monotonic)

    def commit(self, dispatch: _native.Dispatch) -> steps.Steps[None]:
        """Raises if a ban or the order's cancel has come since the permit."""
        try:
            yield from wait(dispatch.commit())
        except Error as error:
            raise exceptions.refusal(self.request, error, self.routed.limiter) from error
        # ccxt's pace spaces sends. If the cost waited for the reply, slow replies would lower that pace.
        if self.routed.final_cost is not None:
            dispatch.prepay(_native.Reply(cost=self.routed.final_cost))

    def begin(self) -> steps.Steps[_native.Dispatch]:
        try:
            return (yield from begin(self.routed.priced))
        except Error as error:
            raise exceptions.refusal(self.request, error, self.routed.limiter) from error

    def replied(self, status: int, headers: Any, body: Any, *, is_last: bool = True) -> None:
        """Settles a try. It is not the last if urllib3 is about to send the request again."""
        outcome, is_clear = None, True
        if self.dispatch is not None:
            was_in_doubt = self.dispatch.is_in_doubt
            outcome = self.dispatch.settle_reply(
                _native.Reply(status, headers, body, cost=self.routed.final_cost)
            )
            # The rejection of a second try says nothing of a first one that may have taken effect.
            is_clear = outcome.verdict == "ok" or not was_in_doubt
        else:
            own = ("tidegate-refused", "tidegate-outcome")
            self.gateway_said = next((value for name, value in headers.items() if name.lower() in own), None)
            if self.trace is not None and self.gateway_said in (None, "unknown"):
                outcome = self.trace.call.read(_native.Reply(status, headers, body))
        if self.trace is not None and is_clear and is_last:
            self.trace.replied(status, headers, body, outcome)

    def failed(self, error: Exception) -> None:
        """Settles a try for which ccxt's `fetch` has raised, unless its reply has done so already."""
        end = exceptions.end_of(error)
        if self.dispatch is not None:
            self.dispatch.settle(end, f"no reply: {type(error).__name__}")
        if self.trace is not None and self.trace.status is None and end in ("not_sent", "unreachable"):
            self.trace.may_have_left = False


class _Escape(Exception):
    """Carries an error past ccxt's retry loop, which would send again with no permit."""


_send: ContextVar[Send | Unpriced | None] = ContextVar("tidegate_send", default=None)


class Hook:
    """What the sync and the async hook have in common."""

    _REPLACED: tuple[str, ...] = internals.HOOKED
    _trading_method: Callable[[str], Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        """Real methods with ccxt's names, since a bot's retry wrapper may log those."""
        for name in intent.METHODS:
            method = cls._trading_method(name)
            method.__name__, method.__qualname__ = name, f"{cls.__name__}.{name}"
            setattr(cls, name, method)

    def __init__(self, exchange: Any, settings: Settings) -> None:
        self.exchange = exchange
        self.settings = settings
        self.extension = quirks.extension_for(self)
        optional = (*intent.METHODS, *self.extension.REPLACED)
        self._replaced = (*self._REPLACED, *(name for name in optional if hasattr(exchange, name)))
        # What the user had put on the instance in place of ccxt's methods.
        self._displaced = {name: vars(exchange)[name] for name in self._replaced if name in vars(exchange)}
        # Someone else's `fetch2` may change a request before it is signed.
        is_stock = type(exchange).fetch2.__module__.startswith("ccxt.")
        self._may_send_drafts = is_stock and "fetch2" not in self._displaced
        # Someone else's `fetch` must see the URLs that it expects.
        self._may_share = (
            type(exchange).fetch.__module__.startswith("ccxt.") and "fetch" not in self._displaced
        )

    def install(self) -> None:
        for name in self._replaced:
            vars(self.exchange)[name] = getattr(
                self.extension if name in self.extension.REPLACED else self, name
            )

    def remove(self) -> None:
        self.remove_from(vars(self.exchange))

    def remove_from(self, attributes: dict[str, Any]) -> None:
        for name in self._replaced:
            attributes.pop(name, None)
        attributes.update(self._displaced)

    def sign(self, *args: Any, **kwargs: Any) -> Any:
        if (unpriced := self._present_unpriced()) is not None:
            return unpriced.sign(self.original("sign"), args, kwargs)
        send = self._present_send()
        if send is not None and self._may_send_drafts and (draft := send.request.take_draft()) is not None:
            # Nonces must rise in the order of sending, and without a file there is no telling who has them.
            has_no_nonce = send.routed.venue is not None and not send.routed.priced.has_nonce_order()
            if has_no_nonce:
                return draft
        return self.original("sign")(*args, **kwargs)

    def on_rest_response(
        self, status: int, reason: str, url: str, method: str, headers: Any, body: Any, *rest: Any
    ) -> Any:
        if (send := self._present_send()) is not None and not send.was_answered:
            send.was_answered = True
            send.replied(status, headers, body)
            self.extension.on_reply(send.request, headers)
            url = send.shown_url or url
        return self.original("on_rest_response")(status, reason, url, method, headers, body, *rest)

    def handle_errors(self, status: int, reason: str, url: str, *rest: Any) -> Any:
        if (send := self._present_send()) is not None:
            url = send.shown_url or url
        return self.original("handle_errors")(status, reason, url, *rest)

    def original(self, name: str) -> Any:
        return self._displaced.get(name) or getattr(type(self.exchange), name).__get__(self.exchange)

    def _present_send(self) -> Send | None:
        send = _send.get()
        return send if isinstance(send, Send) and send.request.exchange is self.exchange else None

    def _present_unpriced(self) -> Unpriced | None:
        call = _send.get()
        return call if isinstance(call, Unpriced) and call.exchange is self.exchange else None

    def _fetch2(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> steps.Steps[Any]:
        try:
            request = Request(self.exchange, args, kwargs)
            routed, gateway = self._route(request)
        except Exception as error:
            unpriced = Unpriced(self.exchange, args, kwargs, error)
        else:
            return (yield from self._tries(request, routed, gateway))
        return (yield from _within(unpriced, steps.calling(self.original("fetch2"), args, kwargs)))

    def _tries(self, request: Request, routed: RoutedCall, gateway: Gateway | None) -> steps.Steps[Any]:
        """ccxt's `maxRetriesOnFailure`, with a permit for each try."""
        traces: list[Trace] = []

        def try_once() -> steps.Steps[Any]:
            return self._try(Send(request, routed, traces), gateway)

        for retried in itertools.count():
            try:
                return (yield from watch.past_any_hold(try_once))
            except internals.errors().OperationFailed:
                # An order that may have been placed is not sent again.
                if retried >= request.retries or any(trace.forbids_a_retry() for trace in traces):
                    raise
            yield self.exchange.sleep(request.retry_delay_ms or 0)

    def _try(self, send: Send, gateway: Gateway | None) -> steps.Steps[Any]:
        """Waits until a request may go, and sends it once."""
        slot = self._read_slot(send)
        work = self._wait_and_send(send, gateway, slot)
        return slot.in_lane(work) if slot else work

    def _read_slot(self, send: Send) -> ReadSlot | None:
        """Only an async exchange can have so many reads out at once that they need limiting."""
        return None

    def _wait_and_send(self, send: Send, gateway: Gateway | None, slot: ReadSlot | None) -> steps.Steps[Any]:
        def sign_and_send(send: Send) -> steps.Steps[Any]:
            work = self._signing(send)
            return slot.out(work, lambda: send.was_answered) if slot else work

        if send.routed.keeps_own_pace:
            throttle = steps.calling(self.original("throttle"), (send.request.ccxt_cost(),), {})
            yield from steps.inside(slot.at_throttle if slot else None, throttle)
        if gateway is not None:
            if gateway.needs_probe():
                yield steps.blocking(gateway.probe, workers.purpose_of(send.routed.priced))
            first_asked = time.monotonic()
            while (by_gateway := self._by_gateway(send, gateway)) is not None:
                with self._unless_the_gateway_fails(by_gateway):
                    return (yield from sign_and_send(by_gateway))
                waited = time.monotonic() - first_asked
                pause = pause_before_asking_again(send.routed, by_gateway.gateway_said, waited)
                if pause is None or self.settings.max_wait is not None:
                    break
                yield steps.sleep(pause)

        def with_permit() -> steps.Steps[Any]:
            self.extension.on_permit(send.request, send.routed)
            return (yield from sign_and_send(send))

        send.dispatch = yield from send.begin()
        return (yield from completing(send.dispatch, with_permit()))

    def _throttle(self, cost: float | None) -> steps.Steps[None]:
        """A permit takes the place of ccxt's throttle, so only a call that may get none waits there."""
        may_pass = intent.is_urgent(self.exchange) and not self.settings.router.is_observing
        if self._present_unpriced() is not None and not may_pass:
            yield self.original("throttle")(cost)

    def _route(self, request: Request) -> tuple[RoutedCall, Gateway | None]:
        """Routes a request, and finds a gateway for it: one that its URL names, or the one for reads."""
        settings = self.settings
        recorder = current_recorder(self.exchange)
        max_wait = settings.max_wait if recorder is None or recorder.max_wait is None else recorder.max_wait
        if (time_left := self.extension.time_left(request)) is not None:
            max_wait = time_left if max_wait is None else min(max_wait, time_left)
        request.api_key = self.extension.account_of(request)
        routed = settings.router.route(request, settings.bot, max_wait)
        if routed.possible_gateway is not None:
            return routed, gateway_at(routed.possible_gateway, chosen=False)
        if routed.venue is None or not may_go_by_gateway(request, routed) or settings.router.is_observing:
            return routed, None
        if settings.gateway is not None:
            gateway = gateway_at(settings.gateway, chosen=True)
        elif self._may_share and (found := sharing_gateway(settings.router, request, routed, max_wait)):
            gateway = found
        else:
            return routed, None
        # The read would go to the proxy, and the gateway's token with it.
        if proxies.has_any(self.exchange):
            return routed, None
        if gateway.has_failed and routed.priced.serves_exit():
            gateway.probe_in_background()
            return routed, None
        return routed, gateway

    def _by_gateway(self, send: Send, gateway: Gateway) -> Send | None:
        """The same try, through `gateway`. `None` if that is down or does not serve this host."""
        routed = send.routed
        if not gateway.is_up:
            return None
        if routed.possible_gateway is not None:
            return replace(send, shown_url=routed.stock_url)
        if gateway.serves(routed.limiter.ledger()):
            return replace(send, via=gateway, shown_url=send.request.url)
        return None

    @contextlib.contextmanager
    def _unless_the_gateway_fails(self, send: Send) -> Iterator[None]:
        """Swallows an error that is the gateway's own. An unsigned read is safe to send again, direct."""
        try:
            yield
        except internals.errors().BaseError as error:
            if send.via is None or not send.via.take_failure(error, send.was_answered, send.gateway_said):
                raise
        else:
            if send.via is not None:
                send.via.take_success()

    def _signing(self, send: Send) -> steps.Steps[Any]:
        """Runs ccxt's own `fetch2`, which signs the request and then calls the hook's `fetch`."""
        request = send.request
        if request.is_late:
            return _within(send, self._sign_and_fetch(request))
        return _within(send, steps.calling(self.original("fetch2"), request.args, request.kwargs))

    def _sign_and_fetch(self, request: Request) -> steps.Steps[Any]:
        signed = self.sign(*map(internals.copied, request.args[:-1]))
        return (yield from self._fetch(signed["url"], signed["method"], signed["headers"], signed["body"]))

    def _fetch(self, url: str, method: str, headers: Any, body: Any) -> steps.Steps[Any]:
        """The hook's `fetch`: journals a signed order, commits the dispatch, and sends."""
        fetch = self.original("fetch")
        if (unpriced := self._present_unpriced()) is not None:
            return (yield from self._fetch_unpriced(unpriced, url, method, headers, body))
        if (send := self._present_send()) is None:
            return (yield fetch(self._destination(url), method, headers, body))
        if send.via is not None:
            url = send.via.url_for(str(send.routed.venue), self.settings.bot, send.routed.target)
            headers = {**(headers or {}), **send.via.headers_after(time.monotonic() - send.made_at)}
        elif send.dispatch is None and self.settings.bot == SEARCH_BOT:
            # The gateway would otherwise take the search for the bot's own look-up, which acknowledges an
            # orphan.
            headers = {**(headers or {}), "Tidegate-Bot": SEARCH_BOT, "Tidegate-Priority": "history"}
        try:
            if (trace := self._traced(send, (url, method, headers, body))) is not None:
                headers = yield from trace.admit(headers, send.traces)
            if send.dispatch is not None:
                yield from send.commit(send.dispatch)
            self.extension.on_send(send.request)
            url = self._destination(url, send)
            with run_proxy.bypassed():
                return (yield from _sending(send, fetch, (url, method, headers, body)))
        except Exception as error:
            if send.request.retries > 0:
                raise _Escape(error) from None
            raise

    def _destination(self, url: str, send: Send | None = None) -> str:
        """The URL to call, which in a rehearsal is at a stand-in."""
        if (stand_in := self.settings.router.stand_in_for(self.exchange, url)) is None:
            return url
        if send is not None:
            send.shown_url = url
        return stand_ins.redirected(url, stand_in)

    def _fetch_unpriced(self, call: Unpriced, url: str, *rest: Any) -> steps.Steps[Any]:
        """The bot's own `fetch2` may have set the keys by now. If there is still no price, it just goes."""
        try:
            request = call.as_signed(url, *rest)
            routed, gateway = self._route(request)
        except Exception:
            call.warn(self.settings.router, self.settings.bot)
        else:
            try:
                return (yield from self._tries(request, routed, gateway))
            except Exception as error:
                if request.retries > 0:
                    raise _Escape(error) from None
                raise
        return (yield self.original("fetch")(self._destination(url), *rest))

    def _traced(self, send: Send, signed: Signed) -> Trace | None:
        """Begins to follow a signed request that has to do with orders."""
        bot, router = self.settings.bot, self.settings.router
        if send.request.api_key is not None and bot != SEARCH_BOT and not router.is_observing:
            background.follow(self.exchange, is_in_use=True)
        # A gateway watches what it carries.
        order_watch = router.watch.get() if send.dispatch is not None and not router.is_observing else None
        send.trace = Trace.of(send.request, send.routed, bot, order_watch, send.dispatch, signed)
        if send.trace is not None:
            send.traces.append(send.trace)
        return send.trace

    def _trade(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> steps.Steps[Any]:
        """One of ccxt's methods that place, amend or cancel, or that read what an exit needs."""
        method = self.original(name)
        if name in intent.PLACING and not self.settings.router.is_observing:
            work = watch.place(self.exchange, self.settings.router, method, OrderCall(name, args, kwargs))
        else:
            work = steps.calling(method, args, kwargs)
        return intent.noting(self.exchange, name, args, kwargs, work)


def _within(send: Send | Unpriced, work: steps.Steps[Any]) -> steps.Steps[Any]:
    """Runs ccxt's code, whose calls of the hook then find `send`."""
    token = _send.set(send)
    try:
        return (yield from work)
    except _Escape as escape:
        error = escape.args[0]
        raise error from error.__cause__
    finally:
        _send.reset(token)


def _sending(send: Send, fetch: Callable[..., Any], request: Signed) -> steps.Steps[Any]:
    """Runs ccxt's own `fetch`. A reply reaches `send` from inside it, through `on_rest_response`."""
    trace = send.trace
    try:
        if trace is not None:
            result = yield trace.fetch(fetch, request)
        elif send.via is not None and send.routed.priced.serves_exit():
            result = yield from _promptly(send.via.exit_read_timeout(), fetch, request)
        else:
            result = yield fetch(*request)
    except Exception as error:
        send.failed(error)
        if trace is not None:
            yield from trace.end()
        raise
    except BaseException:
        if send.dispatch is not None:
            send.dispatch.caller_left("no reply: its bot gave up waiting")
        raise
    if trace is not None:
        yield from trace.end()
    return result


def _promptly(seconds: float, fetch: Callable[..., Any], request: Signed) -> steps.Steps[Any]:
    """A frozen gateway must not keep a read that an exit needs for all of the client's timeout."""
    try:
        return (
            yield steps.Either(
                lambda: fetch_by(time.monotonic() + seconds, fetch, request),
                lambda: asyncio.wait_for(fetch(*request), seconds),
            )
        )
    except (TimeoutError, asyncio.TimeoutError) as error:
        raise internals.errors().RequestTimeout("the gateway did not answer") from error
