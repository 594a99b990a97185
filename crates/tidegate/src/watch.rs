//! The order watch, as the gateway and the hook use it.
//!
//! Each watched call has a thread of its own for the journal, so that a slow journal can be left behind: an order
//! must go even then.

mod ticket;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::journal::{Arrival, Asking, Fate, Miss, Placing, Presence};
use tidegate_core::{Error, ErrorKind, Span, Time, UnixTime};

use self::ticket::Bot;
pub use self::ticket::{Listener, Ticket};
use crate::journal::Journal;
use crate::journal::backend::Outlives;
use crate::{Store, pace};

/// How long a call waits for the journal before it goes on without it.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(5);
/// The pauses before each further try at writing an order's fate.
const REWRITE_AFTER: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(2), Duration::from_secs(8), Duration::from_secs(20)];
const COMPLAIN_EVERY: Span = Span(10_000_000);

/// Watches the orders of one process. Its methods block, for a few seconds at most.
#[derive(Clone, Debug)]
pub struct Watch(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Store,
    /// The bots of this process's orders, by their keys, until their fates are in the journal.
    awaited: Mutex<HashMap<String, Arc<Bot>>>,
    /// Alive while a thread that was left behind still waits for the journal. Until it ends, no other call waits.
    stuck: Mutex<Weak<()>>,
    complained: Mutex<Option<Time>>,
}

enum Progress {
    Waiting,
    Decided(Result<(), Error>),
    Written,
}

impl Watch {
    /// The journal is opened when it is first needed.
    pub fn new(store: Store) -> Watch {
        Watch(Arc::new(Shared {
            store,
            awaited: Mutex::default(),
            stuck: Mutex::default(),
            complained: Mutex::default(),
        }))
    }

    /// Journals a placement that is about to be sent. If the journal fails, that is logged and the order passes.
    ///
    /// # Errors
    /// [`ErrorKind::InDoubt`] if it may be a copy of an earlier order, and so must not be sent.
    pub fn pass(&self, placing: Placing) -> Result<Ticket, Error> {
        self.pass_for(placing, Listener::default())
    }

    /// The same for a bot that can stop waiting while the call stays out.
    pub(crate) fn pass_for(&self, placing: Placing, listener: Listener) -> Result<Ticket, Error> {
        let ((report, progress), (tell, told)) = (mpsc::channel(), mpsc::channel());
        let (watch, placing) = (self.clone(), Arc::new(placing));
        let bot = Arc::new(Bot { listener, was_told: Mutex::default() });
        let (attended, its_bot) = (Arc::clone(&placing), Arc::clone(&bot));
        let decided = self
            .start(move |busy| watch.attend(&attended, &its_bot, busy, &report, &told))
            .and_then(|busy| {
                loop {
                    match progress.recv_timeout(PATIENCE) {
                        Ok(Progress::Decided(decided)) => break decided,
                        Ok(_) => {}
                        Err(_) => break Err(self.leave_behind(busy)),
                    }
                }
            });
        let progress = match decided {
            Ok(()) => Some(progress),
            Err(error) if error.kind() == ErrorKind::InDoubt => return Err(error),
            Err(error) => {
                self.complain(&error);
                None
            }
        };
        Ok(Ticket::new(placing, bot, tell, progress))
    }

    /// Takes in the answer to a look-up that began `took` ago, and has reached its bot.
    pub fn looked_up(
        &self,
        asking: Asking,
        (presence, venue_time): (Presence, Option<UnixTime>),
        took: Duration,
    ) {
        let (watch, began) = (self.clone(), self.0.store.clock().time() + (Span(0) - took.into()));
        let record = move || {
            let journal = watch.journal()?;
            if journal.read(|pages| asking.concerns_a_doubt(pages))? {
                journal.update(Outlives::Process, |pages| {
                    let miss = Miss { began: journal.date(began, pages), venue_time };
                    asking.record(pages, (presence == Presence::Absent).then_some(miss))
                })?;
            }
            Ok(())
        };
        let (report, done) = mpsc::channel();
        let started = self.start(move |_busy| drop(report.send(record())));
        let recorded = started
            .and_then(|busy| done.recv_timeout(PATIENCE).unwrap_or_else(|_| Err(self.leave_behind(busy))));
        recorded.unwrap_or_else(|error| self.complain(&error));
    }

