//! Keeps within the limit on open files, in such a way that the last of them go to cancels and exits.
//!
//! As sockets run short, reads are refused first and orders next, and clients with an idle connection are evicted.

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

/// The most sockets, however high the limit on open files is, since each connection takes memory.
const MOST_SOCKETS: usize = 100_000;
/// The files that are kept back for the store, the logs and DNS.
const OTHER_FILES: usize = 64;
/// Each step of a [`Need`] stands for this many sockets, or for fewer under a low limit.
const STEP: usize = 16;
/// A client that has been idle for less than this may be about to send, and is not evicted.
const GRACE: Duration = Duration::from_millis(500);

/// What a socket is wanted for. The number is how many steps of sockets must stay free for more urgent needs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    CancelOrExit = 0,
    /// A new client, which may bring a cancel or an exit.
    NewClient = 2,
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
pub(crate) struct FdBudget {
    /// The open sockets, from clients and to venues.
    pub(crate) count: ConnectionCount,
    most: AtomicUsize,
    /// The connected clients, by the memory address of their state.
    clients: Mutex<HashMap<usize, Arc<ClientState>>>,
    shortage: Notify,
}

#[derive(Debug)]
struct ClientState {
    evicted: CancellationToken,
    /// `None` while the gateway owes the client an answer.
    idle_since: Mutex<Option<Instant>>,
}

/// Counts one client's socket, and tracks whether it is idle. Dropping it takes the client off the list.
#[derive(Debug)]
pub(crate) struct ClientSocket {
    client: Arc<ClientState>,
    budget: Arc<FdBudget>,
    _counted: Counted,
}

/// How many files this process may have open.
fn most_files() -> usize {
    tidegate::embed::os::open_file_limit().and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

impl FdBudget {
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

    /// Refuses a call for which no socket is left. A cancel or an exit is never refused.
    pub(crate) fn check(&self, need: Need) -> Result<(), Refusal> {
        if self.has_room(need) || matches!(need, Need::CancelOrExit) {
            Ok(())
        } else {
            Err(Refusal::out_of_sockets())
        }
    }

    fn bound(&self, need: Need) -> usize {
        let most = self.most();
        most - need as usize * STEP.min(most / 16)
    }

    /// Resolves once a need has found no socket free.
    pub(crate) async fn shortage(&self) {
        self.shortage.notified().await;
    }

    /// Evicts the clients that have been idle for longest, until there is room to spare. Returns how many.
    pub(crate) fn evict_idle(&self) -> usize {
        let excess = self.count.total().saturating_sub(self.bound(Need::Read) / 4 * 3);
        let idle_for_long = |client: &Arc<ClientState>| {
            let since = client.idle_since.lock().filter(|since| since.elapsed() >= GRACE)?;
            Some((since, Arc::clone(client)))
        };
        let mut idle: Vec<_> = self.clients.lock().values().filter_map(idle_for_long).collect();
        idle.sort_unstable_by_key(|(since, _)| *since);
        idle.truncate(excess);
        idle.iter().for_each(|(_, client)| client.evicted.cancel());
        idle.len()
    }

    /// Registers a new client. Cancelling `draining` evicts it.
    pub(crate) fn register(self: &Arc<FdBudget>, draining: &CancellationToken) -> ClientSocket {
        let idle_since = Mutex::new(Some(Instant::now()));
        let client = Arc::new(ClientState { evicted: draining.child_token(), idle_since });
        self.clients.lock().insert(Arc::as_ptr(&client).addr(), Arc::clone(&client));
        ClientSocket { client, budget: Arc::clone(self), _counted: self.count.count() }
    }
}

impl ClientSocket {
    /// A token that is cancelled when the connection should close. It closes as soon as no answer is owed on it.
    pub(crate) fn evicted(&self) -> &CancellationToken {
        &self.client.evicted
    }

    /// Marks the client as busy, because a whole request has come.
    pub(crate) fn serve(&self) {
        *self.client.idle_since.lock() = None;
    }

    /// Marks the client as idle: it has yet to read its answer, or to send a request or the rest of one.
    pub(crate) fn await_client(&self) {
        *self.client.idle_since.lock() = Some(Instant::now());
    }

    pub(crate) fn is_being_served(&self) -> bool {
        self.client.idle_since.lock().is_none()
    }
}

impl Drop for ClientSocket {
    fn drop(&mut self) {
        self.budget.clients.lock().remove(&Arc::as_ptr(&self.client).addr());
    }
}
