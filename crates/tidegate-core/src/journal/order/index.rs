//! Three indexes over the order records, which are keyed by operation id. They find the unsettled orders of a position,
//! an order by its client id, and an order's finished edits. [`save`] keeps them up to date.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::key;
use super::record::OrderRecord;
use crate::journal::checked_id;
use crate::journal::txn::{JournalTxn, Retention};
use crate::values::{Error, UnixTime};

pub(in crate::journal) const POSITIONS: &str = "position/";
pub(in crate::journal) const CLIENT_IDS: &str = "client/";
pub(in crate::journal) const EDITS: &str = "edit/";

/// The ids of one position's operations that are not settled.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::journal) struct Position {
    unsettled: BTreeSet<String>,
}

/// The operation that a client id belongs to. It is kept for as long as a stream may still report on the order.
#[derive(Serialize, Deserialize)]
pub(in crate::journal) struct ClientId {
    operation: String,
    until: Option<UnixTime>,
}

pub(super) fn unsettled_on_position(
    txn: &mut JournalTxn,
    record: &OrderRecord,
    is_exempt: &dyn Fn(&str) -> bool,
) -> Result<Vec<OrderRecord>, Error> {
    let mut others = Vec::new();
    let unsettled = txn.get::<Position>(&position_key(record))?.unwrap_or_default().unsettled;
    for operation in unsettled.into_iter().filter(|operation| !is_exempt(operation)) {
        others.extend(txn.get::<OrderRecord>(&key(&operation)?)?.filter(|other| !other.state.is_settled()));
    }
    Ok(others)
}

pub(super) fn by_client_id(txn: &mut JournalTxn, client_id: &str) -> Result<Option<OrderRecord>, Error> {
    // A stream also shows other programs' orders, whose ids may be anything.
    let Ok(client_id) = checked_id("client id", client_id) else { return Ok(None) };
    let Some(ClientId { operation, .. }) = txn.get(&format!("{CLIENT_IDS}{client_id}"))? else {
        return Ok(None);
    };
    Ok(txn.get::<OrderRecord>(&key(&operation)?)?.filter(|record| record.client_id == client_id))
}

pub(super) fn finished_edit(txn: &mut JournalTxn, operation: &str, id: &str) -> Result<Option<Edit>, Error> {
    txn.get(&edit_key(operation, id))
}

pub(in crate::journal) fn save(txn: &mut JournalTxn, record: &OrderRecord) -> Result<(), Error> {
    let (position_key, now, keep) = (position_key(record), txn.now, record.keep_us);
    let mut position: Position = txn.get(&position_key)?.unwrap_or_default();
    let has_changed = match record.state.is_settled() {
        true => position.unsettled.remove(&record.operation),
        false => position.unsettled.insert(record.operation.clone()),
    };
    if has_changed {
        let keep = if position.unsettled.is_empty() { Retention::Until(now) } else { Retention::Unlisted };
        txn.put(&position_key, &position, keep)?;
    }

    if let Some(edit) = record.edits.as_ref().and_then(|edits| edits.finished.as_ref()) {
        let edit_key = edit_key(&record.operation, &edit.id);
        if txn.text(&edit_key).is_none() {
            txn.put(&edit_key, edit, Retention::Until(now + keep))?;
        }
    }

    let until = (!record.is_live()).then(|| if record.may_still_change() { now + keep } else { now });
    save_client_id(txn, record, until)?;

    let is_listed = record.is_live() || record.is_missing_stop();
    let retention = if is_listed { Retention::Listed } else { Retention::Until(now + keep) };
    txn.put_as(record.format(), &key(&record.operation)?, record, retention)
}

/// Keeps the record's client id in the index until that time, or for ever.
pub(super) fn save_client_id(
    txn: &mut JournalTxn,
    record: &OrderRecord,
    until: Option<UnixTime>,
) -> Result<(), Error> {
    let id_key = format!("{CLIENT_IDS}{}", record.client_id);
    // A transaction may write only the keys that it has read.
    txn.text(&id_key);
    let id = ClientId { operation: record.operation.clone(), until };
    txn.put(&id_key, &id, until.map_or(Retention::Unlisted, Retention::Until))
}

fn edit_key(operation: &str, id: &str) -> String {
    format!("{EDITS}{}", serde_json::json!([operation, id]))
}

fn position_key(record: &OrderRecord) -> String {
    let name = record.contents.position.as_ref().unwrap_or(&record.contents.symbol);
    format!("{POSITIONS}{}", serde_json::json!([record.venue, record.account, name]))
}
