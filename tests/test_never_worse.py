"""A bot gets out of its position with Tidegate whenever it does without it.

This is a sample of what bench/never_worse.py runs. The benchmark holds Tidegate to one second.
"""

import pytest
from comparison import Trial, compare
from venue_table import ROWS

# Enough for a busy machine, and less than a ban, an open breaker or a lost call's hold would add.
GENEROUS_SECONDS = 10
SAMPLE = [
    Trial("kraken", "invalid-key", asynchronous=False),
    Trial("binance-coinm", "lost-plain-close", asynchronous=False),
    Trial("binance-usdm", "most-calls-fail", asynchronous=True),
    Trial("okx", "outage", asynchronous=False),
    Trial("bybit", "cdn-403", asynchronous=False),
    Trial("bitget", "bare-429", asynchronous=True),
    Trial("bybit", "uncertain-codes", asynchronous=True),
    Trial("binance", "lost-requests", asynchronous=False),
    Trial("okx", "lost-replies", asynchronous=True),
    Trial("binance-usdm", "dead-proxy", asynchronous=False),
    Trial("bybit", "frozen-neighbour", asynchronous=True),
    Trial("binance-us", "damaged-store", asynchronous=False),
]
UNDER_RUN = [
    Trial("binance", "lost-replies", asynchronous=False, library="python-binance"),
    Trial("binance-usdm", "outage", asynchronous=True, library="python-binance"),
    Trial("binance", "killed-companion", asynchronous=True, library="python-binance"),
    Trial("bybit", "most-calls-fail", asynchronous=False, library="pybit"),
    Trial("bybit", "killed-supervisor", asynchronous=False, library="pybit"),
    Trial("bybit", "suspended-sharing", asynchronous=False, library="pybit"),
]


@pytest.mark.parametrize(("trials", "arms"), [(SAMPLE, 2), (UNDER_RUN, 1)], ids=["ccxt", "other-libraries"])
def test_no_cancel_or_exit_fails_or_hangs_that_passes_without_tidegate(
    trials: list[Trial], arms: int
) -> None:
    verdicts = list(compare(trials, at_once=15))
    assert len(verdicts) == arms * len(trials)
    complaints = [complaint for verdict in verdicts for complaint in verdict.complaints(GENEROUS_SECONDS)]
    assert not complaints, "\n".join(complaints)


@pytest.mark.parametrize("venue", [venue for venue, row in ROWS.items() if row.is_sampled])
def test_a_bot_on_a_sampled_venue_gets_out_as_it_does_without_tidegate(venue: str) -> None:
    trials = [Trial(venue, "lost-replies", asynchronous=False), Trial(venue, "outage", asynchronous=True)]
    verdicts = list(compare(trials, at_once=6))
    assert verdicts
    assert [complaint for verdict in verdicts for complaint in verdict.complaints(GENEROUS_SECONDS)] == []
