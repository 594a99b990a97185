//! The state machine that keeps a WebSocket feed alive over a primary and an optional secondary source. It does no I/O.
//!
//! The driver reports what has happened to a [`FeedSupervisor`], calls [`FeedSupervisor::poll`], and carries out every
//! [`FeedSupervisor::next_action`]. It polls again at the time returned.
//!
//! The *live* source is the one whose messages reach the reader. While the secondary is live, the primary is on
//! *trial*: it must work for a while before it takes over again. A source always takes over on a new connection, since
//! only that brings a snapshot. So the secondary is not dialled until it is needed, and a primary that has passed its
//! trial is dialled once more.

pub(crate) mod event;
mod source;

use std::collections::VecDeque;

use self::event::SourceRole::{self, Primary, Secondary};
use self::event::{FeedEvent, GapCause};
use self::source::{Open, Phase, SourceState};
use crate::values::{Backoff, Span, Time};

/// A primary that fails again within this many times `return_after` of taking over has relapsed.
const RELAPSE_WITHIN: i64 = 10;
/// Each relapse in a row doubles the next trial, up to this many times.
const MOST_DOUBLINGS: u32 = 5;

/// A feed's settings.
#[derive(Clone, Debug)]
pub struct FeedRules {
    /// How long a connection may receive nothing at all.
    pub silence: Span,
    /// How long it may receive no data messages.
    pub stale_after: Option<Span>,
    /// How long the primary must work before it takes over again.
    pub return_after: Span,
    /// The waits between dials to a source that keeps failing.
    pub backoff: Backoff,
}

/// Identifies one connection to one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId {
    /// The source.
    pub source: SourceRole,
    serial: u64,
}

/// What the driver must do.
#[derive(Debug, PartialEq, Eq)]
pub enum FeedAction {
    /// Connect, log in and subscribe, within the budgets.
    Dial(ConnectionId),
    /// Close the connection. The driver need not report on it any more.
    Close(ConnectionId),
    /// Send the venue's heartbeat.
    Heartbeat(ConnectionId),
    /// Pass this on to the reader.
    Emit(FeedEvent),
}

/// The state of one feed.
#[derive(Debug)]
pub struct FeedSupervisor {
    rules: FeedRules,
    seed: String,
    /// The primary, and the secondary if there is one.
    sources: Vec<SourceState>,
    live: Option<SourceRole>,
    /// The source that was live last, and when it last received anything.
    last_live: Option<(SourceRole, Time)>,
    /// When the feed started, or last lost its live source.
    gap_since: Time,
    /// When the primary last took over from the secondary.
    returned: Option<Time>,
    relapses: u32,
    actions: VecDeque<FeedAction>,
}

impl FeedSupervisor {
    /// `heartbeats` has the longest time between heartbeats for the primary, and for the secondary if there is one.
    /// Feeds with different seeds have different jitter.
    pub fn new(rules: FeedRules, heartbeats: (Span, Option<Span>), seed: u64, now: Time) -> FeedSupervisor {
        let heartbeats = [heartbeats.0].into_iter().chain(heartbeats.1);
        FeedSupervisor {
            rules,
            seed: seed.to_string(),
            sources: heartbeats.map(|every| SourceState::new(every, now)).collect(),
            live: None,
            last_live: None,
            gap_since: now,
            returned: None,
            relapses: 0,
            actions: VecDeque::new(),
        }
    }

    /// Reports that the handshake has succeeded.
    pub fn opened(&mut self, id: ConnectionId, now: Time) {
        if let Some(entry) = self.source_of(id) {
            entry.phase = Phase::Open(Open::new(now));
        }
    }

    /// Reports something other than data, such as a pong.
    pub fn received(&mut self, id: ConnectionId, now: Time) {
        self.update(id, now, |open| open.last_received = Some(now));
    }

    /// Reports a text message.
    pub fn message(&mut self, id: ConnectionId, text: String, now: Time) {
        self.data(id, FeedEvent::Message { source: id.source, text }, now);
    }

    /// Reports a binary message.
    pub fn binary(&mut self, id: ConnectionId, bytes: Vec<u8>, now: Time) {
        self.data(id, FeedEvent::Binary { source: id.source, bytes }, now);
    }

