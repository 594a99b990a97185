//! A short log of what has happened to a journal entry, for the person who may have to resolve it.

use serde::{Deserialize, Serialize};

use crate::values::UnixTime;

const MOST_ENTRIES: usize = 40;

/// One line of an operation's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// When it happened.
    pub at: UnixTime,
    /// What happened.
    pub text: String,
}

/// An operation's log, oldest first. When it is full, the first line and the latest ones are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct History(pub(super) Vec<HistoryEntry>);

impl History {
    pub(super) fn note(&mut self, at: UnixTime, text: impl Into<String>) {
        if self.0.len() >= MOST_ENTRIES {
            self.0.remove(1);
        }
        self.0.push(HistoryEntry { at, text: text.into() });
    }
}
