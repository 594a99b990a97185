"""The gateway beside nginx's `limit_req`, both in front of one fast origin, as Markdown tables.

Build first with `cargo build --release`. It needs nginx and wrk, and takes about 90 seconds.
The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
import time
from statistics import median

from cases import p99
from load import Load, Server, ask, gateway, nginx, origin, wrk
from rig import machine, print_table, require_release_build

# An order book is never shared, so each call is priced, admitted, sent, read and settled.
TARGET = "/binance/api/v3/depth?symbol=BTCUSDT&limit=5"
OUT_OF_REACH = "[venues.binance.pools]\nweight.limit = 1_000_000_000\nraw.limit = 1_000_000_000"
CONNECTIONS = 64
PACE = 500
ROUNDS, PACED_ROUNDS, ROUND_SECONDS = 5, 3, 3
LEAST_RATIO = 0.8
LEAST_ON_SQLITE = 5_000
MOST_ADDED_MS = 1.0
DIRECT = "None"
NGINX, MEMORY, SQLITE = "nginx `limit_req`", "Gateway, memory store", "Gateway, SQLite store"


def limiting_nginx(upstream: Server) -> contextlib.AbstractContextManager[Server]:
    """A worker for each core, no access log, and connections to the origin that stay open."""
    shared = f"""
        limit_req_zone $binary_remote_addr zone=calls:1m rate=10000000r/s;
        upstream origin {{
            server {upstream.url.removeprefix("http://")};
            keepalive {CONNECTIONS}; keepalive_requests 1000000000;
        }}"""
    location = """
        limit_req zone=calls burst=1000000 nodelay;
        proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection "";"""
    return nginx("auto", location, shared)


def paced(server: Server) -> list[float]:
    """Each call's milliseconds, at a steady pace. One that was kept back counts from when it was due."""
    times = []
    with server.connect() as connection:
        began = time.perf_counter()
        for number in range(PACE * ROUND_SECONDS):
            due = began + number / PACE
            if (early := due - time.perf_counter()) > 0:
                time.sleep(early)
                due = time.perf_counter()
            ask(connection, TARGET)
            times.append((time.perf_counter() - due) * 1000)
    return times


def compare_throughput(proxies: dict[str, Server], rounds: int) -> bool:
    loads: dict[str, list[Load]] = {name: [] for name in proxies}
    for server in proxies.values():
        wrk(server, TARGET, 1, CONNECTIONS)
    for _ in range(rounds):
        for name, server in proxies.items():
            loads[name].append(wrk(server, TARGET, ROUND_SECONDS, CONNECTIONS))

    rate, ratio, rows = {}, {}, []
    for name, runs in loads.items():
        ratios = [own.per_second / peer.per_second for own, peer in zip(runs, loads[NGINX], strict=True)]
        rate[name], ratio[name] = median(run.per_second for run in runs), median(ratios)
        spread, cpu = f"{min(ratios):.2f} to {max(ratios):.2f}", median(run.cpu_microseconds for run in runs)
        rows.append([name, f"{rate[name]:,.0f}", f"{ratio[name]:.2f}", spread, f"{cpu:.0f} µs"])
    heading = f"wrk with {CONNECTIONS} connections; the median of {rounds} turns each. {machine()}"
    print_table(heading, ["Proxy", "Calls a second", "Ratio to nginx", "Its range", "CPU for a call"], rows)
    return ratio[MEMORY] >= LEAST_RATIO and rate[SQLITE] >= LEAST_ON_SQLITE


def compare_delay(direct: Server, proxies: dict[str, Server], rounds: int) -> bool:
    servers = {DIRECT: direct} | proxies
    times: dict[str, list[float]] = {name: [] for name in servers}
    for _ in range(rounds):
        for name, server in servers.items():
            times[name] += paced(server)

    added = {name: p99(samples) - p99(times[DIRECT]) for name, samples in times.items()}
    rows = [
        [name, *(f"{figure:.2f} ms" for figure in (median(samples), p99(samples), added[name], max(samples)))]
        for name, samples in times.items()
    ]
    heading = f"{PACE} calls a second on one connection, for {rounds * ROUND_SECONDS} s each."
    print_table(heading, ["Proxy", "Median", "p99", "Added at p99", "Slowest"], rows)
    return added[SQLITE] < MOST_ADDED_MS


def compare(rounds: int = ROUNDS, paced_rounds: int = PACED_ROUNDS) -> bool:
    """Prints the tables, and gives whether the targets are met."""
    with (
        origin() as direct,
        limiting_nginx(direct) as peer,
        gateway("memory", "binance", direct, OUT_OF_REACH) as (on_memory, _),
        gateway("sqlite", "binance", direct, OUT_OF_REACH) as (on_sqlite, _),
    ):
        proxies = {NGINX: peer, MEMORY: on_memory, SQLITE: on_sqlite}
        is_fast = not rounds or compare_throughput(proxies, rounds)
        is_prompt = not paced_rounds or compare_delay(direct, proxies, paced_rounds)
    return is_fast and is_prompt


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="turns under wrk")
    parser.add_argument("--paced-rounds", type=int, default=PACED_ROUNDS, help="turns at a steady pace")
    options = parser.parse_args()
    require_release_build(parser)
    sys.exit(0 if compare(options.rounds, options.paced_rounds) else 1)
