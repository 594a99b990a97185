//! What has happened to an operation, in words, for whoever has to settle it.

use serde::{Deserialize, Serialize};

use crate::values::time::UnixTime;

const MOST_NOTES: usize = 40;

/// One line of an operation's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// When it happened.
    pub at: UnixTime,
    /// What happened.
    pub text: String,
}

/// Keeps the first note and the latest ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct History(pub(super) Vec<Note>);

impl History {
    pub(super) fn note(&mut self, at: UnixTime, text: impl Into<String>) {
        if self.0.len() >= MOST_NOTES {
            self.0.remove(1);
        }
        self.0.push(Note { at, text: text.into() });
    }
}
