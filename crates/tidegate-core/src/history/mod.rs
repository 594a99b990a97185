//! The rules of a store's history: its events, the alerts that are due for them, and a week of each venue's usage.
//!
//! No call depends on the history, so it has records of its own, and one that is damaged starts afresh. Each key can be
//! worked out from the time, so a store only has to read records and to compare and set them.
//!
//! | Key | Holds |
//! |---|---|
//! | `events` | The [`EventLog`]: events that are going on or have just ended, and the state of their alerts |
//! | `events/DAY` | The [`Archive`] of the events that ended on one day |
//! | `usage` | The [`Venues`] that have usage |
//! | `usage/HOUR/LEDGER` | One [`UsageHour`] |

mod alerts;
mod archive;
mod event;
mod event_log;
mod headroom;
mod usage;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::alerts::{Alert, AlertState, Delivery, ReceiverId};
pub use self::archive::{Archive, EVENTS_KEPT_FOR};
pub use self::event::Event;
pub use self::event_log::{EventLog, Source};
pub use self::headroom::{Fit, Headroom};
pub use self::usage::{USAGE_KEPT_FOR, UsageHistory, UsageHour, UsageSamples, Venues};
use crate::ledger::{Record, decode_current, encode};
use crate::values::Error;

/// A record of the history.
pub trait Stored: Default + Serialize + DeserializeOwned {
    /// Reads a record. One that is missing or damaged is empty.
    ///
    /// # Errors
    /// If it is from a newer version, and so must not be written over.
    fn load(bytes: Option<&[u8]>) -> Result<Self, Error> {
        match bytes.map(decode_current) {
            Some(Err(error)) if bytes.is_some_and(Record::is_newer) => Err(error),
            decoded => Ok(decoded.and_then(Result::ok).unwrap_or_default()),
        }
    }

    /// The bytes to store.
    fn save(&self) -> Vec<u8> {
        encode(self).unwrap_or_default()
    }
}

/// A random number that tells a store from every other.
#[derive(Debug, Default, Serialize, serde::Deserialize)]
pub struct StoreId(pub Option<u64>);

impl StoreId {
    /// Its key in the store.
    pub const KEY: &str = "id";
}

impl Stored for StoreId {}
impl Stored for EventLog {}
impl Stored for Archive {}
impl Stored for Venues {}
impl Stored for UsageHour {}
