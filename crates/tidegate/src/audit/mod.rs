//! [`Audit`]: the log with one line for each call. Callers put entries in a bounded queue and never wait. A background
//! thread writes them to the file, and counts those that had to be dropped.

mod file;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use tidegate_core::{AuditEntry, AuditSettings, Error, ErrorKind};

use self::file::LogFile;
use crate::runtime::fork::Work;
use crate::runtime::unique_number;

const MOST_QUEUED: usize = 8_192;
/// How many messages the thread takes from the queue for one write.
const MOST_AT_ONCE: usize = 256;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// A file with one line of JSON for each call: who asked, what it cost, how long it waited and how it ended.
///
/// ```no_run
/// use tidegate::{Audit, Limiter};
///
/// let audit = Audit::open("audit.jsonl")?;
/// let limiter = Limiter::builder("binance").audit(&audit).build()?;
/// # Ok::<(), tidegate::Error>(())
/// ```
///
/// No call waits for the file. If it cannot be written, or not fast enough, lines are dropped and counted.
/// No line holds a key, a signature, a query or a body. Clones are the same log, and processes can share a file.
#[derive(Clone, Debug)]
pub struct Audit(Arc<Log>);

#[derive(Debug)]
struct Log {
    queue: SyncSender<Message>,
    /// A random prefix that keeps this log's request ids distinct from those of other processes and earlier runs.
    prefix: u32,
    requests: AtomicU64,
    dropped: Arc<AtomicU64>,
}

enum Message {
    Entry(Box<AuditEntry>),
    Flush(SyncSender<()>),
}

impl Audit {
    /// Appends to a file. At 64 MB it is renamed to `FILE.1`, and five such files are kept.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if the path is wrong. A disk that is full or read-only only brings a warning.
    pub fn open(path: impl AsRef<Path>) -> Result<Audit, Error> {
        let defaults = AuditSettings::default();
        Audit::rotating(path, defaults.bytes, defaults.keep)
    }

    /// The same as [`open`](Audit::open), with another size in bytes and another number of old files.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if the path is wrong, or either number is zero.
    pub fn rotating(path: impl AsRef<Path>, bytes: u64, keep: u32) -> Result<Audit, Error> {
        let path = path.as_ref();
        let failed = |cause: &dyn fmt::Display| {
            Error::new(ErrorKind::Config, format!("cannot use {} for the audit log: {cause}", path.display()))
        };
        if bytes == 0 || keep == 0 {
            return Err(failed(&"its size and the number of old files must be above zero"));
        }
        let file = LogFile::open(path, bytes, keep).map_err(|error| failed(&error))?;
        let ((queue, queued), dropped) = (sync_channel(MOST_QUEUED), Arc::default());
        let log =
            Log { queue, prefix: unique_number() as u32, requests: 0.into(), dropped: Arc::clone(&dropped) };
        let thread = std::thread::Builder::new().name("tidegate-audit".to_owned());
        thread.spawn(move || write(&queued, file, &dropped)).map_err(|error| failed(&error))?;
        Ok(Audit(Arc::new(log)))
    }

    /// How many lines have been dropped. The log says so too, in a line of its own, once it can be written.
    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Relaxed)
    }

    /// Waits until the lines so far are in the file, for two seconds at most.
    /// Dropping the last clone, which a limiter may hold, does this too.
    pub fn flush(&self) {
        self.0.flush();
    }

    pub(crate) fn next_request_id(&self) -> String {
        format!("{:08x}-{}", self.0.prefix, self.0.requests.fetch_add(1, Relaxed) + 1)
    }

    pub(crate) fn record(&self, entry: AuditEntry) {
        if self.0.queue.try_send(Message::Entry(Box::new(entry))).is_err() {
            self.0.dropped.fetch_add(1, Relaxed);
        }
    }
}

impl Log {
    fn flush(&self) {
        let (started, (done, written)) = (Instant::now(), sync_channel(1));
        while let Err(TrySendError::Full(_)) = self.queue.try_send(Message::Flush(done.clone())) {
            if started.elapsed() >= FLUSH_TIMEOUT {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = written.recv_timeout(FLUSH_TIMEOUT.saturating_sub(started.elapsed()));
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
    }
}

/// The writer thread. It runs until the last handle is dropped, and warns once for each spell of dropped lines.
fn write(queued: &Receiver<Message>, mut file: LogFile, drop_count: &AtomicU64) {
    let (mut reported, mut is_losing) = (0, false);
    for first in queued {
        let (mut text, mut entries, mut flushes) = (String::new(), 0, Vec::new());
        let dropped = drop_count.load(Relaxed);
        if dropped > reported {
            text.extend([&AuditEntry::line_for_dropped(dropped - reported, SystemTime::now().into()), "\n"]);
        }
        for message in [first].into_iter().chain(queued.try_iter()).take(MOST_AT_ONCE) {
            match message {
                Message::Entry(entry) => {
                    text.extend([&entry.line(), "\n"]);
                    entries += 1;
                }
                Message::Flush(done) => flushes.push(done),
            }
        }
        let trouble = match file.append(&text) {
            Ok(()) => {
                (std::mem::replace(&mut reported, dropped) < dropped).then(|| "it fell behind".to_owned())
            }
            Err(error) => {
                drop_count.fetch_add(entries, Relaxed);
                Some(error.to_string())
            }
        };
        if let Some(cause) = trouble.as_ref().filter(|_| !is_losing) {
            // Logging takes locks, so this keeps the process from forking while they are held.
            let _work = Work::begin();
            tracing::warn!("the audit log is dropping lines: {cause}");
        }
        is_losing = trouble.is_some();
        for done in &flushes {
            _ = done.try_send(());
        }
    }
}
