//! The journal as an operator sees it in `tidegate guard`: every kind of record in one form, with why it needs
//! attention and how it can be resolved.

use serde::Serialize;

use super::history::{History, HistoryEntry};
use super::order::ORDERS;
use super::order::edit::Edit;
use super::order::index::{self, CLIENT_IDS, ClientId, EDITS, POSITIONS, Position};
use super::order::record::OrderRecord;
use super::retry::{self, RetryRecord};
use super::txn::{JournalTxn, parse, unusable};
use super::watch;
use super::watch::index::IdenticalOrders;
use super::watch::record::WatchRecord;
use crate::values::names::{named, printable, stored_by_name};
use crate::values::{Error, UnixTime};

pub(super) const NO_REPLY: &str = "no reply has been recorded";

/// Which part of Tidegate wrote an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JournalItemKind {
    /// `Guard` or `Retry`.
    #[default]
    Retry,
    /// `Orders`.
    Order,
    /// The order watch.
    Watched,
}

named!(pub JournalItemKind, "kind", { Retry => "retry", Order => "order", Watched => "watched" });

/// What an operator says became of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// A guard's operation took effect.
    Done,
    /// A guard's operation did not take effect, and may be tried again.
    Retry,
    /// A guard's operation is given up.
    Abandoned,
    /// The order is on the book.
    Open,
    /// The order has traded in full.
    Filled,
    /// The order has ended without trading in full.
    Cancelled,
    /// A watched order reached the venue.
    Placed,
    /// The order never reached the venue.
    NotPlaced,
}

named!(pub Resolution, "resolution", {
    Done => "done",
    Retry => "retry",
    Abandoned => "abandoned",
    Open => "open",
    Filled => "filled",
    Cancelled => "cancelled",
    Placed => "placed",
    NotPlaced => "not_placed",
});
stored_by_name!(JournalItemKind, Resolution);

/// One entry of the journal. Its texts come from users and venues, and need escaping wherever they are shown.
#[derive(Clone, Debug, Default, Serialize)]
pub struct JournalItem {
    /// The record's unique key.
    pub key: String,
    /// Which part of Tidegate wrote it.
    pub kind: JournalItemKind,
    /// The operation's id, or a watched order's client id.
    pub id: String,
    /// Such as `blocked`, `unknown`, `in_doubt` or `orphan`.
    pub state: &'static str,
    /// Why it is in that state, for people. It may be empty.
    pub reason: String,
    /// Whether it is blocked, in doubt or an orphan.
    pub needs_attention: bool,
    /// When it was first journalled.
    pub since: Option<UnixTime>,
    /// The venue that the order was sent to.
    pub venue: Option<String>,
    /// The account's name, or its key's fingerprint.
    pub account: Option<String>,
    /// The bot that sent a watched order.
    pub bot: Option<String>,
    /// The order, as in `buy 0.01 BTCUSDT market`.
    pub order: Option<String>,
    /// The client id that the order was sent under.
    pub client_id: Option<String>,
    /// The venue's id for the order.
    pub order_id: Option<String>,
    /// The routes at which to look the order up, in sequence.
    pub look_ups: Vec<String>,
    /// From when "not found" means that it was not placed.
    pub absence_counts_from: Option<UnixTime>,
    /// The ways in which it can be resolved.
    pub choices: Vec<Resolution>,
    /// What has happened to it, oldest first.
    pub history: Vec<HistoryEntry>,
}

impl JournalItem {
    /// The state of a watched order that has turned up after its bot saw a failure.
    pub const ORPHAN: &str = "orphan";

    pub(super) fn new(key: &str, kind: JournalItemKind, id: &str, History(history): History) -> JournalItem {
        let since = history.first().map(|note| note.at);
        JournalItem { key: key.to_owned(), kind, id: id.to_owned(), since, history, ..JournalItem::default() }
    }

    /// Whether it is an order that is in doubt, or an orphan.
    pub fn is_order_in_doubt(&self) -> bool {
        self.needs_attention && self.kind != JournalItemKind::Retry
    }

    /// Parses a stored record of any kind. Index records are only validated, and give `None`.
    pub fn read(key: &str, json: &str, now: UnixTime) -> Result<Option<JournalItem>, Error> {
        let (kind, name) = key.split_at(key.find('/').map_or(0, |slash| slash + 1));
        Ok(match kind {
            retry::PREFIX => Some(parse::<RetryRecord>(key, json)?.into_item(key, name, now)),
            ORDERS => Some(parse::<OrderRecord>(key, json)?.into_item(key, now)),
            watch::PREFIX => Some(parse::<WatchRecord>(key, json)?.into_item(key, now)),
            POSITIONS => parse::<Position>(key, json).map(|_| None)?,
            CLIENT_IDS => parse::<ClientId>(key, json).map(|_| None)?,
            EDITS => parse::<Edit>(key, json).map(|_| None)?,
            "alike/" => parse::<IdenticalOrders>(key, json).map(|_| None)?,
            _ => return Err(unusable(key, "is of a kind that this Tidegate does not know; upgrade")),
        })
    }

    /// The entries that have this operation id or key, finished ones included.
    pub fn find(txn: &mut JournalTxn, id: &str) -> Result<Vec<JournalItem>, Error> {
        let (keys, now) =
            ([id.to_owned(), format!("{}{id}", retry::PREFIX), format!("{ORDERS}{id}")], txn.now);
        keys.iter().filter_map(|key| JournalItem::read(key, txn.text(key)?, now).transpose()).collect()
    }

    /// Settles the entry as an operator says, and adds that to its history.
    ///
    /// # Errors
    /// If the resolution is not among its current [`choices`](JournalItem::choices), or a request may still be
    /// executed.
    pub fn resolve(&self, txn: &mut JournalTxn, resolution: Resolution, remark: &str) -> Result<(), Error> {
        let (key, now) = (self.key.as_str(), txn.now);
        let note = format!("resolved as {resolution} {}", printable(remark));
        let gone = || Error::invalid("it is no longer in the journal");
        let allowed =
            |item: JournalItem| match item.choices.iter().map(|choice| choice.as_str()).collect::<Vec<_>>() {
                _ if item.choices.contains(&resolution) => Ok(()),
                choices if choices.is_empty() => Err(Error::invalid(format!("it is {} already", item.state))),
                choices => Err(Error::invalid(format!("it can be resolved as {}", choices.join(", ")))),
            };
        match self.kind {
            JournalItemKind::Retry => {
                let mut record: RetryRecord = txn.get(key)?.ok_or_else(gone)?;
                allowed(record.clone().into_item(key, &self.id, now))?;
                record.resolve(resolution, note.trim_end(), now)?;
                retry::save(txn, key, &record)
            }
            JournalItemKind::Order => {
                let mut record: OrderRecord = txn.get(key)?.ok_or_else(gone)?;
                allowed(record.clone().into_item(key, now))?;
                record.resolve(resolution, note.trim_end(), now)?;
                index::save(txn, &record)
            }
            JournalItemKind::Watched => {
                let mut record: WatchRecord = txn.get(key)?.ok_or_else(gone)?;
                allowed(record.clone().into_item(key, now))?;
                record.resolve(resolution, note.trim_end(), now)?;
                record.save(txn, key)
            }
        }
    }
}
