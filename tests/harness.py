"""Runs the tidegate program and builds ccxt clients that can reach nothing but loopback."""

from __future__ import annotations

import contextlib
import functools
import http.client
import importlib
import json
import logging
import os
import re
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, TypedDict, cast
from urllib.parse import quote, urlencode, urlsplit

from venue_table import ROWS, binance, venue_at
from venue_table.row import SECRET, api_key

ROOT = Path(__file__).resolve().parent.parent
# Binance's spot and futures venues have tests of their own, and the others share theirs.
VENUES = tuple(row.venue for row in binance.ROWS)
OTHER_VENUES = tuple(venue for venue in ROWS if venue not in VENUES)
TIMEOUT_SECONDS = 30.0

# A simulated ban must not reach the developer's phone, nor their config file change a test. The marker keeps
# a bot that imports this module from undoing what its test has set.
if "HARNESS_IS_ISOLATED" not in os.environ:
    os.environ.pop("TIDEGATE_NOTIFY", None)
    os.environ["HARNESS_IS_ISOLATED"] = "1"
    os.environ["XDG_CONFIG_HOME"] = str(ROOT / "target" / "test-user" / "config")
    os.environ["XDG_CACHE_HOME"] = str(ROOT / "target" / "test-user" / "cache")


class WindowStats(TypedDict):
    start_ms: int
    limit: int
    used: int
    outsider: int
    refused: int
    outsider_refused: int
    by_bot: dict[str, int]


class LimitStats(TypedDict):
    shape: str
    size: float
    period_ms: int
    level: float
    refused: int
    # The time in milliseconds and the cost of each charge.
    accepted: list[tuple[int, float]]


class Stats(TypedDict):
    now_ms: int
    calls: int
    intercepted: int
    accepted: int
    refused: int
    bans: int
    sent_into_ban: int
    stale_signatures: int
    nonce_errors: int
    rejected_orders: int
    duplicate_orders: int
    cancels: int
    windows: list[WindowStats]
    limits: dict[str, LimitStats]


class OrderRecord(TypedDict):
    account: str
    id: int
    client_id: str
    market: str
    coin: str
    side: str
    kind: str
    quantity: float
    limit: float | None
    trigger: float | None
    reduce_only: bool
    status: str
    fill_price: float | None
    arrived_ms: int
    updated_ms: int


class PositionRecord(TypedDict):
    account: str
    market: str
    coin: str
    quantity: float


def binary() -> Path:
    path = Path(os.environ.get("TIDEGATE_BIN", ROOT / "target" / "debug" / "tidegate")).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: build it with cargo, or set TIDEGATE_BIN")
    return path


@functools.cache
def _unanswered_socket() -> socket.socket:
    """Bound for the life of this process, so that nothing else can start listening on its port."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def closed_url() -> str:
    """A loopback address that takes no connection."""
    return f"http://127.0.0.1:{_unanswered_socket().getsockname()[1]}"


class Process:
    """A child process that is spoken to in lines, and is stopped on leaving a `with` block."""

    def __init__(
        self, command: Sequence[str | Path], cwd: Path | None = None, log: IO[str] | None = None
    ) -> None:
        # The user's own settings and proxies must not redirect a test.
        env = {k: v for k, v in os.environ.items() if not re.search(r"(?i)^tidegate_|_proxy$", k)}
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=env, cwd=cwd
        )

    def read_line(self, timeout: float = TIMEOUT_SECONDS) -> str:
        """The next line of output. A child that stays silent for `timeout` is killed."""
        assert self.child.stdout is not None
        watchdog = threading.Timer(timeout, self.child.kill)
        watchdog.start()
        try:
            line: str = self.child.stdout.readline()
        finally:
            watchdog.cancel()
        if not line:
            self.kill()
            raise RuntimeError(f"{self.child.args!r} ended with status {self.child.returncode} and no answer")
        return line.strip()

    def write_line(self, line: str) -> None:
        print(line, file=self.child.stdin, flush=True)

    def kill(self) -> None:
        """Ends the child as `kill -9` does."""
        self.child.kill()
        self.stop()

    def stop(self) -> None:
        # Leaving the block closes the pipes and reaps the child.
        with self.child:
            self.child.terminate()
            try:
                self.child.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                self.child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Service(Process):
    """A tidegate command that listens on a free loopback port."""

    def __init__(self, *arguments: str, cwd: Path | None = None, log: IO[str] | None = None) -> None:
        super().__init__([binary(), *arguments, "--listen", "127.0.0.1:0"], cwd, log)
        greeting = self.read_line()
        found = re.search(r"listening on (http://127\.0\.0\.1:\d+)$", greeting)
        if not found:
            self.stop()
            raise RuntimeError(f"expected a listening address, not {greeting!r}")
        self.url: str = found[1]

    def ask(self, method: str, target: str, body: object = None) -> Any:
        """The JSON that one of the service's own pages answers with."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT_SECONDS)
        try:
            connection.request(method, target, None if body is None else json.dumps(body))
            reply = connection.getresponse()
            if reply.status != 200:
                raise RuntimeError(f"{method} {target} gave {reply.status}: {reply.read()!r}")
            return json.load(reply)
        finally:
            connection.close()