    /// Reports that the venue rejected a message. That does not count as a sign that the source works.
    pub fn rejected(&mut self, id: ConnectionId, text: String) {
        if self.source_of(id).is_some_and(|entry| !entry.is_trial) {
            self.emit(FeedEvent::Rejected { source: id.source, text });
        }
    }

    /// Reports that every subscription has been sent.
    pub fn restored(&mut self, id: ConnectionId, now: Time) {
        if self.is_live(id) {
            self.emit(FeedEvent::Restored { source: id.source });
        }
        self.update(id, now, |open| open.is_restored = true);
    }

    /// Reports that the dial has failed, or the connection has ended. The source is not dialled again within `wait`.
    pub fn lost(&mut self, id: ConnectionId, cause: GapCause, reason: String, wait: Span, now: Time) {
        if self.source_of(id).is_some() {
            self.disconnect(id, cause, wait, now);
            self.emit(FeedEvent::Failed { source: id.source, reason });
        }
    }

    fn disconnect(&mut self, id: ConnectionId, cause: GapCause, wait: Span, now: Time) {
        if self.live == Some(id.source) {
            self.start_gap(id.source, cause, now);
            if let Some(returned) = self.returned.take() {
                let has_relapsed = now < returned + self.rules.return_after * RELAPSE_WITHIN;
                self.relapses = if has_relapsed { self.relapses.saturating_add(1) } else { 0 };
            }
        }
        self.actions.push_back(FeedAction::Close(id));
        self.sources[id.source as usize].fail(wait, &self.rules, &self.seed, now);
    }

    /// Reports that messages were discarded because the reader is too slow. The live connection is replaced.
    pub fn lagged(&mut self, now: Time) {
        if let Some(source) = self.live {
            self.disconnect(self.id(source), GapCause::Lagged, Span::ZERO, now);
        }
    }

    /// Checks timeouts, and queues the heartbeats and dials that are due. Returns when to poll again at the latest.
    pub fn poll(&mut self, now: Time) -> Time {
        let roles = [Primary, Secondary].into_iter().take(self.sources.len());
        for source in roles.clone() {
            self.check_health(source, now);
        }
        roles.map(|source| self.plan(source, now)).min().unwrap_or(Time::NEVER)
    }

    /// Takes the next action for the driver.
    pub fn next_action(&mut self) -> Option<FeedAction> {
        self.actions.pop_front()
    }

    fn data(&mut self, id: ConnectionId, event: FeedEvent, now: Time) {
        self.update(id, now, |open| (open.last_received, open.data) = (Some(now), Some(now)));
        if self.is_live(id) {
            self.emit(event);
        }
    }

    /// Records a sign of life. A connection that now works goes live, and one that has passed its trial is dialled
    /// anew.
    fn update(&mut self, id: ConnectionId, now: Time, change: impl FnOnce(&mut Open)) {
        let Some(SourceState { phase: Phase::Open(open), .. }) = self.source_of(id) else { return };
        change(open);
        let entry = &self.sources[id.source as usize];
        let Some(open) = entry.open().filter(|_| self.live != Some(id.source)) else { return };
        let trial = self.rules.return_after.doubled(self.relapses.min(MOST_DOUBLINGS), Span::MAX);
        match open.proven(&self.rules) {
            Some(_) if !entry.is_trial => self.go_live(id.source, open.is_restored, now),
            Some(proven) if proven >= open.since + trial => self.dial(id.source, false),
            _ => {}
        }
    }

    fn go_live(&mut self, source: SourceRole, is_restored: bool, now: Time) {
        if let Some(other) = self.live {
            self.start_gap(other, GapCause::Returning, now);
            self.returned = Some(now);
        }
        let from = self.last_live.map_or(Primary, |(last_live, _)| last_live);
        if from != source {
            self.emit(FeedEvent::Switch { from, to: source });
        }
        let gap = self.last_live.map(|(_, last_received)| (now - last_received).duration());
        self.emit(FeedEvent::Live { source, gap });
        if is_restored {
            self.emit(FeedEvent::Restored { source });
        }
        self.live = Some(source);
        match source {
            Primary if self.sources.len() > 1 => self.close(Secondary, now),
            Primary => {}
            Secondary => self.sources[Primary as usize].is_trial = true,
        }
    }

