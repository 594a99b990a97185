//! The events that are going on, or have just ended.
//!
//! Every process tells the log what it sees, and the log is written by compare-and-set. So an event is recorded once,
//! however many processes see its problem.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::alerts::{ALERTS_EXPIRE_AFTER, AlertState, Outbox, ReceiverId};
use super::archive::Archive;
use super::event::Event;
use crate::ledger::Ledger;
use crate::report::problem::{Problem, ProblemKind};
use crate::values::{Span, UnixTime};

/// How often an event is marked as still going on.
const RENEW_EVERY: Span = Span::secs(30);
/// An event that has not been marked for this long counts as over, if it is found to be gone.
const LEASE: Span = Span::secs(90);
/// Estimates of one end differ a little between processes, which must not rewrite the log.
const SAME_END_WITHIN: Span = Span::secs(1);
/// How many events of one kind may be going on at once.
const MOST_OF_A_KIND: usize = 30;
/// How many closed events wait here for their alerts.
const MOST_CLOSED: usize = 60;

/// Where a problem shows, which decides who can tell that it has ended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    /// A venue's ledger, which any process can read.
    Ledger(String),
    /// The journal, which any process can read.
    Journal,
    /// Only the process that has the problem knows of it. It ends when that process stops reporting it.
    Process,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) event: Event,
    source: Source,
    /// The latest time at which it can have ended, going by what was last seen of it.
    pub(super) until: UnixTime,
    /// The last alert that each receiver has been sent.
    pub(super) alerted: Vec<(ReceiverId, AlertState)>,
}

impl Entry {
    pub(super) fn is_closed(&self, now: UnixTime) -> bool {
        self.event.closes_at().is_some_and(|at| at <= now)
    }

    fn end(&mut self, now: UnixTime) {
        self.event.ended.get_or_insert(self.until.min(now).max(self.event.started));
    }
}

/// The record that all of a store's processes keep up to date.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventLog {
    pub(super) entries: Vec<Entry>,
    pub(super) outboxes: Vec<Outbox>,
    /// Events that have made room for newer ones, until they are [retired](EventLog::retire).
    #[serde(skip)]
    displaced: Vec<Event>,
}

impl EventLog {
    /// Its key in the store.
    pub const KEY: &str = "events";

    /// Takes in all the problems that a ledger or the journal has now, oldest first. Its other events have ended.
    pub fn observe(&mut self, source: &Source, problems: &[Problem], now: UnixTime) {
        self.end_missing(source, problems, now);
        let mut left = BTreeMap::<_, usize>::new();
        for problem in problems {
            *left.entry(problem.kind).or_default() += 1;
        }
        for problem in problems {
            let left = left.entry(problem.kind).or_default();
            *left -= 1;
            if *left < MOST_OF_A_KIND {
                self.note(source, problem, now);
                continue;
            }
            // Newer problems take this one's place. It has not ended, so it leaves without the alert that says so.
            for mut entry in self.entries.extract_if(.., |entry| entry.event.is_of(problem)) {
                entry.end(now);
                self.displaced.push(entry.event);
            }
        }
    }

    /// The bans that are still to run out, if the ledger of this name has lost them, as in a restart of Redis. They count
    /// among its problems until a process restores them. A ban that was lifted is not lost, since it stays on record.
    pub fn lost_bans(&self, name: &str, ledger: &Ledger, now: UnixTime) -> Vec<Problem> {
        let is_lost = |Entry { event, until, .. }: &&Entry| {
            let is_running = event.kind == ProblemKind::Banned && event.ended.is_none() && now < *until;
            is_running && event.venue.as_deref() == Some(name) && ledger.venue.bans.0.is_empty()
        };
        let problem = |entry: &Entry| entry.event.problem().lasting((entry.until - now).duration());
        self.entries.iter().filter(is_lost).map(problem).collect()
    }

    /// Ends a source's events that are not among its problems.
    pub fn end_missing(&mut self, source: &Source, problems: &[Problem], now: UnixTime) {
        for entry in self.entries.iter_mut().filter(|entry| entry.source == *source) {
            if !problems.iter().any(|problem| entry.event.is_of(problem)) {
                entry.end(now);
            }
        }
    }

    /// Takes in a problem that only this process can see. Unless the problem says when it ends, it must be reported
    /// again within a minute.
    pub fn report(&mut self, problem: &Problem, now: UnixTime) {
        self.note(&Source::Process, problem, now);
    }

    /// Ends a problem that this process has been reporting.
    pub fn withdraw(&mut self, problem: &Problem, now: UnixTime) {
        for entry in &mut self.entries {
            if entry.source == Source::Process && entry.event.is_of(problem) {
                entry.end(now);
            }
        }
    }

