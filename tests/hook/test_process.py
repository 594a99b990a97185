"""Forks, Ctrl-C and exit, each in a process of its own."""

import signal
import subprocess
import sys

from harness import TIMEOUT_SECONDS

from tidegate import Limiter, Pool

from .support import eventually, one_an_hour, python, script

PRELUDE = """
        import multiprocessing, os, sys, threading, time, tidegate
        limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(100_000, 3600)})
        def spend(count):
            for _ in range(count):
                with limiter.acquire("call") as permit:
                    permit.finish()
"""


def usage() -> tuple[float, float]:
    [pool] = Limiter("api", pools={"calls": Pool(100_000, 3600)}).snapshot().pools
    return pool.used, pool.held


def test_a_child_keeps_the_store_after_its_parent_has_closed_it() -> None:
    # The store is looked at only afterwards: a third process that had it open would hide a lost lock.
    python(f"""{PRELUDE}
        spend(3)
        limiter.flush()
        (parent_gone, parent_alive), (child_ready, tell_parent) = os.pipe(), os.pipe()
        if os.fork():
            os.read(child_ready, 1)
            del limiter
            sys.exit()
        os.close(parent_alive)
        spend(1)
        os.write(tell_parent, b".")
        os.read(parent_gone, 1)
        spend(5)
        limiter.flush()
        os._exit(0)
    """)
    assert usage() == (9, 0)


def test_a_child_leaves_its_parents_permit_alone() -> None:
    python(f"""{PRELUDE}
        with limiter.acquire("call") as permit:
            if not os.fork():
                sys.exit()
            assert os.wait()[1] == 0
            permit.not_sent()
    """)
    assert usage() == (0, 0)


def test_workers_forked_while_threads_are_busy_count_every_call() -> None:
    # An exit waits only 250 ms for a locked store, so the workers make their last calls one at a time.
    python(f"""{PRELUDE}
        import logging; logging.disable()
        def write_back():
            while any(notice.kind == "store_unreachable" for notice in limiter.snapshot().notices):
                time.sleep(0.01)
        def work(turn):
            spend(9)
            write_back()
            rested.wait()
            assert turn.wait(50)
            spend(1)
        forking = multiprocessing.get_context("fork")
        rested, turns = forking.Barrier(11, timeout=50), [forking.Event() for _ in range(10)]
        threads = [threading.Thread(target=spend, args=(300,)) for _ in range(3)]
        workers = [forking.Process(target=work, args=(turn,)) for turn in turns]
        for each in threads + workers:
            each.start()
        rested.wait()
        for thread in threads:
            thread.join()
        write_back()
        for worker, turn in zip(workers, turns):
            turn.set()
            worker.join()
        assert [worker.exitcode for worker in workers] == [0] * 10
    """)
    assert usage() == (1000, 0)


def test_exit_flushes_and_is_quiet_with_waiters_left(store: str) -> None:
    python("""
        import asyncio, threading, tidegate
        limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(1, 3600)}, max_wait=1e6)
        permit = limiter.try_acquire("call")
        async def wait():
            await limiter.acquire("call")
        threading.Thread(target=limiter.acquire("call").wait, daemon=True).start()
        threading.Thread(target=asyncio.run, args=(wait(),), daemon=True).start()
        limiter.monitor(lambda _: None, 0.001)
        while limiter.snapshot().waiting < 2:
            pass
        permit.finish()
    """)
    [pool] = one_an_hour(store).snapshot().pools
    assert (pool.used, pool.held) == (1, 0)


def test_ctrl_c_ends_a_wait_and_gives_up_its_place(store: str) -> None:
    limiter = one_an_hour(store)
    limiter.try_acquire("call").finish()
    bot = script("""
        import signal, tidegate
        signal.signal(signal.SIGINT, signal.default_int_handler)
        limiter = tidegate.Limiter("api", pools={"calls": tidegate.Pool(1, 3600)}, max_wait=7200)
        try:
            limiter.acquire("call").wait()
        except KeyboardInterrupt:
            print("waiting:", limiter.snapshot().waiting)
    """)
    with subprocess.Popen([sys.executable, bot], stdout=subprocess.PIPE, text=True) as child:
        try:
            eventually(lambda: limiter.snapshot().waiting == 1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=TIMEOUT_SECONDS)[0] == "waiting: 0\n"
        finally:
            child.kill()


def test_a_fork_that_runs_none_of_pythons_hooks_is_noticed_too() -> None:
    python("""
        import ctypes, os, tidegate
        limiter = tidegate.Limiter("api", "memory", pools={"calls": tidegate.Pool(1, 3600)})
        limiter.try_acquire("read").finish()
        if child := ctypes.PyDLL(None).fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            limiter.try_acquire("read").finish()
            os._exit(0)
    """)
