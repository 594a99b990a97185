"""All three frontends on one store, on real sockets and in real time, through kills and store outages.

A seed chooses the venue, the store and the faults; the timing is the machine's.
`python tests/storm.py [SEED...]` runs those seeds, or each venue on each store, and prints what they held.
"""

from __future__ import annotations

import contextlib
import http.client
import random
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from faults import Call, FaultyNetwork
from harness import TIMEOUT_SECONDS, Process, Simulator, binary
from journal.markets import MARKETS
from servers import DURABLE, FleetGateway, Redis, eventually

# What the gateway's and the Rust library's bots read. It shares a pool with the ccxt bots' order books.
READS = {
    "binance": "/api/v3/trades?symbol=ETHUSDT&limit=1",
    "binance-us": "/api/v3/trades?symbol=ETHUSDT&limit=1",
    "binance-usdm": "/fapi/v1/aggTrades?symbol=ETHUSDT&limit=1",
    "binance-coinm": "/dapi/v1/aggTrades?symbol=ETHUSD_PERP&limit=1",
    "okx": "/api/v5/market/books?instId=ETH-USDT",
    "bybit": "/v5/market/orderbook?category=spot&symbol=ETHUSDT&limit=1",
    "bitget": "/api/v2/spot/market/orderbook?symbol=ETHUSDT&limit=1",
    "kraken": "/0/public/Depth?pair=ETHUSD&count=1",
    "kraken-futures": "/derivatives/api/v3/orderbook?symbol=PF_ETHUSD",
}
STORES = ("SQLite", "Redis")
FRONTENDS = {"gateway": "Gateway", "library": "Rust library", "hook-1": "ccxt hook", "hook-2": "ccxt hook"}
# A few of Binance's windows.
STARVED_AFTER_SECONDS = 240


@dataclass
class Findings:
    venue: str
    store: str
    breaches: list[str] = field(default_factory=list)
    # By frontend.
    admitted: Counter[str] = field(default_factory=Counter)
    arrived: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    placements: int = 0
    # The promise leaves these out.
    refused_since_outage: int = 0


