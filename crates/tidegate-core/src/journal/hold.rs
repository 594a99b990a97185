//! Decides whether the order watch holds an order back, because it may be a copy of one whose reply was lost.
//!
//! A *copy* has the same client id or the same contents as an unsettled order of the same bot. How long it is held
//! depends on what a delay could cost: a minute for an entry, until the first request has expired for an order that may
//! be an exit, two seconds for an exit, and not at all for a reduce-only order.

use super::evidence::{OVERDUE, ProofWindow};
use super::txn::JournalTxn;
use super::watch::index::{IdenticalOrders, index_key};
use super::watch::name_in;
use super::watch::record::{State, WatchRecord};
use super::watch::submission::Submission;
use crate::request::orders::OutgoingOrder;
use crate::spec::orders::OrderKind;
use crate::values::names::{printable, shell_word};
use crate::values::{Error, ErrorKind, Span, UnixTime};

/// How long the copy of an entry is held after the reply was lost. No other hold is longer.
pub(super) const ENTRY_HOLD: Span = Span::secs(60);
/// How long the copy of an exit is held after the reply was lost. That leaves a second to send it within the promised
/// three.
const EXIT_HOLD: Span = Span::secs(2);
/// A request is unlikely to arrive later than this, even if it is valid for longer or for ever.
pub(super) const LONGEST_TRANSIT: Span = Span::secs(10);
/// How long a request that arrived just before it expired may take to show in look-ups.
pub(super) const AFTER_EXPIRY: Span = Span::secs(3);

/// When an order that may be an exit stops waiting for the earlier request that has this window.
pub(super) fn possible_exit_goes_at(earlier: &ProofWindow) -> UnixTime {
    let latest = earlier.sent + LONGEST_TRANSIT;
    earlier.expires.map_or(latest, |expires| expires.min(latest)) + AFTER_EXPIRY
}

/// What is known of the earlier order that causes a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EarlierOrder {
    /// It has only just been sent, and its sender may still be waiting for the reply. Check again in a moment.
    Unanswered,
    /// Its bot never learned whether it was placed.
    Lost,
    /// It reached the venue, and its bot did not know that when it sent the copy.
    Placed,
}

/// Why a placement must not be sent yet.
#[derive(Clone, Debug)]
pub struct Hold {
    /// What is known of the earlier order.
    pub earlier: EarlierOrder,
    /// How long the hold still lasts.
    pub wait: Span,
    /// The earlier order's client id, if it has one and the same contents, so that it can be returned in place of the
    /// copy.
    pub client_id: Option<String>,
    /// When the earlier order was sent.
    pub sent: UnixTime,
    /// The earlier order's key in the journal.
    pub key: String,
    /// The earlier order's [`Submission::token`].
    pub token: u64,
    has_same_id: bool,
}

impl Hold {
    /// The error for an order that is refused. A bot must not take it to mean that this order is at the venue.
    pub fn refusal(&self) -> Error {
        let how = if self.has_same_id { "with this client id" } else { "just like it" };
        let advice = match self.earlier {
            EarlierOrder::Placed => "did reach the venue, so check that one",
            _ => "got no clear reply, so look that one up",
        };
        let id = name_in(&self.key);
        // An id that looks like a flag cannot be given to the command, but the key can.
        let name = shell_word(&printable(if id.starts_with('-') { &self.key } else { id }));
        let message =
            format!("this order was NOT sent. An earlier one {how} {advice} (tidegate guard show {name})");
        Error::new(ErrorKind::InDoubt, message).retry_in(Some(self.wait))
    }
}

