//! The journal's promises: `Guard`, `Retry`, `Orders` and the order watch.

#![allow(clippy::unwrap_used)]

mod market;
mod watch_rig;

mod batches;
#[cfg(feature = "binance")]
mod binance;
mod chaos;
mod dispatch;
mod edits;
mod files;
mod guard;
mod orders;
mod orphans;
mod retry;
mod searches;
mod watch;

use std::task::{Context, Poll, Waker};
use std::time::Duration;

const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// On a manual clock a future never waits for anything but its next poll.
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    let ready = |_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    };
    (0..100_000).find_map(ready).expect("the future never ended")
}
