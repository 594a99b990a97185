//! A venue's circuit breakers: one for each group of routes, and one over them all. Each IP has its own.

use serde::{Deserialize, Serialize};

use super::CallId;
use crate::circuit::{Circuit, CircuitRules, Health};
use crate::time::Time;

/// The group of the breaker that covers the whole venue.
pub(crate) const WHOLE_VENUE: &str = "*";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Breaker {
    pub(crate) ip: String,
    pub(crate) group: String,
    pub(crate) circuit: Circuit<CallId>,
}

/// Only those that have seen a failure lately are kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Breakers(pub(crate) Vec<Breaker>);

/// Which breakers a call is behind.
#[derive(Clone, Copy)]
pub(crate) struct Behind<'a> {
    pub(crate) ip: &'a str,
    pub(crate) group: &'a str,
    pub(crate) rules: &'a CircuitRules,
}

impl Behind<'_> {
    fn covers(&self, breaker: &Breaker) -> bool {
        breaker.ip == self.ip && (breaker.group == self.group || breaker.group == WHOLE_VENUE)
    }
}

impl Breakers {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.retain(|breaker| breaker.circuit.is_ailing(now));
    }

    pub(crate) fn over<'a>(&'a self, call: Behind<'a>) -> impl Iterator<Item = &'a Breaker> {
        self.0.iter().filter(move |breaker| call.covers(breaker))
    }

    pub(crate) fn on_admit(&mut self, id: CallId, call: Behind<'_>, now: Time) {
        for breaker in self.0.iter_mut().filter(|breaker| call.covers(breaker)) {
            breaker.circuit.on_admit(id, call.rules, now);
        }
    }

    /// Returns the groups whose breakers this opened.
    pub(crate) fn on_end(
        &mut self,
        id: CallId,
        call: Behind<'_>,
        sent: Time,
        health: Health,
        now: Time,
    ) -> Vec<String> {
        if health == Health::Down {
            // One group's outage must not stop the others, so the venue's breaker counts only once two ail.
            let is_another =
                |other: &Breaker| other.ip == call.ip && !call.covers(other) && other.circuit.is_ailing(now);
            let whole_venue = self.0.iter().any(is_another).then_some(WHOLE_VENUE);
            for group in [call.group].into_iter().chain(whole_venue) {
                if self.over(call).all(|breaker| breaker.group != group) {
                    self.0.push(Breaker {
                        ip: call.ip.to_owned(),
                        group: group.to_owned(),
                        circuit: Circuit::default(),
                    });
                }
            }
        }
        let over = self.0.iter_mut().filter(|breaker| call.covers(breaker));
        over.filter_map(|b| b.circuit.on_end(&id, sent, health, call.rules, now).then(|| b.group.clone()))
            .collect()
    }
}
