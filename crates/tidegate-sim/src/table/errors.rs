//! Turns the reason for a failure into a venue's status, code and message.

use std::mem::discriminant;

use serde_json::Value;

use super::template::{Fact, fill};
use crate::error::CallError;

/// An HTTP status, a code and a message.
type Description = (u16, &'static str, &'static str);

#[derive(Debug)]
pub(crate) struct ErrorTable {
    /// The template of an error's body, with `$code`, `$message` and `$now`.
    pub(crate) body: &'static str,
    /// A row stands for its reason with any value. `{}` in its message is replaced by that value, such as the name of a
    /// wrong parameter or the end of a block.
    pub(crate) rows: &'static [(CallError, Description)],
    /// Stands for every reason that has no row.
    pub(crate) other: Description,
}

impl ErrorTable {
    /// Returns the status and the body of the reply to a call that has failed.
    pub(crate) fn reply(&self, error: CallError, now_ms: u64) -> (u16, Value) {
        self.filled(self.body, error, now_ms)
    }

    /// Describes one failed item of a batch, by a template with the same names as `body`.
    pub(crate) fn item(&self, template: &str, error: CallError, now_ms: u64) -> Value {
        self.filled(template, error, now_ms).1
    }

    fn filled(&self, template: &str, error: CallError, now_ms: u64) -> (u16, Value) {
        let row = self.rows.iter().find(|(reason, _)| discriminant(reason) == discriminant(&error));
        let (status, code, message) = row.map_or(self.other, |(_, description)| *description);
        let (status, code, message) = match error {
            CallError::NativeBody(status, body) => return (status, body),
            CallError::Native(status, code, message) => (status, code.to_string(), message),
            CallError::Parameter(name) => (status, code.to_owned(), message.replace("{}", name)),
            CallError::BlockedUntil(ms) => (status, code.to_owned(), message.replace("{}", &ms.to_string())),
            _ => (status, code.to_owned(), message.to_owned()),
        };
        let facts = |name: &str| match name {
            "code" => Some(Fact::text(&code)),
            "message" => Some(Fact::text(&message)),
            "now" => Some(Fact::TimeMs(now_ms)),
            _ => None,
        };
        (status, fill(template, facts))
    }
}
