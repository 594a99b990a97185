//! The journal's record of one watched order, and how an operator sees and resolves it.

use serde::{Deserialize, Serialize};

use super::name_in;
use crate::journal::DEFAULT_KEEP;
use crate::journal::evidence::{OVERDUE, ProofWindow};
use crate::journal::history::History;
use crate::journal::item::{JournalItem, JournalItemKind, NO_REPLY, Resolution};
use crate::journal::txn::{JournalTxn, Retention};
use crate::request::orders::OutgoingOrder;
use crate::values::names::{named, stored_by_name};
use crate::values::{Error, UnixTime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::journal) enum State {
    InFlight,
    /// The order may have been placed, or is known to have been, and its bot does not know.
    InDoubt,
    /// The bot knows, or the order has had no effect, or an operator has resolved it.
    Settled,
}

named!(pub(in crate::journal) State, "state", { InFlight => "out", InDoubt => "in_doubt", Settled => "settled" });
stored_by_name!(State);

/// The record of one watched order. Format 1 lacks the fields from `token` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::journal) struct WatchRecord {
    pub(in crate::journal) state: State,
    pub(super) reason: Option<String>,
    pub(super) venue: String,
    pub(super) account: String,
    pub(in crate::journal) bot: String,
    pub(in crate::journal) order: OutgoingOrder,
    pub(in crate::journal) window: ProofWindow,
    /// The look-up routes that must all miss the order, in this sequence, to prove that it was not placed.
    pub(super) look_ups: Vec<String>,
    /// How many of those routes have missed it.
    pub(super) missed: usize,
    pub(super) history: History,
    /// The submission's token. Sends with the same client id share a key, and this tells them apart.
    #[serde(default)]
    pub(in crate::journal) token: u64,
    pub(super) route: Option<String>,
    /// The time in the request's signature, which is its bot's estimate of the venue's clock.
    pub(super) signed: Option<UnixTime>,
    /// When its sender last reported that its bot was still waiting, for the reply or for a search.
    pub(super) awaited_at: Option<UnixTime>,
    pub(in crate::journal) in_doubt_since: Option<UnixTime>,
    /// When a process last began to search for it in the background.
    pub(super) searched_at: Option<UnixTime>,
    /// Whether it was sent while an earlier order with its id or its contents was in doubt.
    #[serde(default)]
    pub(in crate::journal) is_copy: bool,
    /// The order in doubt whose client id this one has taken over. It is put back if this one is not placed.
    pub(super) replaced: Option<Box<WatchRecord>>,
    /// What is known of an order that was in doubt and has reached the venue.
    pub(in crate::journal) found: Option<Found>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::journal) struct Found {
    pub(super) at: UnixTime,
    pub(super) order_id: Option<String>,
    /// Whether it was recognised only by its contents and its time, and so may be another order.
    pub(super) is_by_contents: bool,
    /// Whether its bot has had it in a list that the bot asked for.
    pub(in crate::journal) is_listed_to_bot: bool,
}

impl Found {
    pub(super) fn at(at: UnixTime) -> Found {
        Found { at, order_id: None, is_by_contents: false, is_listed_to_bot: false }
    }
}

impl WatchRecord {
    pub(in crate::journal) fn unsettled(
        txn: &mut JournalTxn,
        key: &str,
    ) -> Result<Option<WatchRecord>, Error> {
        Ok(txn.get::<WatchRecord>(key)?.filter(|watched| watched.state != State::Settled))
    }

    pub(super) fn settle(&mut self, now: UnixTime, how: &str) {
        self.history.note(now, how);
        (self.state, self.reason, self.replaced) = (State::Settled, Some(how.to_owned()), None);
    }

    pub(super) fn mark_in_doubt(&mut self, now: UnixTime, reason: &str) {
        self.history.note(now, format!("in doubt: {reason}"));
        (self.state, self.reason) = (State::InDoubt, Some(reason.to_owned()));
        self.in_doubt_since.get_or_insert(now);
    }

    /// The latest time at which its sender is known to have been alive and waiting.
    pub(in crate::journal) fn last_awaited(&self) -> UnixTime {
        self.awaited_at.unwrap_or(self.window.sent)
    }

    /// Whether the call that sent it may yet return it to its bot. A sender that has just lost the reply is given a
    /// moment in which to report that it is searching.
    pub(super) fn may_be_awaited(&self, now: UnixTime) -> bool {
        now - self.last_awaited() < OVERDUE
    }

    /// Whether the order is at the venue, and its bot has been told of a failure or has died.
    pub(super) fn is_orphan(&self, now: UnixTime) -> bool {
        let is_searching = self.in_doubt_since.is_none_or(|since| self.awaited_at > Some(since));
        self.state != State::Settled && self.found.is_some() && !(is_searching && self.may_be_awaited(now))
    }

    /// Writes the record, and updates the index of identical orders to match.
    pub(in crate::journal) fn save(&self, txn: &mut JournalTxn, key: &str) -> Result<(), Error> {
        self.update_index(txn, key)?;
        let keep = match (self.state, &self.reason) {
            // An order that was never in doubt need not be kept.
            (State::Settled, None) => Retention::Until(txn.now),
            (State::Settled, Some(_)) => Retention::Until(txn.now + DEFAULT_KEEP),
            _ => Retention::Listed,
        };
        txn.put(key, self, keep)
    }

    pub(in crate::journal) fn into_item(self, key: &str, now: UnixTime) -> JournalItem {
        let is_overdue = self.state == State::InFlight && !self.may_be_awaited(now);
        let state = if is_overdue { State::InDoubt } else { self.state };
        let orphan = self.found.as_ref().filter(|_| self.is_orphan(now));
        let reason = match orphan {
            Some(Found { is_by_contents: true, .. }) => {
                "its bot saw a failure, but an order just like it is there"
            }
            Some(_) => "its bot saw a failure, but it reached the venue",
            None => self.reason.as_deref().unwrap_or(if is_overdue { NO_REPLY } else { "" }),
        };
        let choices = match orphan {
            _ if state == State::Settled => Vec::new(),
            Some(Found { is_by_contents: false, .. }) => vec![Resolution::Placed],
            _ => vec![Resolution::Placed, Resolution::NotPlaced],
        };
        JournalItem {
            state: if orphan.is_some() { JournalItem::ORPHAN } else { state.as_str() },
            reason: reason.to_owned(),
            needs_attention: state == State::InDoubt,
            choices,
            order: Some(self.order.to_string()),
            venue: Some(self.venue),
            account: Some(self.account),
            bot: Some(self.bot),
            client_id: self.order.client_id,
            order_id: self.found.and_then(|found| found.order_id),
            absence_counts_from: self.window.opens(),
            look_ups: self.look_ups,
            ..JournalItem::new(key, JournalItemKind::Watched, name_in(key), self.history)
        }
    }

    pub(in crate::journal) fn resolve(
        &mut self,
        resolution: Resolution,
        note: &str,
        now: UnixTime,
    ) -> Result<(), Error> {
        if resolution == Resolution::NotPlaced {
            self.window.check_expired(now)?;
            self.found = None;
        } else {
            self.found.get_or_insert(Found::at(now));
        }
        self.settle(now, note);
        Ok(())
    }
}
