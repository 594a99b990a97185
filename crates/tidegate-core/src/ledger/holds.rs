//! Holds: the costs of calls that are in flight. A hold counts against its pool, and starts to age only when its call
//! ends. Each has a lease, so the hold of a process that has died is charged, and then ages like any other cost.

use serde::{Deserialize, Serialize};

use super::Owner;
use crate::values::{Span, Time, Units};

/// The process that owns a hold, and the time at which the hold is charged in full if that process has not released it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) until: Time,
    pub(crate) owner: Owner,
}

/// One pool's holds, sorted by lease, none of them zero. Lease times are rounded, so that many calls share an entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Holds(Vec<(Lease, Units)>);

impl Holds {
    pub(super) fn is_valid(&self) -> bool {
        self.0.is_sorted_by_key(|(lease, _)| *lease) && self.0.iter().all(|(_, amount)| !amount.is_zero())
    }

    pub(crate) fn total(&self) -> Units {
        self.0.iter().map(|(_, amount)| *amount).sum()
    }

    pub(crate) fn total_of(&self, owner: Owner) -> Units {
        self.0.iter().filter(|(lease, _)| lease.owner == owner).map(|(_, amount)| *amount).sum()
    }

    pub(crate) fn last_lease_end(&self) -> Option<Time> {
        self.0.last().map(|(lease, _)| lease.until)
    }

    pub(crate) fn add(&mut self, lease: Lease, amount: Units) {
        match self.0.binary_search_by_key(&lease, |(lease, _)| *lease) {
            Ok(at) => self.0[at].1 += amount,
            Err(_) if amount.is_zero() => {}
            Err(at) => self.0.insert(at, (lease, amount)),
        }
    }

    /// Releases `amount` of a hold. The hold may be gone, because its lease ran out or the store lost the record.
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

    /// Moves every lease onto the clock of another store.
    pub(crate) fn shift(&mut self, by: Span) {
        for (lease, _) in &mut self.0 {
            lease.until = lease.until + by;
        }
        // Leases that saturate to the same time must be ordered by owner again.
        self.0.sort_unstable();
    }

    /// Replaces `owner`'s holds with the ones that it has in `other`.
    pub(crate) fn replace_owner(&mut self, owner: Owner, other: &Holds) {
        self.0.retain(|(lease, _)| lease.owner != owner);
        self.0.extend(other.0.iter().filter(|(lease, _)| lease.owner == owner));
        self.0.sort_unstable();
    }
}
