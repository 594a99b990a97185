//! The machine's time since boot, and the origin that turns it into a store's time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use tidegate_core::{Time, UnixTime};

#[cfg(feature = "sqlite")]
pub(crate) use crate::os::namespace_offset;
pub(crate) use crate::os::uptime;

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
    let (boot, offset) = (crate::os::boot_id(), namespace_offset());
    tidegate_core::Readings { boot, uptime: uptime() - offset, wall: SystemTime::now().into() }
}
