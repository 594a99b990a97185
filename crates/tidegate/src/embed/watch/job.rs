//! The pieces of work that the order watch does in the journal.

use std::sync::Arc;
use std::time::Instant;

use tidegate_core::journal::{
    Delivery, Hold, JournalTxn, Lookup, Miss, OrderKind, Placement, Presence, Submission,
};
use tidegate_core::{Error, Span, UnixTime};

use super::Listener;
use crate::runtime::oneshot::Oneshot;

/// What holds a placement, if anything. Jobs that ask nothing give `None`.
pub(super) type Checked = Result<Option<Hold>, Error>;

/// A placement that the watch follows. Its token tells it from every other send of the same orders.
#[derive(Debug)]
pub(super) struct Tracked {
    pub(super) placement: Placement,
    pub(super) token: u64,
    pub(super) arrived: Instant,
    pub(super) listener: Listener,
}

#[derive(Debug)]
pub(super) enum Job {
    /// Finds what holds a placement. An entry that nothing holds is journalled in the same step.
    Check { placement: Arc<Tracked>, waited: Option<Hold>, answer: Arc<Oneshot<Checked>> },
    /// Journals a placement that was allowed to leave at this time.
    Record(Arc<Tracked>, Instant),
    /// Journals the result of each of a placement's orders, as learnt at this time.
    Deliveries(Arc<Tracked>, Vec<Delivery>, Instant),
    /// Settles the order that a hold was for.
    Found(Hold),
    /// Journals the answer to a look-up that began at this time, with the time that the venue stated in it.
    LookUp(Lookup, (Presence, Option<UnixTime>), Instant),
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
        self.needs_sync() || matches!(self, Job::Record(..) | Job::Deliveries(..) | Job::Found(_))
    }

    /// Whether a caller may be waiting for it. Such a job is answered even if it fails, and is not tried again.
    pub(super) fn has_caller(&self) -> bool {
        matches!(self, Job::Check { .. } | Job::Flush(_))
    }

    pub(super) fn run(&self, txn: &mut JournalTxn, is_awaited: &dyn Fn(u64) -> bool) -> Checked {
        let now = txn.now;
        match self {
            Job::Check { placement, waited, .. } => {
                let submission = placement.submission(txn, is_awaited);
                let hold = submission.hold(txn, waited.as_ref())?;
                if hold.is_none() && self.needs_sync() {
                    submission.record(txn, now)?;
                }
                return Ok(hold);
            }
            Job::Record(placement, sent) => {
                let sent = date(*sent, txn);
                placement.submission(txn, is_awaited).record(txn, sent)?;
            }
            Job::Deliveries(placement, deliveries, at) => {
                let (submission, at) = (placement.submission(txn, is_awaited), date(*at, txn));
                for ((_, key), delivery) in submission.orders().zip(deliveries) {
                    delivery.record(txn, &key, placement.token, at)?;
                }
            }
            Job::Found(hold) => Delivery::Placed.record(txn, &hold.key, hold.token, now)?,
            Job::LookUp(lookup, (presence, venue_time), began) => {
                let miss = Miss { began: date(*began, txn), venue_time: *venue_time };
                lookup.record(txn, (*presence == Presence::Absent).then_some(miss))?;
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

impl Tracked {
    fn submission<'a>(&'a self, txn: &JournalTxn, is_awaited: &'a dyn Fn(u64) -> bool) -> Submission<'a> {
        Submission { placement: &self.placement, at: date(self.arrived, txn), token: self.token, is_awaited }
    }
}

/// Converts a past moment to the store's wall clock. The store's monotonic timeline is not used, since the store can be
/// replaced.
fn date(moment: Instant, txn: &JournalTxn) -> UnixTime {
    txn.now + (Span(0) - Span::from(moment.elapsed()))
}
