//! Decides when a venue's "no such order" proves that an order was never placed.
//!
//! A look-up that finds nothing, a *miss*, usually proves little: the request may still be on its way, the venue's
//! index may lag, or the venue may have forgotten the order. A miss is proof only within a window, which opens once the
//! request has expired and the lag has passed, and closes when the venue may start to forget.

use serde::{Deserialize, Serialize};

use super::txn::JournalTxn;
use crate::values::{Error, Span, UnixTime};

/// An order is in doubt once it has had no reply, and its sender has shown no sign of life, for this long.
pub(super) const OVERDUE: Span = Span::secs(2);
/// How long an order is looked for before it is called unknown. It counts from the window's opening, or from the send
/// if the request never expires.
const GRACE: Span = Span::secs(60);

/// The time in which a miss proves that an order was not placed. It is fixed when the request is journalled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProofWindow {
    /// When the request was about to be sent.
    pub(crate) sent: UnixTime,
    /// When the venue stops accepting it, if it ever does.
    pub(crate) expires: Option<UnixTime>,
    /// When the request has expired, and the venue's index has had time to catch up.
    opens: Option<UnixTime>,
    /// When the venue may begin to forget the order.
    closes: UnixTime,
}

/// A look-up that found nothing.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// When the look-up began, by the store's clock.
    pub began: UnixTime,
    /// The time on the venue's reply. It guards against a local clock that runs ahead, or has stepped.
    pub venue_time: Option<UnixTime>,
}

impl ProofWindow {
    /// The window of a request that is about to be sent. `expires` is on this host's clock; if the store's clock is
    /// ahead, it is moved later by the difference. `lag` and `remembers` describe the venue's look-up.
    pub(crate) fn new(
        txn: &JournalTxn,
        expires: Option<UnixTime>,
        lag: Span,
        remembers: Span,
    ) -> ProofWindow {
        let sent = txn.now;
        let expires = expires.map(|expires| expires.max(sent + (expires - txn.wall)).max(sent));
        let opens = expires.map(|expires| expires + lag);
        ProofWindow { sent, expires, opens, closes: sent + remembers }
    }

    /// The same window for a request that was sent at `sent`, before it could be journalled.
    pub(super) fn sent_at(self, sent: UnixTime) -> ProofWindow {
        ProofWindow { sent, closes: self.closes + (sent - self.sent), ..self }
    }

    /// The same window, but one that would never open does so this long after the send.
    pub(super) fn or_opening_after(self, wait: Span) -> ProofWindow {
        ProofWindow { opens: self.opens.or(Some(self.sent + wait)), ..self }
    }

    /// Whether the whole look-up fell within the window, by both our clock and the venue's.
    pub(super) fn proves_absence(&self, miss: Miss, now: UnixTime) -> bool {
        let (earliest, latest) = match miss.venue_time {
            Some(venue_time) => (miss.began.min(venue_time), now.max(venue_time)),
            None => (miss.began, now),
        };
        self.opens.is_some_and(|opens| opens <= earliest) && latest <= self.closes
    }

    /// Fails if the request may still be executed. Until then, not even an operator can know that it was not placed.
    pub(super) fn check_expired(&self, now: UnixTime) -> Result<(), Error> {
        match self.expires.filter(|expires| now < *expires) {
            Some(expires) => {
                Err(Error::invalid(format!("the request can still be executed; wait {}", expires - now)))
            }
            None => Ok(()),
        }
    }

    /// From when a miss is proof, if it ever is.
    pub(super) fn opens(&self) -> Option<UnixTime> {
        self.opens.filter(|opens| *opens < self.closes)
    }

    /// When an order that is still not found should be called unknown.
    pub(super) fn gives_up_at(&self) -> UnixTime {
        self.opens.map_or(self.sent + GRACE, |opens| opens + GRACE)
    }

    /// Explains, for the operator, why no miss has settled the order.
    pub(super) fn why_inconclusive(&self, now: UnixTime) -> &'static str {
        match self.opens {
            None => "the request has no expiry, so \"not found\" proves nothing",
            Some(_) if now > self.closes => "the venue's look-up no longer remembers that far back",
            Some(_) => "no look-up has settled it",
        }
    }
}
