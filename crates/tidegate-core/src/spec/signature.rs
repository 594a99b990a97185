//! How long a signed call stays valid, by the `signature` of a venue file.

use super::document::Node;
use super::fields::Fields;
use crate::values::{Error, Span, Units, UnixTime};

/// One `signature` of a venue: where a signed call states its time and its lifetime, or its deadline.
#[derive(Debug)]
pub(crate) struct SignatureRule {
    timestamp: String,
    /// The field that has the signature's lifetime, as a count of `window_unit`.
    window: Option<String>,
    window_unit: Span,
    default_window: Span,
}

impl SignatureRule {
    pub(super) fn read(node: &Node) -> Result<SignatureRule, Error> {
        if let Some(deadline) = node.read("deadline", Node::string)? {
            node.only(&["deadline"])?;
            return Ok(SignatureRule {
                timestamp: deadline,
                window: None,
                window_unit: Span::ZERO,
                default_window: Span::ZERO,
            });
        }
        node.only(&["timestamp", "window", "window_unit", "default_window", "deadline"])?;
        Ok(SignatureRule {
            timestamp: node.require("timestamp", "\"timestamp\"")?.string()?,
            window: node.read("window", Node::string)?,
            window_unit: node.read("window_unit", Node::positive_duration)?.unwrap_or(Span::millis(1)),
            default_window: node.require("default_window", "\"5s\"")?.positive_duration()?,
        })
    }

    /// When the venue stops accepting the call, on its own clock.
    pub(crate) fn expiry(&self, params: &dyn Fields) -> Option<UnixTime> {
        let signed_at = self.stated_time(params)?;
        let stated = self.window.as_ref().and_then(|field| params.number(field));
        let window = stated.map_or(self.default_window, |count| count.takes(Units::ONE, self.window_unit));
        Some(signed_at + window)
    }

    /// When the call was signed, by its client's estimate of the venue's clock.
    pub(crate) fn signed_at(&self, params: &dyn Fields) -> Option<UnixTime> {
        self.stated_time(params).filter(|_| self.deadline_field().is_none())
    }

    /// A date with no zone is in UTC.
    fn stated_time(&self, params: &dyn Fields) -> Option<UnixTime> {
        let text = params.text(&self.timestamp)?;
        Some(UnixTime::parse(&text).or_else(|| UnixTime::parse(&format!("{text}Z")))?.0)
    }

    pub(super) fn deadline_field(&self) -> Option<&str> {
        (self.default_window == Span::ZERO).then_some(&self.timestamp)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &String> {
        [&self.timestamp].into_iter().chain(&self.window)
    }
}
