//! Makes a process that has limiters safe to `fork`. Only the Python package needs this.
//!
//! SQLite notes in process memory which file locks it holds. A child inherits the notes but not the locks, so even a
//! connection that it opens afresh would hold none, and a parent that exits would delete the log under it. So a fork
//! waits for all work to finish, and closes every connection. Each reopens when it is next needed.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

/// How many threads hold a [`Work`] guard. This is not a lock, because a lock's queue would outlive its threads in the
/// child.
static WORKERS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;
/// How many forks are waiting for the work to end.
static WAITING_FORKS: AtomicUsize = AtomicUsize::new(0);
const RECHECK: Duration = Duration::from_micros(200);

static CONNECTIONS: Mutex<Vec<Weak<dyn Close>>> = Mutex::new(Vec::new());

/// Waits for all work to end, holds back any more, and closes every connection.
pub fn before() {
    WAITING_FORKS.fetch_add(1, SeqCst);
    while WORKERS.compare_exchange(0, FORKING, SeqCst, SeqCst).is_err() {
        std::thread::sleep(RECHECK);
    }
    WAITING_FORKS.fetch_sub(1, SeqCst);
    for connection in CONNECTIONS.lock().iter().filter_map(Weak::upgrade) {
        connection.close();
    }
}

/// Lets work go on, in the parent and in the child. The child must leak the limiters that it has inherited.
pub fn after() {
    let _ = WORKERS.compare_exchange(FORKING, 0, SeqCst, SeqCst);
}

/// Holds back a fork for as long as it lives. It may be nested.
#[derive(Debug)]
pub struct Work(());

impl Work {
    /// Waits for any fork to be over.
    pub fn begin() -> Work {
        loop {
            match Work::try_begin() {
                Some(work) => return work,
                None => std::thread::sleep(RECHECK),
            }
        }
    }

    /// Like `begin`, but a fork that is waiting goes first. It is for slow work that no caller waits for, and must not
    /// be nested.
    pub(crate) fn begin_after_forks() -> Work {
        while WAITING_FORKS.load(SeqCst) > 0 {
            std::thread::sleep(RECHECK);
        }
        Work::begin()
    }

    /// `None` during a fork.
    pub fn try_begin() -> Option<Work> {
        WORKERS
            .fetch_update(SeqCst, SeqCst, |count| (count != FORKING).then(|| count + 1))
            .ok()
            .map(|_| Work(()))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        WORKERS.fetch_sub(1, SeqCst);
    }
}

trait Close: Send + Sync {
    fn close(&self);
}

impl<T: Send> Close for Mutex<Option<T>> {
    fn close(&self) {
        self.lock().take();
    }
}

/// A connection that is closed before a fork. It is `None` while it is closed.
pub(crate) type Closable<T> = Arc<Mutex<Option<T>>>;

#[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "no backend is built"))]
pub(crate) fn closable<T: Send + 'static>(connection: Option<T>) -> Closable<T> {
    let shared = Arc::new(Mutex::new(connection));
    let mut all = CONNECTIONS.lock();
    all.retain(|connection| connection.strong_count() > 0);
    all.push(Arc::downgrade(&shared) as Weak<dyn Close>);
    shared
}
