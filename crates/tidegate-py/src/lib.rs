//! Internal to Tidegate: `tidegate._native`, on which the Python package in `python/tidegate` is built.
//!
//! No Rust thread ever attaches to the interpreter, so none can crash it at exit or meet a closed event loop.
//! Decisions and warnings wait here until Python comes for them.

#![cfg(feature = "python")]

mod breaker;
mod call;
mod convert;
mod define;
mod dispatch;
mod feed;
mod guard;
mod limiter;
mod orders;
mod pending;
mod permit;
mod prepared;
mod process;
mod socket;
mod venues;
mod warnings;
mod watch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::breaker::{Attempt, Backoff, Breaker};
    #[pymodule_export]
    use crate::call::{Call, Reply};
    #[pymodule_export]
    use crate::convert::{checked_name, checked_seconds, proxy_label};
    #[pymodule_export]
    use crate::define::{Config, ManualClock, Pool, Route};
    #[pymodule_export]
    use crate::dispatch::Dispatch;
    #[pymodule_export]
    use crate::feed::Feed;
    #[pymodule_export]
    use crate::guard::{Guard, Retry, Run};
    #[pymodule_export]
    use crate::limiter::{Limiter, Store};
    #[pymodule_export]
    use crate::orders::{Job, Orders};
    #[pymodule_export]
    use crate::pending::{LoopWaker, Pending};
    #[pymodule_export]
    use crate::permit::{Outcome, Permit};
    #[pymodule_export]
    use crate::prepared::Prepared;
    #[pymodule_export]
    use crate::process::{after_fork, before_fork, process_id, run_program};
    #[pymodule_export]
    use crate::socket::{Message, Socket};
    #[pymodule_export]
    use crate::venues::Venues;
    #[pymodule_export]
    use crate::warnings::take_warnings;
    #[pymodule_export]
    use crate::watch::{Hold, SignedCall, Watch};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
