//! The journal in memory. The JSON journal keeps its records in the same way between writes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use parking_lot::Mutex;
use tidegate_core::{Error, UnixTime};

use crate::journal::backend::{JournalBackend, JournalChange, JournalRead, Outlives, Write};

#[derive(Debug, Default)]
pub(crate) struct MemoryJournal(Mutex<Records>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Records {
    pub(crate) by_key: BTreeMap<String, Write>,
    listed: BTreeSet<String>,
    by_expiry: BTreeSet<(UnixTime, String)>,
}

impl Records {
    pub(crate) fn found(&self, keys: &[String]) -> JournalRead {
        (keys.iter().map(|key| Some(self.by_key.get(key)?.json.clone())).collect(), SystemTime::now().into())
    }

    pub(crate) fn listed(&self, prefix: &str) -> (Vec<(String, String)>, UnixTime) {
        let keys = self.listed.iter().filter(|key| key.starts_with(prefix));
        (
            keys.filter_map(|key| Some((key.clone(), self.by_key.get(key)?.json.clone()))).collect(),
            SystemTime::now().into(),
        )
    }

    pub(crate) fn put(&mut self, write: Write) {
        self.remove(&write.key);
        self.listed.extend(write.is_listed.then(|| write.key.clone()));
        self.by_expiry.extend(write.expires.map(|expires| (expires, write.key.clone())));
        self.by_key.insert(write.key.clone(), write);
    }

    /// Writes the records, and deletes those that have expired.
    pub(crate) fn apply(&mut self, writes: Vec<Write>, now: UnixTime) {
        for write in writes {
            self.put(write);
        }
        while let Some((_, key)) = self.by_expiry.first().filter(|(expires, _)| *expires <= now).cloned() {
            self.remove(&key);
        }
    }

    fn remove(&mut self, key: &str) {
        self.listed.remove(key);
        if let Some(Write { key, expires: Some(expires), .. }) = self.by_key.remove(key) {
            self.by_expiry.remove(&(expires, key));
        }
    }
}

impl JournalBackend for MemoryJournal {
    fn update(&self, keys: &[String], _: Outlives, change: JournalChange<'_>) -> Result<(), Error> {
        let mut records = self.0.lock();
        let (texts, now) = records.found(keys);
        records.apply(change((texts, now))?, now);
        Ok(())
    }

    fn read(&self, keys: &[String]) -> Result<JournalRead, Error> {
        Ok(self.0.lock().found(keys))
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        Ok(self.0.lock().listed(prefix))
    }
}
