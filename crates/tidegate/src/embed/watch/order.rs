//! A placement that the order watch has let through, until its result is known.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tidegate_core::journal::{Delivery, Hold, OrderKind, Placement};

use super::job::{Job, Tracked};
use super::{EXIT_TIMEOUT, Watch};
use crate::runtime::unique_number;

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
pub struct WatchedOrder {
    watch: Watch,
    pub(super) tracked: Arc<Tracked>,
    has_result: AtomicBool,
}

impl WatchedOrder {
    pub(super) fn new(watch: Watch, placement: Placement, listener: Listener) -> WatchedOrder {
        let tracked =
            Arc::new(Tracked { placement, token: unique_number(), arrived: Instant::now(), listener });
        watch.recorder().expect(&tracked);
        WatchedOrder { watch, tracked, has_result: AtomicBool::new(false) }
    }

    /// Ends a placement that `hold` has stopped before it was journalled.
    pub(super) fn refuse(self, hold: Hold) -> Hold {
        self.has_result.store(true, Ordering::Relaxed);
        self.watch.recorder().forget(&self.tracked);
        hold
    }

    pub(crate) fn placement(&self) -> &Placement {
        &self.tracked.placement
    }

    /// Records what became of each of the orders. A later result replaces an earlier one.
    pub(crate) fn record(&self, deliveries: Vec<Delivery>) {
        self.has_result.store(true, Ordering::Relaxed);
        self.watch.recorder().submit(Job::Deliveries(Arc::clone(&self.tracked), deliveries, Instant::now()));
    }

    /// Records that the bot will not learn what became of the orders.
    pub fn lost(&self, cause: &str) {
        self.record_all(Delivery::InDoubt(cause.to_owned()));
    }

    /// Records that the bot has found the orders after all.
    pub(crate) fn found(&self) {
        self.record_all(Delivery::Placed);
    }

    /// Waits, briefly, until what has been recorded is in the journal. Only other processes need that.
    pub async fn flush(&self) {
        let is_entry = self.placement().kind() == OrderKind::Entry;
        self.watch.flush(if is_entry { ENTRY_FLUSH_TIMEOUT } else { EXIT_TIMEOUT }).await;
    }

    fn record_all(&self, delivery: Delivery) {
        self.record(vec![delivery; self.placement().orders.len()]);
    }
}

impl Drop for WatchedOrder {
    fn drop(&mut self) {
        if !*self.has_result.get_mut() {
            self.record_all(Delivery::NotPlaced);
        }
    }
}
