//! When a venue's "no such order" proves that an order was never placed.

use serde::{Deserialize, Serialize};

use super::txn::JournalTxn;
use crate::values::error::Error;
use crate::values::time::{Span, UnixTime};

/// An order is in doubt once it has had no reply, and its sender has given no sign of life, for this long.
pub(super) const OVERDUE: Span = Span::secs(2);
/// How long a request that never expires is looked for before its fate is called unknown.
const GRACE: Span = Span::secs(60);

/// The time in which a look-up can be believed, fixed when the request is journalled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// When the request was about to leave.
    pub(crate) sent: UnixTime,
    /// When the venue stops accepting it, if it ever does.
    pub(crate) expires: Option<UnixTime>,
    /// When it has expired, and the look-up has had time to catch up.
    opens: Option<UnixTime>,
    /// When the look-up may begin to forget the order.
    closes: UnixTime,
}

/// A look-up that found nothing.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// When it began, by the store's clock.
    pub began: UnixTime,
    /// The time on the venue's reply. It guards against a local clock that runs ahead, or has stepped.
    pub venue_time: Option<UnixTime>,
}

impl Window {
    /// `expires` is on this host's clock. Where the store's is ahead, the later of the two counts.
    pub(crate) fn new(txn: &JournalTxn, expires: Option<UnixTime>, lag: Span, remembers: Span) -> Window {
        let sent = txn.now;
        let expires = expires.map(|expires| expires.max(sent + (expires - txn.wall)).max(sent));
        let opens = expires.map(|expires| expires + lag);
        Window { sent, expires, opens, closes: sent + remembers }
    }

    /// For a request that left before it could be journalled.
    pub(super) fn sent_at(self, sent: UnixTime) -> Window {
        Window { sent, closes: self.closes + (sent - self.sent), ..self }
    }

    pub(super) fn proves_absence(&self, miss: Miss, now: UnixTime) -> bool {
        let (earliest, latest) = match miss.venue_time {
            Some(venue_time) => (miss.began.min(venue_time), now.max(venue_time)),
            None => (miss.began, now),
        };
        self.opens.is_some_and(|opens| opens <= earliest) && latest <= self.closes
    }

    /// Not even an operator can know that a request which may still arrive was not placed.
    pub(super) fn check_expired(&self, now: UnixTime) -> Result<(), Error> {
        match self.expires.filter(|expires| now < *expires) {
            Some(expires) => {
                Err(Error::invalid(format!("the request can still be executed; wait {}", expires - now)))
            }
            None => Ok(()),
        }
    }

    /// From when a miss may prove something, if ever.
    pub(super) fn opens(&self) -> Option<UnixTime> {
        self.opens.filter(|opens| *opens < self.closes)
    }

    /// When to stop expecting an answer.
    pub(super) fn patience_ends(&self) -> UnixTime {
        self.opens.map_or(self.sent + GRACE, |opens| opens + GRACE)
    }

    /// Why a miss proves nothing.
    pub(super) fn weakness(&self, now: UnixTime) -> &'static str {
        match self.opens {
            None => "the request has no expiry, so \"not found\" proves nothing",
            Some(_) if now > self.closes => "the venue's look-up no longer remembers that far back",
            Some(_) => "no look-up has settled it",
        }
    }
}
