//! Where a venue's file is wrong, its usage reports and refusals correct it, and nothing else does.

mod costs;
mod limits;
mod nonsense;
mod wrong_files;

use std::time::UNIX_EPOCH;

use tidegate::{Call, Limiter, Permit};

use crate::bench::{Bench, millis};

/// Its listed weight is 5.
const DEPTH: &str = "/api/v3/depth?symbol=BTCUSDT&limit=5";
const USED: &str = "x-mbx-used-weight-1m";

/// The texts of the notices of one kind.
fn notices(limiter: &Limiter, kind: &str) -> Vec<String> {
    let notices = limiter.snapshot().unwrap().notices.into_iter();
    notices.filter(|notice| notice.kind == kind).map(|notice| notice.text).collect()
}

/// A limiter for Binance whose calls are answered by hand, with the count that the venue would report.
struct Counter {
    bench: Bench,
    minute: u64,
    used: u64,
}

impl Counter {
    fn new(bench: Bench) -> Counter {
        let mut counter = Counter { bench: bench.warmed_up(), minute: 0, used: 0 };
        counter.count(3);
        counter
    }

    /// Adds to the count of the current minute, and returns it.
    fn count(&mut self, cost: u64) -> String {
        let minute = self.bench.clock.now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 60;
        (self.used, self.minute) = (cost + if minute == self.minute { self.used } else { 0 }, minute);
        self.used.to_string()
    }

    fn accept(&mut self, permit: Permit, cost: u64) {
        let used = self.count(cost);
        self.bench.finish(permit, 200, &[(USED, &used)], "{}");
    }

    /// Sends pairs of calls half a second apart, each of which the venue charges `cost`.
    fn send(&mut self, call: &Call, pairs: usize, cost: u64) {
        for _ in 0..pairs {
            let permits = [(); 2].map(|()| self.bench.take(call.clone()));
            self.bench.clock.advance(millis(50));
            for permit in permits {
                self.accept(permit, cost);
            }
            self.bench.clock.advance(millis(450));
        }
    }

    /// The weight that is held for a call.
    fn price(&self, call: &Call) -> f64 {
        let permit = self.bench.take(call.clone());
        let held = self.bench.pool("weight").held;
        permit.not_sent();
        held
    }
}
