"""WebSockets through the gateway, the hook and `Feed`, against the simulators, as a Markdown table.

Build first with `cargo build --release` and `pip install .`. All cases take under three minutes. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import importlib.metadata
import itertools
import json
import os
import platform
import re
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

import tidegate
from cases import Figure, none_of, p99
from rig import DELAY_MS, require_release_build

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from harness import Gateway, Simulator
from stream_harness import disturb, pro_client, streams

CLIENTS = 20
TOPICS = 100
# Five messages a second: the first five go at once.
LEAST_SECONDS = TOPICS / 5 - 1
ORDER_SECONDS = 20
SILENCE_SECONDS = 2
FAILOVERS = 3
FLOOD_RATE = 200_000
SAMPLE_SECONDS = 5
SUBSCRIPTIONS = [
    json.dumps({"method": "SUBSCRIBE", "params": [f"coin{n}@trade"], "id": n}) for n in range(TOPICS)
]


@contextlib.contextmanager
def gateway_before(venue: str, simulator: Simulator, config: str = "") -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
        Path(folder, "tidegate.toml").write_text(config)
        with Gateway(Path(folder), {venue: simulator.url}) as gateway:
            yield gateway


def seconds_until(holds: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not holds() and time.monotonic() < began + 60:
        time.sleep(0.02)
    return time.monotonic() - began


def restoring(name: str, simulator: Simulator, *, is_target: bool) -> list[Figure]:
    """Cuts every socket as soon as all are open, and waits until all topics are back."""
    seconds_until(lambda: streams(simulator)["open"] == CLIENTS)
    disturb(simulator, fault="cut")
    ratio = seconds_until(lambda: streams(simulator)["topics"] == CLIENTS * TOPICS) / LEAST_SECONDS
    stats = streams(simulator)
    value = f"{ratio * LEAST_SECONDS:.1f} s, {ratio:.2f} times the least"
    return [
        Figure(
            f"{name}: all restored after",
            value,
            "at most 1.3" if is_target else "",
            ratio <= 1.3 or not is_target,
        ),
        none_of(f"{name}: refusals and disconnects", stats["refused"] + stats["disconnects"]),
    ]


def storm_by_gateway(name: str, flags: list[str], config: str = "") -> list[Figure]:
    async def client(session: aiohttp.ClientSession, url: str) -> None:
        """It redials at once, and sends everything at once."""
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async with session.ws_connect(url) as connection:
                    for subscription in SUBSCRIPTIONS:
                        await connection.send_str(subscription)
                    async for _ in connection:
                        pass

    async def run(simulator: Simulator, gateway: Gateway) -> list[Figure]:
        async with aiohttp.ClientSession() as session:
            clients = [
                asyncio.create_task(client(session, f"{gateway.url}/binance@{n}/ws")) for n in range(CLIENTS)
            ]
            figures = await asyncio.to_thread(restoring, name, simulator, is_target=not flags)
            for task in clients:
                task.cancel()
            await asyncio.wait(clients)
        return figures

    with Simulator("binance", *flags) as simulator, gateway_before("binance", simulator, config) as gateway:
        disturb(simulator, rate=1)
        return asyncio.run(run(simulator, gateway))


def storm_of_feeds() -> list[Figure]:
    with Simulator("binance") as simulator, contextlib.ExitStack() as feeds:
        disturb(simulator, rate=1)
        source = tidegate.Source(
            tidegate.Limiter("binance", "memory", upstream=simulator.url), "/ws", SUBSCRIPTIONS
        )
        for _ in range(CLIENTS):
            feeds.enter_context(tidegate.Feed(source))
        return restoring("Feeds", simulator, is_target=True)


def storm() -> list[Figure]:
    """Twenty clients with 100 subscriptions each lose their Binance sockets"""
    delayed, no_room = [f"--delay={DELAY_MS}"], "[venues.binance.streams.pools.requests]\nlimit = 5"
    # The arms with a target have the machine to themselves.
    figures = storm_by_gateway("Gateway", []) + storm_of_feeds()
    with ThreadPoolExecutor() as pool:
        arms = [
            pool.submit(storm_by_gateway, "Gateway, with delay", delayed),
            pool.submit(storm_by_gateway, "Gateway, with delay and no room for pongs", delayed, no_room),
        ]
    return figures + [figure for arm in arms for figure in arm.result()]


def saturate(venue: str, symbol: str, by_hook: bool) -> list[Figure]:
    async def place(bases: dict[str, str]) -> None:
        exchange = pro_client(venue, bases, config={"enableRateLimit": False})
        prices = itertools.count(100)

        async def worker(create: Callable[..., asyncio.Future[object]], until: float) -> None:
            while time.monotonic() < until:
                await create(symbol, "limit", "buy", 0.01, next(prices))

        async with tidegate.attach(exchange, store="memory") if by_hook else exchange:
            await exchange.load_markets()
            ways, until = (
                [exchange.create_order, exchange.create_order_ws] * 8,
                time.monotonic() + ORDER_SECONDS,
            )
            await asyncio.gather(*(worker(create, until) for create in ways))

    with Simulator(venue, f"--delay={DELAY_MS}") as simulator, gateway_before(venue, simulator) as gateway:
        asyncio.run(place({venue: simulator.url} if by_hook else gateway.bases("bot")))
        stats, by_socket = simulator.stats(), streams(simulator)["messages"]
    limit = max(stats["limits"].items(), key=lambda named: ("@" in named[0], len(named[1]["accepted"])))[1]
    times = [at for at, _ in limit["accepted"]]
    # The first period's orders had no wait, so they are left out.
    share = (len(times) - limit["size"]) / ((times[-1] - times[0]) * limit["size"] / limit["period_ms"])
    name = "Hook" if by_hook else "Gateway"
    return [
        Figure(f"{name}: budget used", f"{share:.0%}, {by_socket / len(times):.0%} of it by socket"),
        none_of(f"{name}: refusals", stats["refused"]),
    ]


def orders() -> list[Figure]:
    """ccxt.pro places Bybit orders by REST and by socket without end, with delay"""
    with ThreadPoolExecutor() as pool:
        arms = [pool.submit(saturate, "bybit", "ETH/USDT:USDT", by_hook) for by_hook in (False, True)]
    return [figure for arm in arms for figure in arm.result()]


def failover() -> list[Figure]:
    """A feed's primary goes silent without closing, with delay"""

    def once() -> float:
        with (
            Simulator("binance", f"--delay={DELAY_MS}") as first,
            Simulator("binance", f"--delay={DELAY_MS}") as second,
        ):
            limiters = (tidegate.Limiter("binance", "memory", upstream=one.url) for one in (first, second))
            sources = (tidegate.Source(limiter, "/ws", SUBSCRIPTIONS[0]) for limiter in limiters)
            with tidegate.Feed(*sources, silence=SILENCE_SECONDS) as feed:
                messages = (event.source for event in feed if event.kind == "message")
                next(messages)
                began = time.monotonic()
                disturb(first, fault="silent")
                next(source for source in messages if source == "secondary")
                return time.monotonic() - began

    beyond = max(once() for _ in range(FAILOVERS)) - SILENCE_SECONDS
    return [
        Figure(
            f"Data again, past the timeout, worst of {FAILOVERS}",
            f"{beyond:.2f} s",
            "at most 1 s",
            beyond <= 1,
        )
    ]