    fn note(&mut self, source: &Source, problem: &Problem, now: UnixTime) {
        let until = (now + problem.ends_in.map_or(LEASE, Span::from)).storable();
        if problem.ends_in.is_some() {
            // An earlier pause has ended at its time, even if nobody looked before the next began.
            for entry in self.entries.iter_mut().filter(|entry| entry.event.is_of(problem)) {
                if entry.until + SAME_END_WITHIN < now {
                    entry.end(now);
                }
            }
        }
        let known = self.entries.iter_mut().find(|entry| entry.event.is_of(problem) && !entry.is_closed(now));
        let Some(entry) = known else {
            // An order displaces the oldest. Other problems wait for room, or they would displace each other in turn.
            let alike =
                self.entries.iter().filter(|entry| entry.event.kind == problem.kind && !entry.is_closed(now));
            if *source == Source::Journal || alike.count() < MOST_OF_A_KIND {
                let event = Event::new(problem, now);
                self.entries.push(Entry { event, source: source.clone(), until, alerted: Vec::new() });
            }
            return;
        };
        let slack = if problem.ends_in.is_some() { SAME_END_WITHIN } else { RENEW_EVERY };
        if entry.event.ended.take().is_some() || (until - entry.until).0.saturating_abs() > slack.0 {
            entry.until = until;
        }
        if *source != Source::Process {
            entry.source = source.clone();
        }
    }

    /// Ends the events whose processes have stopped reporting them.
    pub fn expire(&mut self, now: UnixTime) {
        for entry in
            self.entries.iter_mut().filter(|entry| entry.source == Source::Process && entry.until <= now)
        {
            entry.end(now);
        }
    }

    /// Removes the events that need no more alerts, or for which there is no room, and returns them for the archive.
    pub fn retire(&mut self, now: UnixTime) -> Vec<Event> {
        self.outboxes.retain(|outbox| outbox.is_in_use(now));
        self.entries.sort_by_key(|entry| entry.event.started);
        let mut closed = self.entries.iter().filter(|entry| entry.is_closed(now)).count();
        let is_retired = |entry: &mut Entry| {
            let Some(closed_at) = entry.event.closes_at().filter(|at| *at <= now) else { return false };
            closed -= 1;
            closed >= MOST_CLOSED || closed_at + ALERTS_EXPIRE_AFTER <= now
        };
        let retired = self.entries.extract_if(.., is_retired).map(|entry| entry.event);
        self.displaced.drain(..).chain(retired).collect()
    }

    /// Stands in for [`retire`](EventLog::retire) while the archive is out of reach. The events wait in the log, and
    /// those that a day's archive would have no room for are lost.
    pub fn trim(&mut self, now: UnixTime) {
        self.displaced.clear();
        let mut kept = Archive::default();
        for entry in self.entries.iter().filter(|entry| entry.is_closed(now)) {
            kept.add(entry.event.clone());
        }
        self.entries.retain(|entry| !entry.is_closed(now) || kept.0.contains(&entry.event));
    }

    /// Takes in the log that a process has kept elsewhere while its store was failing, or the other way round. An event
    /// that both have keeps the alerts that either has sent.
    pub fn adopt(&mut self, other: &EventLog) {
        self.adopt_outboxes(other);
        let overlaps = |one: &Event, other: &Event| one.closes_at().is_none_or(|at| other.started <= at);
        for theirs in &other.entries {
            let is_same = |ours: &&mut Entry| {
                let (ours, theirs) = (&ours.event, &theirs.event);
                ours.is_like(theirs) && overlaps(ours, theirs) && overlaps(theirs, ours)
            };
            match self.entries.iter_mut().find(is_same) {
                Some(ours) => {
                    for (receiver, state) in &theirs.alerted {
                        ours.mark_alerted(*receiver, *state);
                    }
                }
                None => self.entries.push(theirs.clone()),
            }
        }
    }

    /// The sources that have an event going on, and so must be looked at until it ends.
    pub fn open_sources(&self) -> impl Iterator<Item = &Source> {
        self.entries.iter().filter(|entry| entry.event.ended.is_none()).map(|entry| &entry.source)
    }

    /// The problems that processes are reporting.
    pub fn reported(&self, now: UnixTime) -> impl Iterator<Item = Problem> {
        let is_open = move |entry: &&Entry| {
            entry.source == Source::Process && entry.event.ended.is_none() && now < entry.until
        };
        self.entries.iter().filter(is_open).map(|entry| entry.event.problem())
    }

    /// All of its events.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.entries.iter().map(|entry| &entry.event)
    }
}
