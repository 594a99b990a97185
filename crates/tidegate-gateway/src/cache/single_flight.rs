//! The table of reads that others can share. A flight is one upstream call, from its wait for budget until its reply is
//! stale. The read that starts a flight is its leader, and those that join it are followers.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::response::Parts;
use parking_lot::Mutex;
use tidegate::embed::{Quote, SendTime, Sharing, Span};
use tidegate::{Outcome, Verdict};
use tokio::sync::watch;
use tokio::time::Instant;

use super::recent_replies::RecentReplies;
use crate::proxy::refusal::Refusal;

/// The memory that a cached reply takes besides its body, because its head keeps the read buffer alive.
const OVERHEAD: usize = 16 << 10;

/// A flight's stage. Each read that waits for the flight holds a receiver.
pub(crate) type Flight = watch::Sender<Stage>;

#[derive(Clone, Debug)]
pub(crate) enum Stage {
    Queued,
    InFlight(SendTime, Instant),
    Done(Arc<FlightResult>),
    /// The leader got no permit. That depends on which bot asked, so followers do not take it as their answer.
    Refused(Refusal),
}

#[derive(Debug)]
pub(crate) struct FlightResult {
    pub(crate) send_time: SendTime,
    pub(crate) sent_at: Instant,
    pub(crate) took: Span,
    pub(crate) answer: Result<(Parts, Bytes), Refusal>,
    /// `None` unless the venue's whole reply came.
    pub(crate) outcome: Option<Outcome>,
    /// How long the reply stays fresh. It is worked out when first needed, since most replies are never shared.
    pub(crate) lasts: OnceLock<Option<Span>>,
}

impl FlightResult {
    /// Roughly the memory that it takes, in bytes.
    pub(super) fn size(&self) -> usize {
        self.answer.as_ref().map_or(0, |(_, body)| body.len()) + OVERHEAD
    }

    pub(crate) fn verdict(&self) -> Option<Verdict> {
        self.outcome.as_ref().map(Outcome::verdict)
    }

    /// Whether this result can answer another read, made at `asked`. A failure cannot, since that read's own call may
    /// succeed. A rate limit answers the reads that were waiting for it, except one that an exit needs.
    pub(crate) fn satisfies(&self, read: &Quote, sharing: &Sharing, asked: Instant) -> bool {
        let states_a_limit = self.outcome.as_ref().is_some_and(Outcome::states_a_limit);
        let lasts = match (&self.answer, self.verdict()) {
            (Ok((head, body)), Some(Verdict::Ok)) => {
                *self.lasts.get_or_init(|| sharing.lasts(&self.send_time, self.took, &head.headers, body))
            }
            _ => (states_a_limit && !read.serves_exit()).then_some(self.took),
        };
        lasts.is_some_and(|lasts| Span::from(asked - self.sent_at) < lasts)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Flights {
    /// The latest flight of each read.
    latest: Mutex<HashMap<[u8; 32], Flight>>,
    pub(super) recent_replies: RecentReplies,
}

pub(crate) enum Role {
    Leader,
    Follower,
}

impl Flights {
    /// Joins the read's flight, or starts a new one if there is none or it `is_unusable`.
    pub(crate) fn join(
        &self,
        sharing: &Sharing,
        is_unusable: impl FnOnce(&Flight) -> bool,
    ) -> (Role, Flight, watch::Receiver<Stage>) {
        let mut flights = self.latest.lock();
        if let Some(flight) = flights.get(&sharing.identity).filter(|flight| !is_unusable(flight)) {
            return (Role::Follower, flight.clone(), flight.subscribe());
        }
        let (flight, receiver) = watch::channel(Stage::Queued);
        flights.insert(sharing.identity, flight.clone());
        (Role::Leader, flight, receiver)
    }

    /// Forgets a flight, unless a later one has taken its place.
    pub(crate) fn forget(&self, sharing: &Sharing, flight: &Flight) {
        let mut flights = self.latest.lock();
        if flights.get(&sharing.identity).is_some_and(|latest| latest.same_channel(flight)) {
            flights.remove(&sharing.identity);
        }
    }
}
