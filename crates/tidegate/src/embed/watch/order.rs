//! A placement that the order watch has let through, until its result is known.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tidegate_core::journal::{Delivery, Hold, OrderKind, Placement};

use super::job::Job;
use super::tracked::Tracked;
use super::{EXIT_TIMEOUT, Watch};

/// How long a bot waits for the result of an entry to be journalled. Its next call may be an exit.
const ENTRY_FLUSH_TIMEOUT: Duration = Duration::from_millis(250);

/// The bot that waits for a reply. An order that is confirmed after the bot has gone is still in doubt for that bot.
#[derive(Clone, Debug, Default)]
pub struct Listener(Arc<AtomicBool>);

impl Listener {
    /// Says that no more replies will reach the bot.
    pub fn disconnect(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_connected(&self) -> bool {
        !self.0.load(Ordering::Relaxed)
    }
}

/// A placement in the journal. Dropping it with no result recorded means that it was never sent.
#[derive(Debug)]
pub struct WatchedOrder(pub(super) PlacementHandle);

/// Refers to a watched placement, for a frontend that searches for its orders before the bot hears of a failure.
#[derive(Clone, Debug)]
pub struct PlacementHandle {
    pub(crate) watch: Watch,
    pub(super) tracked: Arc<Tracked>,
}

impl WatchedOrder {
    pub(super) fn new(watch: Watch, placement: Placement, listener: Listener) -> WatchedOrder {
        let tracked = Arc::new(Tracked::new(placement, listener));
        watch.recorder().expect(&tracked);
        WatchedOrder(PlacementHandle { watch, tracked })
    }

    /// Ends a placement that `hold` has stopped before it was journalled.
    pub(super) fn refuse(self, hold: Hold) -> Hold {
        self.0.tracked.set_deliveries(self.for_all(Delivery::NotPlaced));
        self.0.watch.recorder().forget(&self.0.tracked);
        hold
    }

    pub(crate) fn handle(&self) -> &PlacementHandle {
        &self.0
    }

    /// Records what became of each of the orders. A later result replaces an earlier one.
    pub(crate) fn record(&self, deliveries: Vec<Delivery>) {
        let PlacementHandle { watch, tracked } = &self.0;
        let is_lost = deliveries.iter().any(Delivery::is_in_doubt);
        tracked.set_deliveries(deliveries.clone());
        watch.recorder().submit(Job::Deliveries(Arc::clone(tracked), deliveries, Instant::now()));
        if is_lost {
            for reports in tracked.take_early_reports() {
                watch.shown(reports, None);
            }
        }
    }

    /// Records that the bot will not learn what became of the orders.
    pub fn lost(&self, cause: &str) {
        self.record(self.for_all(Delivery::InDoubt(cause.to_owned())));
    }

    /// Waits, briefly, until what has been recorded is in the journal.
    pub async fn flush(&self) {
        self.0.flush().await;
    }

    fn for_all(&self, delivery: Delivery) -> Vec<Delivery> {
        vec![delivery; self.0.placement().orders.len()]
    }
}

impl Drop for WatchedOrder {
    fn drop(&mut self) {
        if !self.0.tracked.has_result() {
            self.record(self.for_all(Delivery::NotPlaced));
        }
    }
}

impl PlacementHandle {
    /// The call, with its orders.
    pub fn placement(&self) -> &Placement {
        &self.tracked.placement
    }

    /// The positions in the call of the orders that have had no clear reply, or none yet.
    pub fn unanswered(&self) -> Vec<usize> {
        self.tracked.unanswered()
    }

    /// Says whether the bot is waiting for a search. While it is, none of the orders is reported as an orphan.
    pub fn set_searching(&self, is_searching: bool) {
        self.watch.recorder().set_searching(&self.tracked, is_searching);
    }

    /// Records that the bot is being given the order at this position in the call.
    pub fn found(&self, at: usize) {
        if let Some(doubt) = self.tracked.doubts().get(at) {
            self.watch.recorder().submit(Job::Found(doubt.key().to_owned(), doubt.token()));
        }
    }

    /// Waits, briefly, until what has been recorded is in the journal. Only other processes need that.
    pub async fn flush(&self) {
        let is_entry = self.placement().kind() == OrderKind::Entry;
        self.watch.flush(if is_entry { ENTRY_FLUSH_TIMEOUT } else { EXIT_TIMEOUT }).await;
    }
}
