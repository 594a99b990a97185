//! Usage figures that are garbled, absurd or out of date teach nothing.

use fastrand::Rng;
use tidegate::{Call, Limiter};

use super::{DEPTH, USED};
use crate::bench::{Bench, millis};

/// Makes the usage figure of the call with this number, and names any header that marks the reply as cached.
type Source = fn(&mut Rng, u64) -> (String, Option<(&'static str, &'static str)>);

const SOURCES: [(&str, Source); 10] = [
    ("huge", |random, _| (random.u64(60_001..).to_string(), None)),
    ("huge and rising evenly", |_, call| ((1_000_000 + 25 * call).to_string(), None)),
    ("negative", |_, call| (format!("-{}", 25 * call), None)),
    ("zero", |_, _| ("0".to_owned(), None)),
    ("constant", |_, _| ("25".to_owned(), None)),
    ("barely moving", |_, call| (format!("3.{call:03}"), None)),
    ("random", |random, _| (random.u64(..2_000).to_string(), None)),
    ("garbled", |random, _| {
        ((0..4).map(|_| char::from(*random.choice(b"1e-.,x ").unwrap())).collect(), None)
    }),
    ("old", |_, call| ((25 * (call % 100)).to_string(), Some(("age", "7")))),
    ("cached", |_, call| ((25 * (call % 100)).to_string(), Some(("x-cache", "Hit from cloudfront")))),
];

#[test]
fn no_cost_or_limit_is_learned_from_nonsense() {
    for (seed, (name, source)) in (0..3).flat_map(|seed| SOURCES.map(|source| (seed, source))) {
        let (bench, mut random, mut calls) =
            (Bench::new(Limiter::builder("binance")).warmed_up(), Rng::with_seed(seed), 0);
        for _ in 0..80 {
            let tries = (0..random.usize(1..6)).map(|_| bench.limiter.try_acquire(Call::get(DEPTH)));
            let mut permits: Vec<_> = tries.flatten().collect();
            random.shuffle(&mut permits);
            bench.clock.advance(millis(random.u64(10..100)));
            for permit in permits {
                calls += 1;
                let (used, cached) = source(&mut random, calls);
                bench.finish(permit, 200, &Vec::from_iter([(USED, &*used)].into_iter().chain(cached)), "{}");
                let snapshot = bench.limiter.snapshot().unwrap();
                assert_eq!(
                    (snapshot.pool("weight").unwrap().limit, snapshot.notices),
                    (6_000.0, vec![]),
                    "seed {seed}, {name}"
                );
            }
            bench.clock.advance(millis(random.u64(..2_000)));
        }
        assert!(calls > 100, "seed {seed}, {name}: only {calls} calls went");
    }
}