class Simulator(Service):
    """`tidegate sim VENUE FLAGS...`, and a plain simulator for each other venue that its client calls."""

    def __init__(self, venue: str, *flags: str) -> None:
        row, self._others = ROWS.get(venue), contextlib.ExitStack()
        with contextlib.ExitStack() as started:
            others = (
                {other: started.enter_context(Simulator(other)) for other in row.also_calls} if row else {}
            )
            super().__init__("sim", venue, *flags)
            self._others = started.pop_all()
        self.of_venue = dict.fromkeys([venue, *(row.also_simulates if row else ())], self) | others
        self.bases = {name: simulator.url for name, simulator in self.of_venue.items()}

    def stop(self) -> None:
        with self._others:
            super().stop()

    def stats(self) -> Stats:
        return cast(Stats, self.ask("GET", "/_sim/stats"))

    def ban(self, seconds: int) -> None:
        self.ask("POST", f"/_sim/ban?seconds={seconds}")

    def fault(self, **fields: object) -> None:
        """Adds a fault, as in `fault(method="POST", lose="reply", times=1)`. See docs/simulator.md."""
        self.ask("POST", "/_sim/faults", fields)

    def faults(self) -> list[dict[str, Any]]:
        """Each fault's fields, with its `hits` and whether it is still `active`."""
        return list(self.ask("GET", "/_sim/faults"))

    def clear_faults(self) -> None:
        self.ask("DELETE", "/_sim/faults")

    def set_price(self, coin: str, price: float | None) -> None:
        """Holds the coin at this price in all its markets, or with None lets it move again."""
        self.ask(
            "POST", "/_sim/price?" + urlencode({"coin": coin, "price": "auto" if price is None else price})
        )
        for other in set(self.of_venue.values()) - {self}:
            other.set_price(coin, price)

    def orders(self, account: str = "") -> list[OrderRecord]:
        """The accepted orders of one account or of all, in the order of their arrival."""
        return list(self.ask("GET", f"/_sim/orders?account={quote(account)}"))

    def fills(self, account: str = "") -> list[OrderRecord]:
        return list(self.ask("GET", f"/_sim/fills?account={quote(account)}"))

    def positions(self, account: str = "") -> list[PositionRecord]:
        """Empty when flat. On spot a position is the coins bought since the start."""
        return list(self.ask("GET", f"/_sim/positions?account={quote(account)}"))


