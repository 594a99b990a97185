//! An index of the recent unsettled orders that have the same account and contents, by which a copy is recognised under
//! a new client id.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::record::{State, WatchRecord};
use crate::journal::evidence::OVERDUE;
use crate::journal::hold::ENTRY_HOLD;
use crate::journal::txn::{JournalTxn, Retention};
use crate::request::orders::OutgoingOrder;
use crate::spec::orders::OrderKind;
use crate::values::{Error, UnixTime};

/// An index drops its oldest orders beyond this many, so that its record stays small.
const MOST_IDENTICAL: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::journal) struct IdenticalOrders {
    pub(in crate::journal) orders: Vec<IndexEntry>,
}

/// The key of a watched order, with copies of a few of its fields.
#[derive(Serialize, Deserialize)]
pub(in crate::journal) struct IndexEntry {
    pub(in crate::journal) key: String,
    #[serde(default)]
    pub(in crate::journal) token: u64,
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

impl WatchRecord {
    pub(in crate::journal) fn index_key(&self) -> Option<String> {
        index_key(&self.venue, &self.account, &self.order)
    }

    /// Updates the index to match this record, which is stored under `key`.
    pub(super) fn update_index(&self, txn: &mut JournalTxn, key: &str) -> Result<(), Error> {
        let Some(index_key) = self.index_key() else { return Ok(()) };
        let mut index: IdenticalOrders = txn.get(&index_key)?.unwrap_or_default();
        let was_listed = index.orders.iter().any(|entry| entry.key == key);
        index.orders.retain(|entry| entry.key != key && txn.now < entry.kept_until());
        index.orders.drain(..index.orders.len().saturating_sub(MOST_IDENTICAL));
        if self.state == State::InFlight || (self.state == State::InDoubt && was_listed) {
            let (token, sent, in_doubt_since) = (self.token, self.window.sent, self.in_doubt_since);
            index.orders.push(IndexEntry { key: key.to_owned(), token, sent, in_doubt_since });
        }
        index.save(txn, &index_key)
    }

    /// Called when this copy was placed. Removes the bot's earlier lost tries from the index, so that its next
    /// identical order counts as a new one. The records of those tries stay in doubt.
    pub(super) fn forget_failed_tries(&self, txn: &mut JournalTxn) -> Result<(), Error> {
        let Some(index_key) = self.index_key() else { return Ok(()) };
        let mut kept = Vec::new();
        for entry in txn.get::<IdenticalOrders>(&index_key)?.unwrap_or_default().orders {
            let is_failed_try = entry.in_doubt_since.is_some_and(|since| since <= self.window.sent)
                && txn.get::<WatchRecord>(&entry.key)?.is_some_and(|earlier| earlier.bot == self.bot);
            kept.extend((!is_failed_try).then_some(entry));
        }
        IdenticalOrders { orders: kept }.save(txn, &index_key)
    }
}

/// The key of the index of orders identical to this one. A reduce-only order has none, since a copy of it does no harm.
pub(in crate::journal) fn index_key(venue: &str, account: &str, order: &OutgoingOrder) -> Option<String> {
    let hash = xxh3_128(format!("{venue}\n{account}\n{}", order.likeness()).as_bytes());
    (order.kind != OrderKind::ReduceOnly).then(|| format!("alike/{hash:032x}"))
}
