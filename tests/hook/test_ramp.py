"""The rule for how many reads may be out, on links that are only arithmetic."""

import random
from dataclasses import dataclass

import pytest

from tidegate._ccxt.ramp import Ramp

TIMEOUT = 10


@dataclass
class Read:
    number: int
    sent: float
    out_at_send: int
    # The share of its reply that has yet to arrive.
    left: float = 1


def delays_of(count, speed):
    """Sends `count` reads as fast as a ramp allows. Gives their delays, and when the last one ended.

    `speed(read, out, now)` is the share of a reply that arrives in a second.
    """
    ramp, out, delays, now = Ramp(80), [], [], 0.0
    while len(delays) < count:
        while len(out) < ramp.limit and (number := len(delays) + len(out)) < count:
            out.append(Read(number, now, len(out) + 1))
        speeds = [speed(read, out, now) for read in out]
        ends = [read.left / rate for read, rate in zip(out, speeds, strict=True) if rate]
        step = min([*ends, out[0].sent + TIMEOUT - now])
        now += step
        for read, rate in zip(out, speeds, strict=True):
            read.left -= rate * step
        read = next((read for read in out if read.left < 1e-9), out[0])
        delays.append(round(now - read.sent, 6))
        if read.left < 1e-9:
            ramp.on_reply(read.sent, now, read.out_at_send, len(out), TIMEOUT)
        else:
            ramp.on_timeout(read.sent, now)
        out.remove(read)
    return delays, now


def shared_evenly(rate):
    return lambda _, out, __: rate / len(out)


def one_after_another(rate):
    return lambda read, out, _: rate if read is out[0] else 0


@pytest.mark.parametrize("link", [shared_evenly, one_after_another])
@pytest.mark.parametrize("rate", [1, 2, 5, 20])
def test_a_narrow_link_is_kept_full_and_no_read_times_out(link, rate):
    delays, took = delays_of(300, link(rate))
    assert max(delays) < TIMEOUT
    assert took < 1.1 * 300 / rate


@pytest.mark.parametrize(("delay", "most_round_trips"), [(0.005, 6), (0.3, 6), (3, 9), (6, 13)])
def test_a_wide_link_is_filled_however_distant(delay, most_round_trips):
    _, took = delays_of(300, lambda *_: 1 / delay)
    assert round(took / delay) <= most_round_trips


def test_a_venue_that_slows_down_for_every_call_is_filled_again():
    _, took = delays_of(600, lambda _, __, now: 20 if now < 0.2 else 0.5)
    assert took < 30


def test_a_link_that_narrows_is_emptied():
    delays, _ = delays_of(800, lambda _, out, now: 20 if now < 0.3 else 5 / len(out))
    assert TIMEOUT in delays
    assert max(delays[-150:]) < 3


def test_uneven_delays_and_lost_replies_are_not_taken_for_a_full_link():
    chance = random.Random(1)
    speeds = [0 if number % 10 == 9 else 1 / chance.uniform(0.05, 1.2) for number in range(600)]
    _, took = delays_of(600, lambda read, *_: speeds[read.number])
    assert took < 30


def test_reads_that_go_one_at_a_time_prove_nothing_about_a_crowd():
    ramp = Ramp(80)
    for second in range(100):
        ramp.on_reply(second, second + 0.01, 1, 1, TIMEOUT)
    assert ramp.limit == 8


def test_timeouts_lower_the_limit_but_never_stop_reads():
    ramp = Ramp(80)
    for _ in range(5):
        ramp.on_timeout(0, TIMEOUT)
    assert ramp.limit == 4
