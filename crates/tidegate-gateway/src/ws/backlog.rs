//! The messages of one client that are yet to be sent, and the order in which they ask for budget and leave.
//!
//! Messages keep their order of arrival until the oldest has had to wait. Calls that serve an exit may then overtake. A
//! lane is a set of calls with the same priority and the same pools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tidegate::embed::socket::Precedence;
use tokio::time::Instant;

/// A message that has its budget leaves well within this time, so with budget to spare nothing is overtaken.
const HEAD_START: Duration = Duration::from_millis(100);
/// How many calls of one lane may ask for budget together.
const MOST_ADMITTING: usize = 64;

/// A message's number, in the order of arrival.
pub(super) type Number = u64;

/// Holds each message as an `M` until it asks for budget, and as a `D` once the limiter has decided on it.
pub(super) struct Backlog<M, D> {
    entries: BTreeMap<Number, Entry<M, D>>,
    arrivals: Number,
}

struct Entry<M, D> {
    precedence: Arc<Precedence>,
    since: Instant,
    waiting: Option<M>,
    decided: Option<D>,
}

impl<M, D> Backlog<M, D> {
    pub(super) fn new() -> Backlog<M, D> {
        Backlog { entries: BTreeMap::new(), arrivals: 0 }
    }

    pub(super) fn push(&mut self, message: M, precedence: Precedence, since: Instant) {
        self.arrivals += 1;
        let entry = Entry { precedence: Arc::new(precedence), since, waiting: Some(message), decided: None };
        self.entries.insert(self.arrivals, entry);
    }

    /// When the oldest message can be overtaken, if there is another that might do so.
    pub(super) fn overtaking_from(&self) -> Option<Instant> {
        let oldest = self.entries.values().next().filter(|_| self.entries.len() > 1)?;
        Some(oldest.since + HEAD_START)
    }

    /// Takes out the messages that may now ask for budget, oldest first.
    pub(super) fn take_ready(&mut self, now: Instant) -> Vec<(Number, M, Arc<Precedence>)> {
        let allows_overtaking = self.overtaking_from().is_some_and(|from| from <= now);
        let waiting = self.entries.iter().filter(|(_, entry)| entry.waiting.is_some());
        let numbers: Vec<Number> = waiting.map(|(number, _)| *number).collect();
        let take = |number| {
            let may_start = self.may_start(number, allows_overtaking);
            let entry = self.entries.get_mut(&number).filter(|_| may_start)?;
            Some((number, entry.waiting.take()?, Arc::clone(&entry.precedence)))
        };
        numbers.into_iter().filter_map(take).collect()
    }

    /// Consecutive calls of one lane ask for budget together, or waiting REST calls would get in before each of them.
    /// Other messages wait for those before them, since one that held budget could keep an earlier one from ever
    /// getting any.
    fn may_start(&self, number: Number, allows_overtaking: bool) -> bool {
        let (own, mut run) = (&self.entries[&number].precedence, 1);
        self.entries.range(..number).rev().all(|(_, earlier)| {
            if !own.shares_lane_with(&earlier.precedence) {
                return allows_overtaking && own.may_overtake(&earlier.precedence);
            }
            run += 1;
            earlier.waiting.is_none() && run <= MOST_ADMITTING
        })
    }

    pub(super) fn decide(&mut self, number: Number, decision: D) {
        self.entries.entry(number).and_modify(|entry| entry.decided = Some(decision));
    }

    /// Takes out a message that has been decided on, and has none of its own lane before it.
    pub(super) fn take_decided(&mut self) -> Option<(D, Arc<Precedence>)> {
        let (&number, _) = self.entries.iter().find(|(number, entry)| {
            let mut earlier = self.entries.range(..**number).rev();
            entry.decided.is_some()
                && !earlier.any(|(_, other)| entry.precedence.shares_lane_with(&other.precedence))
        })?;
        let entry = self.entries.remove(&number)?;
        Some((entry.decided?, entry.precedence))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
