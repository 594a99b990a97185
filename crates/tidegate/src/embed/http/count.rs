//! A count of open connections, for whoever has to keep within the limit on files.

use std::sync::{Arc, Weak};

/// A count of open connections, each of which holds one weak reference. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct ConnectionCount(Arc<()>);

/// One connection in a count, until it is dropped.
#[derive(Debug)]
pub struct Counted {
    _reference: Weak<()>,
}

impl ConnectionCount {
    /// Counts one more connection.
    pub fn count(&self) -> Counted {
        Counted { _reference: Arc::downgrade(&self.0) }
    }

    /// How many connections are open.
    pub fn total(&self) -> usize {
        Arc::weak_count(&self.0)
    }
}
