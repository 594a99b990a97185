//! What a permit costs in Rust, beside governor. `bench/speed.py` runs this, and reads a line of JSON per case.

use std::alloc::System;
use std::error::Error;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use governor::{Quota, RateLimiter};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tidegate::{Call, Limiter, Pool, Priority, Reply, Route, Verdict};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROUNDS: usize = 15;
const CALLS: u32 = 200_000;
const OUT_OF_REACH: u32 = 1_000_000_000;
/// A sliding window has all of its slots once it has been in use for its period.
const WARM_UP: Duration = Duration::from_millis(1_200);

struct Case<'a> {
    name: &'static str,
    run: Box<dyn FnMut() + 'a>,
    nanos: Vec<f64>,
    allocations: usize,
}

fn case<'a>(name: &'static str, mut call: impl FnMut() -> bool + 'a) -> Case<'a> {
    let run = Box::new(move || (0..CALLS).for_each(|_| assert!(call(), "{name}: a call was refused")));
    Case { name, run, nanos: Vec::with_capacity(ROUNDS), allocations: 0 }
}

fn limiter() -> Result<Limiter, tidegate::Error> {
    let pool = Pool::sliding(OUT_OF_REACH, Duration::from_secs(1));
    Limiter::builder("bench").pool("calls", pool).route("quote", Route::new(Priority::Market)).build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let governor = RateLimiter::keyed(Quota::per_second(NonZeroU32::try_from(OUT_OF_REACH)?));
    let quote = Call::named("quote");
    let (prepared, unprepared) = (limiter()?.prepare(&quote)?, limiter()?);
    let (ok, headers) = (|| Reply::of(Verdict::Ok), http::HeaderMap::new());
    let settles = |permit: Result<tidegate::Permit, _>, reply| {
        permit.is_ok_and(|permit| permit.finish(reply).verdict() == Verdict::Ok)
    };
    let mut cases = [
        case("governor", || governor.check_key(black_box(&1u64)).is_ok()),
        case("prepared, with a reply to read", || {
            settles(prepared.try_acquire(), Reply::new(200, &headers, "{}"))
        }),
        case("not prepared", || settles(unprepared.try_acquire(Call::named("quote")), ok())),
    ];
    for case in &mut cases {
        let began = Instant::now();
        while began.elapsed() < WARM_UP {
            (case.run)();
        }
    }
    // The cases take turns, so that a change in the machine's speed meets them all.
    for _ in 0..ROUNDS {
        for case in &mut cases {
            let (before, began) = (ALLOCATOR.stats(), Instant::now());
            (case.run)();
            case.nanos.push(began.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS));
            let made = ALLOCATOR.stats() - before;
            case.allocations += made.allocations + made.reallocations;
        }
    }
    for Case { name, mut nanos, allocations, .. } in cases {
        nanos.sort_by(f64::total_cmp);
        let (median, calls) = (nanos[ROUNDS / 2], ROUNDS * CALLS as usize);
        println!(r#"{{"name": "{name}", "ns": {median}, "allocations": {allocations}, "calls": {calls}}}"#);
    }
    Ok(())
}
