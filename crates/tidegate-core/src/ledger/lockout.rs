//! Replies of which a venue tolerates only a few from one address, such as "invalid key".
//!
//! One such reply proves nothing about the key, but the address's allowance is a real budget. So the key's calls are
//! spaced out, and the last of the allowance is kept for its cancels and exits.

use serde::{Deserialize, Serialize};

use crate::values::call::Priority;
use crate::values::time::{Span, Time};

const FIRST_GAP: Span = Span::millis(250);
const LONGEST_GAP: Span = Span::secs(5);
/// Each gap is eight times the last, so that a few tries outlast a fault of a few seconds.
const DOUBLINGS_PER_TRY: u32 = 3;
const MOST_OFFENCES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offence {
    pub(crate) ip: String,
    /// Who drew the reply, such as `key=key-0c1d2e3f4a5b6c7d`.
    pub(crate) scope: String,
    pub(crate) at: Time,
    /// When the venue stops counting it.
    pub(crate) until: Time,
    /// How many the venue counts without punishing the address.
    pub(crate) tolerated: u32,
}

/// What earlier offences mean for a call.
pub(crate) enum Restraint {
    /// It should wait until then, so that the tries that are left do not all go at once.
    Spaced(Time),
    /// Until then, one more such reply is more than this call may risk.
    Spent(Time),
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Offences(pub(crate) Vec<Offence>);

impl Offences {
    pub(crate) fn age(&mut self, now: Time) {
        self.0.retain(|offence| now < offence.until);
    }

    pub(crate) fn add(&mut self, offence: Offence) {
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_OFFENCES));
        self.0.push(offence);
    }

    /// Restates them on a clock that is `by` ahead.
    pub(crate) fn shift(&mut self, by: Span) {
        for offence in &mut self.0 {
            (offence.at, offence.until) = (offence.at + by, offence.until + by);
        }
    }

    /// Takes over those that were drawn while the store was out of reach.
    pub(crate) fn merge(&mut self, other: &Offences) {
        for offence in &other.0 {
            if !self.0.contains(offence) {
                self.add(offence.clone());
            }
        }
        self.0.sort_by_key(|offence| offence.at);
    }

    /// `is_own` tells the scopes that the call is in. A call whose own scope has not offended is never held.
    pub(crate) fn restraint(
        &self,
        ip: &str,
        is_own: impl Fn(&str) -> bool,
        (priority, serves_exit): (Priority, bool),
        now: Time,
    ) -> Option<Restraint> {
        let counted = || self.0.iter().filter(|offence| offence.ip == ip && now < offence.until);
        let own = || counted().filter(|offence| is_own(&offence.scope));
        let latest = own().next_back()?;
        let allowed = match (serves_exit, priority.trades()) {
            (true, true) => latest.tolerated,
            (true, false) => latest.tolerated.saturating_sub(1),
            (false, _) => latest.tolerated / 2,
        };
        if let Some(excess) = counted().nth_back((allowed as usize).saturating_sub(1)) {
            return Some(Restraint::Spent(excess.until));
        }
        let tries = u32::try_from(own().count() - 1).unwrap_or(u32::MAX);
        let until = latest.at + FIRST_GAP.doubled(tries.saturating_mul(DOUBLINGS_PER_TRY), LONGEST_GAP);
        (now < until).then_some(Restraint::Spaced(until))
    }
}
