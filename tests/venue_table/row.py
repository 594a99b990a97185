"""The fields of a venue's row. Most have a default that suits a usual venue."""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

SECRET = "sim-secret"
SPOT, SWAP = "ETH/USDT", "ETH/USDT:USDT"
# In a `Load`, this stands for whichever of the simulator's limits is used most.
FULLEST = "*"

# The fields of one of the simulator's faults. See docs/simulator.md.
Fault = dict[str, Any]
Feature = Literal[
    # A client works with the gateway's base URL in place of the venue's. One that signs its host does not.
    "base_url",
    # `tidegate setup` has a recipe for this client.
    "freqtrade",
    "ccxt_js",
    "curl",
    # A balance is read with a signed call.
    "signed_reads",
    # ccxt's `fetch_balance` shows the funds that open orders hold.
    "used_funds",
    # ccxt's `fetch_trades` lists the market's trades, and not the bot's own.
    "public_trades",
    # ccxt reads candles, and bots share them.
    "candles",
    "shared_candles",
    # An order keeps the client id that it was sent with, and can be found by it.
    "client_ids",
    # ccxt's `fetch_order` shows that id.
    "shown_client_ids",
    # The order watch, and `tidegate.Orders`.
    "watch",
    "Orders",
    # `Orders` can make an order expire, and so prove that it was not placed.
    "expiry",
    "stops",
    "limit_stops",
    "market_stops",
    # A stop that has triggered becomes another order, with an id of its own.
    "stops_become_orders",
    # A look-up for a stop is a call that the simulator's `look_up` fault can select.
    "stop_look_up_faults",
    "batches",
    # ccxt's `cancel_orders` works.
    "batch_cancels",
    # ccxt's `edit_order` works. An amendment is an edit that keeps the order's client id.
    "edits",
    "amendments",
    # ccxt shows the price of an open order, by which the hook confirms a lost edit.
    "open_prices",
    # ccxt.pro's `watch_orders` works, and the hook reads its events.
    "order_events",
    "hooked_order_events",
    # A client's sockets can be sent to a gateway. They cannot where a reply of the venue names their host.
    "routed_streams",
    # ccxt.pro's `create_order_ws` works.
    "socket_orders",
]
_NEEDS: dict[Feature, tuple[Feature, ...]] = {
    "freqtrade": ("base_url", "candles"),
    "ccxt_js": ("base_url",),
    "curl": ("base_url",),
    "shared_candles": ("candles",),
    "watch": ("client_ids",),
    "Orders": ("client_ids",),
    "limit_stops": ("stops",),
    "market_stops": ("stops",),
    "amendments": ("edits",),
    "hooked_order_events": ("order_events",),
}


def reply(status: int, body: object) -> Fault:
    return {"status": status, "body": body}


def api_key(name: str) -> dict[str, str]:
    return {"apiKey": name, "secret": SECRET, "password": "sim-passphrase"}


def hex_of(name: str, digits: int) -> str:
    """Up to 64 hexadecimal digits that depend only on `name`, for a key or an id of a fixed format."""
    return hashlib.sha256(name.encode()).hexdigest()[:digits]


def uuid_of(name: str) -> str:
    return str(uuid.UUID(hex_of(name, 32), version=4))


def fetch_by_client_id(exchange: Any, symbol: str, client_id: str) -> Any:
    return exchange.fetch_order(None, symbol, {"clientOrderId": client_id})


def listed_by(method: str, param: str) -> Callable[[Any, str, str], Any]:
    """Finds an order by giving its client id as `param` to one of ccxt's methods that list orders."""

    def find(exchange: Any, symbol: str, client_id: str) -> Any:
        [order] = getattr(exchange, method)(symbol, params={param: client_id})
        return order

    return find


@dataclass(frozen=True)
class Load:
    """A case of bench/venues.py: workloads that draw on different limits, and so can run at once."""

    # Each workload, and the simulator's name for the limit that it should fill. The workloads are "book",
    # "ticker", "balance", "positions", "open orders" and "orders". `{account}` is the bots' account.
    limits: Mapping[str, str]
    # The calls that each bot keeps outstanding for each workload.
    loops: int = 4
    # The row's first, if none is given.
    symbol: str = ""
    # The size of each order.
    amount: float = 0.01
    # The longest period among those limits.
    window_seconds: int = 10
    # Where the venue does not state its windows' shape, the case runs once for each of these.
    shapes: Sequence[str] = ("",)
    # More flags for `tidegate sim`.
    flags: Sequence[str] = ()
    least_share: float = 0.9
    uses_pybit: bool = False
    # Where reads keep to the bot's own pace, a hooked bot fills the pool only with its own limiter off.
    turns_limiter_off: bool = False
    # It shows what default settings give under the hook, and has no target for its share.
    shows_own_pace: bool = False
    # Whether it makes so many calls that other venues' cases must not share the CPU with it.
    needs_the_cpu: bool = False


