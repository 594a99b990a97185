//! A gate pauses calls, and reopens with a single probe. Each pool, ban and suspected block has one.
//!
//! When a pause ends, or while a new pool's usage is unknown, we cannot tell whether the venue will accept calls. So
//! one call, the *probe*, goes first, and the others wait briefly for its reply. Cancels and exits never wait for a
//! probe.

use serde::{Deserialize, Serialize};

use super::CallId;
use crate::values::{Priority, Span, Time};

/// The longest that other calls wait for a probe's reply.
const PROBE_WAIT: Span = Span::secs(1);
/// The same for the reads and orders that an exit may depend on. It is enough for most round trips.
const EXIT_PROBE_WAIT: Span = Span::millis(250);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(super) paused_until: Time,
    /// The end of the part of the pause that the venue itself called for; the rest is our own caution. Calls that serve
    /// an exit wait only for this part.
    pub(super) confirmed_until: Time,
    /// Set until a probe has shown whether the venue accepts calls.
    pub(super) probing: Option<ProbeState>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ProbeState {
    /// True after a pause, and false for a new pool whose usage has not been reported yet.
    after_pause: bool,
    /// The probe in flight, and when the other calls stop waiting for it.
    probe: Option<(CallId, Time)>,
}

impl ProbeState {
    /// Whether calls of this priority act as the probe and wait for it. Orders do so only after a pause.
    fn concerns(&self, priority: Priority) -> bool {
        !priority.is_urgent() && (self.after_pause || priority != Priority::Order)
    }
}

impl Gate {
    /// The gate of a pool whose usage the venue has yet to report.
    pub(crate) fn unknown() -> Gate {
        Gate { probing: Some(ProbeState { after_pause: false, probe: None }), ..Gate::default() }
    }

    /// Makes the next call a probe, because what was known of the usage is out of date.
    pub(crate) fn require_probe(&mut self) {
        self.probing.get_or_insert(ProbeState { after_pause: true, probe: None });
    }

    /// Makes the next call a probe that orders do not wait for, as on a new pool.
    pub(crate) fn require_report(&mut self) {
        self.probing.get_or_insert(ProbeState { after_pause: false, probe: None });
    }

    pub(crate) fn pause_end(&self) -> Time {
        self.paused_until
    }

    pub(crate) fn paused_until(&self, now: Time) -> Option<Time> {
        (now < self.paused_until).then_some(self.paused_until)
    }

    /// Until when the pause delays a call, if it does.
    pub(crate) fn holds_until(&self, serves_exit: bool, now: Time) -> Option<Time> {
        Some(if serves_exit { self.confirmed_until } else { self.paused_until }).filter(|until| now < *until)
    }

    /// Until when, at the latest, a call must wait for the reply to a probe.
    pub(crate) fn probing_until(&self, priority: Priority, serves_exit: bool, now: Time) -> Option<Time> {
        let (_, until) = self.probing.filter(|probing| probing.concerns(priority))?.probe?;
        Some(if serves_exit { until - PROBE_WAIT + EXIT_PROBE_WAIT } else { until })
            .filter(|until| now < *until)
    }

    /// Pauses the calls that serve no exit. A pause is never shortened.
    pub(crate) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
        self.probing = Some(ProbeState { after_pause: true, probe: None });
    }

    /// Pauses all calls, including those that serve an exit.
    pub(crate) fn pause_all(&mut self, until: Time) {
        self.pause(until);
        self.confirmed_until = self.confirmed_until.max(until);
    }

    /// Lifts the pause, and returns whether there was one. The next call is still a probe.
    pub(crate) fn resume(&mut self, now: Time) -> bool {
        let was_paused = now < self.paused_until;
        self.paused_until = self.paused_until.min(now);
        self.confirmed_until = self.confirmed_until.min(now);
        was_paused
    }

    /// Makes the call the probe if one is needed. If the probe in flight is overdue, the gate opens fully.
    pub(crate) fn on_admit(&mut self, call: CallId, priority: Priority, now: Time) {
        match &mut self.probing {
            // A call that is sent during a pause cannot show whether the venue accepts calls after it.
            Some(probing) if !probing.concerns(priority) || now < self.paused_until => {}
            Some(ProbeState { probe: probe @ None, .. }) => *probe = Some((call, now + PROBE_WAIT)),
            Some(ProbeState { probe: Some((_, until)), .. }) if now < *until => {}
            _ => self.probing = None,
        }
    }

    /// Opens the gate when its probe ends. If the probe was never sent, the next call becomes the probe.
    pub(crate) fn on_end(&mut self, call: CallId, was_sent: bool) {
        if let Some(probing) =
            self.probing.take_if(|probing| probing.probe.is_some_and(|(probe, _)| probe == call))
        {
            self.probing = (!was_sent).then_some(ProbeState { probe: None, ..probing });
        }
    }

    /// A usage report ends the probing of a new pool, whichever call it came with.
    pub(crate) fn on_report(&mut self) {
        self.probing.take_if(|probing| !probing.after_pause);
    }

    /// Converts the gate to a clock that is `by` ahead. A probe in flight is forgotten.
    pub(crate) fn shift(&mut self, by: Span) {
        (self.paused_until, self.confirmed_until) = (self.paused_until + by, self.confirmed_until + by);
        if let Some(probing) = &mut self.probing {
            probing.probe = None;
        }
    }

    /// Adopts the pause of `other` where it is longer.
    pub(crate) fn merge(&mut self, other: &Gate) {
        let confirmed_until = self.confirmed_until.max(other.confirmed_until);
        if other.paused_until > self.paused_until {
            *self = other.clone();
        }
        self.confirmed_until = confirmed_until;
    }
}