    fn start_gap(&mut self, source: SourceRole, cause: GapCause, now: Time) {
        let open = self.sources[source as usize].open();
        let last_received =
            open.and_then(|open| if cause == GapCause::Stale { open.data } else { open.last_received });
        (self.live, self.last_live, self.gap_since) =
            (None, Some((source, last_received.unwrap_or(now))), now);
        self.emit(FeedEvent::Gap { source, cause });
    }

    fn check_health(&mut self, source: SourceRole, now: Time) {
        let (id, entry) = (self.id(source), &mut self.sources[source as usize]);
        let is_due = entry.heartbeat_due(&self.rules).is_some_and(|due| due <= now);
        let Phase::Open(open) = &mut entry.phase else { return };
        match open.deadline(&self.rules) {
            (deadline, cause) if deadline <= now => {
                let reason = match self.rules.stale_after.filter(|_| cause == GapCause::Stale) {
                    Some(after) => format!("no data has come for {after}"),
                    None => format!("nothing has come for {}", self.rules.silence),
                };
                self.lost(id, cause, reason, Span::ZERO, now);
            }
            _ if is_due => {
                open.last_heartbeat = now;
                self.actions.push_back(FeedAction::Heartbeat(id));
            }
            _ => {}
        }
    }

    /// Dials a source if it is needed. Returns when it next needs attention.
    fn plan(&mut self, source: SourceRole, now: Time) -> Time {
        let (entry, is_trial) = (&self.sources[source as usize], self.live.is_some());
        let wanted_from = match (source, self.live, &self.sources[Primary as usize].phase) {
            (Primary, ..) | (Secondary, None, Phase::Disconnected { .. }) => now,
            // The primary is being dialled, and gets a head start. That is limited, since it may be waiting for budget.
            (Secondary, None, _) => self.gap_since + self.rules.silence,
            (Secondary, Some(_), _) => Time::NEVER,
        };
        match &entry.phase {
            Phase::Disconnected { until } if now < wanted_from.max(*until) => return wanted_from.max(*until),
            Phase::Disconnected { .. } => self.dial(source, is_trial),
            // The secondary has failed, so the trial is cut short. It has discarded data, so a new connection is
            // needed.
            Phase::Open(open) if entry.is_trial && !is_trial && open.data.is_some() => {
                self.dial(source, false)
            }
            _ => self.sources[source as usize].is_trial &= is_trial,
        }
        let entry = &self.sources[source as usize];
        let deadline = entry.open().map(|open| open.deadline(&self.rules).0);
        deadline.into_iter().chain(entry.heartbeat_due(&self.rules)).min().unwrap_or(Time::NEVER)
    }

    fn dial(&mut self, source: SourceRole, is_trial: bool) {
        self.close(source, Time::default());
        let entry = &mut self.sources[source as usize];
        (entry.phase, entry.is_trial, entry.serial) = (Phase::Dialing, is_trial, entry.serial + 1);
        self.actions.push_back(FeedAction::Dial(self.id(source)));
    }

    /// Closes a connection that has not failed, so its source does not back off.
    fn close(&mut self, source: SourceRole, now: Time) {
        let id = self.id(source);
        if let Some(entry) = self.source_of(id) {
            entry.phase = Phase::Disconnected { until: now };
            self.actions.push_back(FeedAction::Close(id));
        }
    }

    fn id(&self, source: SourceRole) -> ConnectionId {
        ConnectionId { source, serial: self.sources[source as usize].serial }
    }

    /// The state of the connection's source. `None` if that connection has been closed or replaced.
    fn source_of(&mut self, id: ConnectionId) -> Option<&mut SourceState> {
        let entry = self.sources.get_mut(id.source as usize)?;
        (entry.serial == id.serial && !matches!(entry.phase, Phase::Disconnected { .. })).then_some(entry)
    }

    fn is_live(&self, id: ConnectionId) -> bool {
        self.live == Some(id.source) && self.id(id.source) == id
    }

    fn emit(&mut self, event: FeedEvent) {
        self.actions.push_back(FeedAction::Emit(event));
    }
}

#[cfg(test)]
mod tests;
