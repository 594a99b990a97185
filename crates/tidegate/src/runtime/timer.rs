//! One thread that wakes sleeping tasks. The timer libraries have a global one, which a forked child would lack.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{lock, spawn};

/// An `Instant` cannot hold every duration.
const LONGEST_SLEEP: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Default)]
pub(super) struct Timer {
    state: Mutex<TimerState>,
    changed: Condvar,
}

#[derive(Default)]
struct TimerState {
    /// Keyed by when each is due, and by a number that keeps equal times distinct.
    sleepers: BTreeMap<(Instant, u64), Waker>,
    count: u64,
    has_thread: bool,
}

/// Takes a sleeper off the list when its future is dropped.
struct Registration<'a>(&'a Timer, (Instant, u64));

impl Timer {
    pub(super) async fn sleep(self: &Arc<Timer>, length: Duration) {
        let due = Instant::now() + length.min(LONGEST_SLEEP);
        let registration = {
            let mut state = lock(&self.state);
            state.count += 1;
            Registration(self, (due, state.count))
        };
        std::future::poll_fn(|context| {
            if due <= Instant::now() {
                return Poll::Ready(());
            }
            if !self.wake_at(registration.1, context.waker()) {
                // No thread could be started, so the task must keep polling the time itself.
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
    }

    fn wake_at(self: &Arc<Timer>, key: (Instant, u64), waker: &Waker) -> bool {
        let mut state = lock(&self.state);
        state.sleepers.insert(key, waker.clone());
        if !state.has_thread {
            let timer = Arc::clone(self);
            state.has_thread = spawn("tidegate-timer", move || timer.run()).is_ok();
        } else if state.sleepers.keys().next() == Some(&key) {
            self.changed.notify_one();
        }
        state.has_thread
    }

    fn run(&self) {
        let mut state = lock(&self.state);
        loop {
            let now = Instant::now();
            if let Some(first) = state.sleepers.first_entry().filter(|first| first.key().0 <= now) {
                let waker = first.remove();
                drop(state);
                waker.wake();
                state = lock(&self.state);
            } else {
                let wait = state.sleepers.keys().next().map_or(LONGEST_SLEEP, |(due, _)| *due - now);
                state = self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        // The waker is dropped after the lock, since that can drop a task which has a sleep of its own.
        let _waker = lock(&self.0.state).sleepers.remove(&self.1);
    }
}
