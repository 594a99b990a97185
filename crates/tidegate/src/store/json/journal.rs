//! A journal in one readable file, which each change replaces whole. One process at a time may write it.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{File, TryLockError};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_core::journal::{JournalItem, JournalItemKind, ORDERS, text_of};
use tidegate_core::{Error, UnixTime, printable};

use crate::journal::backend::{JournalBackend, JournalChange, JournalRead, Outlives, Write};
use crate::journal::file::{beside, damaged, newer, problem, sync_folder_of};
use crate::store::memory::journal::Records;

const FORMAT: u64 = 1;

#[derive(Debug)]
pub(crate) struct JsonJournal {
    path: PathBuf,
    /// Set once this process has become the writer.
    writer: Mutex<Option<Writer>>,
}

#[derive(Debug)]
struct Writer {
    _lock: File,
    records: Records,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    tidegate_journal: u64,
    #[serde(deserialize_with = "each_key_once")]
    entries: BTreeMap<String, JsonEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonEntry {
    is_listed: bool,
    expires: Option<UnixTime>,
    record: Value,
}

/// Two journals that were merged by hand can have a key twice, and the one that is dropped may be a block.
fn each_key_once<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, JsonEntry>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = BTreeMap<String, JsonEntry>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut entries = BTreeMap::new();
            while let Some(key) = map.next_key::<String>()? {
                if entries.contains_key(&key) {
                    return Err(de::Error::custom(format!("`{}` is there twice", printable(&key))));
                }
                entries.insert(key, map.next_value()?);
            }
            Ok(entries)
        }
    }

    from.deserialize_map(Entries)
}

impl JsonJournal {
    pub(crate) fn open(path: &Path) -> Result<JsonJournal, Error> {
        // Two names of one file must meet at one lock, and a rename must not replace a link.
        let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(JsonJournal { path, writer: Mutex::default() })
    }

    fn load(&self) -> Result<Records, Error> {
        let path = &self.path;
        let bytes = match std::fs::metadata(path) {
            Ok(found) if found.is_file() => std::fs::read(path).map_err(|error| problem(path, error))?,
            Ok(_) => return Err(problem(path, "it is not a file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Records::default()),
            Err(error) => return Err(problem(path, error)),
        };
        let text = text_of(&bytes);
        // An id that has lost a letter is another id, and its block would be gone.
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER) {
            let line = text[..at].matches('\n').count() + 1;
            return Err(damaged(
                path,
                format!("line {line} has a letter that cannot be read; save it as UTF-8"),
            ));
        }
        let whole: Value = serde_json::from_str(&text).map_err(|error| damaged(path, error))?;
        match whole.get("tidegate_journal").map(Value::as_u64) {
            None => return Err(problem(path, "it belongs to another program; choose another file")),
            Some(Some(format)) if format > FORMAT => return Err(newer(path, format)),
            Some(_) => {}
        }
        let contents: Contents = serde_json::from_str(&text).map_err(|error| damaged(path, error))?;
        let mut records = Records::default();
        for (key, JsonEntry { is_listed, expires, record }) in contents.entries {
            let json = record.to_string();
            let item = JournalItem::read(&key, &json, UnixTime(0)).map_err(|error| problem(path, error))?;
            // Updates to such an order would be written under another key, so this entry would never settle.
            if item.is_some_and(|item| {
                item.kind == JournalItemKind::Order && key != format!("{ORDERS}{}", item.id)
            }) {
                return Err(damaged(path, format!("`{}` names another operation", printable(&key))));
            }
            records.put(Write { key, json, is_listed, expires });
        }
        Ok(records)
    }

    fn save(&self, records: &Records) -> io::Result<()> {
        let entry = |write: &Write| {
            let record = serde_json::from_str(&write.json)?;
            Ok((write.key.clone(), JsonEntry { is_listed: write.is_listed, expires: write.expires, record }))
        };
        let entries = records.by_key.values().map(entry).collect::<io::Result<_>>()?;
        let text = serde_json::to_string_pretty(&Contents { tidegate_journal: FORMAT, entries })?;
        // Escaping the replacement character distinguishes it from a letter that an editor has garbled.
        let text = text.replace(char::REPLACEMENT_CHARACTER, "\\ufffd") + "\n";
        let draft = beside(&self.path, ".new");
        let written = create(&draft).and_then(|mut file| {
            // A new journal follows the umask, and one that exists keeps the permissions that it was given.
            let _ = std::fs::metadata(&self.path).and_then(|old| file.set_permissions(old.permissions()));
            file.set_len(0)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            std::fs::rename(&draft, &self.path)
        });
        written.inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
        sync_folder_of(&self.path)
    }

    fn become_writer<'a>(&self, writer: &'a mut Option<Writer>) -> Result<&'a mut Writer, Error> {
        let path = &self.path;
        if let Some(writer) = writer {
            return Ok(writer);
        }
        // Loading first makes sure that no lock file is put beside a file that is not a journal.
        self.load()?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(|error| problem(path, error))?;
        let lock = create(&beside(path, ".lock")).map_err(|error| problem(path, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(writer.insert(Writer { _lock: lock, records: self.load()? })),
            Err(TryLockError::WouldBlock) => {
                Err(problem(path, "another writer has it open; to share a journal, use sqlite:FOLDER"))
            }
            Err(TryLockError::Error(error)) => Err(problem(path, error)),
        }
    }

    fn with_records<T>(&self, read: impl FnOnce(&Records) -> T) -> Result<T, Error> {
        match &*self.writer.lock() {
            Some(writer) => Ok(read(&writer.records)),
            None => Ok(read(&self.load()?)),
        }
    }
}

impl JournalBackend for JsonJournal {
    fn update(&self, keys: &[String], _: Outlives, change: JournalChange<'_>) -> Result<(), Error> {
        let mut writer = self.writer.lock();
        let records = &mut self.become_writer(&mut writer)?.records;
        let (texts, now) = records.found(keys);
        let writes = change((texts, now))?;
        if !writes.is_empty() {
            let mut changed = records.clone();
            changed.apply(writes, now);
            self.save(&changed).map_err(|error| problem(&self.path, error))?;
            *records = changed;
        }
        Ok(())
    }

    fn read(&self, keys: &[String]) -> Result<JournalRead, Error> {
        self.with_records(|records| records.found(keys))
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        self.with_records(|records| records.listed(prefix))
    }

    fn reserve(&self) -> Result<(), Error> {
        self.become_writer(&mut self.writer.lock()).map(drop)
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}
