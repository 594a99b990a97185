//! The runtime of a test: time moves only when the test says so, and I/O takes none of it.

use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tidegate_core::{Error, Span, Time, UnixTime};

use super::clock::{AT_ONCE, Alarm, Runtime, Schedule};
use super::workers::{BlockingJob, Urgency, Workers};

/// 2027-01-15 08:00:00 UTC.
const START: Duration = Duration::from_secs(1_800_000_000);
/// Housekeeping runs only for this long at each end of an advance, so that a day can pass without a day's visits to the
/// store.
const HOUSEKEEPING_WINDOW: Duration = Duration::from_secs(2);

/// A clock that moves only when told to, for tests that must not sleep.
///
/// A limiter on this clock does nothing in the background: it decides at once, inside the call that changed something.
///
/// ```
/// use std::time::Duration;
/// use tidegate::{Call, Limiter, ManualClock, Pool, Reply, Verdict};
///
/// let clock = ManualClock::new();
/// let minute = Duration::from_secs(60);
/// let limiter = Limiter::builder("my-api").pool("calls", Pool::sliding(1, minute)).clock(&clock).build()?;
///
/// limiter.try_acquire(Call::get("/"))?.finish(Reply::of(Verdict::Ok));
/// assert_eq!(limiter.wait_time(&Call::get("/"))?, Some(minute));
///
/// clock.advance(minute);
/// assert_eq!(limiter.wait_time(&Call::get("/"))?, Some(Duration::ZERO));
/// # Ok::<(), tidegate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<ManualClockState>>);

#[derive(Debug)]
struct ManualClockState {
    time: Time,
    /// How far the wall clock has been set from `time`.
    wall_ahead: Span,
    has_background: bool,
    alarms: Vec<Weak<ManualAlarm>>,
}

#[derive(Debug)]
struct ManualAlarm {
    task: Waker,
    has_background: bool,
    schedule: Mutex<Schedule>,
}

impl ManualClock {
    /// A clock that stands at a whole hour: 2027-01-15 08:00:00 UTC.
    pub fn new() -> ManualClock {
        let time = Time(Span::from(START).0);
        let state = ManualClockState { time, wall_ahead: Span(0), has_background: false, alarms: Vec::new() };
        ManualClock(Arc::new(Mutex::new(state)))
    }

    /// A clock for the seeded simulation, on which [`advance`](ManualClock::advance) stands in for each limiter's
    /// background thread. Calls are then batched and endings linger, as they do in a real process.
    #[doc(hidden)]
    pub fn with_background() -> ManualClock {
        let clock = ManualClock::new();
        clock.0.lock().has_background = true;
        clock
    }

    /// What the wall clock says.
    pub fn now(&self) -> SystemTime {
        let state = self.0.lock();
        UNIX_EPOCH + (Span(state.time.0) + state.wall_ahead).duration()
    }

    /// Steps the wall clock, as NTP or a person might. No time passes.
    pub fn set_wall_clock(&self, wall: SystemTime) {
        let mut state = self.0.lock();
        state.wall_ahead = UnixTime::from(wall) - state.time;
    }

    /// Lets time pass. Each waiter is admitted or refused at its own moment on the way.
    pub fn advance(&self, by: Duration) {
        let (start, window) = (self.time(), Span::from(HOUSEKEEPING_WINDOW));
        let end = start + by.into();
        let skipped = start + window..end - window;
        while let Some((due, alarm)) = self.first_alarm(&skipped).filter(|(due, _)| *due <= end) {
            self.move_to(due);
            alarm.task.wake_by_ref();
        }
        self.move_to(end);
    }

    /// How long until a limiter on this clock next looks at its waiters. `None` if nobody waits.
    pub fn next_wake(&self) -> Option<Duration> {
        let (due, _) = self.first_alarm(&(AT_ONCE..Time::NEVER))?;
        Some((due - self.time()).duration())
    }

    fn move_to(&self, time: Time) {
        let mut state = self.0.lock();
        state.time = state.time.max(time);
    }

    /// Housekeeping that falls in `skipped` is put off until its end.
    fn first_alarm(&self, skipped: &Range<Time>) -> Option<(Time, Arc<ManualAlarm>)> {
        let with_time = |alarm: Arc<ManualAlarm>| {
            let Schedule { due, housekeeping } = *alarm.schedule.lock();
            (due.min(if skipped.contains(&housekeeping) { skipped.end } else { housekeeping }), alarm)
        };
        let first =
            self.0.lock().alarms.iter().filter_map(Weak::upgrade).map(with_time).min_by_key(|(due, _)| *due);
        first.filter(|(due, _)| *due < Time::NEVER)
    }
}

impl Default for ManualClock {
    fn default() -> ManualClock {
        ManualClock::new()
    }
}

/// This one clock stands in for every store's, so there is never a gap to close.
impl Runtime for ManualClock {
    fn time(&self) -> Time {
        self.0.lock().time
    }

    fn wall(&self) -> UnixTime {
        ManualClock::now(self).into()
    }

    fn journal_date(&self, _: UnixTime) -> UnixTime {
        self.wall()
    }

    fn gap_to(&self, _: Time) -> Span {
        Span(0)
    }

    fn shift(&self, _: Span) {}

    fn alarm(&self, task: Waker) -> Box<dyn Alarm> {
        let ManualClockState { alarms, has_background, .. } = &mut *self.0.lock();
        let alarm =
            Arc::new(ManualAlarm { task, has_background: *has_background, schedule: Schedule::IDLE.into() });
        alarms.retain(|alarm| alarm.strong_count() > 0);
        alarms.push(Arc::downgrade(&alarm));
        Box::new(alarm)
    }

    fn offload(&self, _: &Workers, _: Urgency, job: BlockingJob) -> Result<(), Error> {
        job();
        Ok(())
    }

    fn fast_forward(&self, length: Duration) -> Duration {
        self.advance(length);
        Duration::ZERO
    }

    fn io_timeout(&self, _: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(std::future::pending())
    }

    fn io_wait(&self, limit: Duration) -> Duration {
        limit
    }
}

impl Alarm for Arc<ManualAlarm> {
    fn set(&mut self, schedule: Schedule) -> bool {
        // A background thread would do its housekeeping on time.
        *self.schedule.lock() =
            if self.has_background { Schedule { due: schedule.first(), ..schedule } } else { schedule };
        self.has_background
    }
}
