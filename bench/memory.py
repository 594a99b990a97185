"""The gateway's memory and CPU time: idle, with many waiters, with many pool keys, and over a soak.

Build first with `cargo build --release`. It needs nginx, and takes about six minutes.
`--soak MINUTES` runs only the soak. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from load import Server, ask, gateway, origin, receive, request
from rig import require_release_build

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from servers import eventually

STORES = ("memory", "sqlite")
CONFIG = """
max_wait = "10m"
[venues.acme]
key_header = "X-Api-Key"
[venues.acme.pools]
roomy = { limit = 1_000_000_000, period = "1m" }
scarce = { limit = 20_000, period = "9m" }
lasting = { limit = 1_000_000, period = "1h", per_field = "symbol" }
brief = { limit = 1_000, period = "2s", per = "account", per_field = "symbol" }
[venues.acme.routes]
"GET /free" = { priority = "market", cost.roomy = 1 }
"GET /spend" = { priority = "order", cost.scarce = 20_000 }
"GET /wait" = { priority = "order", cost = { scarce = 1, lasting = 1 } }
"GET /keyed" = { priority = "market", cost.lasting = 1 }
"GET /brief" = { priority = "market", cost = { roomy = 1, brief = 1 } }
"GET /shared" = { priority = "market", cost.roomy = 1, share = "2s" }
"""
WAITERS = {
    "one bot's": "/acme/wait?symbol=A",
    "each its own bot's": "/acme@bot-{}/wait?symbol=A",
    "each for its own instrument": "/acme/wait?symbol=S{}",
}
MOST_IDLE_MB, MOST_WAITING_MB = 20, 250
# Of one core. `top` shows less than this as 0.0 or 0.1.
MOST_RESTING_CPU = 0.002
# The same with waiters, each of which may have a lane and a pool of its own.
MOST_WAITING_CPU = 0.01
# What counts as no growth, given the noise.
MOST_GROWTH, MOST_SOAK_GROWTH = 1.3, 1.1
RESTING_SECONDS = 5
# The history samples a ledger of 10,000 pools every 20 s, so a shorter measurement would depend on luck.
WAITING_SECONDS = 20
SOAK_PACE = 100
# A pool is forgotten about two minutes after its last call, so memory rises until then.
SOAK_WARM_MINUTES = 3


@dataclass(frozen=True)
class Figures:
    megabytes: float
    resting_cpu: float
    call_microseconds: float

    def show(self, store: str, case: str) -> Figures:
        figures = f"{self.megabytes:.1f} MB | {self.resting_cpu:.2%} | {self.call_microseconds:.0f} µs"
        print(f"| {store} | {case} | {figures} |", flush=True)
        return self


def measure(
    server: Server, target: Callable[[int], str] = lambda _: "/acme/free", seconds: int = RESTING_SECONDS
) -> Figures:
    """Leaves the gateway alone for a while, and then makes calls that need not wait, one at a time."""
    time.sleep(1)
    before = server.cpu_seconds()
    time.sleep(seconds)
    resting, megabytes = (server.cpu_seconds() - before) / seconds, server.megabytes()
    calls, before, until = 0, server.cpu_seconds(), time.monotonic() + 1
    with server.connect() as connection:
        while time.monotonic() < until:
            ask(connection, target(calls))
            calls += 1
    return Figures(megabytes, resting, (server.cpu_seconds() - before) / calls * 1e6)


def idle(store: str, upstream: Server) -> bool:
    with gateway(store, "acme", upstream, CONFIG) as (server, _):
        found = measure(server).show(store, "Idle")
    return found.megabytes < MOST_IDLE_MB and found.resting_cpu < MOST_RESTING_CPU


def with_waiters(store: str, upstream: Server, kind: str, most: int) -> bool:
    with gateway(store, "acme", upstream, CONFIG) as (server, service), contextlib.ExitStack() as clients:
        ask(clients.enter_context(server.connect()), "/acme/spend")

        def add_waiters(numbers: range) -> Figures:
            for number in numbers:
                clients.enter_context(server.connect()).sendall(request(WAITERS[kind].format(number)))
            eventually("they all wait", lambda: service.status("acme")["waiting"] == numbers.stop, 300)
            return measure(server, seconds=WAITING_SECONDS).show(store, f"{numbers.stop:,} waiters, {kind}")

        few, many = add_waiters(range(most // 10)), add_waiters(range(most // 10, most))
        service.kill()
    is_level = many.call_microseconds < few.call_microseconds * MOST_GROWTH
    return is_level and many.megabytes < MOST_WAITING_MB and many.resting_cpu < MOST_WAITING_CPU


def with_keys(store: str, upstream: Server, most: int) -> bool:
    with gateway(store, "acme", upstream, CONFIG) as (server, _), contextlib.ExitStack() as clients:
        connections = [clients.enter_context(server.connect()) for _ in range(50)]

        def add_keys(numbers: range) -> Figures:
            for first in numbers[:: len(connections)]:
                for offset, connection in enumerate(connections):
                    connection.sendall(request(f"/acme/keyed?symbol=S{first + offset}"))
                for connection in connections:
                    receive(connection)
            found = measure(server, lambda call: f"/acme/keyed?symbol=S{call * 7919 % numbers.stop}")
            return found.show(store, f"{numbers.stop:,} pool keys")

        few, many = add_keys(range(most // 10)), add_keys(range(most // 10, most))
    return many.call_microseconds < few.call_microseconds * MOST_GROWTH


def churn(second: int) -> Iterator[bytes]:
    """A second's calls. No key, instrument, bot, shared read or unlisted path comes back."""
    for number in range(second * SOAK_PACE, (second + 1) * SOAK_PACE, 4):
        base, key = f"/acme@bot-{number}", f"X-Api-Key: key-{number}"
        yield request(f"{base}/brief?symbol=S{number}", key)
        yield request(f"{base}/brief?symbol=T{number}", key)
        yield request(f"{base}/shared?symbol=S{number}")
        yield request(f"{base}/free/{number % 997}x{number // 997}")


