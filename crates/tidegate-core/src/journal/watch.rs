//! The journal records of the order watch, which follows orders that a bot sends through the gateway or the ccxt hook.
//!
//! Each order is recorded before it is sent, and settled once its bot knows whether it was placed. If the reply is
//! lost, the order is *in doubt* until a look-up or an operator settles it. An index lists the unsettled orders that
//! have the same contents, so that `hold.rs` can recognise a copy under a new client id.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::DEFAULT_KEEP;
use super::evidence::{Miss, OVERDUE, ProofWindow};
use super::history::History;
use super::hold::ENTRY_HOLD;
use super::item::{JournalItem, JournalItemKind, NO_REPLY, Resolution};
use super::txn::{JournalTxn, Retention};
use crate::request::orders::{Lookup, OutgoingOrder, Placement};
use crate::spec::orders::OrderKind;
use crate::values::names::{named, stored_by_name};
use crate::values::{Error, UnixTime};

pub(super) const PREFIX: &str = "watch/";
/// An index of identical orders drops its oldest beyond this many, so that its record stays small.
const MOST_IDENTICAL: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    InFlight,
    /// The order may have been placed, and its bot does not know.
    InDoubt,
    /// The bot got a reply or has found out, or an operator has resolved the order.
    Settled,
}

named!(pub(super) State, "state", { InFlight => "out", InDoubt => "in_doubt", Settled => "settled" });
stored_by_name!(State);

/// The record of one watched order. Format 1 lacks the fields from `token` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct WatchRecord {
    pub(super) state: State,
    reason: Option<String>,
    venue: String,
    account: String,
    pub(super) bot: String,
    pub(super) order: OutgoingOrder,
    pub(super) window: ProofWindow,
    /// The look-up routes that must all miss the order, in this sequence, to prove that it was not placed.
    look_ups: Vec<String>,
    /// How many of those routes have missed it.
    missed: usize,
    history: History,
    /// The [`Submission::token`] of the send. Sends with the same client id share a key, and this tells them apart.
    #[serde(default)]
    pub(super) token: u64,
    /// When its sender last reported that it was still waiting for the reply.
    awaited_at: Option<UnixTime>,
    pub(super) in_doubt_since: Option<UnixTime>,
    /// Whether it was sent while an earlier order with its id or its contents was in doubt.
    #[serde(default)]
    pub(super) is_copy: bool,
    /// Whether it was in doubt, and is now known to have reached the venue.
    #[serde(default)]
    pub(super) was_placed: bool,
}

/// The index of recent unsettled orders that have the same account and contents.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct IdenticalOrders {
    pub(super) orders: Vec<IndexEntry>,
}

/// An entry in that index: the key of a watched order, with copies of a few of its fields.
#[derive(Serialize, Deserialize)]
pub(super) struct IndexEntry {
    pub(super) key: String,
    #[serde(default)]
    pub(super) token: u64,
    sent: UnixTime,
    in_doubt_since: Option<UnixTime>,
}

impl IdenticalOrders {
    fn save(&self, txn: &mut JournalTxn, key: &str) -> Result<(), Error> {
        let until = self.orders.iter().map(IndexEntry::kept_until).max().unwrap_or(txn.now);
        txn.put(key, self, Retention::Until(until))
    }
}

impl IndexEntry {
    /// When the order can no longer cause a hold.
    fn kept_until(&self) -> UnixTime {
        self.in_doubt_since.unwrap_or(self.sent + OVERDUE) + ENTRY_HOLD
    }
}

/// What a bot knows about whether its order was placed.
#[derive(Clone, Debug)]
pub enum Delivery {
    /// The bot knows that the venue took the order.
    Placed,
    /// The bot knows that the order was refused, or never sent.
    NotPlaced,
    /// The bot is still waiting for the reply.
    Awaited,
    /// The bot got no clear reply, for this reason.
    InDoubt(String),
    /// The venue took the order after the bot had stopped waiting.
    PlacedUnacked,
}

/// A placement that has been submitted to the order watch, to be sent once.
pub struct Submission<'a> {
    /// The call, with the orders that it places.
    pub placement: &'a Placement,
    /// When it was submitted. Identical orders that were sent after that do not make it wait.
    pub at: UnixTime,
    /// A unique id of the submission. It also names an order that has no client id.
    pub token: u64,
    /// Tells whether this process and its bot are still waiting for the reply to the submission with a given token.
    pub is_awaited: &'a dyn Fn(u64) -> bool,
}

impl std::fmt::Debug for Submission<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Submission").field("placement", self.placement).finish_non_exhaustive()
    }
}