@contextlib.contextmanager
def raw_stream(base: str) -> Iterator[socket.socket]:
    """No WebSocket library, so that the reader is not what is measured."""
    url = urlsplit(base)
    with socket.create_connection((url.hostname, url.port), timeout=10) as stream:
        stream.sendall(
            f"GET {url.path}/ws/btcusdt@trade HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: Upgrade\r\n"
            "Upgrade: websocket\r\nSec-WebSocket-Key: dGlkZWdhdGUtYmVuY2gtLQ==\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        yield stream


def chunks(base: str) -> Iterator[bytes]:
    with raw_stream(base) as stream:
        until = time.monotonic() + SAMPLE_SECONDS
        while time.monotonic() < until:
            yield stream.recv(1 << 18)


def messages_a_second(base: str) -> float:
    # Each message is one flat JSON object.
    return sum(chunk.count(b"}") for chunk in chunks(base)) / SAMPLE_SECONDS


def delays_ms(base: str) -> list[float]:
    stamp = re.compile(rb'"sim_us":(\d{16})')
    return [time.time() * 1e3 - int(made) / 1e3 for chunk in chunks(base) for made in stamp.findall(chunk)]


def resident_mib(gateway: Gateway) -> float:
    return (
        int(Path(f"/proc/{gateway.child.pid}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGESIZE")
        / 2**20
    )


def passing() -> list[Figure]:
    """One stream through the gateway"""
    with Simulator("binance") as simulator, gateway_before("binance", simulator) as gateway:
        through = f"{gateway.url}/binance"
        disturb(simulator, rate=1000)
        direct, passed = p99(delays_ms(simulator.url)), p99(delays_ms(through))
        disturb(simulator, rate=FLOOD_RATE)
        offered, carried = messages_a_second(simulator.url), messages_a_second(through)
        before = resident_mib(gateway)
        with raw_stream(through):
            time.sleep(SAMPLE_SECONDS)
            grown = resident_mib(gateway) - before
    return [
        Figure(
            "Added at p99, at 1,000 a second", f"{passed - direct:.2f} ms", "under 1 ms", passed - direct < 1
        ),
        Figure("Messages a second", f"{carried:,.0f}", "at least 50,000", carried >= 50_000),
        Figure("The same with no gateway", f"{offered:,.0f}"),
        Figure(
            f"Memory gained in {SAMPLE_SECONDS} s of a flood that nobody reads",
            f"{grown:.1f} MiB",
            "under 1 MiB",
            grown < 1,
        ),
    ]


def main() -> int:
    cases = {case.__name__: case for case in (storm, orders, failover, passing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=cases, help="run only this case; may be repeated")
    chosen = parser.parse_args().case or cases
    require_release_build(parser)

    results = {cases[name].__doc__: cases[name]() for name in chosen}
    print(
        f"ccxt {importlib.metadata.version('ccxt')}, {platform.system()} {platform.machine()} with "
        f"{os.cpu_count()} cores. Where there is delay, it is {DELAY_MS} ms each way.\n\n"
        "| Case | Figure | With Tidegate | Target | Result |\n|---|---|---|---|---|"
    )
    for case, figures in results.items():
        for title, figure in itertools.zip_longest([case], figures, fillvalue=""):
            verdict = ("met" if figure.met else "**missed**") if figure.target else ""
            print(f"| {title} | {figure.name} | {figure.value} | {figure.target} | {verdict} |")
    return 0 if all(figure.met for figures in results.values() for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