@dataclass(frozen=True, kw_only=True)
class Row:
    venue: str
    # The hosts of ccxt's REST URLs. Where venues share a host, add the start of the path: "a.com/futures".
    hosts: Sequence[str]
    # The hosts of ccxt.pro's URLs, each with what a gateway needs before the venue's own path.
    stream_hosts: Mapping[str, str] = field(default_factory=dict)
    # Other venues that its client calls: those with simulators of their own, and those that its own plays.
    also_calls: Sequence[str] = ()
    also_simulates: Sequence[str] = ()
    # The simulator's tier, where the lowest would make a test wait for many seconds.
    tier: str | None = None
    # Whether only its essential tests run, unless pytest is given `--all-venues` or `--venue`.
    is_sampled: bool = True
    # No test runs on a market that lacks what the test needs.
    lacks: Collection[Feature] = ()
    # Fields that have other values for a symbol, a bot, or a pair of a symbol and a bot.
    differences: Mapping[str | tuple[str, str], Mapping[str, Any]] = field(default_factory=dict)

    # The client.

    ccxt_id: str
    # The first is used where one is enough. An amount of 1 must be one ETH, which costs about 3,000.
    symbols: Sequence[str]
    # The one on which a bot is compared with and without Tidegate, if that is not the first.
    exit_symbol: str | None = None
    # Each bot has an account of its own. At some venues its name chooses the kind of account.
    bots: Sequence[str] = ("bot",)
    # From a bot's name: ccxt's settings for signing, and the simulator's name for that account.
    credentials: Callable[[str], dict[str, str]] = api_key
    account: Callable[[str], str] = str
    # Settings that replace good ones: for an account that does not exist, and for a wrong signature.
    dead_key: Mapping[str, str] = field(default_factory=lambda: {"apiKey": "dead-key"})
    wrong_secret: Mapping[str, str] = field(default_factory=lambda: {"secret": "d3Jvbmc="})
    # Whether a client with no keys cannot read the markets.
    reads_need_keys: bool = False
    # ccxt's settings that every client needs, such as {"options": {"operatorId": 1}}.
    config: Mapping[str, Any] = field(default_factory=dict)
    # Changes each new client that a test makes.
    prepare: Callable[[Any], None] = lambda exchange: None
    # ccxt's options that save loading what a test does not use.
    quick_options: Mapping[str, Any] = field(default_factory=dict)
    # ccxt's options that only ccxt.pro needs.
    stream_options: Mapping[str, Any] = field(default_factory=dict)
    # Keys of ccxt's `urls["api"]` that are no part of this venue, and that a recipe leaves alone.
    other_urls: Collection[str] = ()

    # Its orders.

    # Turns a short name into a client id of the format that the venue demands.
    client_id: Callable[[str], str] = str
    # The param in which `create_order` takes a client id.
    client_id_param: str = "clientOrderId"
    # Matches a client id that ccxt or the simulator makes up for an order that the bot gave none.
    made_up_id: str = "sim-.*"
    # The price for a market order of each side that ccxt will not send without one.
    market_prices: Mapping[str, int] = field(default_factory=dict)
    # The param of `create_order` that makes a stop-loss.
    stop_param: str = "stopLossPrice"
    # The params that make ccxt cancel a stop, further ones that make it list stops, and their status there.
    stop_params: Mapping[str, Any] = field(default_factory=lambda: {"trigger": True})
    stop_list_params: Mapping[str, Any] = field(default_factory=dict)
    open_stop_status: str = "open"
    # The param of `edit_order` for the new order's client id, where an edit replaces the order.
    replacement_id_param: str | None = None
    fetch_order_params: Mapping[str, Any] = field(default_factory=dict)
    find_by_client_id: Callable[[Any, str, str], Any] = fetch_by_client_id
    # Whether ccxt has classes such as `InsufficientFunds` for the venue's error codes.
    has_error_classes: bool = True
    # The class that ccxt raises when a gateway refuses a call as invalid.
    invalid_call_error: str = "BadRequest"
    # Whether it has one for the code of a refusal for rate.
    has_rate_limit_class: bool = True
    # How long the venue accepts one of ccxt's signed orders. Where that has no end, 30 s.
    signature_seconds: int = 30
    # The state of an order that the venue has refused for being past its deadline.
    expired_state: str = "not_placed"

    # Its requests. Each pattern is matched at the start of "METHOD PATH BODY", which has no query.

    places: str
    places_batch: str = r"POST \S*(?i:batch)"
    cancels: str = r"DELETE |\S+ \S*(?i:cancel)"
    reads: str = "GET "
    # The fields of a fault that select a placement, and those that select a look-up.
    placement: Fault = field(default_factory=lambda: {"method": "POST"})
    look_up: Fault = field(default_factory=lambda: {"method": "GET"})
    # A signed read that needs no markets, as ccxt names it, and its params.
    balance: str
    balance_params: Mapping[str, Any] = field(default_factory=dict)
    # A ccxt method that takes a symbol and is soon refused, where orders and balances would not be.
    tightest_read: str | None = None
    # The name in the venue's file of the route that `fetch_ohlcv` calls.
    candle_route: str = ""
    # For an implicit method whose route depends on its params: the params of each call that ccxt makes.
    endpoint_params: Mapping[str, Sequence[Mapping[str, Any] | list[Any]]] = field(default_factory=dict)
    # Matches "METHOD PATH" of the endpoints that ccxt's class inherits, and that this venue does not have.
    foreign_endpoints: str | None = None
    # The share of the remaining endpoints that the venue's file must list.
    least_listed_share: float = 0.95

    # Its replies.

    # The fewest levels, of 5 or more, that `fetch_order_book` can be asked for.
    book_depth: int = 5
    # A price that `fetch_tickers` gives.
    ticker_price: str = "bid"
    # Is found in the reply to the call that `tidegate setup curl` prints.
    time_reply: str = r'(?i)(time|ts)":"?\d{4}'
    # The reply when the venue itself times out. ccxt takes several of these for sure failures.
    timeout: tuple[int, str] = (504, "Gateway Timeout")
    # The reply that refuses `balance` for its rate, and the pools that are then paused.
    breach: Fault
    paused: Sequence[str]
    invalid_key: Fault
    # Errors that say nothing of the routes that an exit uses, for the steps "candles" and "entry".
    uncertain_codes: Mapping[str, Fault] = field(default_factory=dict)

    loads: Sequence[Load] = (Load({"book": FULLEST}), Load({"orders": FULLEST}))

    def __post_init__(self) -> None:
        if unknown := set(self.lacks) - set(get_args(Feature)):
            raise ValueError(f"{self.venue} lacks {unknown}, which are not in `Feature`")

    def has(self, *features: Feature) -> bool:
        if unknown := set(features) - set(get_args(Feature)):
            raise ValueError(f"{unknown} are not in `Feature`")
        return all(each not in self.lacks and self.has(*_NEEDS.get(each, ())) for each in features)

    def at(self, symbol: str | None = None, bot: str = "bot") -> Row:
        """The row with its `differences` for this market. What a market lacks adds to what the venue does."""
        row, symbol = self, symbol or self.symbols[0]
        for key in symbol, bot, (symbol, bot):
            changes = dict(self.differences.get(key, {}))
            row = replace(row, **changes | {"lacks": {*row.lacks, *changes.get("lacks", ())}})
        return row

    @property
    def venues(self) -> tuple[str, ...]:
        """Every venue that its client calls."""
        return (self.venue, *self.also_simulates, *self.also_calls)

    @property
    def tier_flags(self) -> list[str]:
        return ["--tier", self.tier] if self.tier else []

    def settings(self, bot: str | None, config: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """ccxt's settings for this bot, or with None for a client with no keys. `config` overrides them."""
        options = {**self.config.get("options", {}), **(config or {}).get("options", {})}
        return {**(self.credentials(bot) if bot else {}), **self.config, **(config or {}), "options": options}

    def market_price(self, side: str) -> int | None:
        return self.market_prices.get(side)

    @property
    def stop_type(self) -> str:
        return "market" if self.has("market_stops") else "limit"

    def stop_price(self, trigger: int) -> int | None:
        """The price for a stop of `stop_type` that sells at the market, or by a limit far below it."""
        if not self.has("market_stops"):
            return trigger * 9 // 10
        return trigger if "sell" in self.market_prices else None

    def read_balance(self, exchange: Any) -> Any:
        return getattr(exchange, self.balance)(dict(self.balance_params))

    def is_made_up(self, client_id: str) -> bool:
        return re.fullmatch(self.made_up_id, client_id) is not None
