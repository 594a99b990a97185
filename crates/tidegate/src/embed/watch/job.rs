//! The pieces of work that the order watch does in the journal.

use std::sync::Arc;
use std::time::Instant;

use tidegate_core::journal::{Arrival, Asking, Fate, Hold, Miss, OrderKind, Pages, Placing, Presence};
use tidegate_core::{Error, Span, UnixTime};

use super::Listener;
use crate::runtime::oneshot::Slot;

/// What holds a placement, if anything. Jobs that ask nothing give `None`.
pub(super) type Checked = Result<Option<Hold>, Error>;

/// One call that places orders.
#[derive(Debug)]
pub(super) struct Placement {
    pub(super) placing: Placing,
    pub(super) token: u64,
    pub(super) arrived: Instant,
    pub(super) listener: Listener,
}

#[derive(Debug)]
pub(super) enum Job {
    /// Finds what holds a placement. An entry that nothing holds is journalled in the same step.
    Check {
        placement: Arc<Placement>,
        waited: Option<Hold>,
        answer: Arc<Slot<Checked>>,
    },
    /// Journals a placement that was let go at this time.
    Enter(Arc<Placement>, Instant),
    /// Journals the fate of each of its orders, as learnt at this time.
    Fates(Arc<Placement>, Vec<Fate>, Instant),
    /// Settles the order that a hold was for.
    Found(Hold),
    LookUp {
        asking: Asking,
        presence: Presence,
        began: Instant,
        venue_time: Option<UnixTime>,
    },
    /// Is answered once the jobs before it are done.
    Flush(Arc<Slot<()>>),
}

impl Job {
    /// Whether it must be on disk before its order leaves. No exit waits for that.
    pub(super) fn needs_sync(&self) -> bool {
        matches!(self, Job::Check { placement, .. } if placement.placing.kind() == OrderKind::Entry)
    }

    /// Whether it most likely writes, so that reading first would be a waste.
    pub(super) fn is_write(&self) -> bool {
        self.needs_sync() || matches!(self, Job::Enter(..) | Job::Fates(..) | Job::Found(_))
    }

    /// Whether a caller may be waiting for it. Such a job is answered even if it fails, and is not tried again.
    pub(super) fn has_caller(&self) -> bool {
        matches!(self, Job::Check { .. } | Job::Flush(_))
    }

    pub(super) fn run(&self, pages: &mut Pages, is_awaited: &dyn Fn(u64) -> bool) -> Checked {
        let now = pages.now;
        match self {
            Job::Check { placement, waited, .. } => {
                let arrival = placement.arrival(pages, is_awaited);
                let hold = arrival.hold(pages, waited.as_ref())?;
                if hold.is_none() && self.needs_sync() {
                    arrival.enter(pages, now)?;
                }
                return Ok(hold);
            }
            Job::Enter(placement, sent) => {
                let sent = date(*sent, pages);
                placement.arrival(pages, is_awaited).enter(pages, sent)?;
            }
            Job::Fates(placement, fates, at) => {
                let (arrival, at) = (placement.arrival(pages, is_awaited), date(*at, pages));
                for ((_, key), fate) in arrival.orders().zip(fates) {
                    fate.record(pages, &key, placement.token, at)?;
                }
            }
            Job::Found(hold) => Fate::Placed.record(pages, &hold.key, hold.token, now)?,
            Job::LookUp { asking, presence, began, venue_time } => {
                let miss = Miss { began: date(*began, pages), venue_time: *venue_time };
                asking.record(pages, (*presence == Presence::Absent).then_some(miss))?;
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

impl Placement {
    fn arrival<'a>(&'a self, pages: &Pages, is_awaited: &'a dyn Fn(u64) -> bool) -> Arrival<'a> {
        Arrival { placing: &self.placing, at: date(self.arrived, pages), token: self.token, is_awaited }
    }
}

/// A past moment as the store's calendar had it. The store's own timeline is not used, since it can be replaced.
fn date(moment: Instant, pages: &Pages) -> UnixTime {
    pages.now + (Span(0) - Span::from(moment.elapsed()))
}
