//! A process: a limiter on a clock of its own, which stops for good when the process dies.

use std::time::{Duration, UNIX_EPOCH};

use tidegate::{Limiter, LimiterBuilder, ManualClock, Store};

#[derive(Clone)]
pub(super) struct Running {
    pub(super) limiter: Limiter,
    pub(super) store: Store,
    pub(super) clock: ManualClock,
}

#[derive(Default)]
pub(super) struct Process {
    pub(super) running: Option<Running>,
    pub(super) stalled_until: Duration,
    /// When its limiter's background next runs.
    pub(super) wake_at: Option<Duration>,
    /// Its clock moves only when it has something to do, which saves much of a run's time.
    clock_at: Duration,
    /// Dropping these would write to the store, so that waits for the end of the world.
    dead: Vec<Running>,
}

impl Process {
    pub(super) fn start(&mut self, builder: LimiterBuilder, store: Store, now: Duration, epoch: Duration) {
        let clock = ManualClock::with_background();
        clock.advance(now);
        let limiter = builder.store(store.clone()).clock(&clock).build().unwrap();
        (self.running, self.clock_at) = (Some(Running { limiter, store, clock }), now);
        self.set_wall_clock(epoch);
    }

    pub(super) fn kill(&mut self) {
        self.dead.extend(self.running.take());
        self.wake_at = None;
    }

    pub(super) fn set_wall_clock(&mut self, epoch: Duration) {
        if let Some(it) = &self.running {
            it.clock.set_wall_clock(UNIX_EPOCH + epoch + self.clock_at);
        }
    }

    pub(super) fn catch_up(&mut self, now: Duration) {
        let behind = now - std::mem::replace(&mut self.clock_at, now);
        let is_due = self.wake_at.is_some_and(|at| at <= now);
        if let Some(running) = self.running.as_ref().filter(|_| is_due || !behind.is_zero()) {
            running.clock.advance(behind);
        }
    }

    pub(super) fn note_wake(&mut self) {
        self.wake_at = self.running.as_ref().and_then(|it| Some(self.clock_at + it.clock.next_wake()?));
    }
}
