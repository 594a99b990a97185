"""The adapter through which `Orders` places, cancels and finds orders on any ccxt exchange.

It judges a request by the raw reply, because ccxt raises sure failures for several unknown outcomes.
"""

import functools
import json
import re
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from ..._api.errors import WrongValue
from ..._runtime.steps import Steps
from .. import internals
from ..hook import Hook
from ..quirks import dialect_of
from ..routing import Router
from ..trace import RequestRecorder, Trace
from .dialects import CcxtOrder, OrderQuery
from .look_up import Absent, Failed, look_up

# A state and the order's id, or else a verdict and its cause. The filled amount and the venue's time follow.
Answer = tuple[str, str | None, str | None, float | None]
Journalled = Mapping[str, Any]

_STATES = {
    "open": "open",
    "closed": "filled",
    "canceled": "cancelled",
    "cancelled": "cancelled",
    "expired": "cancelled",
    "rejected": "rejected",
}
# These params make a conditional order, which the look-ups do not search for.
_CONDITIONAL = re.compile(
    r"(?i)^(stop|trigger|trailing.*|(stop|trigger|stopLoss|takeProfit)Price|callbackRat.*)$"
)
# ccxt's names for what `Orders` sets itself. As params they would override it, and the journal would then say
# one thing and the venue another. The venue files add each venue's own names.
_RESERVED = re.compile(r"(?i)^((new)?client_?order_?id|reduce_?only|symbol|side|type|amount|cost|price)$")


class _NoLookUp(Exception):
    """No known look-up could find the order in the signed request, so it must not be sent."""


class _TooLate(Exception):
    """The signed request would outlive its journalled deadline."""


