//! A watched placement, as the door that sends it holds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use parking_lot::Mutex;
use tidegate_core::Outcome;
use tidegate_core::journal::{Fate, Placing};

use super::{PATIENCE, Progress};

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

/// How a placement's bot stands. The journal learns of that only later, and by then the bot may be sending a copy.
#[derive(Debug)]
pub(super) struct Bot {
    pub(super) listener: Listener,
    /// Whether it was told of every order, once the call has ended.
    pub(super) was_told: Mutex<Option<bool>>,
}

impl Bot {
    /// A bot that has heard, or is still waiting, is not retrying.
    pub(super) fn is_content(&self) -> bool {
        self.was_told.lock().unwrap_or_else(|| self.listener.is_there())
    }
}

/// A watched placement. Dropping it after [`leaving`](Ticket::leaving), with nothing said, leaves it in doubt.
#[derive(Debug)]
pub struct Ticket {
    placing: Arc<Placing>,
    bot: Arc<Bot>,
    tell: Sender<Vec<Fate>>,
    /// `None` if the call has gone on without the journal.
    progress: Mutex<Option<Receiver<Progress>>>,
    /// What a drop means.
    fate: Mutex<Option<Fate>>,
}

impl Ticket {
    pub(super) fn new(
        placing: Arc<Placing>,
        bot: Arc<Bot>,
        tell: Sender<Vec<Fate>>,
        progress: Option<Receiver<Progress>>,
    ) -> Ticket {
        Ticket { placing, bot, tell, progress: Mutex::new(progress), fate: Mutex::new(Some(Fate::Told)) }
    }

    /// What it places.
    pub fn placing(&self) -> &Placing {
        &self.placing
    }

    /// The call is about to be sent.
    pub fn leaving(&self) {
        *self.fate.lock() = Some(Fate::Untold("its sender gave up waiting for the reply".to_owned()));
    }

    /// The venue has replied. Gives whether any order is left in doubt. Like the next two, it does not block.
    pub fn replied(&self, outcome: &Outcome, has_reached_bot: bool) -> bool {
        self.say(self.placing.fates(outcome, has_reached_bot))
    }

    /// The bot will not hear what became of the call.
    pub fn lost(&self, cause: &str) {
        self.say(vec![Fate::Untold(cause.to_owned()); self.placing.orders.len()]);
    }

    /// The call never left, or its bot has found the order after all.
    pub fn known(&self) {
        self.say(vec![Fate::Told; self.placing.orders.len()]);
    }

    /// Waits, briefly, until the last thing said is in the journal. Call it once for each.
    pub fn flush(&self) {
        if let Some(progress) = &*self.progress.lock() {
            let _ = progress.recv_timeout(PATIENCE);
        }
    }

    /// Gives whether any order is left in doubt.
    fn say(&self, fates: Vec<Fate>) -> bool {
        let is_in_doubt = fates.iter().any(|fate| matches!(fate, Fate::Untold(_)));
        self.fate.lock().take();
        *self.bot.was_told.lock() = Some(!is_in_doubt);
        let _ = self.tell.send(fates);
        is_in_doubt
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(fate) = self.fate.get_mut().take() {
            self.say(vec![fate; self.placing.orders.len()]);
        }
    }
}
