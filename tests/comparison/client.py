"""The ccxt clients of one run. Their URLs are on loopback, unless they are in a private network."""

from __future__ import annotations

import copy
import importlib
import inspect
import re
import socket
from dataclasses import dataclass, field
from typing import Any

import harness

from .cases import MARKETS


class RunningSimulator(harness.Simulator):
    """The controls of a simulator that another process has started."""

    def __init__(self, url: str) -> None:
        self.url = url


@dataclass(frozen=True)
class Site:
    """Where a run's clients find the venue and Tidegate."""

    venue: str
    simulator_url: str
    # The simulators of the other venues that the client calls.
    other_bases: dict[str, str] = field(default_factory=dict)
    # For the hook.
    store: str | None = None
    # What `tidegate setup ccxt` has printed for each bot, in a run through the gateway.
    recipes: dict[str, str] | None = None
    is_protected: bool = False
    # Whether clients keep their own URLs, which only a private network makes safe.
    has_real_hosts: bool = False

    @property
    def bases(self) -> dict[str, str]:
        return self.other_bases | {self.venue: self.simulator_url}

    def check_confinement(self) -> None:
        if self.has_real_hosts and [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("a bot with real host names must run in a network that has only loopback")

    def simulator(self) -> harness.Simulator:
        return RunningSimulator(self.simulator_url)

    def plain_client(self, name: str, *, asynchronous: bool = False, **config: Any) -> Any:
        config = {"options": copy.deepcopy(MARKETS[self.venue].row.quick_options)} | config
        exchange = harness.client(self.venue, self.bases, bot=name, asynchronous=asynchronous, config=config)
        if self.has_real_hosts:
            self.check_confinement()
            exchange.urls = exchange.describe()["urls"]
        return exchange

    def client(self, name: str, loaded: Any, *, asynchronous: bool, **config: Any) -> Any:
        """A client that uses this run's frontend, with the markets that `loaded` has."""
        exchange = self.plain_client(name, asynchronous=asynchronous, **config)
        exchange.set_markets(loaded.markets, loaded.currencies)
        # Loading is also when ccxt finds out the kind of account.
        exchange.options.update(loaded.options)
        if self.store:
            importlib.import_module("tidegate").attach(exchange, store=self.store, bot=name)
        elif self.recipes:
            recipe: dict[str, Any] = {}
            exec(self.recipes[name], recipe)
            exchange.urls["api"] = exchange.describe()["urls"]["api"]
            recipe["through_tidegate"](exchange)
            exchange.urls["api"] = _confined(exchange.urls["api"])
        return exchange


def _confined(urls: Any) -> Any:
    if isinstance(urls, dict):
        return {key: _confined(value) for key, value in urls.items()}
    return re.sub(r"^\w+://(?!127\.0\.0\.1:)[^/]+", harness.closed_url(), urls)


async def result_of(call: Any) -> Any:
    """What a sync or an async client's call gives."""
    return await call if inspect.isawaitable(call) else call
