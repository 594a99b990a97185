//! The reads that others can share: waiting for budget, out, or lately answered.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::response::Parts;
use parking_lot::Mutex;
use tidegate::Verdict;
use tidegate::embed::{Quote, SendTime, Sharing, Span};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::proxy::refusal::Refusal;

/// Whoever holds a receiver is waiting for it.
pub(crate) type Flight = watch::Sender<Stage>;

#[derive(Clone, Debug)]
pub(crate) enum Stage {
    Queued,
    Out(SendTime, Instant),
    Landed(Arc<Landing>),
    /// Its leader got no permit. That depends on who asked, so it is no answer for anyone else.
    Grounded(Refusal),
}

#[derive(Debug)]
pub(crate) struct Landing {
    pub(crate) send_time: SendTime,
    pub(crate) left: Instant,
    pub(crate) took: Span,
    pub(crate) answer: Result<(Parts, Bytes), Refusal>,
    /// `None` unless the venue's whole reply came.
    pub(crate) verdict: Option<Verdict>,
    /// The venue has stated a limit or a ban, which another call would meet too.
    pub(crate) states_a_limit: bool,
    /// Worked out when first needed, since most replies are never asked for again.
    pub(crate) lasts: OnceLock<Option<Span>>,
}

impl Landing {
    /// Whether this will do for another read, made at `asked`. A failure does not, since that read's own call may
    /// succeed. A rate limit does for those who were waiting, unless an exit depends on their getting a try.
    pub(crate) fn will_do(&self, read: &Quote, sharing: &Sharing, asked: Instant) -> bool {
        let lasts = match (&self.answer, self.verdict) {
            (Ok((head, body)), Some(Verdict::Ok)) => {
                *self.lasts.get_or_init(|| sharing.lasts(&self.send_time, self.took, &head.headers, body))
            }
            _ => (self.states_a_limit && !read.serves_exit()).then_some(self.took),
        };
        lasts.is_some_and(|lasts| Span::from(asked - self.left) < lasts)
    }
}

/// The latest flight of each read.
#[derive(Debug, Default)]
pub(crate) struct Flights(Mutex<HashMap<[u8; 32], Flight>>);

pub(crate) enum Role {
    Leader,
    Follower,
}

impl Flights {
    /// Joins the read's flight, or starts a new one if there is none or it `is_useless`.
    pub(crate) fn board(
        &self,
        sharing: &Sharing,
        is_useless: impl FnOnce(&Flight) -> bool,
    ) -> (Role, Flight, watch::Receiver<Stage>) {
        let mut flights = self.0.lock();
        if let Some(flight) = flights.get(&sharing.identity).filter(|flight| !is_useless(flight)) {
            return (Role::Follower, flight.clone(), flight.subscribe());
        }
        let (flight, seat) = watch::channel(Stage::Queued);
        flights.insert(sharing.identity, flight.clone());
        (Role::Leader, flight, seat)
    }

    /// Forgets a flight, unless a later one has taken its place.
    pub(crate) fn forget(&self, sharing: &Sharing, flight: &Flight) {
        let mut flights = self.0.lock();
        if flights.get(&sharing.identity).is_some_and(|latest| latest.same_channel(flight)) {
            flights.remove(&sharing.identity);
        }
    }
}
