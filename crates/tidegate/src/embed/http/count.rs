//! A count of open connections, for whoever has to keep within the limit on files.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A count of open connections. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct ConnectionCount(Arc<AtomicUsize>);

/// One connection in a count, until it is dropped.
#[derive(Debug)]
pub struct Counted(ConnectionCount);

impl ConnectionCount {
    /// Counts one more connection.
    pub fn count(&self) -> Counted {
        self.0.fetch_add(1, Relaxed);
        Counted(self.clone())
    }

    /// How many connections are open.
    pub fn total(&self) -> usize {
        self.0.load(Relaxed)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
