"""Runs a gateway through bans, outages and refusals, and reads its headers, pages, metrics and JSON."""

import contextlib
import functools
import http.client
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness import ROOT, TIMEOUT_SECONDS, Gateway, Simulator
from prometheus_client.parser import text_string_to_metric_families
from servers import eventually

from .baseline import Fact
from .program import named_in, output

# The keys of these objects are data, such as the names of pools.
MAPS = {"costs", "details", "recent_spent", "refusals", "replies", "serves", "spent"}
# These metric labels have a fixed set of values, unlike one such as `pool`.
OWN_LABELS = {"fate", "would"}
BOOK = "/binance@bot/api/v3/depth?symbol=BTCUSDT"
PATIENT = {"Tidegate-Max-Wait": "600"}


@dataclass
class Seen:
    facts: set[Fact] = field(default_factory=set)
    documents: list[tuple[str, Any]] = field(default_factory=list)


def facts() -> Iterator[Fact]:
    yield from _run().facts
    for name in named_in(r'(?i)"(tidegate(?:-[a-z]+)+)"', "crates/tidegate-gateway/src/**/*.rs"):
        yield Fact(f"header {name.title()}", name.title())


def json_facts() -> Iterator[Fact]:
    for name, document in _run().documents:
        yield from (Fact(f"{name} {path}", path.rpartition(".")[2]) for path in fields(document))


def fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in MAPS:
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")


@functools.cache
def _run() -> Seen:
    seen = Seen()
    with tempfile.TemporaryDirectory() as scratch, Simulator("binance") as venue:
        folder, upstreams = Path(scratch), {"binance": venue.url}
        audit = "--audit", str(folder / "audit.jsonl")
        shutil.copy(ROOT / "crates/tidegate/tests/fixtures/format-1/journal.db", folder)
        with Gateway(folder, upstreams, *audit) as gateway:
            _provoke(gateway, venue, seen)
            with contextlib.closing(_send(gateway, BOOK, PATIENT)):
                eventually("a call waits", lambda: gateway.status("binance")["queues"])
                _read_pages(gateway, seen)
                _read_commands(f"sqlite:{folder}", seen)
        with Gateway(folder, upstreams, *audit, "--observe") as observer:
            _ask(observer, BOOK)
            _ask(observer, BOOK, PATIENT)
            for file, table in ("budgets.db", "records"), ("journal.db", "entries"):
                with contextlib.closing(sqlite3.connect(folder / file, TIMEOUT_SECONDS)) as store:
                    # A file of a later version is not replaced, so the error lasts.
                    store.executescript(f"PRAGMA user_version = 999; DROP TABLE {table}")
            seen.documents.append(("/status", json.loads(_ask(observer, "/status")[1])))
        seen.documents += [("audit", json.loads(line)) for line in Path(audit[1]).read_text().splitlines()]
    return seen


def _provoke(gateway: Gateway, venue: Simulator, seen: Seen) -> None:
    """Causes a notice, an open breaker and a ban, so that /status has them, and a refusal of each status."""

    def call(target: str, headers: dict[str, str] | None = None) -> None:
        reply, _ = _ask(gateway, target, headers)
        if reason := reply.getheader("Tidegate-Refused"):
            seen.facts.add(Fact(f"refusal {reason} is a {reply.status}", reason))

    call(BOOK)
    call("/binance/api/v9/unlisted")
    call("/nowhere/")
    call(BOOK, {"Origin": "http://127.0.0.1"})
    call(BOOK, {"Tidegate-Priority": "none"})
    call(BOOK, {"Content-Length": str(2 << 20)})
    # This venue's upstream is a closed port, so its breaker opens.
    for _ in range(5):
        call("/bybit/v5/market/time")
    eventually("the breaker opens", lambda: gateway.status("bybit")["breakers"])
    venue.ban(300)
    call(BOOK)
    call(BOOK)
    eventually("the ban is recorded", lambda: gateway.ask("GET", "/status")["events"])


def _read_pages(gateway: Gateway, seen: Seen) -> None:
    for target in "/", "/healthz", "/metrics", "/status":
        reply, _ = _ask(gateway, target)
        seen.facts.add(Fact(f"page {target} is a {reply.status} of {reply.headers.get_content_type()}"))
    seen.documents.append(("/status", gateway.ask("GET", "/status")))
    for family in text_string_to_metric_families(_ask(gateway, "/metrics")[1]):
        for name, labels, *_ in family.samples:
            text = f"metric {name}{{{','.join(sorted(labels))}}} is a {family.type}"
            seen.facts.add(Fact(text, family.name if family.type == "histogram" else name))
            for label in OWN_LABELS & labels.keys():
                seen.facts.add(Fact(f"label {label} may be {labels[label]}", labels[label]))


def _read_commands(store: str, seen: Seen) -> None:
    commands = {
        "status": [],
        "cost": ["binance", "GET", "/api/v3/depth"],
        "guard list": [],
        "guard show": ["open"],
    }
    for name, arguments in commands.items():
        document = json.loads(output(*name.split(), *arguments, "--json", "--store", store))
        # These lists have the same fields as in /status, and their contents depend on timing.
        document |= {key: [] for key in ("venues", "in_doubt", "problems", "events") if key in document}
        seen.documents.append((name.replace(" ", "-"), document))
    lines = output("events", "--json", "--store", store).splitlines()
    seen.documents += [("events", json.loads(line)) for line in lines]


def _send(gateway: Gateway, target: str, headers: dict[str, str] | None) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection(urlsplit(gateway.url).netloc, timeout=TIMEOUT_SECONDS)
    connection.request("GET", target, headers=headers or {})
    return connection


def _ask(
    gateway: Gateway, target: str, headers: dict[str, str] | None = None
) -> tuple[http.client.HTTPResponse, str]:
    with contextlib.closing(_send(gateway, target, headers)) as connection:
        reply = connection.getresponse()
        return reply, reply.read().decode()