class Gateway(Service):
    """`tidegate serve` on a SQLite store in `folder`. A venue with no upstream gets a closed port."""

    def __init__(
        self, folder: Path, upstreams: Mapping[str, str], *flags: str, log: IO[str] | None = None
    ) -> None:
        every_upstream = dict.fromkeys(ROWS, closed_url()) | dict(upstreams)
        self.venues = tuple(every_upstream)
        routes = [f"--upstream={venue}={_on_loopback(url)}" for venue, url in every_upstream.items()]
        # Running in the store's folder keeps a stray tidegate.toml out of it.
        super().__init__(
            "serve", "--store", f"sqlite:{folder.resolve()}", *routes, *flags, cwd=folder, log=log
        )

    def status(self, venue: str) -> Any:
        """The venue's entry in `/status`. One that is not at its own host is named VENUE@HOST there."""
        entries = self.ask("GET", "/status")["venues"]
        return next(entry for entry in entries if entry["name"].partition("@")[0] == venue)

    def bases(self, bot: str) -> dict[str, str]:
        """Each venue's base URL for the bot of this name."""
        return {venue: f"{self.url}/{venue}@{bot}" for venue in self.venues}


def _on_loopback(url: str) -> str:
    if urlsplit(url).hostname != "127.0.0.1":
        raise ValueError(f"{url} is not on 127.0.0.1")
    return url


def _redirected(urls: Any, bases: Mapping[str, str], hostname: str = "") -> Any:
    if isinstance(urls, dict) and (hostnames := urls.get("hostnames")):
        # Each of these groups of URLs has a host of its own, which ccxt goes on signing.
        api = urls["api"] | {key: urls["api"][key].format(hostname=host) for key, host in hostnames.items()}
        return _redirected(urls | {"api": api, "hostnames": None}, bases, hostname) | {"hostnames": hostnames}
    if isinstance(urls, dict):
        return {key: _redirected(value, bases, hostname) for key, value in urls.items()}
    if isinstance(urls, list):
        return [_redirected(value, bases, hostname) for value in urls]
    if not isinstance(urls, str):
        return urls
    original = urls.replace("{hostname}", hostname)
    return _on_loopback(bases.get(venue_at(original) or "", closed_url())) + urlsplit(original).path


def settings(exchange_id: str, key: str | None, config: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The ccxt settings with which a simulator accepts `key`. It takes a venue's name too."""
    row = ROWS.get(exchange_id) or next((row for row in ROWS.values() if row.ccxt_id == exchange_id), None)
    return row.settings(key, config) if row else {**(api_key(key) if key else {}), **(config or {})}


def ccxt_id(exchange_id: str) -> str:
    return ROWS[exchange_id].ccxt_id if exchange_id in ROWS else exchange_id


def client(
    exchange_id: str,
    bases: Mapping[str, str],
    *,
    bot: str = "bot",
    keys: bool = True,
    asynchronous: bool = False,
    config: Mapping[str, Any] | None = None,
) -> Any:
    """A ccxt exchange that calls `bases`, a base URL for each venue. All its other URLs lead nowhere.

    `exchange_id` is ccxt's name for the class, or a venue's name. The keys are made from the bot's name, so
    each name has an account of its own.
    """
    ccxt = importlib.import_module("ccxt.async_support" if asynchronous else "ccxt")
    config = {"headers": {"X-Sim-Bot": bot}, **(config or {})}
    exchange = getattr(ccxt, ccxt_id(exchange_id))(settings(exchange_id, bot if keys else None, config))
    exchange.urls = client_urls(exchange, bases)
    if exchange_id in ROWS:
        ROWS[exchange_id].prepare(exchange)
    return exchange


def client_urls(exchange: Any, bases: Mapping[str, str]) -> Any:
    """The `urls` with which an exchange calls `bases`, and nothing else."""
    return _redirected(exchange.urls, bases, exchange.hostname or "")


def pybit_client(bases: Mapping[str, str], *, bot: str = "bot", key: str | None = None) -> Any:
    """A pybit session that calls Bybit's entry in `bases`. Its API key is the bot's name, unless given."""
    pybit = importlib.import_module("pybit.unified_trading")
    session = pybit.HTTP(
        api_key=key or bot, api_secret=SECRET, recv_window=30_000, logging_level=logging.CRITICAL
    )
    session.endpoint = _on_loopback(bases["bybit"])
    # A proxy from the environment must not redirect it.
    session.client.trust_env = False
    session.client.headers["X-Sim-Bot"] = bot
    return session
