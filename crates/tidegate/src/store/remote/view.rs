//! A distant store's records, as it last gave or took them. Steps are decided on these, and the store checks them.

use std::collections::{BTreeMap, HashSet};

use tidegate_core::{Error, Key, Ledger, Record, Span, Time};

use crate::store::backend::{self, Rows, Seen};

const TIDY_EVERY: Span = Span(10_000_000);

#[derive(Debug)]
pub(super) struct View {
    rows: BTreeMap<Key, Vec<u8>>,
    /// Where steps are worked out. It keeps every pool in use, so that their number stays bounded.
    draft: Ledger,
    next_tidy: Time,
}

impl View {
    pub(super) fn new(rows: Rows, ledger: Ledger) -> View {
        View { rows: rows.into_iter().collect(), draft: ledger, next_tidy: Time(0) }
    }

    pub(super) fn rows(&self, keys: &[Key]) -> Rows {
        keys.iter().filter_map(|key| Some((*key, self.rows.get(key)?.clone()))).collect()
    }

    /// A ledger in which these records are as the store has them.
    pub(super) fn draft(&mut self, keys: &[Key]) -> &mut Ledger {
        keys.iter().for_each(|key| load(&mut self.draft, *key, self.rows.get(key)));
        &mut self.draft
    }

    /// A ledger of these records alone, as they will be if `written` is taken.
    pub(super) fn scratch(&self, keys: &[Key], written: &[(Key, Record)]) -> Ledger {
        let mut ledger = Ledger::default();
        keys.iter().for_each(|key| load(&mut ledger, *key, self.rows.get(key)));
        written.iter().for_each(|(key, record)| load(&mut ledger, *key, Some(&record.bytes)));
        ledger
    }

    pub(super) fn whole(&self) -> Ledger {
        self.scratch(&self.rows.keys().copied().collect::<Vec<_>>(), &[])
    }

    /// Returns whether any record is damaged. A newer one is an error, and then nothing is taken in.
    pub(super) fn take_in(&mut self, Seen { keys, rows, has_lost }: Seen) -> Result<bool, Error> {
        let is_any_damaged = backend::load(&mut self.draft, &backend::keys_of(&rows), &rows)?;
        match keys.filter(|_| !has_lost) {
            Some(keys) => keys.iter().for_each(|key| drop(self.rows.remove(key))),
            None => self.rows.clear(),
        }
        self.rows.extend(rows);
        Ok(is_any_damaged)
    }

    pub(super) fn take_written(&mut self, records: &[(Key, Record)], now: Time) {
        self.rows.extend(records.iter().map(|(key, record)| (*key, record.bytes.clone())));
        if self.next_tidy <= now {
            self.next_tidy = now + TIDY_EVERY;
            let in_use: HashSet<Key> = self.draft.keys().collect();
            self.rows.retain(|key, _| in_use.contains(key));
        }
    }
}

/// A damaged record keeps its last known value, which the next write puts in its place.
fn load(ledger: &mut Ledger, key: Key, bytes: Option<&Vec<u8>>) {
    let _ = ledger.load(key, bytes.map(Vec::as_slice));
}
