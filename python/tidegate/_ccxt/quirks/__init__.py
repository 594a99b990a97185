"""What particular ccxt exchanges need that a venue file cannot say. No other Python module names a venue.

Each module here has the name of a ccxt class, and is imported when that class or a subclass is first used. It
sets `DIALECT` to a subclass of `Dialect`. It may also set `REPEATS_REQUEST_IDS`, and `EXTENSION` to a
subclass of `Extension`.
"""

import functools
import importlib
import importlib.util
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .. import internals
from ..extension import Extension
from ..orders.dialects import Dialect
from ..routing import Router

# How far before a placement a history is read from, in case the clocks disagree.
CLOCK_SLACK_MS = 300_000
# The field in which OKX's sockets give an instrument's number instead of its name.
INSTRUMENT_CODE = "instIdCode"


@functools.cache
def _module_for(class_name: str) -> ModuleType | None:
    name = f"{__name__}.{class_name}"
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def _nearest_module(exchange: Any) -> ModuleType | None:
    return next(filter(None, map(_module_for, internals.class_names(exchange))), None)


def dialect_of(exchange: Any, router: Router) -> Dialect:
    module = _nearest_module(exchange) if router.rules_of(exchange).venues else None
    kind: type[Dialect] = module.DIALECT if module else Dialect
    return kind(exchange, router)


def extension_for(hook: Any) -> Extension:
    kind: type[Extension] = getattr(_nearest_module(hook.exchange), "EXTENSION", Extension)
    return kind(hook)


def repeats_request_ids(exchange: Any) -> bool:
    """Whether ccxt makes a socket request's id from the time, so that two requests can get the same one."""
    return getattr(_nearest_module(exchange), "REPEATS_REQUEST_IDS", False)


def instrument_codes(exchange: Any) -> Iterator[tuple[str, str]]:
    """Each instrument's number on a socket, and its name over REST."""
    markets = (exchange.markets or {}).values()
    return ((str(market[INSTRUMENT_CODE]), market["id"]) for market in markets if market.get(INSTRUMENT_CODE))
