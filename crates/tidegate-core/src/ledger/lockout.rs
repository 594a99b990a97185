//! Keeps a bad API key from getting its whole IP address locked out.
//!
//! Some venues tolerate only a few replies such as "invalid key" for each address. Each such reply is a *violation*.
//! One does not prove that the key is bad, so the key's calls go on, at growing gaps. They stop before the tolerated
//! number is reached, and the last few tries are kept for cancels and exits.

use serde::{Deserialize, Serialize};

use crate::values::{Priority, Span, Time};

const FIRST_GAP: Span = Span::millis(250);
const LONGEST_GAP: Span = Span::secs(5);
/// Each gap is eight times the last, so that a few tries outlast a fault of a few seconds.
const DOUBLINGS_PER_TRY: u32 = 3;
const MOST_VIOLATIONS: usize = 256;

/// One reply that counts towards a lockout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Violation {
    pub(crate) ip: String,
    /// Whose call got the reply, such as `key=key-0c1d2e3f4a5b6c7d`.
    pub(crate) scope: String,
    pub(crate) at: Time,
    /// When the venue stops counting it.
    pub(crate) until: Time,
    /// How many violations the venue accepts without locking the address out. For a key that has worked, those of
    /// other keys are added, so that they do not stop its exits.
    pub(crate) tolerated: u32,
}

/// Why earlier violations delay a call, and until when.
pub(crate) enum LockoutWait {
    /// The call should back off, so that the remaining tries are not all used at once.
    Backoff(Time),
    /// The address has used all the tries that a call of this kind may risk.
    Exhausted(Time),
}

/// A venue's violations, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Violations(pub(crate) Vec<Violation>);

impl Violations {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.retain(|violation| now < violation.until);
    }

    pub(crate) fn add(&mut self, violation: Violation) {
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_VIOLATIONS));
        self.0.push(violation);
    }

    pub(crate) fn shift(&mut self, by: Span) {
        for violation in &mut self.0 {
            (violation.at, violation.until) = (violation.at + by, violation.until + by);
        }
    }

    pub(crate) fn merge(&mut self, other: &Violations) {
        for violation in &other.0 {
            if !self.0.contains(violation) {
                self.add(violation.clone());
            }
        }
        self.0.sort_by_key(|violation| violation.at);
    }

    /// How many violations at `ip` are in other scopes than this one.
    pub(crate) fn of_others(&self, ip: &str, scope: &str, now: Time) -> u32 {
        let others =
            self.0.iter().filter(|other| other.ip == ip && other.scope != scope && now < other.until);
        others.map(|_| 1).sum()
    }

    /// How long a call from `ip` must wait. `is_own` tells whether the call is in a scope. A call never waits unless
    /// its own scope has a violation, but the violations of all scopes count against the address.
    pub(crate) fn wait_for(
        &self,
        ip: &str,
        is_own: impl Fn(&str) -> bool,
        (priority, serves_exit): (Priority, bool),
        now: Time,
    ) -> Option<LockoutWait> {
        let counted = || self.0.iter().filter(|violation| violation.ip == ip && now < violation.until);
        let own = || counted().filter(|violation| is_own(&violation.scope));
        let latest = own().next_back()?;
        let allowed = match (serves_exit, priority.trades()) {
            (true, true) => latest.tolerated,
            (true, false) => latest.tolerated.saturating_sub(1),
            (false, _) => latest.tolerated / 2,
        };
        if let Some(excess) = counted().nth_back((allowed as usize).saturating_sub(1)) {
            return Some(LockoutWait::Exhausted(excess.until));
        }
        let tries = u32::try_from(own().count() - 1).unwrap_or(u32::MAX);
        let until = latest.at + FIRST_GAP.doubled(tries.saturating_mul(DOUBLINGS_PER_TRY), LONGEST_GAP);
        (now < until).then_some(LockoutWait::Backoff(until))
    }
}
