//! The runtime of a real process: the operating system's clocks, and threads.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::task::Waker;
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use tidegate_core::{Error, Span, Time, UnixTime};

use super::clock::{Alarm, Clock, Runtime, Schedule};
use super::fork::Work;
use super::uptime::{Origin, uptime};
use super::workers::{BlockingJob, Urgency, Workers};
use super::{really_sleep, spawn};

#[derive(Debug)]
struct System(Origin);

pub(crate) fn system_clock(origin: Origin) -> Clock {
    Arc::new(System(origin))
}

impl Runtime for System {
    fn time(&self) -> Time {
        self.0.time()
    }

    fn wall(&self) -> UnixTime {
        SystemTime::now().into()
    }

    fn journal_date(&self, stated: UnixTime) -> UnixTime {
        stated
    }

    fn gap_to(&self, origin: Time) -> Span {
        origin - self.0.get()
    }

    fn shift(&self, by: Span) {
        self.0.set(self.0.get() + by);
    }

    fn alarm(&self, task: Waker) -> Box<dyn Alarm> {
        let (due, parked_until) = (i64::MAX.into(), i64::MAX.into());
        let shared = Arc::new(AlarmState { task, due, parked_until, is_dropped: false.into() });
        Box::new(AlarmThread { origin: self.0.clone(), shared, thread: None })
    }

    fn offload(&self, workers: &Workers, urgency: Urgency, job: BlockingJob) -> Result<(), Error> {
        workers.queue(urgency, job)
    }

    fn fast_forward(&self, length: Duration) -> Duration {
        length
    }

    fn io_timeout(&self, limit: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(really_sleep(limit))
    }

    fn io_wait(&self, _: Duration) -> Duration {
        Duration::ZERO
    }
}

/// An alarm with a thread of its own, which starts when it is first needed. The task runs on that thread.
#[derive(Debug)]
struct AlarmThread {
    origin: Origin,
    shared: Arc<AlarmState>,
    thread: Option<Thread>,
}

/// The times are uptimes, which do not move when the limiter's clock is shifted.
#[derive(Debug)]
struct AlarmState {
    task: Waker,
    due: AtomicI64,
    /// When the thread will read `due` again without being unparked.
    parked_until: AtomicI64,
    is_dropped: AtomicBool,
}

impl Alarm for AlarmThread {
    fn set(&mut self, schedule: Schedule) -> bool {
        let first = schedule.first();
        let due = if first == Time::NEVER { i64::MAX } else { (first - self.origin.get()).0 };
        self.shared.due.store(due, SeqCst);
        if self.shared.parked_until.load(SeqCst) <= due {
            return true;
        }
        if self.thread.is_none() {
            let shared = Arc::clone(&self.shared);
            let spawned = spawn("tidegate", move || shared.run());
            self.thread = spawned.inspect_err(|error| tracing::error!("{error}")).ok();
        }
        self.thread.as_ref().map(Thread::unpark).is_some()
    }
}

impl Drop for AlarmThread {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, SeqCst);
        if let Some(thread) = &self.thread {
            thread.unpark();
        }
    }
}

impl AlarmState {
    /// Sleeps by parking, because a `parking_lot` condvar would list this thread in a table that a forked child inherits.
    fn run(&self) {
        while !self.is_dropped.load(SeqCst) {
            let due = self.due.load(SeqCst);
            self.parked_until.store(due, SeqCst);
            let sleep = (Span(due) - uptime()).duration();
            if sleep.is_zero() {
                let _work = Work::begin();
                self.task.wake_by_ref();
            } else if self.due.load(SeqCst) == due {
                // A later change of `due` sees the new `parked_until`, and so knows whether to unpark.
                crate::os::park_timeout(sleep);
            }
        }
    }
}
