//! How one user's Tidegate processes on a machine find each other, and keep their names apart. It is all done with small
//! files and advisory locks, which end with the process that holds them.

pub(crate) mod bot_name;
mod command_line;
pub(crate) mod presence;
pub(crate) mod registry;
pub(crate) mod roster;
pub(crate) mod store_identity;
pub(crate) mod user_folder;

use std::fs::{File, TryLockError};
use std::time::Duration;

/// How long ago the file was last written. It is zero if that is not known.
pub(crate) fn age_of(file: &File) -> Duration {
    file.metadata()
        .and_then(|found| found.modified())
        .ok()
        .and_then(|at| at.elapsed().ok())
        .unwrap_or_default()
}

/// Whether another process holds an exclusive lock on the file.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// Takes an exclusive lock that others hold only briefly. It gives up soon, since one of them may be suspended.
fn lock_soon(file: &File) -> bool {
    (0..100).any(|_| file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(2))).is_ok())
}