impl Submission<'_> {
    /// Each order, with its key in the journal.
    pub fn orders(&self) -> impl Iterator<Item = (&OutgoingOrder, String)> {
        let Placement { venue, account, orders, .. } = self.placement;
        orders.iter().enumerate().map(move |(at, order)| {
            let unnamed = || format!("no-id-{:08x}", self.token.wrapping_add(at as u64) as u32);
            (order, key(venue, account, &order.client_id.clone().unwrap_or_else(unnamed)))
        })
    }

    /// Records the orders as sent at `sent`, without checking for a [hold](Self::hold). A second call changes nothing.
    pub fn record(&self, txn: &mut JournalTxn, sent: UnixTime) -> Result<(), Error> {
        let Placement { venue, account, bot, route, look_ups, expires, lag, remembers, .. } = self.placement;
        let window = ProofWindow::new(txn, expires.filter(|_| !look_ups.is_empty()), *lag, *remembers);
        for (order, key) in self.orders() {
            let (mut history, mut reason) = (History::default(), None);
            match txn.get::<WatchRecord>(&key)? {
                Some(earlier) if earlier.token == self.token => continue,
                // A look-up cannot tell two orders with one client id apart, so they share one record.
                Some(earlier) if earlier.state == State::InDoubt => {
                    history = earlier.history;
                    reason = Some("its client id was used again while it was in doubt".to_owned());
                }
                _ => {}
            }
            history.note(sent, format!("about to be sent: {route}"));
            let watched = WatchRecord {
                state: State::InFlight,
                reason,
                venue: venue.clone(),
                account: account.clone(),
                bot: bot.clone(),
                order: order.clone(),
                window: window.sent_at(sent),
                look_ups: look_ups.clone(),
                missed: 0,
                history,
                token: self.token,
                awaited_at: None,
                in_doubt_since: None,
                is_copy: order.kind != OrderKind::Entry && self.is_copy(txn, order, &key)?,
                was_placed: false,
            };
            watched.save(txn, &key)?;
        }
        Ok(())
    }
}

impl Delivery {
    /// Whether the order is in doubt for its bot.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Delivery::InDoubt(_) | Delivery::PlacedUnacked)
    }

    /// Records this as what became known at `at` about the order that has this key and token.
    pub fn record(&self, txn: &mut JournalTxn, key: &str, token: u64, at: UnixTime) -> Result<(), Error> {
        let watched = WatchRecord::unsettled(txn, key)?;
        let Some(mut watched) = watched.filter(|watched| watched.token == token) else { return Ok(()) };
        match self {
            Delivery::Awaited => watched.awaited_at = Some(at),
            Delivery::InDoubt(reason) => watched.mark_in_doubt(at, reason),
            Delivery::PlacedUnacked => {
                watched.mark_in_doubt(at, "the venue took it, but its bot had hung up");
                watched.was_placed = true;
            }
            Delivery::Placed | Delivery::NotPlaced if watched.state == State::InFlight => {
                watched.state = State::Settled
            }
            Delivery::Placed | Delivery::NotPlaced => {
                watched.settle(at, "its outcome has become known");
                watched.was_placed = matches!(self, Delivery::Placed);
            }
        }
        if watched.is_copy && matches!(self, Delivery::Placed) {
            watched.forget_failed_tries(txn)?;
        }
        watched.save(txn, key)
    }
}

impl Lookup {
    /// Records the result of the look-up: `Some` if it missed the order, and `None` if it found it.
    pub fn record(&self, txn: &mut JournalTxn, miss: Option<Miss>) -> Result<(), Error> {
        let key = key(&self.venue, &self.account, &self.client_id);
        let Some(mut watched) = WatchRecord::unsettled(txn, &key)? else { return Ok(()) };
        let is_next = watched.look_ups.get(watched.missed) == Some(&self.route);
        let mut instrument = self.instrument.iter().zip(&watched.order.instrument);
        let is_right_place = instrument.all(|(asked, placed)| asked.is_empty() || asked == placed);
        match miss {
            None => {
                watched.was_placed = watched.state == State::InDoubt;
                watched.settle(txn.now, "a look-up has shown it to its bot");
            }
            Some(miss) if is_next && is_right_place && watched.window.proves_absence(miss, txn.now) => {
                watched.missed += 1;
                if watched.missed == watched.look_ups.len() {
                    watched.settle(txn.now, "not found after the request had expired");
                }
            }
            Some(_) => return Ok(()),
        }
        watched.save(txn, &key)
    }
}

impl WatchRecord {
    pub(super) fn unsettled(txn: &mut JournalTxn, key: &str) -> Result<Option<WatchRecord>, Error> {
        Ok(txn.get::<WatchRecord>(key)?.filter(|watched| watched.state != State::Settled))
    }

    fn settle(&mut self, now: UnixTime, how: &str) {
        self.history.note(now, how);
        (self.state, self.reason) = (State::Settled, Some(how.to_owned()));
    }

