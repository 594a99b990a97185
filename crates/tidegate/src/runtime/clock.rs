//! Where the time comes from: the operating system, or a test.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tidegate_core::{Now, Span, Time, UnixTime};

use super::driver::Driver;

/// 2027-01-15 08:00:00 UTC.
const MANUAL_START: Duration = Duration::from_secs(1_800_000_000);

#[derive(Clone, Debug)]
pub(crate) enum Clock {
    System(Origin),
    Manual(ManualClock),
}

/// The store's time when this process's uptime was zero. A store on another machine corrects it with each answer.
#[derive(Clone, Debug)]
pub(crate) struct Origin(Arc<AtomicI64>);

impl Origin {
    pub(crate) fn at(origin: Time) -> Origin {
        Origin(Arc::new(origin.0.into()))
    }

    pub(crate) fn get(&self) -> Time {
        Time(self.0.load(Ordering::Relaxed))
    }

    pub(crate) fn set(&self, origin: Time) {
        self.0.store(origin.0, Ordering::Relaxed);
    }

    /// The store's time now.
    #[inline]
    pub(crate) fn time(&self) -> Time {
        self.get() + uptime()
    }
}

/// A store's clock starts from the wall clock, so that is the best guess until the store has said.
impl Default for Origin {
    fn default() -> Origin {
        Origin::at(Time(UnixTime::from(SystemTime::now()).0) - uptime())
    }
}

impl Clock {
    pub(crate) fn is_real(&self) -> bool {
        matches!(self, Clock::System(_))
    }

    #[inline]
    pub(crate) fn time(&self) -> Time {
        match self {
            Clock::System(origin) => origin.time(),
            Clock::Manual(clock) => clock.0.lock().time,
        }
    }

    pub(crate) fn wall(&self) -> UnixTime {
        match self {
            Clock::System(_) => SystemTime::now().into(),
            Clock::Manual(clock) => clock.now().into(),
        }
    }

    pub(crate) fn now(&self) -> Now {
        Now { time: self.time(), wall: self.wall() }
    }

    /// How far a clock with this origin is ahead. A manual clock stands in for every store's.
    pub(crate) fn gap_to(&self, origin: Time) -> Span {
        match self {
            Clock::System(own) => origin - own.get(),
            Clock::Manual(_) => Span(0),
        }
    }

    pub(crate) fn shift(&self, by: Span) {
        if let Clock::System(origin) = self {
            origin.set(origin.get() + by);
        }
    }
}

#[cfg(feature = "sqlite")]
pub(crate) fn readings() -> tidegate_core::Readings {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned());
    let offset = namespace_offset();
    tidegate_core::Readings { boot, uptime: uptime() - offset, wall: SystemTime::now().into() }
}

/// How far this process's uptime is ahead of the machine's. A Linux time namespace can set it apart.
#[cfg(feature = "sqlite")]
pub(crate) fn namespace_offset() -> Span {
    let offset = |line: &str| {
        let mut numbers = line.strip_prefix("boottime")?.split_whitespace().map(str::parse::<i64>);
        let (seconds, nanoseconds) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        Some(Span(seconds) * 1_000_000 + Span(nanoseconds / 1_000))
    };
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    offsets.lines().find_map(offset).unwrap_or_default()
}

/// Unlike `Instant`, this can be compared between processes, and goes on while a laptop sleeps.
#[cfg(unix)]
#[inline]
pub(crate) fn uptime() -> Span {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    Span(time.tv_sec * 1_000_000 + time.tv_nsec / 1_000)
}

/// Steady within a process. Between processes it is only as good as the wall clock was when each started.
#[cfg(not(unix))]
pub(crate) fn uptime() -> Span {
    static START: std::sync::LazyLock<(UnixTime, std::time::Instant)> =
        std::sync::LazyLock::new(|| (SystemTime::now().into(), std::time::Instant::now()));
    Span(START.0.0) + START.1.elapsed().into()
}

/// A clock that moves only when told to, for tests that must not sleep.
///
/// A limiter on this clock starts no thread: it decides at once, inside the call that changed something.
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
pub struct ManualClock(Arc<Mutex<Hands>>);

#[derive(Debug)]
struct Hands {
    time: Time,
    /// How far the wall clock has been set from `time`.
    wall_ahead: Span,
    drivers: Vec<Weak<Driver>>,
}

impl ManualClock {
    /// A clock that stands at a whole hour: 2027-01-15 08:00:00 UTC.
    pub fn new() -> ManualClock {
        let hands =
            Hands { time: Time(Span::from(MANUAL_START).0), wall_ahead: Span(0), drivers: Vec::new() };
        ManualClock(Arc::new(Mutex::new(hands)))
    }

    /// What the wall clock says.
    pub fn now(&self) -> SystemTime {
        let hands = self.0.lock();
        UNIX_EPOCH + (Span(hands.time.0) + hands.wall_ahead).duration()
    }

    /// Steps the wall clock, as NTP or a person might. No time passes.
    pub fn set_wall_clock(&self, wall: SystemTime) {
        let mut hands = self.0.lock();
        hands.wall_ahead = UnixTime::from(wall) - hands.time;
    }

    /// Lets time pass. Each waiter is admitted or refused at its own moment on the way.
    pub fn advance(&self, by: Duration) {
        let end = self.0.lock().time + by.into();
        while let Some((due, driver)) = self.first_due().filter(|(due, _)| *due <= end) {
            self.move_to(due);
            driver.step_blocking();
        }
        self.move_to(end);
    }

    /// How long until a limiter on this clock next looks at its waiters. `None` if nobody waits.
    pub fn next_wake(&self) -> Option<Duration> {
        let (due, _) = self.first_due()?;
        Some((due - self.0.lock().time).duration())
    }

    pub(crate) fn drive(&self, driver: &Arc<Driver>) {
        let drivers = &mut self.0.lock().drivers;
        drivers.retain(|driver| driver.strong_count() > 0);
        drivers.push(Arc::downgrade(driver));
    }

    fn move_to(&self, time: Time) {
        let mut hands = self.0.lock();
        hands.time = hands.time.max(time);
    }

    fn first_due(&self) -> Option<(Time, Arc<Driver>)> {
        let drivers: Vec<_> = self.0.lock().drivers.iter().filter_map(Weak::upgrade).collect();
        drivers.into_iter().filter_map(|driver| Some((driver.wake_at()?, driver))).min_by_key(|(due, _)| *due)
    }
}

impl Default for ManualClock {
    fn default() -> ManualClock {
        ManualClock::new()
    }
}
