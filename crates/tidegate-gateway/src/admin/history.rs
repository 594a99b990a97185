//! The dashboard's long ranges: the usage and the events of the last day or week, read from the store's history.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::Value;
use tidegate::embed::history::{Event, UsageHistory};
use tidegate::{Error, Store};

/// Only these can be asked for, so the size of an answer is bounded by the history's own limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Range {
    Day,
    Week,
}

#[derive(Serialize)]
struct Answer {
    unix_ms: u64,
    venues: Vec<UsageHistory>,
    /// Oldest first.
    events: Vec<Value>,
}

impl Range {
    /// Reads the store, and so blocks. A day comes in steps of five minutes, and a week in hours.
    pub(super) fn json(self, store: &Store) -> Result<String, Error> {
        let (hours, steps) = match self {
            Range::Day => (24, 24 * 12),
            Range::Week => (7 * 24, 7 * 24),
        };
        let (history, length) = (store.history(), Duration::from_secs(hours * 3_600));
        let venues = history.usage(length, steps)?;
        let events = history.events(length)?.iter().map(Event::json).collect();
        Ok(serde_json::to_string(&Answer { unix_ms: unix_ms(), venues, events }).unwrap_or_default())
    }
}

/// The gateway's calendar time, which the dashboard trusts over the browser's.
pub(super) fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
