//! Decides which alert a receiver gets next, and when.
//!
//! A process claims an alert in the event log before it sends it, and records the result there afterwards. So each alert
//! is sent by one process, the rate limit holds for all of them together, and another takes over if the sender dies.

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::event_log::{Entry, EventLog};
use crate::report::problem::{ProblemKind, Severity};
use crate::values::names::{named, stored_by_name};
use crate::values::{Span, UnixTime};

/// An alert that is still unsent this long after its event has closed is given up.
pub(super) const ALERTS_EXPIRE_AFTER: Span = Span::secs(3_600);
/// How long a sender has to record its result, before another process may send the alert.
const CLAIM_LASTS: Span = Span::secs(20);
/// Slack and Telegram each allow about one message a second.
const LEAST_GAP: Span = Span::secs(1);
/// Over time a receiver gets one alert in this long, after a burst of [`BURST`].
const SUSTAINED_GAP: Span = Span::secs(30);
const BURST: i64 = 10;
/// This much of the burst is kept for the starts of critical events.
const KEPT_FOR_CRITICAL: i64 = 4;
/// More alerts of one kind than this, when they are due together, are sent as one.
const MOST_SENT_SINGLY: usize = 4;
/// A process whose time is this far behind the log's may only have been slow to write.
const CLOCKS_DIFFER_BY: Span = Span::secs(5);
const LONGEST_RETRY_GAP: Span = Span::secs(300);

/// A hash of a receiver's URL. The URL itself is a secret, and is never stored.
pub type ReceiverId = u64;

/// Which of an event's two alerts one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AlertState {
    /// The event has started.
    Started,
    /// The event has ended. A receiver that has missed the start gets only this one.
    Ended,
}

named!(pub AlertState, "state", { Started => "started", Ended => "ended" });
stored_by_name!(AlertState);

/// One message to one receiver.
#[derive(Clone, Debug)]
pub struct Alert {
    /// The event.
    pub event: Event,
    /// Whether it is about the event's start or its end.
    pub state: AlertState,
    /// Further events of the same kind and state, which get no alert of their own.
    pub others: Vec<Event>,
}

/// What came of sending an alert.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// The receiver has taken it, or will never take it.
    Done,
    /// It is to be sent again, but not before this wait, if the receiver has asked for one.
    Failed(Option<Span>),
}

/// When a receiver may next be sent an alert.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    receiver: ReceiverId,
    /// The end of a claim, of the gap after an alert, or of the wait before a retry.
    busy_until: UnixTime,
    /// When that was set.
    changed: UnixTime,
    /// When the whole burst is available again, as in the generic cell rate algorithm.
    rested_at: UnixTime,
    failures: u32,
}

impl Outbox {
    pub(super) fn is_in_use(&self, now: UnixTime) -> bool {
        now < self.busy_until.max(self.rested_at) + ALERTS_EXPIRE_AFTER
    }

    fn allows(&self, is_critical: bool, now: UnixTime) -> bool {
        let is_clock_turned_back = now + CLOCKS_DIFFER_BY < self.changed;
        is_clock_turned_back || self.free_at(is_critical) <= now
    }

    fn free_at(&self, is_critical: bool) -> UnixTime {
        let burst = if is_critical { BURST } else { BURST - KEPT_FOR_CRITICAL };
        self.busy_until.max(self.rested_at - SUSTAINED_GAP * (burst - 1))
    }
}

fn is_critical(state: AlertState, event: &Event) -> bool {
    state == AlertState::Started && event.kind.severity() == Severity::Critical
}

impl Entry {
    pub(super) fn mark_alerted(&mut self, receiver: ReceiverId, state: AlertState) {
        match self.alerted.iter_mut().find(|(known, _)| *known == receiver) {
            Some((_, last)) => *last = state.max(*last),
            None => self.alerted.push((receiver, state)),
        }
    }
}

impl EventLog {
    /// Claims the most urgent alert that is due for a receiver. The caller must store the log, send the alert, and then
    /// [`finish`](EventLog::finish) it.
    pub fn claim(&mut self, receiver: ReceiverId, now: UnixTime) -> Option<Alert> {
        let mut due: Vec<_> = self.due(receiver, now).collect();
        due.sort_by_key(|(state, event)| (*state, event.kind, event.started));
        let &(state, event) = due.first()?;
        due.retain(|(other_state, other)| (*other_state, other.kind) == (state, event.kind));
        let others = if due.len() > MOST_SENT_SINGLY { &due[1..] } else { &[] };
        let others = others.iter().map(|(_, other)| (*other).clone()).collect();
        let alert = Alert { event: event.clone(), state, others };

        let outbox = self.outbox(receiver);
        outbox.allows(is_critical(state, &alert.event), now).then(|| {
            (outbox.busy_until, outbox.changed) = (now + CLAIM_LASTS, now);
            alert
        })
    }

