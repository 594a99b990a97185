//! Costs of calls that are out: admitted, but not yet answered.

use serde::{Deserialize, Serialize};

use super::Owner;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// Whose hold it is, and when it settles in full if nothing else is heard.
/// Calls with the same lease share one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) until: Time,
    pub(crate) owner: Owner,
}

/// Sorted by lease.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Holds(Vec<(Lease, Units)>);

impl Holds {
    pub(crate) fn total(&self) -> Units {
        self.0.iter().map(|(_, amount)| *amount).sum()
    }

    pub(crate) fn of(&self, owner: Owner) -> Units {
        self.0.iter().filter(|(lease, _)| lease.owner == owner).map(|(_, amount)| *amount).sum()
    }

    pub(crate) fn last_lease(&self) -> Option<Time> {
        self.0.last().map(|(lease, _)| lease.until)
    }

    pub(crate) fn add(&mut self, lease: Lease, amount: Units) {
        match self.0.binary_search_by_key(&lease, |(lease, _)| *lease) {
            Ok(at) => self.0[at].1 += amount,
            Err(_) if amount.is_zero() => {}
            Err(at) => self.0.insert(at, (lease, amount)),
        }
    }

    /// Does nothing once the lease has run out: that hold has been settled.
    pub(crate) fn release(&mut self, lease: Lease, amount: Units) {
        if let Ok(at) = self.0.binary_search_by_key(&lease, |(lease, _)| *lease) {
            self.0[at].1 -= amount;
            if self.0[at].1.is_zero() {
                self.0.remove(at);
            }
        }
    }

    pub(crate) fn pop_expired(&mut self, now: Time) -> Option<(Lease, Units)> {
        (self.0.first()?.0.until <= now).then(|| self.0.remove(0))
    }

    /// Restates the leases on a clock that is `by` ahead.
    pub(crate) fn shift(&mut self, by: Span) {
        self.0.iter_mut().for_each(|(lease, _)| lease.until = lease.until + by);
    }

    /// Makes `owner`'s holds those that it has in `other`.
    pub(crate) fn replace_with(&mut self, owner: Owner, other: &Holds) {
        self.0.retain(|(lease, _)| lease.owner != owner);
        self.0.extend(other.0.iter().filter(|(lease, _)| lease.owner == owner));
        self.0.sort_unstable();
    }
}
