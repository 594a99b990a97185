//! What an exchange adapter tells `Orders` about its venue, and how a client order id is derived from an operation.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::journal::request::Contents;
use crate::values::{Error, Span};

/// With fewer characters, two operations could come to share an id.
const SHORTEST_ID: usize = 14;

/// The form of client order id that a venue takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdFormat {
    /// Lower-case letters and digits, up to this many. No more than 18 are used.
    Text(usize),
    /// Decimal digits, up to this many. No more than 18 are used.
    Digits(usize),
    /// A UUID with its dashes.
    Uuid,
    /// 32 hexadecimal digits in lower case.
    Hex,
}

impl IdFormat {
    /// Derives the client id from a hash of the operation's id and the order's contents. With the contents in it, two
    /// journals that both have a `signal-1` do not find each other's orders.
    fn id_of(self, operation: &str, contents: &Contents) -> String {
        let parts = contents.identity_fields().map(|(_, value)| value);
        let digest = Sha256::digest(format!("{operation}\n{}", parts.join("\n")));
        let spell = |start: &str, letters: &[u8], longest: usize| {
            let rest = digest.iter().map(|byte| char::from(letters[usize::from(*byte) % letters.len()]));
            start.chars().chain(rest).take(longest).collect::<String>()
        };
        match self {
            IdFormat::Text(longest) => spell("tg", b"0123456789abcdefghjkmnpqrstvwxyz", longest.min(18)),
            IdFormat::Digits(longest) => spell("7", b"0123456789", longest.min(18)),
            IdFormat::Hex => spell("", b"0123456789abcdef", 32),
            IdFormat::Uuid => {
                let hex = spell("", b"0123456789abcdef", 30);
                format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..])
            }
        }
    }
}

/// What an adapter can do, and how far its look-ups can be trusted.
#[derive(Clone, Debug)]
#[must_use]
pub struct Capabilities {
    pub(super) venue: String,
    pub(super) order_types: Vec<String>,
    id_format: IdFormat,
    id_prefix: String,
    pub(super) can_edit: bool,
    pub(super) expiry: Option<Span>,
    stop_expiry: Option<Span>,
    pub(super) lag: Span,
    pub(super) remembers: Span,
}

impl Capabilities {
    /// Market and limit orders with text ids, and no [`expiry`](Self::expiry).
    ///
    /// `venue` names where the orders go. Live and test hosts must have different names.
    pub fn new(venue: impl Into<String>) -> Capabilities {
        Capabilities {
            venue: venue.into(),
            order_types: vec!["market".to_owned(), "limit".to_owned()],
            id_format: IdFormat::Text(18),
            id_prefix: String::new(),
            can_edit: false,
            expiry: None,
            stop_expiry: None,
            lag: Span::secs(30),
            remembers: Span::secs(3_600),
        }
    }

    /// The order types that the adapter can both place and look up. Stops are `stop_loss` and `take_profit`. Once one
    /// has triggered, its look-ups and cancels must follow the order that it became.
    pub fn order_types<'a>(mut self, types: impl IntoIterator<Item = &'a str>) -> Capabilities {
        self.order_types = types.into_iter().map(str::to_ascii_lowercase).collect();
        self
    }

    /// Allows edits. It promises that the look-up of an order that has traded says how much, since a replacement is
    /// placed for the rest.
    pub fn edits(mut self) -> Capabilities {
        self.can_edit = true;
        self
    }

    /// The form of client id that the venue takes.
    pub fn id_format(mut self, format: IdFormat) -> Capabilities {
        self.id_format = format;
        self
    }

    /// The text with which the venue needs a client id to start, such as `0x`. It comes on top of the format's length.
    pub fn id_prefix(mut self, prefix: impl Into<String>) -> Capabilities {
        self.id_prefix = prefix.into();
        self
    }

    /// Promises that the venue refuses a placement that arrives after its deadline, which is at least this long
    /// after it is sent. Without that, an order that is not found can only be `unknown`, never `not_placed`.
    pub fn expiry(mut self, lifetime: Duration) -> Capabilities {
        self.expiry = Some(lifetime.into());
        self
    }

    /// The [`expiry`](Self::expiry) of a stop, for a venue whose stops cannot be given as short a one.
    #[doc(hidden)]
    pub fn stop_expiry(mut self, lifetime: Duration) -> Capabilities {
        self.stop_expiry = Some(lifetime.into());
        self
    }

    /// How long after a placement's deadline a look-up may still miss it. The default is 30 seconds.
    pub fn lag(mut self, allowance: Duration) -> Capabilities {
        self.lag = allowance.into();
        self
    }

    /// For how long after its placement a look-up surely finds an order, even a cancelled one. The default is an hour.
    pub fn remembers(mut self, length: Duration) -> Capabilities {
        self.remembers = length.into();
        self
    }

    pub(super) fn client_id(&self, operation: &str, contents: &Contents) -> String {
        format!("{}{}", self.id_prefix, self.id_format.id_of(operation, contents))
    }

    pub(super) fn lifetime_of(&self, order: &Contents) -> Option<Span> {
        let of_stop = self.stop_expiry.filter(|_| order.trigger_price.is_some());
        self.expiry.map(|lifetime| of_stop.unwrap_or(lifetime))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match self.id_format {
            IdFormat::Text(longest) | IdFormat::Digits(longest) if longest < SHORTEST_ID => Err(
                Error::config(format!("a client id needs room for {SHORTEST_ID} characters, not {longest}")),
            ),
            _ => crate::journal::checked_id("venue's name", &self.venue).map(drop),
        }
    }
}
