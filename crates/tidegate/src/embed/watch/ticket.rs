//! A watched placement, as the door that sends it holds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate_core::Outcome;
use tidegate_core::journal::{Fate, Hold, OrderKind, Placing};

use super::job::{Job, Placement};
use super::{EXIT_PATIENCE, Watch};
use crate::embed::socket::unique;

/// How long a bot waits for the fate of an entry to be journalled. Its next call may be an exit.
const ENTRY_FLUSH: Duration = Duration::from_millis(250);

/// Whoever waits for an answer. An order that is answered after they have left is in doubt for them.
#[derive(Clone, Debug, Default)]
pub struct Listener(Arc<AtomicBool>);

impl Listener {
    /// No more answers will reach them.
    pub fn leave(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_there(&self) -> bool {
        !self.0.load(Ordering::Relaxed)
    }
}

/// A watched placement. Dropping it after [`leaving`](Ticket::leaving), with nothing said, leaves it in doubt.
#[derive(Debug)]
pub struct Ticket {
    watch: Watch,
    pub(super) placement: Arc<Placement>,
    /// What a drop means.
    fate: Mutex<Option<Fate>>,
}

impl Ticket {
    pub(super) fn new(watch: Watch, placing: Placing, listener: Listener) -> Ticket {
        let placement = Arc::new(Placement { placing, token: unique(), arrived: Instant::now(), listener });
        watch.recorder().expect(&placement);
        Ticket { watch, placement, fate: Mutex::new(Some(Fate::NotPlaced)) }
    }

    /// The placement is held, and was never journalled.
    pub(super) fn refuse(self, hold: Hold) -> Hold {
        self.fate.lock().take();
        self.watch.recorder().forget(&self.placement);
        hold
    }

    /// The call is about to be sent.
    pub fn leaving(&self) {
        *self.fate.lock() = Some(Fate::Untold("its sender gave up waiting for the reply".to_owned()));
    }

    /// The venue has replied. Gives whether any order is left in doubt.
    pub fn replied(&self, outcome: &Outcome, has_reached_bot: bool) -> bool {
        let fates = self.placement.placing.fates(outcome, has_reached_bot);
        let is_in_doubt = fates.iter().any(Fate::is_untold);
        self.say(fates);
        is_in_doubt
    }

    /// The bot will not hear what became of the call.
    pub fn lost(&self, cause: &str) {
        self.say_of_all(Fate::Untold(cause.to_owned()));
    }

    /// The call never left.
    pub fn not_sent(&self) {
        self.say_of_all(Fate::NotPlaced);
    }

    /// The bot has found the order after all.
    pub fn found(&self) {
        self.say_of_all(Fate::Placed);
    }

    /// Waits, briefly, until what has been said is in the journal. Only other processes need that.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let is_entry = self.placement.placing.kind() == OrderKind::Entry;
        let (watch, patience) = (self.watch.clone(), if is_entry { ENTRY_FLUSH } else { EXIT_PATIENCE });
        async move { watch.flush(patience).await }
    }

    fn say_of_all(&self, fate: Fate) {
        self.say(vec![fate; self.placement.placing.orders.len()]);
    }

    fn say(&self, fates: Vec<Fate>) {
        self.fate.lock().take();
        self.watch.recorder().submit(Job::Fates(Arc::clone(&self.placement), fates, Instant::now()));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(fate) = self.fate.get_mut().take() {
            self.say_of_all(fate);
        }
    }
}
