//! Run this several times, or in several terminals at once: all the runs share one budget.
//!
//! `cargo run -p tidegate --example shared_store`

use std::time::Duration;

use tidegate::{Call, Error, Limiter, Pool, Reply, Store, Verdict};

fn main() -> Result<(), Error> {
    // A real bot would use `Store::shared()`, the store of every Tidegate on this machine.
    let folder = std::env::temp_dir().join("tidegate-example");
    let limiter = Limiter::builder("my-api")
        .pool("calls", Pool::sliding(5, Duration::from_secs(20)))
        .store(Store::open(&format!("sqlite:{}", folder.display()))?)
        .build()?;

    for _ in 0..3 {
        match limiter.try_acquire(Call::get("/prices")) {
            Ok(permit) => println!("sent: {}", permit.finish(Reply::of(Verdict::Ok)).verdict()),
            Err(refusal) => println!("not sent: {refusal}"),
        }
    }
    for pool in limiter.snapshot()?.pools {
        println!("{} of {} used", pool.used, pool.limit);
    }
    Ok(())
}
