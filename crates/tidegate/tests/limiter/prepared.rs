//! A prepared call is quicker, and in every other way the same call.

use std::time::Duration;

use tidegate::{Call, ErrorKind, Limiter, Permit, Pool, Priority, Reply, Route, Verdict};

use crate::bench::{Bench, any, millis, ok, secs};

const ROUTES: [&str; 3] = ["light", "heavy", "pull"];

fn bench(pool: Pool) -> Bench {
    let builder = Limiter::builder("api")
        .pool("calls", pool)
        .route("light", Route::new(Priority::Market))
        .route("heavy", Route::new(Priority::History).cost("calls", 3))
        .route("pull", Route::new(Priority::Cancel));
    Bench::new(builder)
}

/// Everything that can be seen of a seeded run of calls, pauses, reports and calls that stay out.
fn trace(pool: Pool, seed: u64, is_prepared: bool) -> Vec<String> {
    let (bench, mut random) = (bench(pool), fastrand::Rng::with_seed(seed));
    let prepared = ROUTES.map(|route| bench.limiter.prepare(&Call::named(route)).unwrap());
    let (mut seen, mut out) = (Vec::new(), Vec::<Permit>::new());
    for _ in 0..6_000 {
        let route = random.usize(..ROUTES.len());
        let asked = match is_prepared {
            true => prepared[route].try_acquire(),
            false => bench.limiter.try_acquire(Call::named(ROUTES[route])),
        };
        seen.push(format!("{:?}", asked.map(|permit| out.push(permit)).map_err(|error| error.to_string())));
        while out.len() > random.usize(..4) {
            let permit = out.swap_remove(random.usize(..out.len()));
            match random.u32(..2_000) {
                0..4 => permit.not_sent(),
                4..8 => drop(permit),
                8..12 => drop(permit.finish(Reply::of(Verdict::Ok).used("calls", random.u32(..3_000)))),
                12 => drop(permit.finish(Reply::of(Verdict::RateLimited).retry_after(millis(5)))),
                _ => ok(permit),
            }
        }
        match random.u32(..1_000) {
            0..10 => bench.clock.advance(millis(random.u64(1..20))),
            10..12 => bench.clock.advance(secs(1)),
            12..14 => seen.push(format!("{:?}", bench.limiter.snapshot().unwrap())),
            _ => {}
        }
    }
    seen.push(format!("{:?}", bench.limiter.snapshot().unwrap()));
    seen
}

#[test]
fn nothing_tells_prepared_calls_from_the_same_calls_unprepared() {
    let pools = [
        Pool::sliding(3_000, secs(2)),
        Pool::fixed(3_000, secs(2)),
        Pool::bucket(3_000, 700, secs(1)),
        Pool::quota(6_000),
    ];
    for (seed, pool) in (0..).zip(pools) {
        let (prepared, unprepared) = (trace(pool.clone(), seed, true), trace(pool, seed, false));
        for (step, (ours, theirs)) in prepared.iter().zip(&unprepared).enumerate() {
            assert_eq!(ours, theirs, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn calls_microseconds_apart_never_pass_the_limit_in_any_period_and_use_nearly_all_of_it() {
    let (bench, step) = (Bench::with(Pool::sliding(2_000, millis(100))), Duration::from_micros(10));
    let call = bench.limiter.prepare(&any()).unwrap();
    let mut admitted = Vec::new();
    for tick in 0..50_000 {
        admitted.extend(call.try_acquire().ok().map(ok).map(|()| step * tick));
        bench.clock.advance(step);
    }
    assert!(admitted.windows(2_001).all(|calls| calls[2_000] - calls[0] >= millis(100)));
    assert!(admitted.len() >= 9_800, "{}", admitted.len());
}

#[test]
fn a_prepared_call_follows_a_route_that_is_defined_later() {
    let bench = bench(Pool::sliding(100, secs(60)));
    let call = bench.limiter.prepare(&Call::named("later")).unwrap();
    bench.limiter.define_route("later", Route::new(Priority::Market).cost("calls", 7)).unwrap();
    ok(call.acquire_blocking().unwrap());
    assert_eq!(bench.pool("calls").used, 7.0);
}

#[test]
fn a_prepared_call_does_not_pass_one_that_waits() {
    let bench = Bench::with(Pool::sliding(10, secs(1)));
    let light = bench.limiter.prepare(&any()).unwrap();
    ok(light.try_acquire().unwrap());
    let mut heavy = bench.queue(any().cost("calls", 10));
    assert_eq!(light.try_acquire().unwrap_err().kind(), ErrorKind::Budget);
    bench.clock.advance(secs(1));
    assert!(heavy.permit().is_some());
}
