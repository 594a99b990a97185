//! Runs a request on another thread, so that a starting bot can stop waiting for it.

use std::sync::mpsc::{Receiver, SendError, sync_channel};
use std::time::Instant;

use crate::runtime::fork::Work;
use crate::runtime::spawn;

pub(super) struct BackgroundTask<T>(Receiver<T>);

impl<T: Send + 'static> BackgroundTask<T> {
    /// `if_late` gets a result for which nobody waits any longer.
    pub(super) fn start(
        work: impl FnOnce() -> T + Send + 'static,
        if_late: impl FnOnce(T) + Send + 'static,
    ) -> BackgroundTask<T> {
        let (done, result) = sync_channel(0);
        let run = move || {
            if let Err(SendError(late)) = done.send(work()) {
                // Logging takes locks that a forked child must not inherit.
                let _work = Work::begin();
                if_late(late);
            }
        };
        // If no thread starts there is no result, which the caller treats as a silent server.
        let _ = spawn("tidegate-connect", run);
        BackgroundTask(result)
    }

    pub(super) fn result_by(self, deadline: Instant) -> Option<T> {
        self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }
}
