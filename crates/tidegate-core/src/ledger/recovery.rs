//! Putting back what a store has lost, in a flush or a failover, from what one process last saw of it.

use std::mem::swap;

use super::pool::Pool;
use super::{Ledger, Moment, Owner};
use crate::values::time::Time;

impl Ledger {
    /// Whether a store that forgot this ledger would lose any use or ban.
    pub fn matters(&self, now: Time) -> bool {
        self.pools.values().any(|pool| now < pool.expires()) || self.venue.bans.expires() > Some(now)
    }

    /// Takes in what `owner` remembers. Every process remembers much the same spending, so the fuller count
    /// stands: a sum would count it once for each of them.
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
        self.holds.replace_with(owner, &other.holds);
        if other.meter.usage().0 > self.meter.usage().0 {
            swap(self, &mut other);
            // Who is out and who is in line stays as the store has it.
            (self.holds, self.claims) = (other.holds, other.claims);
        }
        self.gate.merge(&other.gate);
        self.last_nonce = self.last_nonce.max(other.last_nonce);
    }
}