class Storm:
    """One seed's simulator, store and bots, which end with `cleanup`."""

    def __init__(self, seed: int, cleanup: contextlib.ExitStack) -> None:
        self.found = Findings(list(READS)[seed % len(READS)], STORES[seed // len(READS) % len(STORES)])
        self._dice, venue = random.Random(seed), self.found.venue
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-storm-")))
        self._redis = cleanup.enter_context(Redis(*DURABLE)) if self.found.store == "Redis" else None
        # A busy machine must not pass for an outage.
        self._store = f"{self._redis.url}?timeout_ms=30000" if self._redis else f"sqlite:{self._folder}"
        flags = ["--delay", "2-30", "--seed", str(seed), "--clock-offset", str(self._dice.randint(0, 400))]
        self._simulator = cleanup.enter_context(Simulator(venue, *flags))
        self._network = cleanup.enter_context(FaultyNetwork(self._simulator.url, venue))
        self._is_calm = self._is_over = False
        self._lose("request lost", executes=False)
        self._lose("reply lost", executes=True)

        self._bots: dict[str, Process] = {}
        self._starting: set[str] = set()
        cleanup.callback(lambda: [bot.kill() for bot in self._bots.values()])
        for name in FRONTENDS:
            self._start(name)
        cleanup.callback(setattr, self, "_is_over", True)
        for _ in range(4):
            threading.Thread(target=self._read_through_gateway, daemon=True).start()

    def _lose(self, fault: str, executes: bool) -> None:
        dice = random.Random(self._dice.random())

        def applies(call: Call) -> bool:
            strikes = not self._is_calm and dice.random() < (0.15 if call.places else 0.003)
            self.found.faults[fault] += strikes
            return strikes

        self._network.add(executes=executes, applies=applies, times=sys.maxsize)

    def _start(self, name: str) -> None:
        venue, upstream = self.found.venue, self._network.url
        if name == "gateway":
            self._bots[name] = gateway = FleetGateway(self._store, {venue: upstream}, self._folder)
            self._gateway_address = urlsplit(gateway.url).netloc
            return
        self._starting.add(name)
        if name == "library":
            program = binary().parent / "examples" / "storm_bot"
            self._bots[name] = Process([program, venue, self._store, upstream, READS[venue]], self._folder)
        else:
            market = next(at for at, market in enumerate(MARKETS) if market.venue == venue)
            script = Path(__file__).resolve().with_name("storm_bot.py")
            command = [sys.executable, str(script), str(market), self._store, upstream, name]
            self._bots[name] = Process(command, self._folder)

    def _read_through_gateway(self) -> None:
        target = f"/{self.found.venue}@gateway{READS[self.found.venue]}"
        while not self._is_over:
            connection = http.client.HTTPConnection(self._gateway_address, timeout=TIMEOUT_SECONDS)
            with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
                connection.request("GET", target, headers={"X-Sim-Bot": "gateway"})
                connection.getresponse().read()
            time.sleep(0.05)

    def run(self, longest_gap: float) -> None:
        self._await_everyone()
        # Stopping a process that may hold SQLite's lock is an outage of the store.
        faults = [(self._kill, name) for name in FRONTENDS] + [
            (self._stall, name) for name in FRONTENDS if self._redis
        ]
        for fault, name in self._dice.sample(faults, len(faults)):
            time.sleep(self._dice.uniform(0, longest_gap))
            fault(name, longest_gap)
        self._await_everyone()
        refused = self._simulator.stats()["refused"]

        with self._outage():
            time.sleep(self._dice.uniform(0.5, 0.5 + longest_gap))
        self._is_calm = True
        self._await_everyone()
        self._judge(refused)

    def _kill(self, name: str, _: float) -> None:
        self._check_alive(name)
        self._bots[name].kill()
        self._start(name)
        self.found.faults[f"kill -9: {FRONTENDS[name]}"] += 1

    def _stall(self, name: str, longest: float) -> None:
        self._bots[name].child.send_signal(signal.SIGSTOP)
        time.sleep(self._dice.uniform(0, longest))
        self._bots[name].child.send_signal(signal.SIGCONT)
        self.found.faults["process stopped"] += 1

    @contextlib.contextmanager
    def _outage(self) -> Iterator[None]:
        self.found.faults["Redis killed" if self._redis else "SQLite locked"] += 1
        if self._redis:
            self._redis.kill()
            yield
            self._redis.start()
        else:
            path = self._folder / "budgets.db"
            with contextlib.closing(sqlite3.connect(path, timeout=TIMEOUT_SECONDS)) as suspended_process:
                suspended_process.execute("BEGIN IMMEDIATE")
                yield

    def _check_alive(self, name: str) -> None:
        if (status := self._bots[name].child.poll()) is not None:
            raise RuntimeError(f"{name} has ended by itself, with status {status}")

    def _await_everyone(self) -> None:
        """Until a further read of each bot, and a further order, have reached the simulator."""
        while self._starting:
            self._bots[self._starting.pop()].read_line(STARVED_AFTER_SECONDS)
        start = len(self._network.arrived)

        def missing() -> set[str]:
            for name in FRONTENDS:
                self._check_alive(name)
            seen = {"an order" if call.places else call.bot for call in self._network.arrived[start:]}
            return {*FRONTENDS, "an order"} - seen

        try:
            eventually("everyone is served", lambda: not missing(), STARVED_AFTER_SECONDS)
        except TimeoutError:
            self.found.breaches.append(f"starved: {sorted(missing())}")

    def _judge(self, refused: int) -> None:
        stats, found = self._simulator.stats(), self.found
        counts = {"refusals": refused, "duplicate orders": stats["duplicate_orders"]}
        found.breaches += [f"{count} {what}" for what, count in counts.items() if count]
        found.refused_since_outage = stats["refused"] - refused
        found.admitted.update(FRONTENDS[call.bot] for call in self._network.calls[:])
        found.arrived.update(FRONTENDS[call.bot] for call in self._network.arrived[:])
        found.placements = len(self._network.placed)


def run(seed: int, longest_gap: float = 4.0) -> Findings:
    with contextlib.ExitStack() as cleanup:
        storm = Storm(seed, cleanup)
        storm.run(longest_gap)
        return storm.found


def _print_tables(runs: list[Findings]) -> None:
    admitted, arrived, faults = Counter[str](), Counter[str](), Counter[str]()
    for found in runs:
        for total, by_door in (admitted, found.admitted), (arrived, found.arrived):
            total.update(by_door | Counter(dict.fromkeys((found.venue, found.store, "All"), by_door.total())))
        faults += found.faults
    print("| Frontend, venue or store | Admitted | Reached the simulator |\n|---|---|---|")
    for name in dict.fromkeys([*FRONTENDS.values(), *READS, *STORES, "All"]):
        print(f"| {name} | {admitted[name]} | {arrived[name]} |")
    print("\n| Fault | Times |\n|---|---|")
    for fault, count in sorted(faults.items()):
        print(f"| {fault} | {count} |")
    placements = sum(found.placements for found in runs)
    refused = sum(found.refused_since_outage for found in runs)
    print(f"\n{placements} placements arrived. {refused} calls were refused once the store had failed.")


def main(seeds: list[int]) -> int:
    # The bots mostly wait.
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(run, seeds))
    for seed, found in zip(seeds, runs, strict=True):
        for breach in found.breaches:
            print(f"seed {seed} ({found.venue}, {found.store}): {breach}")
    _print_tables(runs)
    return int(any(found.breaches for found in runs))


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or list(range(len(READS) * len(STORES)))))
