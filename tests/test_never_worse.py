"""A bot gets out of its position with Tidegate whenever it does without it.

This is a sample of what bench/never_worse.py runs. The benchmark holds Tidegate to one second.
"""

from comparison import Trial, compare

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


def test_no_cancel_or_exit_fails_or_hangs_that_passes_without_tidegate():
    verdicts = list(compare(SAMPLE, at_once=15))
    assert len(verdicts) == 2 * len(SAMPLE)
    complaints = [complaint for verdict in verdicts for complaint in verdict.complaints(GENEROUS_SECONDS)]
    assert not complaints, "\n".join(complaints)
