//! Keeps the library's warnings until Python comes for them.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Mutex, Once};

use pyo3::prelude::*;

use crate::process::lock;

/// Past this, the oldest are dropped.
const MOST_KEPT: usize = 256;

static KEPT: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// Not done on import, since the `tidegate` program in this same module has a subscriber of its own.
pub(crate) fn listen() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let bare = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
        let _ = bare.with_max_level(tracing::Level::WARN).with_writer(|| Keeper).try_init();
    });
}

#[pyfunction]
pub(crate) fn take_warnings() -> Vec<String> {
    lock(&KEPT).drain(..).collect()
}

/// The subscriber writes each event in one piece.
struct Keeper;

impl Write for Keeper {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut kept = lock(&KEPT);
        if kept.len() == MOST_KEPT {
            kept.pop_front();
        }
        kept.push_back(String::from_utf8_lossy(event).trim().to_owned());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
