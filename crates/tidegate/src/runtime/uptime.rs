//! The machine's time since boot, and the origin that turns it into a store's time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use tidegate_core::{Span, Time, UnixTime};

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

/// A store's clock starts from the wall clock, so that is the best guess until the store has been reached.
impl Default for Origin {
    fn default() -> Origin {
        Origin::at(Time(UnixTime::from(SystemTime::now()).0) - uptime())
    }
}

#[cfg(feature = "sqlite")]
pub(crate) fn readings() -> tidegate_core::Readings {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned());
    let offset = namespace_offset();
    tidegate_core::Readings { boot, uptime: uptime() - offset, wall: SystemTime::now().into() }
}

/// How far this process's uptime is ahead of the machine's. The two differ in a Linux time namespace.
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
