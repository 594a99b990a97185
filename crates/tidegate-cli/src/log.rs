//! Sends the gateway's log to standard error from a background thread, so that no call waits for a pipe that
//! nobody reads.

use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::format::debug_fn;

/// How many lines may wait for the writer. Any further lines are dropped.
const MAX_QUEUED_LINES: usize = 1_024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The running log. Dropping it waits briefly for the queued lines to be written.
pub(crate) struct Log {
    writer: Option<WorkerGuard>,
    lost: ErrorCounter,
}

impl Log {
    pub(crate) fn start() -> Log {
        let (log, queue) = Log::with_queue();
        tracing_subscriber::fmt().with_target(false).log_internal_errors(false).with_writer(queue).init();
        log
    }

    /// A log whose lines are mixed with a bot's own. It has only warnings, and each says who it is from.
    pub(crate) fn beside_a_bot() -> Log {
        let (log, queue) = Log::with_queue();
        let message = debug_fn(|line, _, value| write!(line, "Tidegate: {value:?}"));
        let builder = tracing_subscriber::fmt().with_max_level(Level::WARN).log_internal_errors(false);
        builder
            .with_target(false)
            .with_level(false)
            .without_time()
            .fmt_fields(message)
            .with_writer(queue)
            .init();
        log
    }

    fn with_queue() -> (Log, NonBlocking) {
        let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES);
        let (queue, writer) = builder.thread_name("tidegate-log").finish(io::stderr());
        let lost = queue.error_counter();
        (Log { writer: Some(writer), lost }, queue)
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
