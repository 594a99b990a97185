//! The history in this process's memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::{Error, Ledger, UnixTime};

use super::Ledgers;
use crate::history::backend::{HistoryBackend, HistoryRead, Swap};

/// Each record with the time at which it expires.
type Records = BTreeMap<String, (Vec<u8>, UnixTime)>;

/// Clones share their records.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryHistory {
    records: Arc<Mutex<Records>>,
    pub(crate) ledgers: Ledgers,
}

impl HistoryBackend for MemoryHistory {
    fn read(&mut self, keys: &[String], now: UnixTime) -> Result<HistoryRead, Error> {
        let records = self.records.lock();
        let live =
            |key| records.get(key).filter(|(_, expires)| now < *expires).map(|(bytes, _)| bytes.clone());
        Ok((keys.iter().map(live).collect(), now))
    }

    fn swap(&mut self, swaps: &[Swap], now: UnixTime) -> Result<bool, Error> {
        let mut records = self.records.lock();
        records.retain(|_, (_, expires)| now < *expires);
        let is_as_expected =
            swaps.iter().all(|swap| records.get(&swap.key).map(|(bytes, _)| bytes) == swap.expected.as_ref());
        if is_as_expected {
            records
                .extend(swaps.iter().map(|swap| (swap.key.clone(), (swap.bytes.clone(), now + swap.lasts))));
        }
        Ok(is_as_expected)
    }

    fn inspect(&mut self, ledger: &str, inspect: &mut dyn FnMut(&mut Ledger)) -> Result<(), Error> {
        let ledger = self.ledgers.lock().get(ledger).cloned().unwrap_or_default();
        // Calls wait for the ledger's lock, and copying is far quicker than describing.
        let mut copy = ledger.lock().clone();
        inspect(&mut copy);
        Ok(())
    }
}