    /// `work` keeps what it is given for as long as its caller waits for it.
    fn start(&self, work: impl FnOnce(Arc<()>) + Send + 'static) -> Result<Weak<()>, Error> {
        if self.0.stuck.lock().strong_count() > 0 {
            return Err(no_answer());
        }
        let busy = Arc::new(());
        let seen = Arc::downgrade(&busy);
        pace::spawn(move || work(busy)).map(|()| seen)
    }

    fn leave_behind(&self, busy: Weak<()>) -> Error {
        *self.0.stuck.lock() = busy;
        no_answer()
    }

    /// The life of one call's thread.
    fn attend(
        &self,
        placing: &Placing,
        bot: &Arc<Bot>,
        busy: Arc<()>,
        report: &Sender<Progress>,
        told: &Receiver<Vec<Fate>>,
    ) {
        let keys = match self.enter(placing, report) {
            Ok(keys) => keys,
            Err(error) => return drop(report.send(Progress::Decided(Err(error)))),
        };
        drop(busy);
        self.0.awaited.lock().extend(keys.iter().map(|key| (key.clone(), Arc::clone(bot))));
        let _ = report.send(Progress::Decided(Ok(())));
        for fates in told {
            let write = || {
                self.journal()?.update(Outlives::Process, |pages| {
                    keys.iter().zip(&fates).try_for_each(|(key, fate)| fate.record(pages, key))
                })
            };
            let written = write();
            if written.is_ok() {
                self.forget(&keys, bot);
            }
            let _ = report.send(Progress::Written);
            if let Err(error) = written {
                self.complain(&error);
                // Left as it is, an order that its bot has heard of would be in doubt.
                let _ = REWRITE_AFTER.into_iter().any(|pause| {
                    std::thread::sleep(pause);
                    self.is_latest(&keys, bot) && write().is_ok()
                });
                self.forget(&keys, bot);
            }
        }
    }

    fn is_latest(&self, keys: &[String], bot: &Arc<Bot>) -> bool {
        let awaited = self.0.awaited.lock();
        keys.iter().all(|key| awaited.get(key).is_some_and(|known| Arc::ptr_eq(known, bot)))
    }

    /// A later order with the same client id has the same key.
    fn forget(&self, keys: &[String], bot: &Arc<Bot>) {
        let mut awaited = self.0.awaited.lock();
        for key in keys {
            if awaited.get(key).is_some_and(|known| Arc::ptr_eq(known, bot)) {
                awaited.remove(key);
            }
        }
    }

    fn enter(&self, placing: &Placing, report: &Sender<Progress>) -> Result<Vec<String>, Error> {
        let journal = self.journal()?;
        let (arrived, token) = (journal.clock.time(), RandomState::new().hash_one(std::process::id()));
        let is_awaited = |key: &str| self.0.awaited.lock().get(key).is_some_and(|bot| bot.is_content());
        loop {
            let passed = journal.update(Outlives::PowerCut, |pages| {
                Arrival { placing, at: journal.date(arrived, pages), token, is_awaited: &is_awaited }
                    .pass(pages)
            });
            match passed? {
                Some(keys) => return Ok(keys),
                None if report.send(Progress::Waiting).is_ok() => std::thread::sleep(LOOK_AGAIN),
                None => return Err(Error::new(ErrorKind::Store, "the call has gone on without the journal")),
            }
        }
    }

    fn journal(&self) -> Result<Journal, Error> {
        self.0.store.journal().open(self.0.store.clock())
    }

    fn complain(&self, error: &Error) {
        let (now, mut complained) = (self.0.store.clock().time(), self.0.complained.lock());
        if complained.is_none_or(|last| now - last >= COMPLAIN_EVERY) {
            *complained = Some(now);
            tracing::warn!("orders pass unwatched, so a copy would not be held: {error}");
        }
    }
}

fn no_answer() -> Error {
    Error::new(ErrorKind::Store, "the journal does not answer")
}
