//! What a process keeps in memory about a placement that it has submitted to the watch.

use std::sync::{Mutex, OnceLock};
use std::time::{Instant, SystemTime};

use tidegate_core::UnixTime;
use tidegate_core::journal::{Delivery, Doubt, OrderReports, Placement, Submission};

use super::Listener;
use crate::runtime::{lock, unique_number};

/// A resting order can have many events before a slow reply comes, and the first few are enough to show that it exists.
const MOST_EARLY_REPORTS: usize = 64;

/// A placement that the watch follows. Its token tells it from every other send of the same orders.
#[derive(Debug)]
pub(super) struct Tracked {
    pub(super) placement: Placement,
    pub(super) token: u64,
    pub(super) arrived: Instant,
    pub(super) listener: Listener,
    doubts: OnceLock<Vec<Doubt>>,
    /// The latest result of each order, once there is one.
    deliveries: Mutex<Option<Vec<Delivery>>>,
    /// What streams and other replies showed of the orders while their own reply was awaited.
    early_reports: Mutex<Vec<OrderReports>>,
}

impl Tracked {
    pub(super) fn new(placement: Placement, listener: Listener) -> Tracked {
        let (doubts, deliveries, early_reports) = Default::default();
        Tracked {
            placement,
            token: unique_number(),
            arrived: Instant::now(),
            listener,
            doubts,
            deliveries,
            early_reports,
        }
    }

    pub(super) fn submission<'a>(
        &'a self,
        at: UnixTime,
        is_awaited: &'a dyn Fn(u64) -> bool,
    ) -> Submission<'a> {
        Submission { placement: &self.placement, at, token: self.token, is_awaited }
    }

    /// Each order, in the form in which reports are compared with it.
    pub(super) fn doubts(&self) -> &[Doubt] {
        self.doubts.get_or_init(|| {
            let arrived =
                SystemTime::now().checked_sub(self.arrived.elapsed()).unwrap_or(SystemTime::UNIX_EPOCH);
            self.submission(arrived.into(), &|_| false).doubts()
        })
    }

    pub(super) fn set_deliveries(&self, deliveries: Vec<Delivery>) {
        *lock(&self.deliveries) = Some(deliveries);
    }

    pub(super) fn has_result(&self) -> bool {
        lock(&self.deliveries).is_some()
    }

    /// The positions of the orders that have had no clear reply, or none yet.
    pub(super) fn unanswered(&self) -> Vec<usize> {
        let deliveries = lock(&self.deliveries);
        let is_unanswered = |at: &usize| {
            deliveries.as_ref().is_none_or(|known| known.get(*at).is_some_and(Delivery::is_in_doubt))
        };
        (0..self.placement.orders.len()).filter(is_unanswered).collect()
    }

    pub(super) fn keep_early_reports(&self, reports: OrderReports) {
        let mut early = lock(&self.early_reports);
        if early.len() < MOST_EARLY_REPORTS {
            early.push(reports);
        }
    }

    pub(super) fn take_early_reports(&self) -> Vec<OrderReports> {
        std::mem::take(&mut lock(&self.early_reports))
    }
}
