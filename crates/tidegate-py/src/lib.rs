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
mod local;
mod orders;
mod outcome;
mod pending;
mod prepared;
mod process;
mod search;
mod socket;
mod venues;
mod warnings;
mod watch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        breaker::{Attempt, Backoff, Breaker},
        call::{Call, Reply},
        convert::{checked_name, checked_seconds, proxy_label},
        define::{Config, ManualClock, Pool, Route},
        dispatch::Dispatch,
        feed::Feed,
        guard::{Guard, Retry, Run},
        limiter::{Limiter, Store},
        local::{BotName, Registry, join_roster, warn_of_unprotected},
        orders::{Job, Orders},
        outcome::Outcome,
        pending::{LoopWaker, Pending},
        prepared::Prepared,
        process::{after_fork, before_fork, finish_histories, process_id, run_program},
        search::{Doubt, Placement, SearchPlan},
        socket::{Message, Socket},
        venues::Venues,
        warnings::take_warnings,
        watch::{Hold, SignedCall, Watch},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The package finishes its histories from Python's `atexit`, while the threads that write them still run.
    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        tidegate::embed::os::expect_abrupt_exit();
        Ok(())
    }
}
