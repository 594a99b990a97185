"""How to sign actions for Hyperliquid, and how to find an order at the address for which it was placed."""

import collections
import contextlib
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

from ... import _native
from ..._runtime.process import log_warnings
from ..._runtime.steps import Steps
from .. import internals, nonces
from ..extension import Extension
from ..internals import Request
from ..orders import intent
from ..orders.arguments import params_of
from ..orders.dialects import CcxtOrder, Dialect, OrderQuery, Search
from ..routing import RoutedCall

# The hook lets an order expire only once its bot has stopped waiting, and never sooner than this.
_SHORTEST_LIFETIME = 10.0
# An exit that arrives late is better than none.
_LIFETIME_OF_EXITS = 60.0
# An action that has waited for longer than this is signed again.
_FRESH_SECONDS = 1.0
# An action is not held into this last part of its life, since one that arrives expired costs five.
_EXPIRY_MARGIN = 1.0
_USUAL_WAIT = 30.0
# A `Date` header has whole seconds, so a smaller difference between the clocks proves nothing.
_CLOCK_TOLERANCE = 2.0
# A look-up's miss can prove nothing about an order that is younger than this.
_YOUNG_SECONDS = 5.0
# Asking for the quota weighs as much as 20 orders, so it waits for this many orders or this long after one.
_FEW_ORDERS, _BRIEF_SECONDS = 20, 60.0
# Actions that go by socket are never taken off the list of unsent ones.
_MOST_UNSENT = 1_000

# The owner of each address that has been asked about. It is the address itself unless that is an API wallet.
_owners: dict[str, str] = {}


def _vault(exchange: Any, params: Mapping[str, Any]) -> str | None:
    """The vault or sub-account for which `create_order` would act, by its params or ccxt's options."""
    for name in "vaultAddress", "subAccountAddress":
        if address := exchange.handle_option_and_params(dict(params), "createOrder", name)[0]:
            return "0x" + str(address).removeprefix("0x")
    return None


class Hyperliquid(Dialect):
    def account(self, params: Mapping[str, Any]) -> str | None:
        return _vault(self.exchange, params) or super().account(params)

    def market_price(self, side: str, price: str | None, trigger_price: str | None) -> str | None:
        """ccxt makes a market order's limit from a price, by adding its `slippage`."""
        return price or trigger_price

    def takes_client_ids(self, orders: Sequence[Mapping[str, Any]]) -> bool:
        """ccxt refuses a batch in which only some orders have a client id."""
        return all(params_of(order).keys().isdisjoint(self.rules.no_client_id_with) for order in orders)

    def replacement_id_param(self, symbol: str, params: Mapping[str, Any]) -> str | None:
        return None if "client_id" in params else "clientOrderId"

    def create_orders(self, orders: list[dict[str, Any]], params: dict[str, Any]) -> Any:
        """ccxt reads `subAccountAddress` for one order, but not for a batch."""
        vault = _vault(self.exchange, params)
        return super().create_orders(orders, params | ({"vaultAddress": vault} if vault else {}))

    def searches(self, order: OrderQuery) -> Iterator[Search]:
        return super().searches(order.as_ordinary(order.order_id))

    def search(self, order: OrderQuery, method: str, id_param: str | None = None) -> Steps[list[CcxtOrder]]:
        """ccxt would look in the wallet's own account, even for a vault's order."""
        address = vault = _vault(self.exchange, order.params)
        if address is None:
            address, _ = self.exchange.handle_public_address("fetchOrder", {})
        try:
            return (yield from self._find_at(_owners.get(address, address), order))
        except internals.errors().OrderNotFound:
            age = internals.on_venues_clock(self.exchange, time.time()) - order.sent_at
            if vault or address in _owners or age < _YOUNG_SECONDS:
                raise
        # An API wallet can place orders but has none, so a miss there would pass for proof of absence.
        role = yield self.exchange.publicPostInfo({"type": "userRole", "user": address})
        _owners[address] = role["data"]["user"] if role["role"] == "agent" else address
        return (yield from self._find_at(_owners[address], order))

    def _find_at(self, address: str, order: OrderQuery) -> Steps[list[CcxtOrder]]:
        order_id, symbol, params = replace(order, params={}).arguments()
        return [(yield self.exchange.fetch_order(order_id, symbol, params | {"address": address}))]

    def cancel(self, order: OrderQuery) -> Any:
        return super().cancel(order.as_ordinary(order.order_id))

    def has_triggered(self, stop: CcxtOrder) -> bool:
        return bool(stop["info"].get("status") == "triggered")


@dataclass(frozen=True)
class _Unsent:
    """An action that ccxt has signed, and of which no copy has left."""

    signed_at: float
    # `None` unless it is the hook that has set `expiresAfter`.
    lifetime: float | None


