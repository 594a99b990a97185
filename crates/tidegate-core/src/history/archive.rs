//! The events that are over, in one record for each day.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::values::{Span, UnixTime};

/// How long an event is kept after its end.
pub const EVENTS_KEPT_FOR: Span = Span::secs(30 * 86_400);
const DAY: Span = Span::secs(86_400);
const MOST_IN_A_DAY: usize = 200;

/// The events that ended on one day, by UTC.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Archive(pub Vec<Event>);

impl Archive {
    /// How long a store must keep the record after writing it.
    pub const LASTS: Span = Span(EVENTS_KEPT_FOR.0 + DAY.0);

    /// The key of the record that an event which has ended belongs in.
    pub fn key_of(event: &Event) -> String {
        key(event.ended.unwrap_or(event.started).0 / DAY.0)
    }

    /// The keys of the records that can have events which ended at `since` or later.
    pub fn keys(since: UnixTime, now: UnixTime) -> impl Iterator<Item = String> {
        (since.max(now - EVENTS_KEPT_FOR).0 / DAY.0..=now.0 / DAY.0).map(key)
    }

    /// Adds an event. On a day with too many, the oldest of the commonest kind goes, so that a flood of one kind leaves
    /// the others.
    pub fn add(&mut self, event: Event) {
        self.0.retain(|known| !(known.is_like(&event) && known.started == event.started));
        self.0.push(event);
        if self.0.len() > MOST_IN_A_DAY {
            let alike = |event: &Event| self.0.iter().filter(|other| other.kind == event.kind).count();
            let surplus =
                (0..self.0.len()).min_by_key(|at| (Reverse(alike(&self.0[*at])), self.0[*at].started));
            self.0.remove(surplus.unwrap_or_default());
        }
    }
}

fn key(day: i64) -> String {
    format!("events/{day}")
}
