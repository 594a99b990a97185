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
        mut step: impl FnMut(&mut JournalTxn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.until_complete(&mut step, |keys, step| {
            let mut ran = None;
            self.backend.update(keys, outlives, &mut |found| {
                let store_time = found.1;
                let (result, txn) = ran.insert(self.run(keys, found, step));
                let is_whole = result.is_ok() && txn.missing.is_empty();
                let mut writes = if is_whole { txn.take_writes() } else { Vec::new() };
                // A store prunes by its own calendar, whatever a manual clock says.
                for expires in writes.iter_mut().filter_map(|write| write.expires.as_mut()) {
                    *expires = (store_time + (*expires - txn.now)).storable();
                }
                Ok(writes)
            })?;
            Ok(ran)
        })
    }

    /// Runs a step that changes nothing.
    pub(crate) fn read<T>(
        &self,
        mut step: impl FnMut(&mut JournalTxn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.until_complete(&mut step, |keys, step| Ok(Some(self.run(keys, self.backend.read(keys)?, step))))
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
    fn until_complete<T, S: FnMut(&mut JournalTxn) -> Result<T, Error>>(
        &self,
        step: &mut S,
        mut attempt: impl FnMut(&[String], &mut S) -> Result<Option<(Result<T, Error>, JournalTxn)>, Error>,
    ) -> Result<T, Error> {
        let _work = Work::begin();
        let (mut keys, mut ran) = (Vec::new(), Some(self.run(&[], (Vec::new(), self.clock.wall()), step)));
        loop {
            match ran {
                Some((result, txn)) if txn.missing.is_empty() => return result,
                Some((_, txn)) => keys.extend(txn.missing),
                None => {}
            }
            keys.sort_unstable();
            keys.dedup();
            ran = attempt(&keys, step)?;
        }
    }

    fn run<T>(
        &self,
        keys: &[String],
        (texts, now): JournalRead,
        step: &mut impl FnMut(&mut JournalTxn) -> T,
    ) -> (T, JournalTxn) {
        let mut txn =
            JournalTxn::new(keys.iter().cloned().zip(texts), self.clock.journal_date(now), self.clock.wall());
        (step(&mut txn), txn)
    }
}