    fn mark_in_doubt(&mut self, now: UnixTime, reason: &str) {
        self.history.note(now, format!("in doubt: {reason}"));
        (self.state, self.reason) = (State::InDoubt, Some(reason.to_owned()));
        self.in_doubt_since.get_or_insert(now);
    }

    /// The latest time at which its sender is known to have been alive and waiting.
    pub(super) fn last_awaited(&self) -> UnixTime {
        self.awaited_at.unwrap_or(self.window.sent)
    }

    pub(super) fn index_key(&self) -> Option<String> {
        index_key(&self.venue, &self.account, &self.order)
    }

    /// Called when this copy was placed. Removes the bot's earlier lost tries from the index, so that its next
    /// identical order counts as a new one. The records of those tries stay in doubt.
    fn forget_failed_tries(&self, txn: &mut JournalTxn) -> Result<(), Error> {
        let Some(index_key) = self.index_key() else { return Ok(()) };
        let mut kept = Vec::new();
        for entry in txn.get::<IdenticalOrders>(&index_key)?.unwrap_or_default().orders {
            let is_failed_try = entry.in_doubt_since.is_some_and(|since| since <= self.window.sent)
                && txn.get::<WatchRecord>(&entry.key)?.is_some_and(|earlier| earlier.bot == self.bot);
            kept.extend((!is_failed_try).then_some(entry));
        }
        IdenticalOrders { orders: kept }.save(txn, &index_key)
    }

    /// Writes the record, and updates the index of identical orders to match.
    pub(super) fn save(&self, txn: &mut JournalTxn, key: &str) -> Result<(), Error> {
        let now = txn.now;
        if let Some(index_key) = self.index_key() {
            let mut index: IdenticalOrders = txn.get(&index_key)?.unwrap_or_default();
            let was_listed = index.orders.iter().any(|entry| entry.key == key);
            index.orders.retain(|entry| entry.key != key && now < entry.kept_until());
            index.orders.drain(..index.orders.len().saturating_sub(MOST_IDENTICAL));
            if self.state == State::InFlight || (self.state == State::InDoubt && was_listed) {
                let WatchRecord { token, in_doubt_since, window: ProofWindow { sent, .. }, .. } = *self;
                index.orders.push(IndexEntry { key: key.to_owned(), token, sent, in_doubt_since });
            }
            index.save(txn, &index_key)?;
        }
        let keep = match (self.state, &self.reason) {
            // An order that was never in doubt need not be kept.
            (State::Settled, None) => Retention::Until(now),
            (State::Settled, Some(_)) => Retention::Until(now + DEFAULT_KEEP),
            _ => Retention::Listed,
        };
        txn.put(key, self, keep)
    }

    pub(super) fn into_item(self, key: &str, now: UnixTime) -> JournalItem {
        let is_overdue = self.state == State::InFlight && now - self.last_awaited() >= OVERDUE;
        let state = if is_overdue { State::InDoubt } else { self.state };
        let reason = self.reason.unwrap_or_else(|| if is_overdue { NO_REPLY } else { "" }.to_owned());
        let choices = [Resolution::Placed, Resolution::NotPlaced];
        JournalItem {
            needs_attention: state == State::InDoubt,
            choices: if state == State::Settled { Vec::new() } else { choices.to_vec() },
            order: Some(self.order.to_string()),
            venue: Some(self.venue),
            account: Some(self.account),
            bot: Some(self.bot),
            client_id: self.order.client_id,
            absence_counts_from: self.window.opens(),
            look_ups: self.look_ups,
            state: state.as_str(),
            reason,
            ..JournalItem::new(key, JournalItemKind::Watched, name_in(key), self.history)
        }
    }

    pub(super) fn resolve(&mut self, resolution: Resolution, note: &str, now: UnixTime) -> Result<(), Error> {
        if resolution == Resolution::NotPlaced {
            self.window.check_expired(now)?;
        }
        self.was_placed = resolution == Resolution::Placed;
        self.settle(now, note);
        Ok(())
    }
}

/// A watched order's key. The venue and the account are hashed, as either may have a slash in it.
fn key(venue: &str, account: &str, name: &str) -> String {
    format!("{PREFIX}{:016x}/{name}", xxh3_128(format!("{venue}\n{account}").as_bytes()) as u64)
}

/// The client id, or the made-up name, at the end of a watched order's key.
pub(super) fn name_in(key: &str) -> &str {
    key.splitn(3, '/').last().unwrap_or(key)
}

/// The key of the index of orders identical to this one. A reduce-only order has none, since a copy of it does no harm.
pub(super) fn index_key(venue: &str, account: &str, order: &OutgoingOrder) -> Option<String> {
    let hash = xxh3_128(format!("{venue}\n{account}\n{}", order.likeness()).as_bytes());
    (order.kind != OrderKind::ReduceOnly).then(|| format!("alike/{hash:032x}"))
}
