//! A journal in one readable file, which each change replaces whole. One process at a time may write it.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_core::journal::{Case, text_of};
use tidegate_core::{Error, UnixTime};

use super::backend::{Backend, Change, Found, Outlives, Write};
use super::memory::Records;
use super::source::{beside, damaged, newer, problem, sync_folder_of};

const FORMAT: u64 = 1;

#[derive(Debug)]
pub(super) struct JsonFile {
    path: PathBuf,
    /// Once this process is the writer.
    held: Mutex<Option<Held>>,
}

#[derive(Debug)]
struct Held {
    _lock: File,
    records: Records,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    tidegate_journal: u64,
    entries: BTreeMap<String, Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    is_listed: bool,
    expires: Option<UnixTime>,
    record: Value,
}

impl JsonFile {
    pub(super) fn open(path: &Path) -> Result<JsonFile, Error> {
        // Two names of one file must meet at one lock, and a rename must not replace a link.
        let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(JsonFile { path, held: Mutex::default() })
    }

    fn load(&self) -> Result<Records, Error> {
        let path = &self.path;
        let bytes = match std::fs::metadata(path) {
            Ok(found) if found.is_file() => std::fs::read(path).map_err(|error| problem(path, error))?,
            Ok(_) => return Err(problem(path, "it is not a file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Records::default()),
            Err(error) => return Err(problem(path, error)),
        };
        let whole: Value = serde_json::from_str(&text_of(&bytes)).map_err(|error| damaged(path, error))?;
        match whole.get("tidegate_journal").map(Value::as_u64) {
            None => return Err(problem(path, "it belongs to another program; choose another file")),
            Some(Some(format)) if format > FORMAT => return Err(newer(path, format)),
            Some(_) => {}
        }
        let contents = Contents::deserialize(whole).map_err(|error| damaged(path, error))?;
        let mut records = Records::default();
        for (key, Entry { is_listed, expires, record }) in contents.entries {
            let json = record.to_string();
            Case::read(&key, &json, UnixTime(0)).map_err(|error| problem(path, error))?;
            records.put(Write { key, json, is_listed, expires });
        }
        Ok(records)
    }

    fn save(&self, records: &Records) -> io::Result<()> {
        let entry = |write: &Write| {
            let record = serde_json::from_str(&write.json)?;
            Ok((write.key.clone(), Entry { is_listed: write.is_listed, expires: write.expires, record }))
        };
        let entries = records.by_key.values().map(entry).collect::<io::Result<_>>()?;
        let mut text = serde_json::to_vec_pretty(&Contents { tidegate_journal: FORMAT, entries })?;
        text.push(b'\n');
        let draft = beside(&self.path, ".new");
        let written = create(&draft).and_then(|mut file| {
            file.set_len(0)?;
            file.write_all(&text)?;
            file.sync_all()?;
            std::fs::rename(&draft, &self.path)
        });
        written.inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
        sync_folder_of(&self.path)
    }

    fn hold<'a>(&self, held: &'a mut Option<Held>) -> Result<&'a mut Held, Error> {
        let path = &self.path;
        if let Some(held) = held {
            return Ok(held);
        }
        // Nothing is put beside a file that is not a journal.
        self.load()?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(|error| problem(path, error))?;
        let lock = create(&beside(path, ".lock")).map_err(|error| problem(path, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(held.insert(Held { _lock: lock, records: self.load()? })),
            Err(TryLockError::WouldBlock) => {
                Err(problem(path, "another writer has it open; to share a journal, use sqlite:FOLDER"))
            }
            Err(TryLockError::Error(error)) => Err(problem(path, error)),
        }
    }

    fn look<T>(&self, look: impl FnOnce(&Records) -> T) -> Result<T, Error> {
        match &*self.held.lock() {
            Some(held) => Ok(look(&held.records)),
            None => Ok(look(&self.load()?)),
        }
    }
}

impl Backend for JsonFile {
    fn update(&self, keys: &[String], _: Outlives, change: Change<'_>) -> Result<(), Error> {
        let mut held = self.held.lock();
        let records = &mut self.hold(&mut held)?.records;
        let (texts, now) = records.found(keys);
        let writes = change((texts, now))?;
        if !writes.is_empty() {
            let mut changed = records.clone();
            writes.into_iter().for_each(|write| changed.put(write));
            changed.prune(now);
            self.save(&changed).map_err(|error| problem(&self.path, error))?;
            *records = changed;
        }
        Ok(())
    }

    fn read(&self, keys: &[String]) -> Result<Found, Error> {
        self.look(|records| records.found(keys))
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        self.look(|records| records.listed(prefix))
    }

    fn reserve(&self) -> Result<(), Error> {
        self.hold(&mut self.held.lock()).map(drop)
    }
}

/// Opens a file that only its owner may read.
fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}
