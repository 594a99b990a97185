"""The hook's part in the order watch: it names each order, and looks it up if its reply is lost."""

import collections
import secrets
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from . import _ccxt
from ._dialects import CcxtOrder, Dialect, Sought, dialect_of
from ._look_up import look_up
from ._process import log
from ._routing import Router
from ._steps import Blocking, Sleep, Steps
from ._trace import Tap, Trace, present_tap

# The bot is waiting, so an order that is not found soon is left in doubt.
_PAUSES_BEFORE_LOOK_UPS = (0.0, 0.5)
_LONGEST_WAIT_FOR_BUDGET = 2.0
_CREATE_ORDER_TAKES = ("symbol", "type", "side", "amount", "price", "params")

_ids_used: collections.deque[str] = collections.deque(maxlen=10_000)


def create_order(
    exchange: Any, router: Router, create: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Steps[Any]:
    """ccxt's `create_order`. An order whose reply is lost is looked up, and returned if it is found."""
    dialect = dialect_of(exchange)
    if not dialect.has_file or present_tap(exchange) is not None or not router.venues.watches(exchange.id):
        return (yield create(*args, **kwargs))
    given = dict(zip(_CREATE_ORDER_TAKES, args, strict=False)) | kwargs
    params = dict(given.get("params") or {})
    if dialect.id_params and not any(name in params for name in dialect.id_params + dialect.excludes_id):
        params["clientOrderId"] = f"tg{secrets.token_hex(8)}"
        args, kwargs = ((*args[:5], params), kwargs) if len(args) > 5 else (args, kwargs | {"params": params})

    sent_at, tap = _ccxt.on_venues_clock(exchange, time.time()), Tap(exchange)
    try:
        with tap.listening():
            placed = yield create(*args, **kwargs)
    except Exception:
        placement = next((trace for trace in reversed(tap.traces) if trace.call.places), None)
        client_id = placement.call.client_ids[0] if placement else None
        # Under an id that the bot has used before, a look-up could show the earlier order.
        if placement is None or not client_id or placement.verdict() != "ambiguous" or _is_reused(client_id):
            raise
        amount, is_conditional = Decimal(str(given.get("amount") or 0)), not placement.call.can_be_found
        order = Sought(given["symbol"], client_id, sent_at, amount, params, is_conditional=is_conditional)
        if (found := (yield from _found_at_once(dialect, order, str(given.get("side")), placement))) is None:
            raise
        return found
    for trace in tap.traces:
        _ids_used.extend(filter(None, trace.call.client_ids))
    return placed


def _is_reused(client_id: str) -> bool:
    is_reused = client_id in _ids_used.copy()
    _ids_used.append(client_id)
    return is_reused


def _found_at_once(dialect: Dialect, order: Sought, side: str, placement: Trace) -> Steps[CcxtOrder | None]:
    for pause in _PAUSES_BEFORE_LOOK_UPS:
        yield Sleep(pause)
        found = yield from look_up(dialect, order, _LONGEST_WAIT_FOR_BUDGET)
        if isinstance(found, dict) and not _is_another(found, order, side):
            log.warning(
                "%s: order %s got no clear reply, but was found", dialect.exchange.id, order.client_id
            )
            if placement.ticket is not None:
                placement.ticket.known()
                yield Blocking(placement.ticket.flush)
            return found
    return None


def _is_another(found: CcxtOrder, order: Sought, side: str) -> bool:
    """An earlier run of the bot may have used the id too. The slack is for clocks that disagree."""
    is_older = bool(found.get("timestamp")) and found["timestamp"] / 1000 < order.sent_at - 10
    return is_older or found.get("side") not in (None, side.lower())
