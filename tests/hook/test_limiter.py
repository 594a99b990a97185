"""`tidegate.Limiter`, with no ccxt."""

import asyncio
import math
import pickle
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

import tidegate
from tidegate import Config, Limiter, ManualClock, Pool, Route, Store

from .support import eventually, one_an_hour

DEPTH = ("GET", "/api/v3/depth?symbol=BTCUSDT&limit=500")


def usage(limiter: Limiter, name: str) -> tuple[float, float]:
    pool = limiter.snapshot().pool(name)
    assert pool is not None
    return pool.used, pool.held


def test_a_cost_is_held_and_then_settled_refunded_or_kept() -> None:
    limiter = Limiter("binance", store="memory", clock=ManualClock())
    with limiter.acquire(*DEPTH) as permit:
        assert usage(limiter, "weight") == (0, 25)
        outcome = permit.finish(200, {"X-MBX-USED-WEIGHT-1M": "25"}, b"{}")
    assert (outcome.verdict, outcome.retry_after, outcome.items) == ("ok", None, [])
    with limiter.acquire(*DEPTH) as permit:
        permit.not_sent()
    assert usage(limiter, "weight") == (25, 0)
    with limiter.acquire(*DEPTH):
        pass
    assert usage(limiter, "weight") == (25, 25)


def test_a_ban_is_shared_logged_and_can_be_lifted(caplog: pytest.LogCaptureFixture) -> None:
    store = Store("memory")
    limiter, other = Limiter("binance", store), Limiter("binance", store)
    with limiter.acquire(*DEPTH) as permit:
        assert permit.finish(418, {"Retry-After": "600"}, "{}").verdict == "banned"
    assert "counts as banned for 10m" in caplog.text
    with pytest.raises(tidegate.Error) as refused:
        other.acquire(*DEPTH).wait()
    error = pickle.loads(pickle.dumps(refused.value))
    assert error.kind == "banned" and error.retry_after > 300
    assert [ban.strikes for ban in other.snapshot().bans] == [1]
    assert other.resume() == 1
    other.try_acquire(*DEPTH).not_sent()


def test_named_routes_follow_parameters_overrides_and_the_clock() -> None:
    clock = ManualClock()
    routes = {"book": Route("market", {"points": ["depth <= 10 => 1", "4"]})}
    limiter = Limiter("api", "memory", pools={"points": Pool(10, 60)}, routes=routes, clock=clock)
    limiter.try_acquire("book", params={"depth": 5}).finish()
    limiter.try_acquire("book", params={"depth": 50}).finish()
    limiter.try_acquire("book", cost={"points": 2}).finish(cost={"points": 5})
    assert usage(limiter, "points") == (10, 0)
    with pytest.raises(tidegate.Error) as refused:
        limiter.try_acquire("book")
    assert (refused.value.kind, refused.value.pool) == ("budget", "points")
    clock.advance(refused.value.retry_after or 0)
    assert limiter.wait_time("book", timeout=math.inf) == 0


def test_a_quota_is_refilled_by_a_report_alone() -> None:
    limiter = Limiter("api", "memory", pools={"calls": Pool(1, shape="quota")})
    limiter.try_acquire("call").finish()
    assert limiter.wait_time("call") is None
    limiter.report(remaining={"calls": 1})
    assert limiter.wait_time("call") == 0


def test_a_config_and_later_definitions_change_a_venue() -> None:
    limiter = Limiter("binance", "memory", config=Config.parse("[venues.binance.pools.weight]\nlimit = 5000"))
    limiter.define_pool("mine", Pool(3, 1, shape="bucket", per_account=True))
    limiter.define_route("sweep", Route("account", {"mine": 2}))
    limiter.try_acquire("sweep", account="main").finish()
    limits = {pool.name: (pool.limit, pool.period) for pool in limiter.snapshot().pools}
    assert (limits["weight"], limits["mine"]) == ((5000, 60), (3, 1))
    with pytest.raises(ValueError, match="defined already"):
        limiter.define_pool("mine", Pool(4, 1))


