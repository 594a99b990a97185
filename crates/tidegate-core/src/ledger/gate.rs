//! A pause, and the first contact that follows one.

use serde::{Deserialize, Serialize};

use super::CallId;
use crate::call::Priority;
use crate::time::{Span, Time};

/// How long the rest wait for a first call that does not end.
pub(crate) const FIRST_CONTACT: Span = Span::secs(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    paused_until: Time,
    /// Set while we do not know how the venue stands.
    doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Doubt {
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
        Gate { paused_until: Time::default(), doubt: Some(Doubt { after_pause: false, probe: None }) }
    }

    /// What was known of the usage has run out.
    pub(crate) fn doubt(&mut self) {
        self.doubt.get_or_insert(Doubt { after_pause: true, probe: None });
    }

    pub(crate) fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    pub(crate) fn pause_end(&self) -> Time {
        self.paused_until
    }

    pub(crate) fn paused_until(&self, now: Time) -> Option<Time> {
        (now < self.paused_until).then_some(self.paused_until)
    }

    /// Until when, at the latest, a call must wait for another's first contact.
    pub(crate) fn probing_until(&self, priority: Priority, now: Time) -> Option<Time> {
        let (_, until) = self.doubt.filter(|doubt| doubt.concerns(priority))?.probe?;
        (now < until).then_some(until)
    }

    /// A pause is never shortened.
    pub(crate) fn pause(&mut self, until: Time) {
        self.paused_until = self.paused_until.max(until);
        self.doubt = Some(Doubt { after_pause: true, probe: None });
    }

    /// Returns whether there was a pause to lift. First contact still follows.
    pub(crate) fn resume(&mut self, now: Time) -> bool {
        let was_paused = now < self.paused_until;
        self.paused_until = self.paused_until.min(now);
        was_paused
    }

    pub(crate) fn on_admit(&mut self, call: CallId, priority: Priority, patience: Span, now: Time) {
        match &mut self.doubt {
            Some(doubt) if !doubt.concerns(priority) => {}
            Some(Doubt { probe: probe @ None, .. }) => *probe = Some((call, now + patience)),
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
        self.paused_until = self.paused_until + by;
        self.doubt.iter_mut().for_each(|doubt| doubt.probe = None);
    }

    /// Takes over a pause that began while the store was out of reach.
    pub(crate) fn merge(&mut self, other: &Gate) {
        if other.paused_until > self.paused_until {
            *self = other.clone();
        }
    }
}
