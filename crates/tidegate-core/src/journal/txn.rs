//! A transaction on the journal: the records that one rule reads and writes. Each is JSON, so that a person can read
//! it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::values::names::printable;
use crate::values::{Error, ErrorKind, UnixTime};

/// The latest format version of this key's record. Every earlier version can be read.
fn format_of(key: &str) -> u32 {
    if key.starts_with(super::watch::PREFIX) || key.starts_with(super::ORDERS) { 2 } else { 1 }
}

/// A record for the store to save.
#[derive(Clone, Debug)]
pub struct Write {
    /// The kind of record, a slash, and its name.
    pub key: String,
    /// The record, as JSON.
    pub json: String,
    /// Whether the record is unfinished, so that the store must return it when asked for a list.
    pub is_listed: bool,
    /// When the store may delete it. `None` keeps it for ever.
    pub expires: Option<UnixTime>,
}

/// How long a store keeps a record, and whether it lists it as unfinished.
#[derive(Clone, Copy)]
pub(super) enum Retention {
    /// Kept for ever, and listed.
    Listed,
    /// Kept for ever, but found only by its key.
    Unlisted,
    /// Not listed, and deleted after this time.
    Until(UnixTime),
}

/// One rule's view of the journal. It does no I/O.
///
/// A rule may ask for any record. One that the store has not supplied counts as absent, and its key is added to
/// [`missing`](JournalTxn::missing). The store must then discard the result, read those keys too, and run the rule
/// again.
#[derive(Debug, Default)]
pub struct JournalTxn {
    /// The calendar time, by the store's clock.
    pub now: UnixTime,
    /// The calendar time by this host's clock, which is the one that signs requests.
    pub wall: UnixTime,
    /// The keys that the rule asked for and the store had not supplied.
    pub missing: Vec<String>,
    read: BTreeMap<String, Option<String>>,
    written: BTreeMap<String, Write>,
}

/// A record with its format version as the first field.
#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    record: T,
}

impl JournalTxn {
    /// Starts a transaction on the records that the store has read. `None` means that a key has no record.
    pub fn new(
        read: impl IntoIterator<Item = (String, Option<String>)>,
        now: UnixTime,
        wall: UnixTime,
    ) -> JournalTxn {
        JournalTxn { now, wall, read: read.into_iter().collect(), ..JournalTxn::default() }
    }

    /// Takes the records that the rule wrote, leaving out those that did not change.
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

    /// Writes a record. The rule must have read its key first, so that the store can detect a concurrent change.
    pub(super) fn put(&mut self, key: &str, record: &impl Serialize, keep: Retention) -> Result<(), Error> {
        self.put_as(format_of(key), key, record, keep)
    }

    /// Writes a record in a given format. One that needs nothing new stays readable by an earlier release.
    pub(super) fn put_as(
        &mut self,
        format: u32,
        key: &str,
        record: &impl Serialize,
        keep: Retention,
    ) -> Result<(), Error> {
        let json = serde_json::to_string(&Versioned { format, record })
            .map_err(|error| unusable(key, format!("cannot be written: {error}")))?;
        let expires = if let Retention::Until(time) = keep { Some(time) } else { None };
        let write =
            Write { key: key.to_owned(), json, is_listed: matches!(keep, Retention::Listed), expires };
        self.written.insert(key.to_owned(), write);
        Ok(())
    }
}

pub(super) fn parse<T: DeserializeOwned>(key: &str, json: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let damaged = |error| unusable(key, format!("is damaged ({error})"));
    let latest = format_of(key);
    // We write the version first, so it can usually be read without parsing the record twice.
    let first_field = json.strip_prefix("{\"format\":").and_then(|rest| rest.split_once(',')?.0.parse().ok());
    let by_parsing = || serde_json::from_str(json).map(|Version { format }| format).map_err(damaged);
    match first_field.map_or_else(by_parsing, Ok)? {
        format if (1..=latest).contains(&format) => serde_json::from_str(json).map_err(damaged),
        other => Err(unusable(key, format!("has format {other}, and this Tidegate reads {latest}; upgrade"))),
    }
}

pub(super) fn unusable(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("the journal's record `{}` {problem}", printable(key)))
}
