//! The circuit breaker's state machine. Failures in a row open it, which stops calls to a service that is down. After a
//! while it lets a few calls through as *probes*, and closes again if they succeed.

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind};
use super::names::named;
use super::time::{Span, Time};

/// A probe that has not ended by then is forgotten.
const PROBE_LEASE: Span = Span::secs(30);
/// Failures this far apart do not count as a run, and a breaker that has had no probe for this long resets to closed.
const MEMORY: Span = Span::secs(300);

/// The state of a circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakerState {
    /// Calls pass.
    Closed,
    /// Calls are refused until it is time to probe.
    Open,
    /// A few paced probes pass, to see whether the service is back.
    HalfOpen,
}

named!(pub BreakerState, "breaker state", { Closed => "closed", Open => "open", HalfOpen => "half_open" });

/// What the end of a call shows about the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// The service answered, even if with a refusal or a rejection.
    Up,
    /// The service could not be reached, did not answer, or reported a fault of its own.
    Down,
    /// The caller gave up for reasons of its own, which shows nothing.
    Unknown,
}

/// The settings that decide when a breaker opens and closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CircuitRules {
    /// How many failures in a row open it.
    pub failures: u32,
    /// How many probes in a row must succeed to close it.
    pub successes: u32,
    /// How many probes may be in flight at once.
    pub probes: u32,
    /// The least time between probes.
    pub probe_interval: Span,
    /// How long it stays open at first. Each failed probe doubles that.
    pub open_for: Span,
    /// The longest that it stays open.
    pub longest: Span,
    /// A probe that has not ended after this long no longer keeps another from going.
    pub probe_timeout: Span,
}

impl Default for CircuitRules {
    fn default() -> CircuitRules {
        CircuitRules {
            failures: 5,
            successes: 2,
            probes: 1,
            probe_interval: Span::millis(250),
            open_for: Span::secs(5),
            longest: Span::secs(30),
            probe_timeout: PROBE_LEASE,
        }
    }
}

impl CircuitRules {
    /// The settings for a venue's routes. A bot that keeps trying gets through within 2 s of the route's recovery.
    pub(crate) fn for_routes() -> CircuitRules {
        let (open_for, longest) = (Span::millis(500), Span::millis(1_500));
        CircuitRules { successes: 1, open_for, longest, probe_timeout: longest, ..CircuitRules::default() }
    }

    /// Validates the settings, and raises `longest` to at least `open_for`.
    pub fn check(self) -> Result<CircuitRules, Error> {
        let counts = [("failures", self.failures), ("successes", self.successes), ("probes", self.probes)];
        match counts.iter().find(|(_, count)| !(1..=1_000).contains(count)) {
            Some((name, _)) => Err(Error::config(format!("a breaker's `{name}` must be from 1 to 1000"))),
            None if self.open_for <= Span::ZERO => {
                Err(Error::config("a breaker's `open_for` must be above zero"))
            }
            None => Ok(CircuitRules { longest: self.longest.max(self.open_for), ..self }),
        }
    }
}

/// One breaker. `Id` tells calls apart, so that only a probe can close it, and not a call from before it opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Circuit<Id> {
    /// Failures in a row while closed.
    failures: u32,
    last_failure: Time,
    /// When it last closed. Failures of calls that were sent before then do not count.
    closed_at: Time,
    tripped: Option<Tripped<Id>>,
}

/// The state of a breaker that is open or half open.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tripped<Id> {
    open_until: Time,
    next_probe: Time,
    failed_probes: u32,
    successes: u32,
    /// The probes in flight, each with the time at which it is forgotten.
    probes: Vec<(Id, Time)>,
}

impl<Id> Default for Circuit<Id> {
    fn default() -> Self {
        Circuit { failures: 0, last_failure: Time::default(), closed_at: Time::default(), tripped: None }
    }
}

impl<Id: PartialEq> Circuit<Id> {
    /// The breaker's state at `now`.
    pub fn state(&self, now: Time) -> BreakerState {
        match self.tripped(now) {
            None => BreakerState::Closed,
            Some(tripped) if now < tripped.open_until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// When a call is likely to pass, if it cannot now.
    pub fn blocked_until(&self, rules: &CircuitRules, now: Time) -> Option<Time> {
        let tripped = self.tripped(now)?;
        let is_in_flight = |(_, lease): &&(Id, Time)| now < *lease - PROBE_LEASE + rules.probe_timeout;
        let mut until = tripped.next_probe;
        if tripped.probes.iter().filter(is_in_flight).count() >= rules.probes as usize {
            until = until.max(now + rules.probe_interval.max(Span::millis(1)));
        }
        (now < until).then_some(until)
    }

    /// Records that a call is being sent. If the breaker is not closed, the call is a probe.
    pub fn on_admit(&mut self, call: Id, rules: &CircuitRules, now: Time) {
        self.forget(now);
        if let Some(tripped) = &mut self.tripped {
            tripped.probes.retain(|(_, lease)| now < *lease);
            tripped.probes.push((call, now + PROBE_LEASE));
            tripped.next_probe = now + rules.probe_interval;
        }
    }

    /// Records the end of a call that was sent at `sent`. Returns whether that opened the breaker.
    pub fn on_end(&mut self, call: &Id, sent: Time, health: Health, rules: &CircuitRules, now: Time) -> bool {
        self.forget(now);
        let Some(tripped) = &mut self.tripped else {
            match health {
                Health::Up => self.failures = 0,
                Health::Down if sent >= self.closed_at => {
                    (self.failures, self.last_failure) = (self.failures + 1, now)
                }
                _ => {}
            }
            return self.failures >= rules.failures && self.trip(0, rules, now);
        };
        let Some(at) = tripped.probes.iter().position(|(probe, _)| probe == call) else { return false };
        tripped.probes.swap_remove(at);
        tripped.successes += u32::from(health == Health::Up);
        let failed_probes = tripped.failed_probes.saturating_add(1);
        if tripped.successes >= rules.successes {
            *self = Circuit { closed_at: now, ..Circuit::default() };
        }
        health == Health::Down && self.trip(failed_probes, rules, now)
    }

    pub(crate) fn next_probe(&self, now: Time) -> Option<Time> {
        Some(self.tripped(now)?.next_probe.max(now))
    }

    fn trip(&mut self, failed_probes: u32, rules: &CircuitRules, now: Time) -> bool {
        let until = now + rules.open_for.doubled(failed_probes, rules.longest);
        self.tripped = Some(Tripped {
            open_until: until,
            next_probe: until,
            failed_probes,
            successes: 0,
            probes: Vec::new(),
        });
        true
    }

    fn tripped(&self, now: Time) -> Option<&Tripped<Id>> {
        self.tripped.as_ref().filter(|tripped| now < tripped.next_probe + MEMORY)
    }

    fn forget(&mut self, now: Time) {
        if self.tripped(now).is_none() && (self.failures == 0 || now >= self.last_failure + MEMORY) {
            (self.failures, self.tripped) = (0, None);
        }
    }
}

/// The error for a call that a breaker refuses until `until`.
pub fn outage(subject: &str, until: Time, now: Time) -> Error {
    Error::new(ErrorKind::Outage, format!("{subject} seems to be down, so its breaker is open"))
        .retry_in(Some(until - now))
}
