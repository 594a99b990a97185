"""Every try is counted, whoever makes it, and a caller's own error is no outage."""

import asyncio
import pickle
import urllib.request

import aiohttp
import ccxt
import harness
import pytest
import requests
from faults import FaultyNetwork
from requests.adapters import HTTPAdapter
from urllib3 import Retry

import tidegate

from .support import SPOT_ONLY, admitted, view

TIME = ("GET", "/api/v3/time")


def retrying(url, *, plain=False, **rules):
    exchange = harness.client("binance", {"binance": url}, config=SPOT_ONLY)
    exchange = exchange if plain else tidegate.attach(exchange)
    exchange.session.mount("http://", HTTPAdapter(max_retries=Retry(3, status_forcelist=[418, 502], **rules)))
    return exchange


def outcome(call, *args):
    try:
        return type(call(*args))
    except ccxt.BaseError as error:
        return type(error)


@pytest.mark.parametrize("raise_on_status", [True, False])
@pytest.mark.parametrize(("answer", "times"), [((502, ""), 2), ((502, ""), 4), (None, 2), (None, 4)])
def test_each_try_of_a_mounted_urllib3_retry_has_a_permit(spot, answer, times, raise_on_status):
    def ask(plain):
        with FaultyNetwork(spot.url) as network:
            network.add(applies=lambda _: True, answer=answer, times=times)
            ending = outcome(
                retrying(network.url, plain=plain, raise_on_status=raise_on_status).publicGetTime
            )
        return ending, len(network.calls), admitted(view(network.url))

    ending, sends, _ = ask(plain=True)
    assert ask(plain=False) == (ending, sends, sends)


def test_urllib3_does_not_retry_into_a_ban(spot):
    spot.ban(600)
    with pytest.raises(ccxt.DDoSProtection, match="Tidegate did not send"):
        retrying(spot.url, respect_retry_after_header=False).publicGetTime()
    assert spot.stats()["sent_into_ban"] == 1


@pytest.mark.parametrize(("rules", "sends"), [({}, 1), ({"allowed_methods": None}, 2)])
def test_an_order_is_sent_again_only_if_urllib3_would_have_and_is_found_either_way(spot, rules, sends):
    with FaultyNetwork(spot.url) as network:
        network.add(answer=(502, ""))
        order = retrying(network.url, **rules).create_order("ETH/USDT", "limit", "buy", 0.01, 1000)
    assert (order["status"], len(network.placed)) == ("open", sends)
    assert admitted(view(network.url)) == len(network.calls)


def test_a_session_whose_retries_are_counted_can_still_be_pickled(spot):
    exchange = retrying(spot.url)
    exchange.publicGetTime()
    retry = pickle.loads(pickle.dumps(exchange.session)).get_adapter(spot.url).max_retries
    assert (type(retry), retry.total) == (Retry, 3)


def quick_retry(limiter, attempts=8):
    guard = tidegate.Guard(max_attempts=attempts, backoff=tidegate.Backoff(0.001, 0.001))
    return tidegate.Retry(limiter, guard)


@pytest.mark.parametrize("send", [lambda: {}["price"], lambda: open("missing"), lambda: "no reply"])  # noqa: SIM115
def test_a_callers_own_error_opens_no_breaker(spot, send):
    limiter = view(spot.url)
    with pytest.raises(tidegate.GaveUp) as gave_up:
        quick_retry(limiter).call(send, *TIME)
    assert isinstance(gave_up.value.__cause__, KeyError | OSError | TypeError)
    assert (admitted(limiter), limiter.snapshot().breakers) == (8, ())
    limiter.try_acquire(*TIME).finish()


def by_requests(url):
    requests.get(url).raise_for_status()


async def by_aiohttp(url, *, raises=False, reads=True):
    async with aiohttp.ClientSession(raise_for_status=raises) as session, session.get(url) as reply:
        if reads:
            await reply.read()
        return reply


@pytest.mark.parametrize(
    "get",
    [
        by_requests,
        urllib.request.urlopen,
        by_aiohttp,
        lambda url: by_aiohttp(url, raises=True),
        lambda url: by_aiohttp(url, reads=False),
    ],
)
def test_a_ban_is_learned_however_the_client_hands_it_over(spot, get):
    spot.ban(600)
    limiter = view(spot.url)
    with pytest.raises(tidegate.GaveUp):
        asyncio.run(quick_retry(limiter).call_async(lambda: get(spot.url + TIME[1]), *TIME))
    assert (len(limiter.snapshot().bans), spot.stats()["sent_into_ban"]) == (1, 1)


def test_an_aiohttp_response_is_a_reply_once_it_has_been_read(spot):
    retry, url = quick_retry(view(spot.url), attempts=1), spot.url + TIME[1]
    assert asyncio.run(retry.call_async(lambda: by_aiohttp(url), *TIME)).status == 200
    with pytest.raises(tidegate.GaveUp) as gave_up:
        asyncio.run(retry.call_async(lambda: by_aiohttp(url, reads=False), *TIME))
    assert "must read its response" in str(gave_up.value.__cause__)