impl Submission<'_> {
    /// The hold on this placement, if any. `waited` is the hold that it has been waiting out. If that hold's earlier
    /// order has meanwhile turned out to be placed, the copy must not be sent at all.
    ///
    /// A batch is signed as a whole, so only its orders of the most urgent kind count.
    pub fn hold(&self, txn: &mut JournalTxn, waited: Option<&Hold>) -> Result<Option<Hold>, Error> {
        if let Some(hold) = waited
            && let Some(earlier) = txn.get::<WatchRecord>(&hold.key)?
            && earlier.token == hold.token
            && earlier.found.is_some()
            && self.placement.orders.iter().any(|order| order.is_like(&earlier.order))
        {
            return Ok(Some(Hold { earlier: EarlierOrder::Placed, ..hold.clone() }));
        }
        let (kind, now) = (self.placement.kind(), txn.now);
        let mut holds = Vec::new();
        for (order, key) in self.orders().filter(|(order, _)| order.kind == kind) {
            let unsettled = self.unsettled_before(txn, order, &key)?;
            let each = unsettled.into_iter().filter_map(|earlier| self.hold_for(order, &key, earlier, now));
            holds.push(each.max_by_key(|hold| (hold.earlier, hold.wait)));
        }
        // A batch with an exit that is not a copy goes at once, even if other exits in it are copies.
        if kind == OrderKind::Exit && holds.iter().any(Option::is_none) {
            return Ok(None);
        }
        Ok(holds.into_iter().flatten().max_by_key(|hold| (hold.earlier, hold.wait)))
    }

    /// Whether the order's bot has recently lost the reply to an order with the same client id or contents.
    pub(super) fn is_copy(
        &self,
        txn: &mut JournalTxn,
        order: &OutgoingOrder,
        key: &str,
    ) -> Result<bool, Error> {
        let now = txn.now;
        let is_recent = |since: UnixTime| now < since + ENTRY_HOLD;
        let unsettled = self.unsettled_before(txn, order, key)?;
        Ok(unsettled.iter().any(|(_, earlier)| earlier.in_doubt_since.is_some_and(is_recent)))
    }

    /// The same bot's unsettled orders that have this key or the same contents, each with its key.
    fn unsettled_before(
        &self,
        txn: &mut JournalTxn,
        order: &OutgoingOrder,
        own_key: &str,
    ) -> Result<Vec<(String, WatchRecord)>, Error> {
        let Some(own_index) = index_key(&self.placement.venue, &self.placement.account, order) else {
            return Ok(Vec::new());
        };
        let mut keys = vec![own_key.to_owned()];
        // A bot that is still waiting for a reply, however slow, is not retrying that order.
        let entries = txn.get::<IdenticalOrders>(&own_index)?.unwrap_or_default().orders.into_iter();
        let entries = entries.filter(|entry| entry.key != own_key && !(self.is_awaited)(entry.token));
        keys.extend(entries.map(|entry| entry.key));

        let mut unsettled = Vec::new();
        for key in keys {
            let Some(earlier) = WatchRecord::unsettled(txn, &key)? else { continue };
            let is_related = key == own_key || earlier.index_key().as_ref() == Some(&own_index);
            if is_related && earlier.bot == self.placement.bot {
                unsettled.push((key, earlier));
            }
        }
        Ok(unsettled)
    }

    /// The hold that one earlier order puts on `order`, if any.
    fn hold_for(
        &self,
        order: &OutgoingOrder,
        own_key: &str,
        (key, earlier): (String, WatchRecord),
        now: UnixTime,
    ) -> Option<Hold> {
        let (has_same_id, sent) = (key == own_key, earlier.window.sent);
        // Two orders with the same client id are one order, even if the first one's sender is still waiting.
        let last_seen = if has_same_id { sent } else { earlier.last_awaited() };
        let known = match earlier.state {
            State::InFlight if !has_same_id && self.at < last_seen => return None,
            State::InFlight if now - last_seen < OVERDUE => EarlierOrder::Unanswered,
            // A bot that has listed the earlier order and still sends this one means to.
            _ if earlier.found.as_ref().is_some_and(|found| found.is_listed_to_bot) => return None,
            _ if earlier.found.is_some() => EarlierOrder::Placed,
            _ => EarlierOrder::Lost,
        };
        let lost_at = earlier.in_doubt_since.unwrap_or(last_seen);
        let until = match order.kind {
            OrderKind::Entry => lost_at + ENTRY_HOLD,
            // An order that may be an exit is held only after the first lost reply. If each failed retry held the next,
            // an outage could keep the bot in its position.
            _ if earlier.is_copy => return None,
            OrderKind::PossibleExit => possible_exit_goes_at(&earlier.window).max(lost_at + EXIT_HOLD),
            OrderKind::Exit => lost_at + EXIT_HOLD,
            OrderKind::ReduceOnly => return None,
        };
        let is_identical = earlier.order.is_like(order);
        (now < until).then(|| Hold {
            // An earlier order with the same id but other contents cannot replace this one, even if it was placed.
            earlier: if is_identical { known } else { known.min(EarlierOrder::Lost) },
            wait: until - now,
            client_id: earlier.order.client_id.filter(|_| is_identical),
            sent,
            key,
            token: earlier.token,
            has_same_id,
        })
    }
}
