//! The interface behind which time passes and background work runs. The system implements it, and so does `ManualClock`.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tidegate_core::{Error, Now, Span, Time, UnixTime};

use super::workers::{BlockingJob, Urgency, Workers};

/// Earlier than every other moment.
pub(crate) const AT_ONCE: Time = Time(i64::MIN);

#[cfg_attr(not(feature = "redis"), allow(dead_code, reason = "a store is left out"))]
pub(crate) trait Runtime: Debug + Send + Sync {
    /// Monotonic time, on the store's clock. [`now`](Runtime::now) gives it together with the wall clock's.
    fn time(&self) -> Time;

    fn wall(&self) -> UnixTime;

    fn now(&self) -> Now {
        Now { time: self.time(), wall: self.wall() }
    }

    /// The date to use in a journal whose store states this one.
    fn journal_date(&self, stated: UnixTime) -> UnixTime;

    /// How far a store's clock with this origin is ahead.
    fn gap_to(&self, origin: Time) -> Span;

    /// Moves the clock, to close such a gap.
    fn shift(&self, by: Span);

    /// Makes an alarm that wakes `task` from the background.
    fn alarm(&self, task: Waker) -> Box<dyn Alarm>;

    /// Runs a job that blocks, off the caller's thread if there are other threads.
    fn offload(&self, workers: &Workers, urgency: Urgency, job: BlockingJob) -> Result<(), Error>;

    /// Lets as much of `length` pass as can without waiting. Returns the rest, which the caller has to sleep.
    fn fast_forward(&self, length: Duration) -> Duration;

    /// Completes when I/O that starts now has taken `limit`.
    fn io_timeout(&self, limit: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>>;

    /// How long to block for I/O that may take up to `limit`, before going on with other work.
    fn io_wait(&self, limit: Duration) -> Duration;
}

/// Wakes one task on a schedule, until it is dropped.
pub(crate) trait Alarm: Debug + Send {
    /// Replaces the schedule. Returns false if there is no background, so that work due now is left to the caller.
    fn set(&mut self, schedule: Schedule) -> bool;
}

/// When a task next needs to run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    /// For work that a caller depends on.
    pub(crate) due: Time,
    /// For periodic work that may be late, such as checking on the store.
    pub(crate) housekeeping: Time,
}

impl Schedule {
    pub(crate) const IDLE: Schedule = Schedule { due: Time::NEVER, housekeeping: Time::NEVER };

    pub(crate) fn first(self) -> Time {
        self.due.min(self.housekeeping)
    }
}

/// A shared handle on a [`Runtime`].
pub(crate) type Clock = Arc<dyn Runtime>;
