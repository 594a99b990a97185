"""The ways in which a ccxt bot can pace itself. Each is given Binance's whole budget."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Any

WEIGHT_PER_MINUTE = 6_000


def ccxt_default(exchange: Any, bot: str, store: str | None) -> None:
    """ccxt's leaky bucket is on already."""


def ccxt_rolling_window(exchange: Any, bot: str, store: str | None) -> None:
    exchange.rateLimiterAlgorithm, exchange.tokenBucket = "rollingWindow", None
    exchange.init_rest_rate_limiter()


def token_bucket(exchange: Any, bot: str, store: str | None) -> None:
    """aiolimiter, with a burst of a second's budget. Every call waits out any `Retry-After`."""
    from aiolimiter import AsyncLimiter

    bucket, resume_at = AsyncLimiter(WEIGHT_PER_MINUTE / 60, 1), 0.0
    on_rest_response = exchange.on_rest_response

    async def throttle(cost: float) -> None:
        # ccxt's costs are in steps of its `rateLimit`, which is so many milliseconds of the budget.
        weight = cost * exchange.rateLimit * WEIGHT_PER_MINUTE / 60_000
        await bucket.acquire(min(weight, bucket.max_rate))
        while (wait := resume_at - time.monotonic()) > 0:
            await asyncio.sleep(wait)
            await bucket.acquire(min(weight, bucket.max_rate))

    def obey(status: int, reason: str, url: str, method: str, headers: Any, *rest: Any) -> Any:
        nonlocal resume_at
        for name, value in headers.items():
            if name.lower() == "retry-after":
                resume_at = max(resume_at, time.monotonic() + float(value))
        return on_rest_response(status, reason, url, method, headers, *rest)

    exchange.throttle, exchange.on_rest_response = throttle, obey


def hook(exchange: Any, bot: str, store: str | None) -> None:
    import tidegate

    tidegate.attach(exchange, store=store, bot=bot)


LIMITERS: dict[str, Callable[[Any, str, str | None], None]] = {
    "ccxt": ccxt_default,
    "ccxt, rolling window": ccxt_rolling_window,
    "token bucket": token_bucket,
    "Tidegate": hook,
}
