//! A venue's circuit breakers, which stop calls to a route that seems to be down.
//!
//! Each bot has its own breaker for each route, so one bot's network trouble or bugs cannot stop another, and a route
//! that has not failed is never stopped. [`Circuit`] is the state machine; this file adds a failure ratio to it.

use serde::{Deserialize, Serialize};

use super::CallId;
use super::guesses::RETRY_GAP;
use super::peers::Recent;
use crate::values::{BreakerState, Circuit, CircuitRules, Health, Span, Time};

/// The failure ratio is measured over this many of the latest calls.
const WINDOW: u32 = 20;
/// A breaker opens only if this percentage of those calls failed. Below that, a retry is likely to work.
const OPENS_AT_PERCENT: u32 = 80;
const FORGOTTEN_AFTER: Span = Span::secs(60);
/// How long other calls wait for a probe's result before they are refused.
const PROBE_WAIT: Span = Span::secs(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Breaker {
    pub(crate) ip: String,
    pub(crate) group: String,
    pub(crate) bot: String,
    pub(crate) route: String,
    pub(crate) circuit: Circuit<CallId>,
    /// A bit for each of the latest calls, which is set if the call failed.
    pub(super) failures: u32,
    /// How many calls `failures` covers, up to [`WINDOW`].
    pub(super) calls: u32,
    pub(super) last_admitted: Time,
}

/// The breakers that have seen a failure recently, by id. A breaker that is not listed is closed.
pub(crate) type Breakers = Recent<u64, Breaker>;

/// Identifies the breaker that guards a call, with the labels and rules that are needed to create it.
#[derive(Clone, Copy)]
pub(crate) struct BreakerRef<'a> {
    pub(crate) id: u64,
    pub(crate) ip: &'a str,
    pub(crate) group: &'a str,
    pub(crate) bot: &'a str,
    pub(crate) route: &'a str,
    pub(crate) rules: &'a CircuitRules,
}

impl BreakerRef<'_> {
    /// What the breaker covers, for messages.
    pub(crate) fn subject(&self) -> String {
        if self.route.is_empty() { format!("{} API", self.group) } else { self.route.to_owned() }
    }
}

/// How a breaker that is not closed stops a call.
pub(crate) enum Block {
    /// The call is refused. The next probe may go at this time.
    Open(Time),
    /// A probe has just been sent, and the call should wait until this time and ask again.
    Probing(Time),
}

impl Breakers {
    pub(crate) fn age(&mut self, now: Time) {
        self.retain(|breaker, seen| now < seen + FORGOTTEN_AFTER || breaker.is_open(now));
    }

    pub(crate) fn block(&self, call: BreakerRef<'_>, now: Time) -> Option<Block> {
        let breaker = self.get(&call.id)?;
        let until = breaker.circuit.blocked_until(call.rules, now)?;
        let is_probe_overdue = now >= breaker.last_admitted + PROBE_WAIT;
        Some(if breaker.is_open(now) || is_probe_overdue {
            Block::Open(until)
        } else {
            Block::Probing(until)
        })
    }

    /// Until when a call that serves an exit should wait. A breaker spaces such calls out, but never refuses them.
    pub(crate) fn paces_until(&self, call: BreakerRef<'_>, now: Time) -> Option<Time> {
        let breaker = self.get(&call.id).filter(|found| found.circuit.state(now) != BreakerState::Closed)?;
        Some(breaker.last_admitted + RETRY_GAP).filter(|until| now < *until)
    }

    pub(crate) fn on_admit(&mut self, id: CallId, call: BreakerRef<'_>, now: Time) {
        if let Some(breaker) = self.get_mut(&call.id) {
            breaker.circuit.on_admit(id, call.rules, now);
            breaker.last_admitted = now;
        }
    }

    /// Records how a call ended. Returns whether that opened a breaker that was closed.
    pub(crate) fn on_end(
        &mut self,
        id: CallId,
        call: BreakerRef<'_>,
        sent: Time,
        health: Health,
        now: Time,
    ) -> bool {
        if health != Health::Down && self.get(&call.id).is_none() {
            return false;
        }
        let breaker = self.touch(&call.id, now);
        if breaker.calls == 0 {
            [breaker.ip, breaker.group, breaker.bot, breaker.route] =
                [call.ip, call.group, call.bot, call.route].map(str::to_owned);
        }
        breaker.count(health);
        let was_closed = breaker.circuit.state(now) == BreakerState::Closed;
        let is_below_ratio = was_closed && health == Health::Down && !breaker.is_mostly_failing();
        let has_opened = !is_below_ratio && breaker.circuit.on_end(&id, sent, health, call.rules, now);
        if breaker.failures == 0 && breaker.circuit.state(now) == BreakerState::Closed {
            self.remove(&call.id);
        }
        was_closed && has_opened
    }
}

impl Breaker {
    fn is_open(&self, now: Time) -> bool {
        self.circuit.state(now) == BreakerState::Open
    }

    fn count(&mut self, health: Health) {
        if health != Health::Unknown {
            self.failures = (self.failures << 1 | u32::from(health == Health::Down)) & ((1 << WINDOW) - 1);
            self.calls = self.calls.saturating_add(1).min(WINDOW);
        }
    }

    fn is_mostly_failing(&self) -> bool {
        self.failures.count_ones() * 100 >= self.calls.min(WINDOW) * OPENS_AT_PERCENT
    }
}
