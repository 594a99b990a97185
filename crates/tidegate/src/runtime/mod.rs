//! Threads, timers and clocks. The library brings no async runtime and needs none, so sleeping and blocking work are
//! done here.
//!
//! Threads that sleep for long use the standard library's locks. Those of `parking_lot` keep their sleepers in a
//! global table, which a forked child would inherit without the threads.

pub(crate) mod clock;
pub(crate) mod driver;
#[doc(hidden)]
pub mod fork;
mod manual_clock;
pub(crate) mod oneshot;
mod system;
mod timer;
pub(crate) mod uptime;
mod workers;

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use tidegate_core::{Error, ErrorKind};

use self::clock::Clock;
use self::fork::Work;
pub use self::manual_clock::ManualClock;
pub(crate) use self::system::system_clock;
use self::timer::Timer;
pub(crate) use self::workers::{Urgency, Workers};

/// Sleeps by `clock`. Other tasks get a turn first, because a manual clock jumps to the end at once.
pub(crate) async fn sleep(clock: &Clock, length: Duration) {
    let (end, mut has_yielded) = (clock.time() + length.into(), false);
    let turn = std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    });
    turn.await;
    really_sleep(clock.fast_forward((end - clock.time()).duration())).await;
}

/// Sleeps by the system's clock.
pub(crate) async fn really_sleep(length: Duration) {
    of_this_process().timer.sleep(length).await;
}

/// The result of `work`, unless that takes longer than `limit` by the system's clock.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    unless(really_sleep(limit), work).await
}

/// The result of `work`, unless `timeout` completes first.
pub(crate) async fn unless<T>(timeout: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, mut timeout) = (pin!(work), pin!(timeout));
    std::future::poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Ready(result) => Poll::Ready(Some(result)),
        Poll::Pending => timeout.as_mut().poll(context).map(|()| None),
    })
    .await
}

/// The worker threads for work that blocks on a store's budgets. Each journal has workers of its own.
pub(crate) fn workers() -> Workers {
    of_this_process().workers.clone()
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread, Error> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    spawned
        .map(|handle| handle.thread().clone())
        .map_err(|error| Error::new(ErrorKind::Store, format!("cannot start a thread: {error}")))
}

/// A number that no other process is likely to choose. The process id is mixed in because a forked child has its
/// parent's random state.
pub(crate) fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

/// For locks that may be held or waited for during a fork, when `parking_lot`'s table of waiters must not be in use.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ProcessThreads {
    process: u32,
    timer: Arc<Timer>,
    workers: Workers,
}

/// A forked child has none of its parent's threads, so it leaks the parent's timer and workers and makes its own.
fn of_this_process() -> &'static ProcessThreads {
    static THREADS: Mutex<Option<&'static ProcessThreads>> = Mutex::new(None);
    let (_no_fork, process) = (Work::begin(), std::process::id());
    let mut threads = lock(&THREADS);
    let fresh = || {
        &*Box::leak(Box::new(ProcessThreads { process, timer: Arc::default(), workers: Workers::default() }))
    };
    let own = threads.filter(|threads| threads.process == process).unwrap_or_else(fresh);
    *threads = Some(own);
    own
}
