//! Restores what a store has lost, in a flush or a failover, from the ledger that one process last read from it.

use std::mem::swap;

use super::pool::Pool;
use super::{Ledger, Moment, Owner};
use crate::values::Time;

impl Ledger {
    /// Whether the ledger has any live pool or remembered ban, and so is worth keeping in case the store loses it.
    pub fn has_live_state(&self, now: Time) -> bool {
        self.pools.values().any(|pool| now < pool.expires()) || self.venue.bans.expires() > Some(now)
    }

    /// Merges in the ledger that the process `owner` remembers. All processes remember much the same spending, so each
    /// pool keeps the higher of the two counts. Adding them would count the spending once for each process.
    pub fn recover(&mut self, remembered: &Ledger, owner: Owner, now: Time) {
        if self.venue.peers.processes.iter().next().is_none() {
            self.venue = remembered.venue.clone();
        } else if self.venue.clock.trusted(now).is_none() {
            self.venue.clock = remembered.venue.clock.clone();
        }
        self.venue.bans.merge(&remembered.venue.bans);
        let moment = self.moment(now);
        for (key, known) in remembered.pools.iter().filter(|(_, pool)| now < pool.expires()) {
            let pool = self.pools.entry(*key).or_insert_with(|| known.clone());
            pool.recover(known.clone(), owner, moment);
        }
    }
}

impl Pool {
    fn recover(&mut self, mut other: Pool, owner: Owner, moment: Moment) {
        self.age(moment);
        other.age(moment);
        self.holds.replace_owner(owner, &other.holds);
        if other.meter.usage().0 > self.meter.usage().0 {
            swap(self, &mut other);
            // Other processes' holds and claims are more current in the store than in our memory.
            (self.holds, self.claims) = (other.holds, other.claims);
        }
        self.gate.merge(&other.gate);
        self.last_nonce = self.last_nonce.max(other.last_nonce);
        debug_assert!(self.is_valid(), "{self:?}");
    }
}
