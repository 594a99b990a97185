//! A store's history: its events, their alerts, and a week of usage. The rules are the core's.
//!
//! No call touches the history. A process notes here which ledgers it uses and what it alone knows to be wrong. One
//! thread, in `background`, then reads those ledgers about once a second and has the `writer` bring the store up to date.

mod alerts;
pub(crate) mod backend;
mod background;
mod finish;
mod observer;
mod reader;
mod writer;

use std::sync::{Arc, Condvar, Mutex, Weak};

use tidegate_core::{Error, ErrorKind, Problem, shell_word};

pub use self::alerts::Receiver;
use self::backend::HistoryBackend;
use self::background::Inbox;
pub use self::finish::finish_histories;
pub use self::observer::{Observer, VenueUse};
use self::writer::Writer;
use crate::journal::JournalSource;
use crate::runtime::clock::Clock;
use crate::runtime::driver::Driver;
use crate::runtime::lock;

/// Makes a connection to the store's history. Nothing is opened until it is used.
pub(crate) type Connect = Box<dyn Fn() -> Box<dyn HistoryBackend> + Send + Sync>;

/// What a history is kept on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(all(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "a store is left out"))]
pub(crate) enum Medium {
    /// No other process could read this history, so it is recorded only if a frontend [asks](History::keep).
    Memory,
    Disk,
    Network,
}

/// One process's handle on the history of a store. Clones share everything.
///
/// The methods that report never block. Those that read wait for the store.
#[derive(Clone)]
pub struct History {
    shared: Arc<Shared>,
    clock: Clock,
}

struct Shared {
    /// The store's URL without any password, and whole.
    name: String,
    url: String,
    connect: Connect,
    medium: Medium,
    /// It is weak, so that the journal is closed as the store is dropped, and not when the thread ends.
    journal: Weak<JournalSource>,
    inbox: Mutex<Inbox>,
    changed: Condvar,
    observer: Mutex<Option<Observer>>,
    writer: Mutex<Option<Writer>>,
    reader: Mutex<Option<Box<dyn HistoryBackend>>>,
}

impl History {
    pub(crate) fn new(
        [name, url]: [String; 2],
        connect: Connect,
        medium: Medium,
        journal: &Arc<JournalSource>,
        clock: Clock,
    ) -> History {
        let (inbox, changed) = (Mutex::new(Inbox::new(medium != Medium::Memory)), Condvar::new());
        let (observer, writer, reader) = Default::default();
        History {
            shared: Arc::new(Shared {
                name,
                url,
                connect,
                medium,
                journal: Arc::downgrade(journal),
                inbox,
                changed,
                observer,
                writer,
                reader,
            }),
            clock,
        }
    }

    /// The same history, as a limiter on a test's clock sees it.
    pub(crate) fn on(&self, clock: &Clock) -> History {
        History { shared: Arc::clone(&self.shared), clock: Arc::clone(clock) }
    }

    /// Records the history even of a store in memory.
    pub fn keep(&self) {
        self.update(|inbox| inbox.is_on = true);
    }

    /// Has this process send alerts to these receivers, in place of any that it had.
    pub fn send_alerts_to(&self, receivers: Vec<Arc<dyn Receiver>>) {
        if !(receivers.is_empty() && lock(&self.shared.inbox).receivers.is_empty()) {
            self.update(|inbox| (inbox.is_on, inbox.receivers) = (true, receivers));
        }
    }

    /// Reports a problem that only this process can see. One that says when it ends is over then. Any other lasts until
    /// it is [withdrawn](History::withdraw), or the process ends.
    pub fn report(&self, problem: Problem) {
        self.update(|inbox| inbox.report(problem));
    }

    /// Logs a problem with its advice, and [reports](History::report) it.
    pub fn warn_of(&self, problem: Problem) {
        tracing::warn!("{} {}", problem.text, problem.advice.as_deref().unwrap_or_default());
        self.report(problem);
    }

    /// Ends a problem that this process has reported.
    pub fn withdraw(&self, problem: &Problem) {
        self.update(|inbox| {
            inbox.standing.retain(|known| !known.is_same(problem));
            inbox.is_urgent = true;
        });
    }

    /// A command with the flag that makes it use this store from any folder. A URL that may hold a password is left
    /// out, as is a store that no other process can open.
    pub fn command_here(&self, command: &str) -> String {
        let url = &self.shared.url;
        let is_shown = match url.split_once(':') {
            Some(("sqlite" | "json", _)) => true,
            Some(_) => !url.contains('@') && !url.to_lowercase().contains("password"),
            None => false,
        };
        if is_shown { format!("{command} --store {}", shell_word(url)) } else { command.to_owned() }
    }

    /// The problem, with its command as [`command_here`](History::command_here) makes it.
    pub fn localize(&self, mut problem: Problem) -> Problem {
        problem.command = problem.command.map(|command| self.command_here(&command));
        problem
    }

    /// The error for a store that is not asked, because it [is silent](HistoryBackend::is_silent).
    fn silence(&self) -> Error {
        Error::new(ErrorKind::Store, format!("{} gives no answer", self.shared.name))
    }

    /// Has a limiter's ledger sampled whenever the limiter is in use.
    pub(crate) fn follow(&self, driver: &Arc<Driver>) {
        self.update(|inbox| inbox.follow(driver));
    }

    /// Has a ledger sampled at once, because a problem may have begun in it, or its limiter is about to go.
    pub(crate) fn sample_soon(&self, ledger: &str) {
        self.update(|inbox| {
            inbox.mark_in_use(ledger);
            inbox.is_urgent = true;
        });
    }

    /// Has the journal read at once, because an order may be in doubt.
    pub(crate) fn read_journal_soon(&self) {
        self.update(|inbox| (inbox.journal_due, inbox.is_urgent) = (None, true));
    }
}

impl std::fmt::Debug for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "History({})", self.shared.name)
    }
}