class Actions(Extension):
    """ccxt signs an action before `fetch2`, so its nonce and its expiry age while it waits for budget."""

    REPLACED = ("incrementing_nonce", "create_orders_request", "edit_orders_request", "cancel_orders_request")

    def __init__(self, hook: Any) -> None:
        super().__init__(hook)
        self._unsent: dict[object, _Unsent] = {}
        # The wall clock less the monotonic one, when a reply last showed the venue's time.
        self._clock_origin: float | None = None
        self._own_time_difference = 0
        self._limiter: _native.Limiter | None = None
        # For each address, the times of its placements since the limiter was last asked about its quota.
        self._placed_at: dict[str, collections.deque[float]] = {}

    def incrementing_nonce(self) -> int:
        """ccxt's own nonces are unique only within one instance."""
        proposed: int = self.hook.original("incrementing_nonce")()
        return proposed if self.router.is_observing else nonces.unique(proposed, self.router.store_location)

    def create_orders_request(self, orders: Any, params: Any = None) -> Any:
        return self._placement("create_orders_request", orders, params or {})

    def edit_orders_request(self, orders: Any, params: Any = None) -> Any:
        return self._placement("edit_orders_request", orders, params or {})

    def cancel_orders_request(self, *args: Any, **kwargs: Any) -> Any:
        return self._noted(self.hook.original("cancel_orders_request")(*args, **kwargs), None)

    def _placement(self, method: str, orders: Any, params: dict[str, Any]) -> Any:
        lifetime = None if params.get("expiresAfter") else self._lifetime()
        expiry = {} if lifetime is None else {"expiresAfter": self._expiry_ms(lifetime)}
        body = self._noted(self.hook.original(method)(orders, params | expiry), lifetime)
        vault = body.get("vaultAddress")
        address = "0x" + vault.removeprefix("0x") if vault else self.exchange.walletAddress
        self._placed_at.setdefault(address, collections.deque(maxlen=_FEW_ORDERS)).append(time.monotonic())
        return body

    def _noted(self, body: dict[str, Any], lifetime: float | None) -> dict[str, Any]:
        """A bot that builds an action itself may rely on its nonce, so only those of ccxt's methods count."""
        if intent.kind(self.exchange) is not None and not self.router.is_observing:
            if len(self._unsent) >= _MOST_UNSENT:
                self._unsent.clear()
            self._unsent[body["nonce"]] = _Unsent(time.monotonic(), lifetime)
        return body

    def _lifetime(self) -> float | None:
        """`None` if an expiry would prove nothing, or if a wrong clock could make the order expire early."""
        kind, origin = intent.kind(self.exchange), self._clock_origin
        if kind is None or self.router.is_observing or not self.router.rules_of(self.exchange).is_watched:
            return None
        if origin is None or abs(time.time() - time.monotonic() - origin) > _CLOCK_TOLERANCE:
            return None
        shortest = _LIFETIME_OF_EXITS if kind == "exit" else _SHORTEST_LIFETIME
        return max(shortest, internals.timeout_of(self.exchange) or 0)

    def _expiry_ms(self, lifetime: float) -> int:
        return round(internals.on_venues_clock(self.exchange, time.time() + lifetime) * 1000)

    def account_of(self, request: Request) -> str | None:
        """A read is unsigned, and can be about any address."""
        user = request.params.get("user")
        return user if isinstance(user, str) and re.fullmatch(r"0x\w{40}", user) else request.api_key

    def time_left(self, request: Request) -> float | None:
        unsent, expiry = self._unsent.get(request.params.get("nonce")), request.params.get("expiresAfter")
        if not isinstance(expiry, int) or (unsent is not None and unsent.lifetime is not None):
            return None
        left = expiry / 1000 - internals.on_venues_clock(self.exchange, time.time()) - _EXPIRY_MARGIN
        return max(left, 0) if left < _USUAL_WAIT else None

    def on_permit(self, request: Request, routed: RoutedCall) -> None:
        """Signs a held action again. It would die once 100 later ones had landed, or at its expiry."""
        self._limiter, body = routed.limiter, request.params
        unsent = self._unsent.get(body.get("nonce"))
        if unsent is None or time.monotonic() - unsent.signed_at < _FRESH_SECONDS:
            return
        self._unsent.pop(body["nonce"], None)
        body["nonce"] = self.exchange.incrementing_nonce()
        if "expiresAfter" in body and unsent.lifetime is not None:
            body["expiresAfter"] = self._expiry_ms(unsent.lifetime)
        signed = (body["action"], body["nonce"], body.get("vaultAddress"), body.get("expiresAfter"))
        body["signature"] = self.exchange.sign_l1_action(*signed)
        self._noted(body, unsent.lifetime)

    def on_send(self, request: Request) -> None:
        """ccxt's retries must repeat these very bytes, which the venue cannot run twice."""
        self._unsent.pop(request.params.get("nonce"), None)

    def on_reply(self, request: Request, headers: Any) -> None:
        """Corrects for a slow clock. A public reply may be a shared one, whose date is old."""
        if request.api_key is None or self.router.is_observing:
            return
        with contextlib.suppress(ValueError, StopIteration):
            date = next(value for name, value in headers.items() if name.lower() == "date")
            behind = parsedate_to_datetime(date).timestamp() - time.time()
            self._clock_origin, options = time.time() - time.monotonic(), self.exchange.options
            if options.get("timeDifference", 0) == self._own_time_difference:
                self._own_time_difference = round(-1000 * behind) if behind > _CLOCK_TOLERANCE else 0
                options["timeDifference"] = self._own_time_difference

    def due_report(self) -> tuple[str, dict[str, Any]] | None:
        # The last report may have brought a warning, which would otherwise wait for the bot's next call.
        log_warnings()
        for address, times in list(self._placed_at.items()):
            is_early = not times or (
                len(times) < _FEW_ORDERS and time.monotonic() < times[0] + _BRIEF_SECONDS
            )
            if is_early or self._limiter is None:
                continue
            del self._placed_at[address]
            params = {"type": "userRateLimit", "user": address}
            call = _native.Call("POST", "/info", body=json.dumps(params), api_key=address)
            if self._limiter.wanted_report(call) is not None:
                return "publicPostInfo", params
        return None


DIALECT = Hyperliquid
EXTENSION = Actions
