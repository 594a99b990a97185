"""The last checks of a request that places or amends orders.

They run after ccxt has signed the request, when no stall of this process can move its expiry any more.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..trace import Trace
from .dialects import Dialect
from .request import Journalled, ccxt_params


class NoLookUp(Exception):
    """No known look-up could find the order in the signed request, so it must not be sent."""


class _TooLate(Exception):
    """The signed request would outlive its journalled deadline."""


def check_placement(
    dialect: Dialect,
    orders: Sequence[Journalled],
    deadline: float | None,
    expiry: Mapping[str, str],
    trace: Trace,
    headers: Any,
) -> Any:
    """Raises if the signed request could not be found again or expires too late. Returns its headers."""
    client_ids, is_stop = [order["client_id"] for order in orders], orders[0]["trigger_price"] is not None
    is_named = any(client_id in trace.sent for client_id in client_ids)
    is_read = not trace.may_write() and not is_named
    is_public = trace.request.api_key is None and not trace.call.places
    if not dialect.rules.describes_orders or is_read or is_public:
        return headers
    if not trace.call.places and not is_named and dialect.rules.reads_by_post:
        return headers
    headers = {**(headers or {}), **expiry} if expiry else headers
    call = trace.sign(headers)
    if call.client_ids != client_ids or not call.can_be_found:
        raise NoLookUp("ccxt sends this order where no look-up is known to find it")
    if dialect.rules.is_stop_at.get(call.route) and not is_stop:
        raise NoLookUp("these params make the order a stop; give it a trigger_price instead")
    if not dialect.url_fits_params(ccxt_params(orders[0]), trace.request.url):
        raise NoLookUp("a margin order must say so in its own params, by marginMode")
    _check_expiry(call.expires, deadline)
    return headers


def check_amendment(dialect: Dialect, deadline: float, trace: Trace, headers: Any) -> Any:
    """The same for the requests of `edit_order`, which must not cancel the order and place another."""
    if not trace.may_write() or trace.request.api_key is None:
        return headers
    if trace.call.places:
        raise NoLookUp("ccxt would replace this order instead of amending it")
    headers = {**(headers or {}), **dialect.expiry(deadline)[1]}
    _check_expiry(trace.sign(headers).valid_until, deadline)
    return headers


def _check_expiry(expires: float | None, deadline: float | None) -> None:
    if deadline is not None and (expires is None or expires > deadline):
        raise _TooLate("it was signed too late to expire by its deadline")
