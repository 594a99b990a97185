//! An API that is not HTTP, described in code and used without async.
//!
//! `cargo run -p tidegate --example own_api`

use std::time::{Duration, Instant};

use tidegate::{Call, Error, Limiter, Pool, Priority, Reply, Route, Verdict};

fn main() -> Result<(), Error> {
    let second = Duration::from_secs(1);
    let limiter = Limiter::builder("my-broker")
        // A burst limit and a hard cap. One message of the burst is kept for cancels.
        .pool("burst", Pool::bucket(4, 10, second).floor(1))
        .pool("daily", Pool::sliding(1_000, second * 86_400).per_account())
        .route("quote", Route::new(Priority::Market).cost("burst", 1))
        .route("place", Route::new(Priority::Order).cost("burst", 1).cost("daily", 1))
        .route("cancel", Route::new(Priority::Cancel).cost("burst", 1))
        .build()?;

    let started = Instant::now();
    for route in ["quote", "quote", "place", "cancel", "quote", "place"] {
        let permit = limiter.acquire_blocking(Call::named(route))?;
        println!("{:>4} ms  {route}", started.elapsed().as_millis());
        permit.finish(Reply::of(Verdict::Ok));
    }

    // Say that the broker's stream tells us to back off.
    limiter.report(&Call::any(), Reply::of(Verdict::RateLimited).retry_after(second * 30))?;
    if let Err(refusal) = limiter.try_acquire(Call::named("quote")) {
        println!("{refusal}");
    }
    Ok(())
}
