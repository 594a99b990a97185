"""Runs the bots of bots/ and tests/js/clients.mjs inside a private network, and reads what became of them."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import ROOT, binary

from .network import USER_PROXY, Arrival, Network

BOTS = Path(__file__).parent / "bots"
HUMMINGBOT = ROOT / ".venv" / "hummingbot-20260922"
PYTHON_BOT = [sys.executable, BOTS / "clients.py"]
NODE_BOT = ["node", ROOT / "tests" / "js" / "clients.mjs"]
SHELL_BOT = ["sh", BOTS / "clients.sh"]


def under_run(*flags: str) -> list[str | Path]:
    """What a user puts before a bot's command."""
    return [binary(), "run", *flags, "--"]


@dataclass
class Outcome:
    """What some clients did, each with one call."""

    # Each client's "ok" or error, in the order of the calls.
    results: list[tuple[str, str]] = field(default_factory=list)
    stderr: str = ""
    arrivals: list[Arrival] = field(default_factory=list)

    @property
    def errors(self) -> dict[str, str]:
        return {client: result for client, result in self.results if result != "ok"}

    @property
    def warnings(self) -> list[str]:
        return warnings_in(self.stderr)

    def arrival_of(self, client: str) -> Arrival:
        name, _, host = client.partition("@")
        own = [a for a in self.arrivals if f"-{name}-" in a.head + a.body]
        (arrival,) = [a for a in own if a.server_name == host] if host else [a for a in own if is_venue(a)]
        return arrival

    @property
    def sources(self) -> dict[str, str]:
        """The address from which each client's call arrived."""
        return {client: self.arrival_of(client).source for client, _ in self.results}


def is_venue(arrival: Arrival) -> bool:
    return not (arrival.server_name or "").endswith(".example")


def warnings_in(stderr: str) -> list[str]:
    """Every line but the one with which `tidegate run` starts."""
    return [line for line in stderr.splitlines() if not line.startswith("Tidegate is protecting")]


def bot_variables(network: Network) -> dict[str, str]:
    """What the bots need for their imports, and for the pins and the proxy in their code."""
    return {
        "PYTHONPATH": str(HUMMINGBOT),
        "BOT_CA": str(network.certificates.authority),
        "BOT_PIN": network.certificates.fingerprint,
        "BOT_PUBLIC_KEY": network.certificates.public_key_pin,
        "BOT_PROXY": USER_PROXY,
    }


def run_clients(
    network: Network,
    clients: Sequence[str],
    prefix: Sequence[str | Path] = (),
    variables: Mapping[str, str] | None = None,
    python_bot: Sequence[str | Path] = PYTHON_BOT,
) -> Outcome:
    """Has each client make its call. Those of one language share a process, which `prefix` starts."""
    node = [client for client in clients if client.startswith("node_")]
    shell = [client for client in clients if client.startswith(("curl", "go"))]
    python = [client for client in clients if client not in node + shell]
    outcome = Outcome()
    network.take_arrivals()
    for bot, names in (python_bot, python), (NODE_BOT, node), (SHELL_BOT, shell):
        if names:
            ended = network.run(
                *prefix, *bot, *names, variables=bot_variables(network) | dict(variables or {})
            )
            results = [line.partition(" ")[::2] for line in ended.stdout.splitlines()]
            assert (ended.returncode, [name for name, _ in results]) == (0, names), (
                ended.stderr + ended.stdout
            )
            outcome.results += results
            outcome.stderr += ended.stderr
    outcome.arrivals = network.take_arrivals()
    return outcome


def call(bot: subprocess.Popen[str], client: str) -> str:
    """Has a running bot make one call, and gives "ok" or the error."""
    assert bot.stdin and bot.stdout
    print(client, file=bot.stdin, flush=True)
    return bot.stdout.readline().removeprefix(client).strip()


def companions(network: Network) -> list[int]:
    return [process for process, words in network.processes().items() if words[1:2] == ["companion"]]


def admitted(network: Network) -> Counter[str]:
    """How many calls the default store has charged to each bot."""
    status = json.loads(network.run(binary(), "status", "--json").stdout)
    counts = Counter[str]()
    for bot in (bot for venue in status["venues"] for bot in venue["bots"]):
        counts[bot["name"]] += bot["admitted"]
    return +counts


def start_known_ban(
    network: Network, prefix: Sequence[str | Path], variables: Mapping[str, str] = {}
) -> None:
    """Has both venues ban the address, and lets Tidegate learn of it from one refused call to each."""
    for simulator in network.simulators.values():
        simulator.ban(600)
    urls = ["https://api.binance.com/api/v3/time", "https://api.bybit.com/v5/market/time"]
    network.run(*prefix, "curl", "--silent", *urls, variables=variables)
    assert len(network.take_arrivals()) == 2


def comparable(arrival: Arrival) -> tuple[object, ...]:
    """An arrival without its time, signature and nonce, the order of its headers, or `Connection`."""

    def masked(text: str) -> str:
        return re.sub(r"\b\d{13}\b|\b[0-9a-f]{64}\b|(?<=[Kk]ey: )\S{22}==", "*", text)

    headers = sorted(masked(line) for line in arrival.headers if not line.lower().startswith("connection:"))
    return (
        arrival.source,
        arrival.server_name,
        arrival.port,
        masked(arrival.line),
        headers,
        masked(arrival.body),
    )
