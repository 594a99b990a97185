//! A pause, and the first contact that follows one.

use serde::{Deserialize, Serialize};

use super::CallId;
use crate::values::call::Priority;
use crate::values::time::{Span, Time};

/// How long the rest wait for a first call that does not end.
const FIRST_CONTACT: Span = Span::secs(1);
/// How long a call that serves an exit waits for it. That covers most round trips.
const BRIEF_CONTACT: Span = Span::millis(250);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub(super) paused_until: Time,
    /// The part of the pause that rests on evidence. Only that holds a call that serves an exit.
    pub(super) evident_until: Time,
    /// Set while we do not know how the venue stands.
    pub(super) doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Doubt {
    after_pause: bool,
    /// The call that went ahead, and when the rest stop waiting for it.
    probe: Option<(CallId, Time)>,
}

impl Doubt {
    fn concerns(&self, priority: Priority) -> bool {
        !priority.is_urgent() && (self.after_pause || priority != Priority::Order)
    }
}

impl Gate {
    /// The gate of a pool whose usage the venue has yet to report.
    pub(crate) fn unknown() -> Gate {
        Gate { doubt: Some(Doubt { after_pause: false, probe: None }), ..Gate::default() }
    }

    /// What was known of the usage has run out.
    pub(crate) fn doubt(&mut self) {
        self.doubt.get_or_insert(Doubt { after_pause: true, probe: None });
    }

    pub(crate) fn pause_end(&self) -> Time {
        self.paused_until
    }

    pub(crate) fn paused_until(&self, now: Time) -> Option<Time> {
        (now < self.paused_until).then_some(self.paused_until)
    }

    /// Until when the pause holds a call.
    pub(crate) fn holds_until(&self, serves_exit: bool, now: Time) -> Option<Time> {
        Some(if serves_exit { self.evident_until } else { self.paused_until }).filter(|until| now < *until)
    }

    /// Until when, at the latest, a call must wait for another's first contact.
    pub(crate) fn probing_until(&self, priority: Priority, serves_exit: bool, now: Time) -> Option<Time> {
        let (_, until) = self.doubt.filter(|doubt| doubt.concerns(priority))?.probe?;
        Some(if serves_exit { until - FIRST_CONTACT + BRIEF_CONTACT } else { until })
            .filter(|until| now < *until)
    }

    /// A pause is never shortened.
    pub(crate) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
        self.doubt = Some(Doubt { after_pause: true, probe: None });
    }

    /// Pauses the calls that serve exits too.
    pub(crate) fn pause_all(&mut self, until: Time) {
        self.pause(until);
        self.evident_until = self.evident_until.max(until);
    }

    /// Returns whether there was a pause to lift. First contact still follows.
    pub(crate) fn resume(&mut self, now: Time) -> bool {
        let was_paused = now < self.paused_until;
        self.paused_until = self.paused_until.min(now);
        self.evident_until = self.evident_until.min(now);
        was_paused
    }

    pub(crate) fn on_admit(&mut self, call: CallId, priority: Priority, now: Time) {
        match &mut self.doubt {
            // A call that goes during a pause cannot show how the venue will stand after it.
            Some(doubt) if !doubt.concerns(priority) || now < self.paused_until => {}
            Some(Doubt { probe: probe @ None, .. }) => *probe = Some((call, now + FIRST_CONTACT)),
            Some(Doubt { probe: Some((_, until)), .. }) if now < *until => {}
            _ => self.doubt = None,
        }
    }

    /// A probe that never left has shown nothing, so the next call takes its place.
    pub(crate) fn on_end(&mut self, call: CallId, was_sent: bool) {
        if let Some(doubt) = self.doubt.take_if(|doubt| doubt.probe.is_some_and(|(probe, _)| probe == call)) {
            self.doubt = (!was_sent).then_some(Doubt { probe: None, ..doubt });
        }
    }

    /// Any report tells the usage of a fresh pool as well as a probe would.
    pub(crate) fn on_report(&mut self) {
        self.doubt.take_if(|doubt| !doubt.after_pause);
    }

    /// Restates the gate on a clock that is `by` ahead. A probe that is out is no longer waited for.
    pub(crate) fn shift(&mut self, by: Span) {
        (self.paused_until, self.evident_until) = (self.paused_until + by, self.evident_until + by);
        self.doubt.iter_mut().for_each(|doubt| doubt.probe = None);
    }

    /// Takes over a pause that began while the store was out of reach.
    pub(crate) fn merge(&mut self, other: &Gate) {
        let evident_until = self.evident_until.max(other.evident_until);
        if other.paused_until > self.paused_until {
            *self = other.clone();
        }
        self.evident_until = evident_until;
    }
}
