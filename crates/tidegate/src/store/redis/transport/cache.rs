//! A ledger's records, as Redis last returned or accepted them. Steps are decided on these, and the store checks them.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use tidegate_core::{Error, Key, Ledger, Record, Time};

use crate::store::backend::{self, Rows, Wanted};
use crate::store::redis::budgets::ReadResult;

const PRUNE_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct RecordCache {
    rows: BTreeMap<Key, Vec<u8>>,
    /// The ledger on which steps run. It keeps every pool in use, so that the bound on their number holds.
    draft: Ledger,
    prune_at: Time,
}

impl RecordCache {
    pub(super) fn new(rows: Rows, ledger: Ledger) -> RecordCache {
        RecordCache { rows: rows.into_iter().collect(), draft: ledger, prune_at: Time(0) }
    }

    pub(super) fn rows(&self, keys: &[Key]) -> Rows {
        keys.iter().filter_map(|key| Some((*key, self.rows.get(key)?.clone()))).collect()
    }

    /// A ledger in which these records are as the store has them.
    pub(super) fn draft(&mut self, keys: &[Key]) -> &mut Ledger {
        for key in keys {
            load(&mut self.draft, *key, self.rows.get(key));
        }
        &mut self.draft
    }

    /// A new ledger of the wanted records, as they will be if the store accepts `written`.
    pub(super) fn copy(&self, wanted: Wanted<'_>, written: &[(Key, Record)]) -> Ledger {
        let mut ledger = Ledger::default();
        let keys = match wanted {
            Wanted::All => self.rows.keys().copied().collect(),
            Wanted::Only(keys) => keys.to_vec(),
        };
        for key in keys {
            load(&mut ledger, key, self.rows.get(&key));
        }
        for (key, record) in written {
            load(&mut ledger, *key, Some(&record.bytes));
        }
        ledger
    }

    /// Returns whether any record is damaged. A record from a newer version is an error, and then nothing is cached.
    pub(super) fn on_read(&mut self, ReadResult { keys, rows, has_lost }: ReadResult) -> Result<bool, Error> {
        let is_any_damaged = backend::load(&mut self.draft, &backend::keys_of(&rows), &rows)?;
        match keys.filter(|_| !has_lost) {
            Some(keys) => {
                for key in keys {
                    self.rows.remove(&key);
                }
            }
            None => self.rows.clear(),
        }
        self.rows.extend(rows);
        Ok(is_any_damaged)
    }

    pub(super) fn on_written(&mut self, records: &[(Key, Record)], now: Time) {
        self.rows.extend(records.iter().map(|(key, record)| (*key, record.bytes.clone())));
        if self.prune_at <= now {
            self.prune_at = now + PRUNE_EVERY.into();
            let in_use: HashSet<Key> = self.draft.keys().collect();
            self.rows.retain(|key, _| in_use.contains(key));
        }
    }
}

/// A damaged record keeps its last known value, which the next write puts in its place.
fn load(ledger: &mut Ledger, key: Key, bytes: Option<&Vec<u8>>) {
    let _ = ledger.load(key, bytes.map(Vec::as_slice));
}