def soak(store: str, upstream: Server, minutes: int) -> list[float]:
    """Megabytes in each second. Each has a new connection, and the status is read as a monitor would."""
    sizes = []
    config = f'audit = "audit.jsonl"\n{CONFIG}[venues.acme.unlisted]\n"GET /*".cost.roomy = 1'
    with gateway(store, "acme", upstream, config) as (server, service):
        for second in range(minutes * 60):
            # Lost time is not made up, since a burst would put more pools in use.
            ends = time.monotonic() + 1
            with server.connect() as connection:
                for call in churn(second):
                    connection.sendall(call)
                    receive(connection)
            if second % 15 == 0:
                service.status("acme")
            time.sleep(max(0, ends - time.monotonic()))
            sizes.append(server.megabytes())
    return sizes


def soak_both(upstream: Server, minutes: int) -> bool:
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(lambda store: soak(store, upstream, minutes), STORES))
    by_minute = [[median(sizes[at : at + 60]) for at in range(0, len(sizes), 60)] for sizes in runs]
    print(f"| Minute | {' | '.join(STORES)} |\n|---|---|---|")
    for minute, sizes in enumerate(zip(*by_minute, strict=True), 1):
        print(f"| {minute} | {' | '.join(f'{size:.1f} MB' for size in sizes)} |")
    warm = [sizes[SOAK_WARM_MINUTES:] for sizes in by_minute]
    halves = [(sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]) for sizes in warm]
    return all(max(late) < max(early) * MOST_SOAK_GROWTH for early, late in halves)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="20 for the stated target")
    parser.add_argument("--store", choices=STORES, help="only this one")
    parser.add_argument("--waiters", type=int, default=10_000, help="compared with a tenth; 0 for none")
    parser.add_argument("--keys", type=int, default=100_000, help="compared with a tenth; 0 for none")
    options = parser.parse_args()
    require_release_build(parser)
    if options.soak is not None and options.soak < SOAK_WARM_MINUTES + 2:
        parser.error(f"a soak needs at least {SOAK_WARM_MINUTES + 2} minutes")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with origin() as upstream:
        if options.soak:
            return 0 if soak_both(upstream, options.soak) else 1
        print("| Store | Case | Resident | CPU at rest | CPU for a call |\n|---|---|---|---|---|")
        met = []
        for store in [options.store] if options.store else STORES:
            met.append(idle(store, upstream))
            met += [
                with_waiters(store, upstream, kind, options.waiters) for kind in WAITERS if options.waiters
            ]
            met += [with_keys(store, upstream, options.keys)] if options.keys else []
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
