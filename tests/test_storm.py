"""A slice of the storm on real sockets."""

import storm

# On SQLite, a machine that is busy for long enough is an outage of the store.
OKX_ON_REDIS = 13


def test_three_doors_on_one_store_keep_every_promise_through_kills_and_an_outage() -> None:
    found = storm.run(OKX_ON_REDIS, longest_gap=0.3)
    assert (found.venue, found.store, found.breaches) == ("okx", "Redis", [])
