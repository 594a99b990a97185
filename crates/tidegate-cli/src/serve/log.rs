//! Sends the gateway's log to standard error from a background thread, so that no call waits for a pipe that
//! nobody reads.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};

/// How many lines may wait for the writer. Any further lines are dropped.
const MAX_QUEUED_LINES: usize = 1_024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The running log. Dropping it waits briefly for the queued lines to be written.
pub(super) struct Log {
    writer: Option<WorkerGuard>,
    lost: ErrorCounter,
}

impl Log {
    pub(super) fn start() -> Log {
        let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES);
        let (queue, writer) = builder.thread_name("tidegate-log").finish(io::stderr());
        let lost = queue.error_counter();
        tracing_subscriber::fmt().with_target(false).log_internal_errors(false).with_writer(queue).init();
        Log { writer: Some(writer), lost }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if let lines @ 1.. = self.lost.dropped_lines() {
            tracing::warn!("{lines} lines of this log were dropped, as it was not being read");
        }
        // If the queue is full, the guard prints a complaint to standard output, which may be the same stalled
        // pipe. The guard is therefore dropped on another thread, so that it cannot keep the process from exiting.
        let (writer, (flushed, wait)) = (self.writer.take(), mpsc::channel::<()>());
        thread::spawn(move || drop((writer, flushed)));
        let _ = wait.recv_timeout(FLUSH_TIMEOUT);
    }
}