def test_a_cancelled_task_costs_nothing_and_the_next_takes_its_place() -> None:
    async def scenario() -> None:
        clock = ManualClock()
        limiter = one_an_hour(clock=clock)
        (await limiter.acquire("call")).finish()
        first, second = (asyncio.ensure_future(limiter.acquire("call", timeout=math.inf)) for _ in range(2))
        while limiter.snapshot().waiting < 2:
            await asyncio.sleep(0)
        # The first is admitted, and cancelled before it has heard.
        clock.advance(3600)
        first.cancel()
        (await second).finish()
        await limiter.flush_async()
        assert usage(limiter, "calls") == (1, 0)

    asyncio.run(asyncio.wait_for(scenario(), 30))


def test_threads_and_event_loops_share_one_budget(store: str) -> None:
    limiter = Limiter("api", store, pools={"calls": Pool(100, 3600)}, max_wait=0)

    def on_thread() -> bool:
        try:
            with limiter.acquire("call") as permit:
                return permit.finish().verdict == "ok"
        except tidegate.Error:
            return False

    async def in_task() -> None:
        async with limiter.acquire("call") as permit:
            permit.finish()

    async def on_loop() -> int:
        return (await asyncio.gather(*(in_task() for _ in range(30)), return_exceptions=True)).count(None)

    with ThreadPoolExecutor(8) as pool:
        loops = [pool.submit(asyncio.run, on_loop()) for _ in range(3)]
        threads = [pool.submit(on_thread) for _ in range(60)]
    assert sum(work.result() for work in [*loops, *threads]) == 100


def test_a_waiting_thread_lets_others_run() -> None:
    clock = ManualClock()
    limiter = one_an_hour(clock=clock)
    limiter.try_acquire("call").finish()
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(limiter.acquire("call").wait)
        eventually(lambda: limiter.snapshot().waiting == 1)
        clock.advance(3600)
        assert waiter.result().finish().verdict == "ok"


def test_metrics_go_on_after_the_callback_fails(caplog: pytest.LogCaptureFixture) -> None:
    seen: queue.Queue[str] = queue.Queue()

    def callback(snapshot: tidegate.Snapshot) -> None:
        seen.put(snapshot.name)
        raise RuntimeError

    with one_an_hour().monitor(callback, interval=0.01):
        assert [seen.get(timeout=30) for _ in range(2)] == ["api", "api"]
    assert "callback failed" in caplog.text


def finish_twice(limiter: Limiter) -> None:
    permit = limiter.try_acquire(*DEPTH)
    permit.finish()
    permit.finish()


@pytest.mark.parametrize(
    ("mistake", "kind", "cause"),
    [
        (lambda _: Limiter("binanse"), ValueError, "did you mean `binance`"),
        (lambda _: Limiter("binance", store="postgres://"), ValueError, "a store is"),
        (lambda _: Limiter("binance", store=7), TypeError, "store must be"),
        (lambda _: Limiter("binance", target=2), ValueError, "target"),
        (lambda _: Limiter("binance", max_waiters=-1), ValueError, "max_waiters"),
        (lambda _: Limiter("api", pools={"calls": Pool(math.nan, 1)}), ValueError, "limit"),
        (lambda _: Limiter("api", pools={"calls": Pool(1, 0)}), ValueError, "period"),
        (lambda _: Pool(1), ValueError, "needs a period"),
        (lambda _: ManualClock().advance(-1), ValueError, "zero or more"),
        (lambda limiter: limiter.acquire(None), TypeError, "route must be"),
        (lambda limiter: limiter.acquire(*DEPTH, priority="ordr"), ValueError, "did you mean `order`"),
        (lambda limiter: limiter.acquire(*DEPTH, timeout=math.nan), ValueError, "timeout"),
        (lambda limiter: limiter.acquire(*DEPTH, cost={"weight": -1}), ValueError, "zero or more"),
        (lambda limiter: limiter.acquire(*DEPTH, cost=5), TypeError, "cost must be a mapping"),
        (lambda limiter: limiter.acquire(*DEPTH, body={}), TypeError, "body must be"),
        (lambda limiter: limiter.try_acquire(*DEPTH).finish(70_000), ValueError, "no HTTP status"),
        (lambda limiter: limiter.try_acquire(*DEPTH).finish(used={"wait": 1}), ValueError, "wait"),
        (lambda limiter: limiter.monitor(print, 0), ValueError, "interval"),
        (finish_twice, ValueError, "ended already"),
    ],
)
def test_a_wrong_argument_names_its_cause(
    mistake: Callable[[Limiter], object], kind: type[Exception], cause: str
) -> None:
    with pytest.raises(kind, match=cause):
        mistake(Limiter("binance", "memory"))