class CcxtAdapter:
    def __init__(self, exchange: Any, router: Router) -> None:
        self.exchange = exchange
        self.dialect = dialect_of(exchange, router)
        self.rules = rules = self.dialect.rules
        self._reserved = frozenset(router.venues.reserved_params())
        # Otherwise only ccxt's exceptions can tell a rejection inside an HTTP 200 from a success.
        self._trusts_verdicts = rules.describes_orders and rules.reads_error_codes

    def venue(self) -> str:
        """The venue's name in the journal. A changed URL may be a gateway's, so it changes only `host`."""
        exchange, options = self.exchange, self.exchange.options
        is_test = (
            exchange.isSandboxModeEnabled or options.get("sandboxMode") or options.get("enableDemoTrading")
        )
        return f"{exchange.id}@test" if is_test else str(exchange.id)

    def host(self) -> str | None:
        """The hosts that orders go to, if the bot has changed ccxt's URLs."""
        changed = set()
        for path, stock in internals.stock_urls(self.exchange).items():
            if not path or self.dialect.sends_orders_to(path[0]):
                url = self.exchange.urls.get("api")
                for name in path:
                    url = url.get(name) if isinstance(url, Mapping) else url
                changed |= {_host_of(self.exchange.implode_hostname(str(url or stock)))} - {_host_of(stock)}
        return " and ".join(sorted(changed)) or None

    def api_key(self) -> str | None:
        return str(self.exchange.apiKey or self.exchange.walletAddress or "") or None

    def check_params(self, params: Mapping[str, Any]) -> None:
        for name in params:
            if _CONDITIONAL.match(name):
                raise WrongValue(
                    f"the adapter has market and limit orders, and {name} makes another type", "invalid"
                )
            if _RESERVED.match(name) or name.lower() in self._reserved:
                raise WrongValue(f"params cannot have {name}: Orders sets or forbids that itself", "invalid")

    def market_of(
        self, symbol: str, amount: Decimal, price: Decimal | None, params: Mapping[str, Any]
    ) -> Steps[dict[str, Any]]:
        """The symbol's market. Refuses an order that ccxt would refuse, or would silently round."""
        exchange = self.exchange
        yield exchange.load_markets()
        try:
            market: dict[str, Any] = exchange.market(symbol)
            figures = [("amount", amount, exchange.amount_to_precision(symbol, f"{amount:f}"))]
            if price is not None:
                figures.append(("price", price, exchange.price_to_precision(symbol, f"{price:f}")))
        except internals.errors().BaseError as error:
            raise WrongValue(str(error), "invalid") from error
        if refusal := self.dialect.refusal(market, params):
            raise WrongValue(refusal, "invalid")
        for name, given, rounded in figures:
            if Decimal(rounded) != given:
                message = (
                    f"the {name} {given:f} is finer than {symbol} allows, and would be sent as {rounded}"
                )
                raise WrongValue(message, "invalid")
        return market

    def place(self, order: Journalled, deadline: float | None, max_wait: float) -> Steps[Answer]:
        client_id, own_params = order["client_id"], _params(order)
        deadline = deadline and internals.on_venues_clock(self.exchange, deadline)
        params = own_params | {"clientOrderId": client_id}
        params |= {"reduceOnly": True} if order["reduce_only"] else {}
        params |= self.dialect.expiry(deadline)[0]
        arguments = [order[name] for name in ("symbol", "order_type", "side", "amount")]
        price = self._price(order)
        recorder = RequestRecorder(
            self.exchange, max_wait, functools.partial(self._check_signed, client_id, own_params, deadline)
        )
        sees_all = self._is_hooked()
        placed, error = None, None
        with recorder.recording():
            try:
                placed = yield self.exchange.create_order(*arguments, price, params)
            except Exception as raised:
                error = raised

        sent = self._placement_among(recorder.traces, client_id)
        if sent is None and error is None:
            return self._acknowledged(placed)
        if sent is None and not (sees_all and self._is_hooked()):
            return "ambiguous", f"{type(error).__name__}, while the exchange was not attached", None, None
        if isinstance(error, _NoLookUp) or (sent is None and _is_refused_by_ccxt(error)):
            return "permanent", self._cause(None, error), None, None
        if sent is None or sent.verdict() != "ok":
            return self._failure(sent, error)
        if error is None or (self._trusts_verdicts and sent.call.places):
            return self._acknowledged(placed)
        errors = internals.errors()
        is_rejection = isinstance(error, errors.InsufficientFunds | errors.InvalidOrder | errors.BadRequest)
        is_sure = (
            is_rejection and sent is recorder.traces[-1] and not isinstance(error, errors.DuplicateOrderId)
        )
        return "permanent" if is_sure else "ambiguous", self._cause(sent, error), None, None

    def cancel(self, order: Journalled, deadline: None, max_wait: float) -> Steps[Answer]:
        with RequestRecorder(self.exchange, max_wait).recording() as recorder:
            try:
                yield self.exchange.load_markets()
                cancelled, error = (yield self.dialect.cancel(_query(order))), None
            except Exception as raised:
                cancelled, error = None, raised
        last = recorder.traces[-1] if recorder.traces else None
        if error is None and (last is None or last.verdict() == "ok"):
            return self._acknowledged(cancelled)
        return self._failure(last, error)

    def look_up(self, order: Journalled, time_limit: float | None, max_wait: float) -> Steps[Answer]:
        deadline = None if time_limit is None else time.monotonic() + time_limit
        found = yield from look_up(self.dialect, _query(order), max_wait, deadline)
        if isinstance(found, Absent):
            return "not_found", "the venue knows no such order", None, found.venue_time
        if isinstance(found, Failed):
            return "transient", self._cause(found.last, found.error), None, None
        return self.update_of(found)

    def _is_hooked(self) -> bool:
        """Whether the hook is in place. Only then was a request that left no trace surely not sent."""
        owners = (getattr(vars(self.exchange).get(name), "__self__", None) for name in ("fetch2", "fetch"))
        return all(isinstance(owner, Hook) for owner in owners)

    def _price(self, order: Journalled) -> str | None:
        """The price to give ccxt.

        With a price, ccxt sizes a market order in the quote currency, as some spot buys must be sized.
        """
        option = "createMarketBuyOrderRequiresPrice"
        needs_it, _ = self.exchange.handle_option_and_params(
            {}, "createOrder", option, self.rules.market_buy_needs_price
        )
        is_used = order["order_type"] == "limit" or (needs_it and order["side"] == "buy")
        price: str | None = order["price"]
        return price if is_used else None

    def _placement_among(self, traces: list[Trace], client_id: str) -> Trace | None:
        """The request that placed the order. ccxt may read markets before it, and the order after it."""
        listed = next((trace for trace in traces if trace.call.places), None)
        # A file that does not name ccxt's searches may not list every route that ccxt places orders at.
        if self.rules.describes_orders and (listed is not None or self.rules.searches):
            return listed

        def likelihood(trace: Trace) -> tuple[bool, bool]:
            return trace.request.method != "GET", client_id in trace.sent

        signed = [trace for trace in traces if not trace.request.is_unsigned_read()]
        highest = max(map(likelihood, signed), default=None)
        likeliest = [trace for trace in signed if likelihood(trace) == highest]
        # One request may have failed while another placed the order, so any that may have executed wins.
        executed = [trace for trace in likeliest if trace.verdict() in ("ok", "ambiguous")]
        return next(reversed(executed or likeliest), None)

    def _check_signed(
        self, client_id: str, params: Mapping[str, Any], deadline: float | None, trace: Trace, headers: Any
    ) -> Any:
        """Raises if the signed request could not be found again or expires too late. Returns its headers.

        This runs after signing, when no stall of this process can move the expiry any more.
        """
        is_read = trace.request.method == "GET" and client_id not in trace.sent
        is_public = trace.request.api_key is None and not trace.call.places
        if not self.rules.describes_orders or is_read or is_public:
            return headers
        if not trace.call.places and client_id not in trace.sent and self.rules.reads_by_post:
            return headers
        if deadline is not None:
            headers = {**(headers or {}), **self.dialect.expiry(deadline)[1]}
        call = trace.sign(headers)
        if call.client_ids != [client_id] or not call.can_be_found:
            raise _NoLookUp("ccxt sends this order where no look-up is known to find it")
        if not self.dialect.url_fits_params(params, trace.request.url):
            raise _NoLookUp("a margin order must say so in its own params, by marginMode")
        if deadline is not None and (call.expires is None or call.expires > deadline):
            raise _TooLate("it was signed too late to expire by its deadline")
        return headers

    def _failure(self, trace: Trace | None, error: Exception | None) -> Answer:
        verdict = "transient" if trace is None else trace.verdict()
        is_unclear = verdict == "ok" or (verdict == "permanent" and self._may_have_timed_out(trace, error))
        return "ambiguous" if is_unclear else verdict, self._cause(trace, error), None, None

    def _may_have_timed_out(self, trace: Trace | None, error: Exception | None) -> bool:
        """With no file to go by, a 4xx may hide a timeout unless it is JSON and ccxt agrees."""
        is_json = trace is None or trace.body.lstrip().startswith(("{", "["))
        doubts = internals.errors().OperationFailed | internals.errors().DuplicateOrderId
        return not self._trusts_verdicts and (not is_json or isinstance(error, doubts))

    def _cause(self, trace: Trace | None, error: Exception | None) -> str:
        """The failure's cause, for the journal. Secrets are removed, since errors can quote keys and URLs."""
        if trace is not None and trace.status is not None:
            text = f"HTTP {trace.status}: {trace.body}"
        elif trace is not None and trace.may_have_left:
            text = f"no reply: {type(error).__name__}"
        else:
            text = "not sent: " + re.sub(r"\?\S+", "", str(error.__cause__ or error) if error else "")
        for name in "apiKey", "secret", "password", "privateKey":
            if secret := str(getattr(self.exchange, name, None) or ""):
                text = text.replace(secret, "…")
        return text

    def update_of(self, order: CcxtOrder) -> Answer:
        """The state, id and filled amount of an order that ccxt has parsed."""
        status = "canceled" if _closed_unfilled(order) else self.dialect.status(order)
        order_id = str(order["id"]) if order.get("id") else None
        filled = f"{Decimal(str(order['filled'])):f}" if order.get("filled") else None
        return _STATES.get(status, "accepted"), order_id, filled, None

    def _acknowledged(self, order: CcxtOrder | None) -> Answer:
        """The answer for a request whose raw reply was a success."""
        state, order_id, filled, _ = self.update_of(order or {})
        # A reply that is sent before the match can make ccxt call the order rejected or unfilled. A later
        # look-up shows its real state.
        is_unclear = state == "rejected" or _closed_unfilled(order)
        return "accepted" if is_unclear else state, order_id, filled, None


def _closed_unfilled(order: CcxtOrder | None) -> bool:
    return order is not None and order.get("status") == "closed" and order.get("filled") == 0


def _is_refused_by_ccxt(error: Exception | None) -> bool:
    """Whether ccxt itself refused the order, as it would again. An error from the hook has a cause."""
    errors = internals.errors()
    is_wrong = isinstance(error, errors.InvalidOrder | errors.ArgumentsRequired | errors.NotSupported)
    return is_wrong and error is not None and error.__cause__ is None


def _host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def _params(order: Journalled) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in order["params"].items()}


def _query(order: Journalled) -> OrderQuery:
    amount = Decimal(order["amount"])
    return OrderQuery(
        order["symbol"], order["client_id"], order["sent_at"], amount, _params(order), order["order_id"]
    )
