//! Converts a ledger to another clock. A process needs that when it moves to a store whose clock reads differently, as
//! after starting without a store or when the store's file is replaced.

use super::pool::{DegradedShare, Pool};
use super::{Ledger, Moment};
use crate::values::timeline::is_same_timeline;
use crate::values::{Span, Time};

impl Ledger {
    /// Converts usage, holds, pauses and bans to a clock that reads `now + by`. Everything else is dropped, and learned
    /// again from replies.
    pub fn shift(&mut self, by: Span, now: Time) {
        if is_same_timeline(by) {
            return;
        }
        let moment = self.moment(now);
        let old = std::mem::replace(self, Ledger { degraded: self.degraded, ..Ledger::default() });
        self.venue.bans = old.venue.bans;
        self.venue.bans.shift(by);
        self.venue.violations = old.venue.violations;
        self.venue.violations.shift(by);
        for (owner, _, seen) in old.venue.peers.processes.iter() {
            self.venue.peers.processes.touch(owner, *seen + by);
        }
        let in_use = old.pools.into_iter().filter(|(_, pool)| now < pool.expires());
        self.pools.extend(in_use.map(|(key, pool)| (key, pool.shifted(by, moment))));
    }
}

impl Pool {
    /// The pool on the other clock. Its usage counts as spent just now, which errs on the safe side for every shape.
    fn shifted(mut self, by: Span, before: Moment) -> Pool {
        self.age(before);
        let after = Moment { now: before.now + by, offset: None };
        let mut pool = Pool::new(&self.name, &self.scope, self.agreement.limits, false, after.now);
        pool.age(after);
        pool.meter.book(self.meter.usage().0, after.now, &after.context(&pool.limits));
        (pool.holds, pool.gate, pool.last_nonce) = (self.holds, self.gate, self.last_nonce);
        pool.holds.shift(by);
        pool.gate.shift(by);
        pool.degraded = self.degraded.map(|old| {
            let mut degraded = Box::new(DegradedShare { spent: Default::default(), ..*old });
            for slot in old.spent.slots() {
                degraded.spent.book(slot.own, slot.at + by, pool.limits.horizon());
            }
            degraded
        });
        debug_assert!(pool.is_valid(), "{pool:?}");
        pool
    }
}
