//! The journal, which is the durable record of retries and orders. This module runs the core's transactions against a
//! store.

pub(crate) mod backend;
pub(crate) mod file;
mod items;
mod source;

use std::sync::Arc;

use tidegate_core::journal::JournalTxn;
use tidegate_core::{Error, Time, UnixTime};

use self::backend::{JournalBackend, JournalRead, Outlives};
pub(crate) use self::source::JournalSource;
use crate::runtime::Workers;
use crate::runtime::clock::Clock;
use crate::runtime::fork::Work;

/// An open journal. Its methods block.
#[derive(Clone, Debug)]
pub(crate) struct Journal {
    backend: Arc<dyn JournalBackend>,
    pub(crate) clock: Clock,
    /// The threads on which async code runs the journal's methods.
    pub(crate) workers: Workers,
}

impl Journal {
    /// Runs a step and writes what it has changed, atomically. A step that fails writes nothing.
    pub(crate) fn update<T>(
        &self,
        outlives: Outlives,
        step: impl FnMut(&mut JournalTxn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.transact(Some(outlives), step)
    }

    /// Runs a step that changes nothing.
    pub(crate) fn read<T>(&self, step: impl FnMut(&mut JournalTxn) -> Result<T, Error>) -> Result<T, Error> {
        self.transact(None, step)
    }

    /// The unfinished records whose keys start with `prefix`, and the time.
    pub(crate) fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        let _work = Work::begin();
        self.backend.listed(prefix).map(|(records, now)| (records, self.clock.journal_date(now)))
    }

    /// Converts a moment of this process's steady clock to the store's calendar. The result errs on the early side.
    pub(crate) fn date(&self, moment: Time, txn: &JournalTxn) -> UnixTime {
        txn.now + (moment - self.clock.time())
    }

    /// Runs a step again until it has every record that it asks for. The first run has none, and so needs no store.
    /// Without `outlives`, nothing is written.
    fn transact<T>(
        &self,
        outlives: Option<Outlives>,
        mut step: impl FnMut(&mut JournalTxn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _work = Work::begin();
        let mut run = |keys: &[String], (texts, now): JournalRead| {
            let records = keys.iter().cloned().zip(texts);
            let mut txn = JournalTxn::new(records, self.clock.journal_date(now), self.clock.wall());
            (step(&mut txn), txn)
        };
        let mut keys = Vec::new();
        let (mut result, mut txn) = run(&keys, (Vec::new(), self.clock.wall()));
        while !txn.missing.is_empty() {
            keys.extend(std::mem::take(&mut txn.missing));
            keys.sort_unstable();
            keys.dedup();
            let Some(outlives) = outlives else {
                (result, txn) = run(&keys, self.backend.read(&keys)?);
                continue;
            };
            self.backend.update(&keys, outlives, &mut |(texts, store_time)| {
                (result, txn) = run(&keys, (texts, store_time));
                let is_whole = result.is_ok() && txn.missing.is_empty();
                let mut writes = if is_whole { txn.take_writes() } else { Vec::new() };
                // A store prunes by its own calendar, whatever a manual clock says.
                for expires in writes.iter_mut().filter_map(|write| write.expires.as_mut()) {
                    *expires = (store_time + (*expires - txn.now)).storable();
                }
                Ok(writes)
            })?;
        }
        result
    }
}
