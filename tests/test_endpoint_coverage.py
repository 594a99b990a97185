"""Each venue's file lists nearly all of the endpoints that ccxt's unified methods call.

`pytest tests/test_endpoint_coverage.py -s` prints every venue's share, and the endpoints that are missing.
"""

import functools
import inspect
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import ccxt
import pytest
from ccxt.base.types import Entry
from harness import TIMEOUT_SECONDS, binary
from venue_table import ROWS, venue_at

import tidegate
from tidegate._native import Call


@functools.cache
def names_in(kind):
    """The methods that a class's source calls, or names in a string for a later `getattr`."""
    return set(re.findall(r"(?:self\.|')(\w+)[(']", Path(inspect.getfile(kind)).read_text()))


def endpoints_used_by(exchange):
    """The endpoints, by their implicit method's name, that the class and its parent exchanges name."""
    classes = type(exchange).__mro__
    names = set().union(*(names_in(kind) for kind in classes if re.fullmatch(r"ccxt\.\w+", kind.__module__)))
    members = [member for kind in reversed(classes) for member in vars(kind).items()]
    return {name: entry for name, entry in members if name in names and isinstance(entry, Entry)}


def requests_to(row):
    """Each request as ccxt signs it, by a name for it. Nothing is sent."""
    exchange = getattr(ccxt, row.ccxt_id)(row.settings("bot"))
    for name, entry in endpoints_used_by(exchange).items():
        in_path = dict.fromkeys(re.findall(r"{([^}]+)}", entry.path), "x1")
        for params in row.endpoint_params.get(name, [{}]):
            given = params if isinstance(params, list) else in_path | dict(params)
            try:
                signed = exchange.sign(entry.path, entry.api, entry.method, given)
            except ccxt.NotSupported:
                # The class has no URL for this group of its parent's endpoints.
                continue
            route = f"{signed['method']} {urlsplit(signed['url']).path}"
            is_foreign = row.foreign_endpoints and re.match(row.foreign_endpoints, route)
            if venue_at(signed["url"]) == row.venue and not is_foreign:
                yield f"{route} {params or ''}".strip(), signed


@pytest.mark.essential
@pytest.mark.parametrize("venue", ROWS)
def test_a_venue_lists_the_endpoints_that_ccxts_unified_methods_call(venue):
    limiter = tidegate.Limiter(venue, "memory", config=tidegate.Config())._native.get()
    outline = subprocess.check_output([binary(), "venues", venue], text=True, timeout=TIMEOUT_SECONDS)
    routes = {line.strip().partition("  ")[0] for line in outline.partition("\n  Route ")[2].splitlines()}

    def is_listed(signed):
        url = urlsplit(signed["url"])
        call = Call(signed["method"], f"{url.path}?{url.query}", body=signed["body"])
        return limiter.prepare(call).route() in routes

    assert not is_listed({"method": "GET", "url": "/no/such/route", "body": None})
    requests = dict(requests_to(ROWS[venue]))
    missing = [name for name, signed in requests.items() if not is_listed(signed)]
    assert len(requests) >= 10, f"too few of ccxt's endpoints are on the row's hosts: {list(requests)}"
    share = 1 - len(missing) / len(requests)
    report = "\n  ".join([f"{venue} lists {share:.1%} of {len(requests)} endpoints", *missing])
    print(f"\n{report}")
    assert share >= ROWS[venue].least_listed_share, report
