//! Who signed a call, and for how long the signature is good.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::document::Node;
use super::fields::Fields;
use crate::request::caller::checked_name;
use crate::values::error::Error;
use crate::values::time::{Span, UnixTime};
use crate::values::units::Units;

const FINGERPRINT_BYTES: usize = 8;

/// The `[accounts]` of a venue: which keys belong together, by fingerprint.
#[derive(Debug, Default)]
pub(crate) struct Accounts(HashMap<String, String>);

impl Accounts {
    pub(super) fn read(venue: &Node) -> Result<Accounts, Error> {
        let mut names = HashMap::new();
        for account in venue.entries_of("accounts")? {
            let name =
                checked_name("account", &account.name).map_err(|error| account.error(error))?.to_lowercase();
            for item in account.items() {
                let text = item.text()?.to_ascii_lowercase();
                let is_hex = |digits: &str| {
                    digits.len() == FINGERPRINT_BYTES * 2 && digits.bytes().all(|b| b.is_ascii_hexdigit())
                };
                // The value is not quoted back: it may be the key itself.
                if !text.strip_prefix("key-").is_some_and(is_hex) {
                    return Err(item.error("expected a fingerprint as `tidegate status` shows it (key- and 16 hex digits), never a key"));
                }
                if let Some(other) = names.insert(text, name.clone()) {
                    return Err(item.error(format!("this key is in account `{other}` already")));
                }
            }
        }
        Ok(Accounts(names))
    }

    /// The account's name if the key is grouped, or else the key's fingerprint.
    pub(crate) fn of_key<'a>(&'a self, fingerprint: &'a str) -> &'a str {
        self.0.get(fingerprint).map_or(fingerprint, String::as_str)
    }
}

/// Tells keys apart without giving them away.
pub(crate) fn fingerprint(key: &str) -> String {
    let digest = Sha256::digest(key.as_bytes());
    let start = digest[..FINGERPRINT_BYTES].iter().fold(0u64, |start, byte| start << 8 | u64::from(*byte));
    format!("key-{start:016x}")
}

/// One `signature` of a venue: where a signed call states its time and its lifetime, or its deadline.
#[derive(Debug)]
pub(crate) struct SignatureRule {
    timestamp: String,
    /// In milliseconds.
    window: Option<String>,
    default_window: Span,
}

impl SignatureRule {
    pub(super) fn read(node: &Node) -> Result<SignatureRule, Error> {
        if let Some(deadline) = node.read("deadline", Node::string)? {
            node.only(&["deadline"])?;
            return Ok(SignatureRule { timestamp: deadline, window: None, default_window: Span::ZERO });
        }
        node.only(&["timestamp", "window", "default_window", "deadline"])?;
        Ok(SignatureRule {
            timestamp: node.require("timestamp", "\"timestamp\"")?.string()?,
            window: node.read("window", Node::string)?,
            default_window: node.require("default_window", "\"5s\"")?.positive_duration()?,
        })
    }

    /// When the venue stops accepting the call, on its own clock.
    pub(crate) fn expiry(&self, params: &dyn Fields) -> Option<UnixTime> {
        let (signed_at, _) = UnixTime::parse(&params.text(&self.timestamp)?)?;
        let stated = self.window.as_ref().and_then(|field| params.number(field));
        Some(
            signed_at
                + stated.map_or(self.default_window, |millis| millis.takes(Units::ONE, Span::millis(1))),
        )
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = &str> {
        [&self.timestamp].into_iter().chain(&self.window).filter_map(|field| field.strip_prefix("header:"))
    }
}
