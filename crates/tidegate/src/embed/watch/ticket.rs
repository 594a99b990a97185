//! A watched placement, as the door that sends it holds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate_core::Outcome;
use tidegate_core::journal::{Delivery, Hold, OrderKind, Placement};

use super::job::{Job, Tracked};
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
    pub(super) placement: Arc<Tracked>,
    /// What a drop means.
    delivery: Mutex<Option<Delivery>>,
}

impl Ticket {
    pub(super) fn new(watch: Watch, placement: Placement, listener: Listener) -> Ticket {
        let placement = Arc::new(Tracked { placement, token: unique(), arrived: Instant::now(), listener });
        watch.recorder().expect(&placement);
        Ticket { watch, placement, delivery: Mutex::new(Some(Delivery::NotPlaced)) }
    }

    /// The placement is held, and was never journalled.
    pub(super) fn refuse(self, hold: Hold) -> Hold {
        self.delivery.lock().take();
        self.watch.recorder().forget(&self.placement);
        hold
    }

    /// The call is about to be sent.
    pub fn leaving(&self) {
        *self.delivery.lock() =
            Some(Delivery::InDoubt("its sender gave up waiting for the reply".to_owned()));
    }

    /// The venue has replied. Gives whether any order is left in doubt.
    pub fn replied(&self, outcome: &Outcome, has_reached_bot: bool) -> bool {
        let deliveries = self.placement.placement.deliveries(outcome, has_reached_bot);
        let is_in_doubt = deliveries.iter().any(Delivery::is_in_doubt);
        self.say(deliveries);
        is_in_doubt
    }

    /// The bot will not hear what became of the call.
    pub fn lost(&self, cause: &str) {
        self.say_of_all(Delivery::InDoubt(cause.to_owned()));
    }

    /// The call never left.
    pub fn not_sent(&self) {
        self.say_of_all(Delivery::NotPlaced);
    }

    /// The bot has found the order after all.
    pub fn found(&self) {
        self.say_of_all(Delivery::Placed);
    }

    /// Waits, briefly, until what has been said is in the journal. Only other processes need that.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let is_entry = self.placement.placement.kind() == OrderKind::Entry;
        let (watch, patience) = (self.watch.clone(), if is_entry { ENTRY_FLUSH } else { EXIT_PATIENCE });
        async move { watch.flush(patience).await }
    }

    fn say_of_all(&self, delivery: Delivery) {
        self.say(vec![delivery; self.placement.placement.orders.len()]);
    }

    fn say(&self, deliveries: Vec<Delivery>) {
        self.delivery.lock().take();
        self.watch.recorder().submit(Job::Deliveries(
            Arc::clone(&self.placement),
            deliveries,
            Instant::now(),
        ));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(delivery) = self.delivery.get_mut().take() {
            self.say_of_all(delivery);
        }
    }
}
