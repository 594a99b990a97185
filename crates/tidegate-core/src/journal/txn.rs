//! The records that one step reads and writes. Each is JSON, so that a person can read it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::values::error::{Error, ErrorKind};
use crate::values::names::printable;
use crate::values::time::UnixTime;

/// The format in which a record of this key is written. Every earlier one can be read.
fn format_of(key: &str) -> u32 {
    if key.starts_with(super::watch::PREFIX) { 2 } else { 1 }
}

/// What to keep under one key.
#[derive(Clone, Debug)]
pub struct Write {
    /// The kind of record, a slash, and its name.
    pub key: String,
    /// The record.
    pub json: String,
    /// Whether it is unfinished, and so must be easy to find.
    pub is_listed: bool,
    /// When it may be pruned. With none it is kept for ever.
    pub expires: Option<UnixTime>,
}

/// What becomes of a record once it is written.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Listed,
    Unlisted,
    Until(UnixTime),
}

/// A step's view of the journal.
///
/// A step may ask for any record. One that has not been read counts as absent and is noted in
/// [`missing`](JournalTxn::missing); the step's result is then void, and it is run again with that record at hand.
#[derive(Debug)]
pub struct JournalTxn {
    /// The calendar time, by the store's clock.
    pub now: UnixTime,
    /// The same by this host's clock, which signs requests.
    pub wall: UnixTime,
    /// The keys asked for that had not been read.
    pub missing: Vec<String>,
    read: BTreeMap<String, Option<String>>,
    written: BTreeMap<String, Write>,
}

#[derive(Serialize)]
struct Stamped<T> {
    format: u32,
    #[serde(flatten)]
    record: T,
}

impl JournalTxn {
    /// A view of these keys and what is under them.
    pub fn new(
        read: impl IntoIterator<Item = (String, Option<String>)>,
        now: UnixTime,
        wall: UnixTime,
    ) -> JournalTxn {
        JournalTxn {
            now,
            wall,
            missing: Vec::new(),
            read: read.into_iter().collect(),
            written: BTreeMap::new(),
        }
    }

    /// What the step has changed.
    pub fn take_writes(&mut self) -> Vec<Write> {
        let mut writes: Vec<Write> = std::mem::take(&mut self.written).into_values().collect();
        writes.retain(|write| self.read.get(&write.key).and_then(Option::as_ref) != Some(&write.json));
        writes
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Error> {
        self.text(key).map(|json| parse(key, json)).transpose()
    }

    pub(super) fn text(&mut self, key: &str) -> Option<&str> {
        match (self.written.get(key), self.read.get(key)) {
            (Some(write), _) => Some(&write.json),
            (None, Some(json)) => json.as_deref(),
            (None, None) => {
                self.missing.push(key.to_owned());
                None
            }
        }
    }

    /// Replaces a record that the step has asked for.
    pub(super) fn put(&mut self, key: &str, record: &impl Serialize, keep: Keep) -> Result<(), Error> {
        let json = serde_json::to_string(&Stamped { format: format_of(key), record })
            .map_err(|error| unusable(key, format!("cannot be written: {error}")))?;
        let expires = if let Keep::Until(time) = keep { Some(time) } else { None };
        let write = Write { key: key.to_owned(), json, is_listed: matches!(keep, Keep::Listed), expires };
        self.written.insert(key.to_owned(), write);
        Ok(())
    }
}

pub(super) fn parse<T: DeserializeOwned>(key: &str, json: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }
    let damaged = |error| unusable(key, format!("is damaged ({error})"));
    let latest = format_of(key);
    // A record as we wrote it need not be parsed twice.
    let first_field = json.strip_prefix("{\"format\":").and_then(|rest| rest.split_once(',')?.0.parse().ok());
    match first_field
        .map_or_else(|| serde_json::from_str(json).map(|Stamp { format }| format), Ok)
        .map_err(damaged)?
    {
        format if (1..=latest).contains(&format) => serde_json::from_str(json).map_err(damaged),
        other => Err(unusable(key, format!("has format {other}, and this Tidegate reads {latest}; upgrade"))),
    }
}

pub(super) fn unusable(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("the journal's record `{}` {problem}", printable(key)))
}
