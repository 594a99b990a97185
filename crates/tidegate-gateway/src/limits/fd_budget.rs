//! Keeps within the limit on open files, in such a way that the last of them go to cancels and exits.
//!
//! As sockets run short, reads are turned away first and orders next, and clients that are only sitting on a
//! connection lose it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate::Priority;
use tidegate::embed::Quote;
use tidegate::embed::http::{ConnectionCount, Counted};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::proxy::refusal::Refusal;

/// Whatever the limit on files, since each connection takes memory.
const MOST_SOCKETS: usize = 100_000;
/// For the store, the logs and looking names up.
const OTHER_FILES: usize = 64;
/// The sockets in one step of a [`Need`], at most.
const STEP: usize = 16;
/// A client that has been silent for less than this may be about to speak.
const GRACE: Duration = Duration::from_millis(500);

/// What a socket is wanted for. Each number is how many steps of sockets it leaves to the needs above it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    CancelOrExit = 0,
    /// A new client, which may bring a cancel or an exit.
    Newcomer = 2,
    PossibleExit = 4,
    Entry = 6,
    ReadForExit = 7,
    Read = 8,
}

impl Need {
    pub(crate) fn of(quote: &Quote) -> Need {
        match (quote.priority(), quote.serves_exit()) {
            (Priority::Cancel | Priority::Exit, _) => Need::CancelOrExit,
            (Priority::Order, true) => Need::PossibleExit,
            (Priority::Order, false) => Need::Entry,
            (_, true) => Need::ReadForExit,
            (_, false) => Need::Read,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sockets {
    /// Those of clients, and those to venues.
    pub(crate) count: ConnectionCount,
    most: AtomicUsize,
    /// By the address of each.
    visitors: Mutex<HashMap<usize, Arc<Visitor>>>,
    shortage: Notify,
}

#[derive(Debug)]
struct Visitor {
    dismissed: CancellationToken,
    /// `None` while the gateway owes it an answer.
    idle_since: Mutex<Option<Instant>>,
}

/// A client's hold on a socket.
#[derive(Debug)]
pub(crate) struct Visit {
    visitor: Arc<Visitor>,
    sockets: Arc<Sockets>,
    _counted: Counted,
}

/// How many files this process may have open.
fn most_files() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return limit.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}

impl Sockets {
    /// Reads the limit on files, which can be changed while the gateway runs.
    pub(crate) fn measure(&self) {
        self.most.store(most_files().saturating_sub(OTHER_FILES).clamp(STEP, MOST_SOCKETS), Relaxed);
    }

    pub(crate) fn most(&self) -> usize {
        self.most.load(Relaxed)
    }

    pub(crate) fn has_room(&self, need: Need) -> bool {
        let has_room = self.count.total() < self.bound(need);
        if !has_room {
            self.shortage.notify_one();
        }
        has_room
    }

    /// A cancel or an exit always gets its try.
    pub(crate) fn check(&self, need: Need) -> Result<(), Refusal> {
        if self.has_room(need) || matches!(need, Need::CancelOrExit) {
            Ok(())
        } else {
            Err(Refusal::crowded())
        }
    }

    fn bound(&self, need: Need) -> usize {
        let most = self.most();
        most - need as usize * STEP.min(most / 16)
    }

    /// Resolves once a socket has been wanted in vain.
    pub(crate) async fn shortage(&self) {
        self.shortage.notified().await;
    }

    /// Dismisses the clients that have been idle for longest, until there is room to spare. Gives how many.
    pub(crate) fn dismiss_idle(&self) -> usize {
        let excess = self.count.total().saturating_sub(self.bound(Need::Read) / 4 * 3);
        let idle_for_long = |visitor: &Arc<Visitor>| {
            let since = visitor.idle_since.lock().filter(|since| since.elapsed() >= GRACE)?;
            Some((since, Arc::clone(visitor)))
        };
        let mut idle: Vec<_> = self.visitors.lock().values().filter_map(idle_for_long).collect();
        idle.sort_unstable_by_key(|(since, _)| *since);
        idle.truncate(excess);
        idle.iter().for_each(|(_, visitor)| visitor.dismissed.cancel());
        idle.len()
    }

    /// A drain dismisses every visitor.
    pub(crate) fn welcome(self: &Arc<Sockets>, draining: &CancellationToken) -> Visit {
        let idle_since = Mutex::new(Some(Instant::now()));
        let visitor = Arc::new(Visitor { dismissed: draining.child_token(), idle_since });
        self.visitors.lock().insert(Arc::as_ptr(&visitor).addr(), Arc::clone(&visitor));
        Visit { visitor, sockets: Arc::clone(self), _counted: self.count.count() }
    }
}

impl Visit {
    /// Cancelled when the connection is to close, as soon as no answer is owed on it.
    pub(crate) fn dismissed(&self) -> &CancellationToken {
        &self.visitor.dismissed
    }

    /// A whole request has come.
    pub(crate) fn serve(&self) {
        *self.visitor.idle_since.lock() = None;
    }

    /// It is the client's move: to take its answer, or to send a request or the rest of one.
    pub(crate) fn await_client(&self) {
        *self.visitor.idle_since.lock() = Some(Instant::now());
    }

    pub(crate) fn is_being_served(&self) -> bool {
        self.visitor.idle_since.lock().is_none()
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.sockets.visitors.lock().remove(&Arc::as_ptr(&self.visitor).addr());
    }
}
