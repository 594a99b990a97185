//! The pieces of work that the order watch does in the journal.

use std::sync::Arc;
use std::time::Instant;

use tidegate_core::journal::{Delivery, Doubt, Hold, JournalTxn, Lookup, Miss, OrderKind, OrderReports};
use tidegate_core::{Error, Span, UnixTime};

use super::tracked::Tracked;
use crate::runtime::oneshot::Oneshot;

/// What holds a placement, if anything. Jobs that ask nothing give `None`.
pub(super) type Checked = Result<Option<Hold>, Error>;

#[derive(Debug)]
pub(super) enum Job {
    /// Finds what holds a placement. An entry that nothing holds is journalled in the same step.
    Check { placement: Arc<Tracked>, waited: Option<Hold>, answer: Arc<Oneshot<Checked>> },
    /// Journals a placement that was allowed to leave at this time.
    Record(Arc<Tracked>, Instant),
    /// Journals the result of each of a placement's orders, as learnt at this time.
    Deliveries(Arc<Tracked>, Vec<Delivery>, Instant),
    /// Settles the order with this key and token, which its bot is being given.
    Found(String, u64),
    /// Applies what a reply or a stream has shown to the orders with these keys.
    Reports(Box<OrderReports>, Vec<String>),
    /// Journals the miss of a look-up, with the time that the venue stated and the time at which it began.
    LookUpMissed(Box<Lookup>, Option<UnixTime>, Instant),
    /// The same for a background search, which has asked at all of the order's look-up routes.
    SearchMissed(Box<Doubt>, Option<UnixTime>, Instant),
    /// Does nothing, and is answered once the jobs before it are done.
    Flush(Arc<Oneshot<()>>),
}

impl Job {
    /// Whether it must be on disk before its order leaves. No exit waits for that.
    pub(super) fn needs_sync(&self) -> bool {
        matches!(self, Job::Check { placement, .. } if placement.placement.kind() == OrderKind::Entry)
    }

    /// Whether it most likely writes, so that reading first would be a waste.
    pub(super) fn is_write(&self) -> bool {
        self.needs_sync() || matches!(self, Job::Record(..) | Job::Deliveries(..) | Job::Found(..))
    }

    /// Whether a caller may be waiting for it. Such a job is answered even if it fails, and is not tried again.
    pub(super) fn has_caller(&self) -> bool {
        matches!(self, Job::Check { .. } | Job::Flush(_))
    }

    pub(super) fn run(&self, txn: &mut JournalTxn, is_awaited: &dyn Fn(u64) -> bool) -> Checked {
        let now = txn.now;
        match self {
            Job::Check { placement, waited, .. } => {
                let submission = placement.submission(date(placement.arrived, txn), is_awaited);
                let hold = submission.hold(txn, waited.as_ref())?;
                if hold.is_none() && self.needs_sync() {
                    submission.record(txn, now)?;
                }
                return Ok(hold);
            }
            Job::Record(placement, sent) => {
                let sent = date(*sent, txn);
                placement.submission(date(placement.arrived, txn), is_awaited).record(txn, sent)?;
            }
            Job::Deliveries(placement, deliveries, at) => {
                let (submission, at) =
                    (placement.submission(date(placement.arrived, txn), is_awaited), date(*at, txn));
                for ((_, key), delivery) in submission.orders().zip(deliveries) {
                    delivery.record(txn, &key, placement.token, at)?;
                }
            }
            Job::Found(key, token) => Delivery::Placed.record(txn, key, *token, now)?,
            Job::Reports(reports, keys) => reports.record(txn, keys)?,
            Job::LookUpMissed(lookup, venue_time, began) => {
                lookup.record_miss(txn, Miss { began: date(*began, txn), venue_time: *venue_time })?;
            }
            Job::SearchMissed(doubt, venue_time, began) => {
                doubt.record_miss(txn, Miss { began: date(*began, txn), venue_time: *venue_time })?;
            }
            Job::Flush(_) => {}
        }
        Ok(None)
    }

    pub(super) fn answer(&self, result: Checked) {
        match self {
            Job::Check { answer, .. } => drop(answer.fill(result)),
            Job::Flush(done) => drop(done.fill(())),
            _ => {}
        }
    }
}

/// Converts a past moment to the store's wall clock. The store's monotonic timeline is not used, since the store can be
/// replaced.
fn date(moment: Instant, txn: &JournalTxn) -> UnixTime {
    txn.now + (Span(0) - Span::from(moment.elapsed()))
}
