//! The history's last work, when a store is dropped or the process ends.
//!
//! A program may drop a store on an event loop, and go on trading. So the history's thread outlives its store for as
//! long as it has alerts on their way, and only the process's exit waits for those.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use super::background::Inbox;
use super::{History, Medium, Shared};
use crate::runtime::fork::Work;
use crate::runtime::lock;

/// How long a process that is ending waits for its last rounds and its alerts, over all of its stores.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
/// The same for a store that has no alerts to send, and is a server that may be hanging.
const FINISH_TIMEOUT_FOR_A_SERVER: Duration = Duration::from_millis(500);
/// How long dropping a store waits for its files to be closed, since the program may go on to delete or reopen them.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the thread may outlive its store. A receiver has this long to answer.
const LINGER: Duration = Duration::from_secs(15);

/// The histories that have a thread, and the process that they belong to. A forked child has none of those threads.
static RUNNING: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
static RUNNING_IN: AtomicU32 = AtomicU32::new(0);

/// How far the thread has got with the requests to finish, which are numbered from 1.
#[derive(Default)]
pub(super) struct Finishes {
    pub(super) requested: u64,
    /// The latest request whose round has been written.
    pub(super) recorded: u64,
    /// The latest request whose alerts have been sent as well, or that nobody waits for any more.
    pub(super) done: u64,
    /// Whether a request has been waited for in vain, so that the process's exit does not wait again.
    has_timed_out: bool,
}

impl Finishes {
    pub(super) fn is_pending(&self) -> bool {
        self.done < self.requested
    }
}

/// [`History::finish`], for all of this process's stores at once, including those that have been dropped. A normal exit
/// does this by itself.
pub fn finish_histories() {
    if RUNNING_IN.load(SeqCst) != std::process::id() {
        return;
    }
    let mut histories: Vec<_> = {
        let _work = Work::begin();
        lock(&RUNNING).iter().filter_map(Weak::upgrade).collect()
    };
    histories.retain(|history| !lock(&history.inbox).finishes.has_timed_out);
    let deadlines: Vec<_> = histories.iter().map(|history| history.request_finish()).collect();
    for (history, deadline) in histories.iter().zip(deadlines) {
        history.await_finish(deadline);
    }
}

impl History {
    /// For a process that is about to end: records what is pending, ends the problems that it has reported, and gives
    /// its alerts a few seconds to be sent. An alert that is still unsent then is left to the store's other processes.
    pub fn finish(&self) {
        self.shared.await_finish(self.shared.request_finish());
    }

    /// Has the process's exit finish this history.
    pub(super) fn finish_at_exit(&self) {
        extern "C" fn at_exit() {
            if crate::os::can_wait_at_exit() {
                finish_histories();
            }
        }
        static HOOK: Once = Once::new();
        let (_work, process) = (Work::begin(), std::process::id());
        HOOK.call_once(|| _ = shutdown_hooks::add_shutdown_hook(at_exit));
        let mut running = lock(&RUNNING);
        let is_inherited = RUNNING_IN.swap(process, SeqCst) != process;
        running.retain(|history| !is_inherited && history.strong_count() > 0);
        running.push(Arc::downgrade(&self.shared));
    }

    /// For a store that is dropped: has the thread finish, and then end. This waits for no server and no receiver.
    pub(crate) fn close(&self) {
        let (shared, mut inbox) = (&self.shared, lock(&self.shared.inbox));
        inbox.ends_by = Some(Instant::now() + LINGER);
        if !inbox.has_thread {
            drop(inbox);
            return shared.disconnect();
        }
        inbox.request_finish();
        shared.changed.notify_all();
        if shared.medium == Medium::Network {
            inbox.kept_journal = shared.journal.upgrade();
            return;
        }
        let awaits_alerts =
            |finishes: &Finishes| finishes.is_pending() && finishes.recorded == finishes.requested;
        let is_closing = |inbox: &mut Inbox| inbox.has_thread && !awaits_alerts(&inbox.finishes);
        drop(shared.changed.wait_timeout_while(inbox, CLOSE_TIMEOUT, is_closing));
    }
}

impl Shared {
    /// Returns until when the request is worth waiting for.
    fn request_finish(&self) -> Instant {
        let mut inbox = lock(&self.inbox);
        if inbox.has_thread {
            inbox.request_finish();
            self.changed.notify_all();
        }
        let is_brief = inbox.receivers.is_empty() && self.medium == Medium::Network;
        Instant::now() + if is_brief { FINISH_TIMEOUT_FOR_A_SERVER } else { FINISH_TIMEOUT }
    }

    fn await_finish(&self, deadline: Instant) {
        let timeout = deadline.saturating_duration_since(Instant::now());
        let is_pending = |inbox: &mut Inbox| inbox.has_thread && inbox.finishes.is_pending();
        if let Ok((mut inbox, waited)) =
            self.changed.wait_timeout_while(lock(&self.inbox), timeout, is_pending)
        {
            let finishes = &mut inbox.finishes;
            (finishes.done, finishes.has_timed_out) = (finishes.requested, waited.timed_out());
        }
    }

    /// Closes the connections, and whatever the observer keeps open.
    pub(super) fn disconnect(&self) {
        lock(&self.writer).take();
        lock(&self.reader).take();
        lock(&self.observer).take();
    }
}
