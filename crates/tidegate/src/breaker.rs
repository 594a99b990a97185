//! A circuit breaker on its own, for anything that can go down.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::{BreakerState, Circuit, CircuitRules, Error, Health, Time, outage};

use crate::ManualClock;
use crate::runtime::clock::Clock;
use crate::runtime::system_clock;

/// Stops calls to a service that is down, and finds out with a few paced probes when it is back.
///
/// Every [`Limiter`](crate::Limiter) has breakers of its own. This one is for other services. Clones share its state.
///
/// ```
/// use tidegate::{Breaker, BreakerState};
///
/// let breaker = Breaker::builder().failures(2).build()?;
/// breaker.try_acquire()?.failure();
/// breaker.try_acquire()?.failure();
///
/// assert_eq!(breaker.state(), BreakerState::Open);
/// assert!(breaker.try_acquire().is_err_and(|refusal| refusal.retry_after().is_some()));
/// # Ok::<(), tidegate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Breaker(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    rules: CircuitRules,
    clock: Clock,
    /// The circuit, and the number of the latest attempt.
    circuit: Mutex<(Circuit<u64>, u64)>,
}

impl Breaker {
    /// Starts to make a breaker.
    pub fn builder() -> BreakerBuilder {
        BreakerBuilder { rules: CircuitRules::default(), clock: system_clock(Default::default()) }
    }

    /// Gives permission to make one call. It never waits.
    ///
    /// # Errors
    /// [`ErrorKind::Outage`](crate::ErrorKind::Outage), with the time until the next probe.
    pub fn try_acquire(&self) -> Result<Attempt, Error> {
        let (circuit, latest) = &mut *self.0.circuit.lock();
        let (rules, now) = (&self.0.rules, self.0.clock.time());
        if let Some(until) = circuit.blocked_until(rules, now) {
            return Err(outage("the service", until, now));
        }
        *latest += 1;
        circuit.on_admit(*latest, rules, now);
        Ok(Attempt { breaker: self.clone(), number: *latest, began: now, health: Health::Unknown })
    }

    /// Where the breaker stands.
    pub fn state(&self) -> BreakerState {
        self.0.circuit.lock().0.state(self.0.clock.time())
    }
}

/// One call through a [`Breaker`]. Dropping it counts as neither a success nor a failure.
#[derive(Debug)]
#[must_use = "the breaker learns nothing unless it is told how the call went"]
pub struct Attempt {
    breaker: Breaker,
    number: u64,
    began: Time,
    health: Health,
}

impl Attempt {
    /// The service answered, if only to refuse or to reject the call.
    pub fn success(mut self) {
        self.health = Health::Up;
    }

    /// The service could not be reached, did not answer, or said that it is broken.
    pub fn failure(mut self) {
        self.health = Health::Down;
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let Shared { rules, clock, circuit } = &*self.breaker.0;
        circuit.lock().0.on_end(&self.number, self.began, self.health, rules, clock.time());
    }
}

/// Made by [`Breaker::builder`].
#[derive(Debug)]
#[must_use]
pub struct BreakerBuilder {
    rules: CircuitRules,
    clock: Clock,
}

impl BreakerBuilder {
    /// How many failures in a row open the breaker. The default is 5.
    pub fn failures(mut self, count: u32) -> BreakerBuilder {
        self.rules.failures = count;
        self
    }

    /// How many probes in a row must succeed to close it. The default is 2.
    pub fn successes(mut self, count: u32) -> BreakerBuilder {
        self.rules.successes = count;
        self
    }

    /// How many probes may be out at once. The default is 1.
    pub fn probes(mut self, count: u32) -> BreakerBuilder {
        self.rules.probes = count;
        self
    }

    /// The least time between probes. The default is 250 ms.
    pub fn probe_interval(mut self, interval: Duration) -> BreakerBuilder {
        self.rules.probe_interval = interval.into();
        self
    }

    /// How long it stays open at first. Each failed probe doubles that. The default is 5 seconds.
    pub fn open_for(mut self, length: Duration) -> BreakerBuilder {
        self.rules.open_for = length.into();
        self
    }

    /// The longest that it stays open. The default is 30 seconds.
    pub fn longest(mut self, length: Duration) -> BreakerBuilder {
        self.rules.longest = length.into();
        self
    }

    /// Takes the time from a clock that a test moves by hand.
    pub fn clock(mut self, clock: &ManualClock) -> BreakerBuilder {
        self.clock = Arc::new(clock.clone());
        self
    }

    /// Checks the settings and makes the breaker, closed.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) if a count is not from 1 to 1,000, or `open_for` is zero.
    pub fn build(self) -> Result<Breaker, Error> {
        Ok(Breaker(Arc::new(Shared {
            rules: self.rules.check()?,
            clock: self.clock,
            circuit: Mutex::default(),
        })))
    }
}
