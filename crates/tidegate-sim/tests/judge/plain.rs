//! Tests the made-up `Plain` API, and the seeded delays of `Network`.

use std::time::Duration;

use tidegate_sim::{Exchange, Hint, Limit, Network, Outage, Plain, is_silence};

use crate::{header, send};

const SECOND: Duration = Duration::from_secs(1);

/// Sends one call for each step, and returns the cost accepted in each window. A step is a time, a cost,
/// and the status and `X-Used` header that the reply should have.
fn play(limit: Limit, steps: &[(u64, u64, u16, i64)]) -> Vec<u64> {
    let mut api = Plain::new(limit).reporting();
    for &(ms, cost, status, used) in steps {
        let reply = send(&mut api, ms, &format!("GET /any?cost={cost}"));
        assert_eq!((reply.status().as_u16(), header(&reply, "x-used")), (status, Some(used)), "at {ms} ms");
    }
    api.stats().windows.iter().map(|window| window.used).collect()
}

#[test]
fn a_fixed_window_empties_on_the_boundary() {
    let steps = [(900, 10, 200, 10), (999, 1, 429, 10), (1000, 10, 200, 10), (3500, 1, 200, 1)];
    assert_eq!(play(Limit::Fixed { limit: 10, period: SECOND }, &steps), [10, 10, 0, 1]);
}

#[test]
fn a_sliding_window_forgets_each_call_one_period_after_it() {
    let steps =
        [(400, 6, 200, 6), (900, 4, 200, 10), (1399, 1, 429, 10), (1400, 7, 429, 4), (1400, 6, 200, 10)];
    assert_eq!(play(Limit::Sliding { limit: 10, period: SECOND }, &steps), [10, 6]);
}

#[test]
fn a_bucket_refills_evenly_and_never_overflows() {
    let steps = [(0, 5, 200, 5), (333, 1, 429, 5), (334, 1, 200, 5), (9000, 6, 429, 0), (9000, 5, 200, 5)];
    play(Limit::Bucket { capacity: 5, refill: 3, period: SECOND }, &steps);
}

#[test]
fn a_quota_never_refills() {
    assert_eq!(play(Limit::Quota { limit: 3 }, &[(0, 3, 200, 3), (999_999_999, 1, 429, 3)]), [3]);
}

#[test]
fn delays_repeat_for_a_seed_and_stay_in_range() {
    let (min, max) = (Duration::from_millis(5), Duration::from_millis(80));
    let delays = |seed| {
        let mut network = Network::new(seed, min, max).stalls(100, 2 * SECOND);
        (0..10_000).map(|_| network.delay()).collect::<Vec<_>>()
    };
    assert!(delays(1) == delays(1) && delays(1) != delays(2));
    assert!(delays(1).iter().all(|delay| (min..=2 * SECOND).contains(delay)));
    assert!((50..150).contains(&delays(1).iter().filter(|delay| **delay > max).count()));
}

#[test]
fn hints_say_what_remains_and_when_a_refused_call_would_fit() {
    let period = 10 * SECOND;
    for (limit, reset, retry_after) in [
        (Limit::Fixed { limit: 10, period }, 6, 6),
        (Limit::Sliding { limit: 10, period }, 7, 10),
        (Limit::Bucket { capacity: 10, refill: 1, period }, 7, 47),
    ] {
        let mut api =
            Plain::new(limit).hinting(Hint::RetryAfter).hinting(Hint::XRateLimit).hinting(Hint::Ietf);
        assert_eq!(header(&send(&mut api, 1_000, "GET /?cost=3"), "retry-after"), None);
        send(&mut api, 4_000, "GET /?cost=6");
        let refusal = send(&mut api, 4_000, "GET /?cost=6");
        let names = ["retry-after", "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"];
        assert_eq!(names.map(|name| header(&refusal, name).unwrap()), [retry_after, 10, 1, reset]);
        assert_eq!(refusal.headers()["ratelimit"], format!("\"plain\";r=1;t={reset}"));
    }
}

#[test]
fn an_outage_fails_every_call_and_charges_none() {
    let mut api = Plain::new(Limit::Quota { limit: 1 });
    let replies = [Some(Outage::Unavailable), Some(Outage::Silent), None].map(|outage| {
        assert!(api.set_outage(outage));
        let reply = send(&mut api, 0, "GET /");
        (!is_silence(&reply)).then_some(reply.status().as_u16())
    });
    assert_eq!((replies, api.stats().calls), ([Some(503), None, Some(200)], 3));
}
