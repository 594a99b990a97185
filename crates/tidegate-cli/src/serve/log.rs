//! The gateway's log. A thread writes it, so that no call waits for a pipe that nobody reads.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

const MOST_QUEUED: usize = 1_024;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it waits briefly for the lines so far.
pub(super) struct Log(Arc<Counts>);

#[derive(Default)]
struct Counts {
    unwritten: AtomicUsize,
    dropped: AtomicUsize,
}

#[derive(Clone)]
struct Queue(SyncSender<Vec<u8>>, Arc<Counts>);

impl Log {
    /// Sends all that the process logs to its standard error.
    pub(super) fn start() -> io::Result<Log> {
        let ((queue, queued), counts) = (sync_channel(MOST_QUEUED), Arc::<Counts>::default());
        let (queue, log) = (Queue(queue, Arc::clone(&counts)), Log(Arc::clone(&counts)));
        std::thread::Builder::new().name("tidegate-log".to_owned()).spawn(move || write(&queued, &counts))?;
        let format = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
        format.with_writer(move || queue.clone()).init();
        Ok(log)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.0.unwritten.load(SeqCst) > 0 && started.elapsed() < FLUSH_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Each write is one whole line.
impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Queue(queue, counts) = self;
        counts.unwritten.fetch_add(1, SeqCst);
        if queue.try_send(line.to_owned()).is_err() {
            counts.unwritten.fetch_sub(1, SeqCst);
            counts.dropped.fetch_add(1, SeqCst);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(queued: &Receiver<Vec<u8>>, counts: &Counts) {
    for line in queued {
        let _ = io::stderr().write_all(&line);
        if counts.unwritten.load(SeqCst) == 1
            && let dropped @ 1.. = counts.dropped.swap(0, SeqCst)
        {
            tracing::warn!("{dropped} lines of this log were dropped, as it was not being read");
        }
        counts.unwritten.fetch_sub(1, SeqCst);
    }
}
