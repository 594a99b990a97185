//! The connection state of one of a feed's two sources: when it needs a heartbeat, when it counts as dead, and how long
//! to back off before dialling it again.

use super::FeedRules;
use super::event::GapCause;
use crate::values::{Span, Time};

/// After a connection has worked for this long, its failure restarts the backoff from the shortest wait.
const STEADY: Span = Span::secs(30);
/// How many heartbeats a quiet connection is sent within the silence timeout.
const HEARTBEATS_PER_SILENCE: i64 = 3;

#[derive(Debug)]
pub(super) struct SourceState {
    pub(super) phase: Phase,
    /// Numbers the source's connections, so that a late event from an old one is not applied to the current one.
    pub(super) serial: u64,
    /// The connection is on trial: its health is watched, but its messages are discarded.
    pub(super) is_trial: bool,
    /// Failures in a row.
    pub(super) failures: u32,
    heartbeat_every: Span,
}

#[derive(Debug)]
pub(super) enum Phase {
    Disconnected { until: Time },
    Dialing,
    Open(Open),
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) since: Time,
    /// When anything last arrived, including a pong.
    pub(super) last_received: Option<Time>,
    /// When a data message last arrived.
    pub(super) data: Option<Time>,
    pub(super) last_heartbeat: Time,
    /// All subscriptions have been sent.
    pub(super) is_restored: bool,
}

impl Open {
    pub(super) fn new(now: Time) -> Open {
        Open { since: now, last_received: None, data: None, last_heartbeat: now, is_restored: false }
    }

    /// When the connection last showed that it works. That takes data, unless the stream is allowed to be quiet and has
    /// all its subscriptions: then any answer will do.
    pub(super) fn proven(&self, rules: &FeedRules) -> Option<Time> {
        if rules.stale_after.is_none() && self.is_restored { self.last_received } else { self.data }
    }

    /// When the connection counts as dead if nothing more arrives, and why.
    pub(super) fn deadline(&self, rules: &FeedRules) -> (Time, GapCause) {
        let silent = self.last_received.unwrap_or(self.since) + rules.silence;
        match rules.stale_after.map(|after| self.data.unwrap_or(self.since) + after) {
            Some(stale) if stale < silent => (stale, GapCause::Stale),
            _ => (silent, GapCause::Silent),
        }
    }
}

impl SourceState {
    pub(super) fn new(heartbeat_every: Span, now: Time) -> SourceState {
        SourceState {
            phase: Phase::Disconnected { until: now },
            serial: 0,
            is_trial: false,
            failures: 0,
            heartbeat_every,
        }
    }

    pub(super) fn open(&self) -> Option<&Open> {
        if let Phase::Open(open) = &self.phase { Some(open) } else { None }
    }

    /// When the next heartbeat is due. The venue needs one regularly whatever it sends, and a quiet connection gets one
    /// sooner.
    pub(super) fn heartbeat_due(&self, rules: &FeedRules) -> Option<Time> {
        let open = self.open()?;
        let quiet_since = open.last_heartbeat.max(open.last_received.unwrap_or(open.since));
        let regular = open.last_heartbeat + self.heartbeat_every;
        Some(regular.min(quiet_since + rules.silence.part(HEARTBEATS_PER_SILENCE)))
    }

    /// Disconnects, and backs off for `wait` plus a delay that grows with each failure in a row. `seed` sets the
    /// jitter.
    pub(super) fn fail(&mut self, wait: Span, rules: &FeedRules, seed: &str, now: Time) {
        let was_steady = self.open().is_some_and(|open| open.last_received >= Some(open.since + STEADY));
        self.failures = if was_steady { 1 } else { self.failures.saturating_add(1) };
        let gap = Span::from(rules.backoff.delay(self.failures, &format!("{seed} {}", self.serial)));
        // The jittered delay is added to the wait, so that feeds which were given the same wait do not return together.
        self.phase = Phase::Disconnected { until: now + wait + gap };
    }
}
