from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, final

from typing_extensions import Unpack

from ._types import CallDetails, Priority, ReplyDetails, Verdict

VERSION: str

@final
class Config:
    """The contents of a `tidegate.toml`, or of one venue's file. `Config()` changes nothing."""

    @staticmethod
    def load(path: str | PathLike[str]) -> Config: ...
    @staticmethod
    def parse(text: str) -> Config: ...
    @staticmethod
    def discover() -> Config: ...

@final
class Pool:
    """A budget of `limit` in each `period` of seconds."""

    def __new__(
        cls,
        limit: float,
        period: float | None = None,
        *,
        shape: Literal["sliding", "fixed", "bucket", "quota"] = "sliding",
        refill: float | None = None,
        per_account: bool = False,
        per_endpoint: bool = False,
        per_field: Sequence[str] = (),
        floor: float | None = None,
        used_header: str | None = None,
        remaining_header: str | None = None,
        cooldown: float | None = None,
        adaptive: tuple[float, float, float] | None = None,
        generic_headers: bool = False,
    ) -> Pool: ...

@final
class Route:
    """What calls to one path or name cost. With no `cost`, they cost 1 in every pool."""

    def __new__(
        cls,
        priority: Priority,
        cost: Mapping[str, float | Sequence[str]] | None = None,
        *,
        mutating: bool | None = None,
        on_success: Mapping[str, float | Sequence[str]] | None = None,
        group: str | None = None,
    ) -> Route: ...

@final
class ManualClock:
    """A clock that moves only when told to, for tests that must not sleep."""

    def now(self) -> float: ...
    def set_wall_clock(self, timestamp: float) -> None: ...
    def advance(self, seconds: float) -> None: ...
    def next_wake(self) -> float | None: ...

@final
class Breaker:
    """Stops calls to a service that is down, and finds out with a few paced probes when it is back."""

    def __new__(
        cls,
        *,
        failures: int | None = None,
        successes: int | None = None,
        probes: int | None = None,
        probe_interval: float | None = None,
        open_for: float | None = None,
        longest: float | None = None,
        clock: ManualClock | None = None,
    ) -> Breaker: ...
    def try_acquire(self) -> Attempt: ...
    @property
    def state(self) -> Literal["closed", "open", "half_open"]: ...

@final
class Attempt:
    """One call through a `Breaker`."""

    def success(self) -> None: ...
    def failure(self) -> None: ...
    def __enter__(self) -> Attempt: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

@final
class Backoff:
    """Waits of `first` seconds, twice that, and so on up to `longest`."""

    def __new__(cls, first: float, longest: float, *, jitter: bool = True) -> Backoff: ...
    def delay(self, failures: int, key: str) -> float: ...

@final
class Outcome:
    """What a reply meant."""

    @property
    def verdict(self) -> Verdict: ...
    @property
    def retry_after(self) -> float | None: ...
    @property
    def items(self) -> list[Verdict]: ...

@final
class Call:
    def __new__(
        cls, route: str | None = None, target: str | None = None, **details: Unpack[CallDetails]
    ) -> Call: ...

@final
class Reply:
    def __new__(
        cls,
        status: int | None = None,
        headers: Mapping[str, object] | None = None,
        body: str | bytes | None = None,
        **details: Unpack[ReplyDetails],
    ) -> Reply: ...

@final
class Store:
    def __new__(cls, url: str | None, config: Config) -> Store: ...
    def url_on_disk(self) -> str | None: ...

@final
class Limiter:
    def __new__(
        cls,
        venue: str,
        store: Store,
        config: Config,
        pools: Sequence[tuple[str, Pool]],
        routes: Sequence[tuple[str, Route]],
        *,
        upstream: str | None,
        ip: str | None,
        target: float | None,
        bot: str | None,
        max_wait: float | None,
        max_waiters: int | None,
        clock: ManualClock | None,
    ) -> Limiter: ...
    def acquire(self, call: Call) -> Pending: ...
    def try_acquire(self, call: Call) -> Permit: ...
    def wait_time(self, call: Call) -> float | None: ...
    def report(self, call: Call, reply: Reply) -> Outcome: ...
    def snapshot_json(self) -> str: ...
    def resume(self) -> int: ...
    def flush(self) -> None: ...
    def flushing(self) -> Pending: ...
    def define_pool(self, name: str, pool: Pool) -> None: ...
    def define_route(self, name: str, route: Route) -> None: ...
    def ledger(self) -> str: ...
    def read_lane(self, call: Call) -> tuple[Priority, list[int]] | None: ...
    def refusal_body(self, message: str) -> str: ...

@final
class Permit:
    def finish(self, reply: Reply) -> Outcome: ...
    def not_sent(self) -> None: ...
    def unreachable(self) -> None: ...
    def lost(self) -> None: ...
    def close(self) -> None: ...

@final
class Pending:
    def poll_or_ring(self, bell: Bell, ticket: int) -> tuple[bool, Permit | None]: ...
    def block(self) -> Permit | None: ...
    def cancel(self) -> None: ...

@final
class Bell:
    def fileno(self) -> int: ...
    def answer(self) -> list[int]: ...

@final
class Venues:
    def __new__(cls, config: Config) -> Venues: ...
    def at(self, origin: str, method: str, path: str) -> str | None: ...
    def has_name(self, name: str) -> bool: ...

def checked_bot(name: str) -> str: ...
def checked_seconds(name: str, seconds: float) -> float: ...
def take_warnings() -> list[str]: ...
def before_fork() -> None: ...
def after_fork() -> None: ...
def run_program(arguments: Sequence[str]) -> int: ...
