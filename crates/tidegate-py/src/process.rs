//! What a Python process demands of native code: releasing the GIL around slow work, and surviving a fork.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::embed::fork::{self, Work};

/// The cached process id, since each permit needs it many times. It is zero at first, and during a fork.
static KNOWN_ID: AtomicU32 = AtomicU32::new(0);

/// Python asks this once for each call, so that even a fork which runs none of its hooks is noticed.
#[pyfunction]
pub(crate) fn process_id() -> u32 {
    let id = std::process::id();
    let is_stale = |known: u32| (known != 0 && known != id).then_some(id);
    let _ = KNOWN_ID.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_stale);
    id
}

fn known_id() -> u32 {
    match KNOWN_ID.load(Ordering::Relaxed) {
        0 => std::process::id(),
        id => id,
    }
}

/// Runs something that may touch a store: other Python threads go on meanwhile, but a fork waits.
pub(crate) fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        let _work = Work::begin();
        work()
    })
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that only the process which made it may use or drop. A forked child leaks its copy.
pub(crate) struct ProcessLocal<T> {
    process: u32,
    value: Option<T>,
}

impl<T> ProcessLocal<T> {
    pub(crate) fn new(value: T) -> ProcessLocal<T> {
        ProcessLocal { process: process_id(), value: Some(value) }
    }

    /// `None` in a forked child.
    pub(crate) fn here(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.process == known_id())
    }

    pub(crate) fn get(&self) -> PyResult<&T> {
        self.here().ok_or_else(|| PyValueError::new_err("this was made before a fork, and is the parent's"))
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        // The collector may run this on the very thread that is forking, so it cannot wait for the fork to end.
        match Work::try_begin() {
            Some(_work) if self.here().is_some() => drop(self.value.take()),
            _ => std::mem::forget(self.value.take()),
        }
    }
}

/// Waits for native work to end. It keeps the GIL, so that no Python thread can start more.
#[pyfunction]
pub(crate) fn before_fork() {
    fork::before();
    KNOWN_ID.store(0, Ordering::Relaxed);
}

/// Ends a fork. The package also calls this once at start, to cache the process id.
#[pyfunction]
pub(crate) fn after_fork() {
    KNOWN_ID.store(std::process::id(), Ordering::Relaxed);
    fork::after();
}

/// For a process that is ending: writes the history of each store, and gives the alerts a moment to be sent.
#[pyfunction]
pub(crate) fn finish_histories(py: Python<'_>) {
    py.detach(tidegate::embed::finish_histories);
}

#[pyfunction]
pub(crate) fn run_program(py: Python<'_>, arguments: Vec<OsString>, own_command: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = tidegate_cli::main(arguments, &tidegate_cli::Program(own_command));
        tidegate::embed::finish_histories();
        status
    })
}