    /// Records what came of an alert that was claimed.
    pub fn finish(&mut self, receiver: ReceiverId, alert: &Alert, delivery: Delivery, now: UnixTime) {
        let outbox = self.outbox(receiver);
        if let Delivery::Failed(asked) = delivery {
            let wait = LEAST_GAP.doubled(outbox.failures, LONGEST_RETRY_GAP).max(asked.unwrap_or_default());
            (outbox.busy_until, outbox.failures) =
                (now + wait.min(ALERTS_EXPIRE_AFTER), outbox.failures.saturating_add(1));
            outbox.changed = now;
            return;
        }
        let rested_at = outbox.rested_at.clamp(now, now + SUSTAINED_GAP * (BURST - 1)) + SUSTAINED_GAP;
        *outbox = Outbox { receiver, busy_until: now + LEAST_GAP, changed: now, rested_at, failures: 0 };
        for sent in alert.others.iter().chain([&alert.event]) {
            // The start can differ a little, if the alert was claimed in a log that has since been adopted.
            let alike = self.entries.iter_mut().filter(|entry| entry.event.is_like(sent));
            if let Some(entry) =
                alike.min_by_key(|entry| (entry.event.started - sent.started).0.saturating_abs())
            {
                entry.mark_alerted(receiver, alert.state);
            }
        }
    }

    /// Whether a receiver has an alert to get, which is not waiting for a retry or for the rate limit.
    pub fn has_alert_for(&self, receiver: ReceiverId, now: UnixTime) -> bool {
        let is_soon = |outbox: &Outbox| outbox.failures == 0 && outbox.busy_until <= now + LEAST_GAP;
        let outbox = self.outboxes.iter().find(|outbox| outbox.receiver == receiver);
        outbox.is_none_or(is_soon) && self.clone().claim(receiver, now + LEAST_GAP).is_some()
    }

    /// How long it is until a receiver may have an alert to get, going by what is known now: one that is waiting for
    /// its turn, or the end of an event.
    pub fn next_alert_in(&self, receiver: ReceiverId, now: UnixTime) -> Option<Span> {
        let outbox = self.outboxes.iter().find(|outbox| outbox.receiver == receiver);
        let turns = self
            .due(receiver, now)
            .map(|(state, event)| outbox.map_or(now, |outbox| outbox.free_at(is_critical(state, event))));
        let ends = self.entries.iter().map(|entry| entry.event.closes_at().unwrap_or(entry.until));
        turns.chain(ends.filter(|end| now < *end)).min().map(|next| next.max(now) - now)
    }

    /// Takes each receiver's state from the log that changed it last, so that a claim or a wait holds in both.
    pub(super) fn adopt_outboxes(&mut self, other: &EventLog) {
        for theirs in &other.outboxes {
            let ours = self.outbox(theirs.receiver);
            if ours.changed < theirs.changed {
                *ours = theirs.clone();
            }
        }
    }

    fn due(&self, receiver: ReceiverId, now: UnixTime) -> impl Iterator<Item = (AlertState, &Event)> {
        self.entries.iter().filter_map(move |entry| {
            let (event, is_closed) = (&entry.event, entry.is_closed(now));
            let last = entry.alerted.iter().find(|(known, _)| *known == receiver).map(|(_, state)| *state);
            let has_end = !(event.is_standing() || event.kind == ProblemKind::HeldExit);
            let state = if is_closed && has_end { AlertState::Ended } else { AlertState::Started };
            let is_fresh = event.ended.is_none_or(|ended| now < ended + ALERTS_EXPIRE_AFTER);
            (last < Some(state) && is_fresh && !self.has_become_an_orphan(event)).then_some((state, event))
        })
    }

    /// The end of such a doubt is no relief, and the orphan's own alert says what became of it.
    fn has_become_an_orphan(&self, event: &Event) -> bool {
        event.kind == ProblemKind::OrderInDoubt
            && event.ended.is_some()
            && self.events().any(|other| other.kind == ProblemKind::Orphan && other.subject == event.subject)
    }

    fn outbox(&mut self, receiver: ReceiverId) -> &mut Outbox {
        let at = self.outboxes.iter().position(|outbox| outbox.receiver == receiver).unwrap_or_else(|| {
            self.outboxes.push(Outbox { receiver, ..Outbox::default() });
            self.outboxes.len() - 1
        });
        &mut self.outboxes[at]
    }
}
