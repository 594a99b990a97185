//! One source of a feed: its connection, whether that is healthy, and when to dial again.

use super::FeedRules;
use super::event::GapCause;
use crate::values::time::{Span, Time};

/// A connection that has lasted this long makes the next failure a first one again.
const STEADY: Span = Span::secs(30);
/// So many heartbeats go unanswered before a connection counts as silent.
const HEARTBEATS_PER_SILENCE: i64 = 3;

#[derive(Debug)]
pub(super) struct Line {
    pub(super) state: State,
    /// Counts its connections, so that news of an old one is not taken for the present one's.
    pub(super) serial: u64,
    /// The connection is only being watched, and its messages are thrown away.
    pub(super) is_trial: bool,
    pub(super) failures: u32,
    heartbeat_every: Span,
}

#[derive(Debug)]
pub(super) enum State {
    Resting { until: Time },
    Dialing,
    Open(Open),
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) since: Time,
    pub(super) heard: Option<Time>,
    pub(super) data: Option<Time>,
    pub(super) last_heartbeat: Time,
    pub(super) is_restored: bool,
}

impl Open {
    pub(super) fn new(now: Time) -> Open {
        Open { since: now, heard: None, data: None, last_heartbeat: now, is_restored: false }
    }

    /// When it was last shown to work. A stream that may be quiet need only answer.
    pub(super) fn proven(&self, rules: &FeedRules) -> Option<Time> {
        if rules.stale_after.is_none() && self.is_restored { self.heard } else { self.data }
    }

    /// When it counts as dead if nothing more comes, and why.
    pub(super) fn deadline(&self, rules: &FeedRules) -> (Time, GapCause) {
        let silent = self.heard.unwrap_or(self.since) + rules.silence;
        match rules.stale_after.map(|after| self.data.unwrap_or(self.since) + after) {
            Some(stale) if stale < silent => (stale, GapCause::Stale),
            _ => (silent, GapCause::Silent),
        }
    }
}

impl Line {
    pub(super) fn new(heartbeat_every: Span, now: Time) -> Line {
        Line {
            state: State::Resting { until: now },
            serial: 0,
            is_trial: false,
            failures: 0,
            heartbeat_every,
        }
    }

    pub(super) fn open(&self) -> Option<&Open> {
        if let State::Open(open) = &self.state { Some(open) } else { None }
    }

    /// The venue needs one now and then whatever it sends. A quiet connection is asked sooner.
    pub(super) fn heartbeat_due(&self, rules: &FeedRules) -> Option<Time> {
        let open = self.open()?;
        let quiet_since = open.last_heartbeat.max(open.heard.unwrap_or(open.since));
        Some(
            (open.last_heartbeat + self.heartbeat_every)
                .min(quiet_since + rules.silence.part(HEARTBEATS_PER_SILENCE)),
        )
    }

    /// Rests for longer after each failure in a row, and for at least `wait`. `seed` sets the jitter.
    pub(super) fn fail(&mut self, wait: Span, rules: &FeedRules, seed: &str, now: Time) {
        let was_steady = self.open().is_some_and(|open| open.heard >= Some(open.since + STEADY));
        self.failures = if was_steady { 1 } else { self.failures.saturating_add(1) };
        let gap = Span::from(rules.backoff.delay(self.failures, &format!("{seed} {}", self.serial)));
        // Added, not compared, so that those who were told the same wait do not come back together.
        self.state = State::Resting { until: now + wait + gap };
    }
}
