"""One ccxt bot finds that a route costs more than is listed. Other processes charge and show that cost."""

import json
import subprocess
import sys
from pathlib import Path

import harness
from harness import TIMEOUT_SECONDS, Simulator

import tidegate

# The simulator charges 5.
CONFIG = 'venues.binance.routes."GET /api/v3/depth".cost.weight = 1'
BOT = """
import logging, sys, time
from concurrent.futures import ThreadPoolExecutor

tests, url, store = sys.argv[1:]
sys.path.insert(0, tests)
import harness, tidegate

logging.basicConfig(stream=sys.stdout)
exchange = tidegate.attach(harness.client("binance", {"binance": url}), store=store)
limiter = tidegate.Limiter("binance", store, upstream=url)
with ThreadPoolExecutor(4) as threads:
    for _ in range(40):
        list(threads.map(exchange.publicGetDepth, [{"symbol": "BTCUSDT", "limit": n} for n in range(1, 9)]))
        if limiter.snapshot().notices:
            break
        time.sleep(0.1)
limiter.flush()
"""
LEARNED = "GET /api/v3/depth is charged 5 in pool `weight` where it is listed at 1"


def test_a_cost_that_one_bot_learns_reaches_other_processes_and_status(tmp_path: Path) -> None:
    (tmp_path / "tidegate.toml").write_text(CONFIG)
    store = f"sqlite:{tmp_path}"

    def output(*command: str | Path) -> str:
        return subprocess.check_output(command, text=True, cwd=tmp_path, timeout=3 * TIMEOUT_SECONDS)

    with Simulator("binance") as venue:
        log = output(sys.executable, "-c", BOT, Path(__file__).parent, venue.url, store)
        assert venue.stats()["refused"] == 0
    assert log.count(LEARNED) == 1

    limiter = tidegate.Limiter("binance", store, config=tidegate.Config.parse(CONFIG), upstream=venue.url)
    with limiter.try_acquire("GET", "/api/v3/depth?symbol=BTCUSDT"):
        assert [pool.held for pool in limiter.snapshot().pools if pool.name == "weight"] == [5]
    assert f"Note: {LEARNED}" in output(harness.binary(), "status", "--store", store)
    [status] = json.loads(output(harness.binary(), "status", "--json", "--store", store))["venues"]
    assert [(notice["kind"], notice["subject"]) for notice in status["notices"]] == [
        ("changed_cost", "GET /api/v3/depth")
    ]
