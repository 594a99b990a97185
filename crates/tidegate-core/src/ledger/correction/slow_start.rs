//! Limits the reads in flight while a pool's limit or a route's cost rests on the venue's file alone.
//!
//! Calls that are in flight together can pass the real limit before any reply shows that the file is wrong, and venues
//! ban for a large overshoot. A read that is held back here waits for a reply, and never for the next window.

use serde::{Deserialize, Serialize};

use super::Price;
use crate::ledger::pool::Pool;
use crate::values::{Time, Units};

/// The factor by which a limit or a cost in a venue's file may be wrong without leading to a ban.
pub(in crate::ledger) const WORST_ERROR: u64 = 5;
/// Reads in flight may pass the highest usage that the venue has accepted by that usage divided by this.
const OVERSHOOT: u64 = 6;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct SlowStart {
    /// The highest usage that an accepted call's reply has reported.
    accepted: Units,
    /// The part of the pool's holds whose cost no report has verified.
    unverified: Units,
    /// A call has failed since the last report, so the replies that a read would wait for may never come.
    has_failed: bool,
}

impl SlowStart {
    pub(super) fn on_accepted(&mut self, used: Units) {
        (self.accepted, self.has_failed) = (self.accepted.max(used), false);
    }

    pub(super) fn on_refused(&mut self, limit: Units) {
        self.accepted = self.accepted.min(limit);
    }
}

impl Pool {
    /// Counts a hold that is about to be added.
    pub(in crate::ledger) fn add_unverified(&mut self, price: Price) {
        // A process that dies never releases its part, so the total is kept within what is still held.
        let unverified = &mut self.corrections.slow_start.unverified;
        *unverified = self.holds.total().min(*unverified);
        if price.is_unverified {
            *unverified += price.cost;
        }
    }

    pub(in crate::ledger) fn release_unverified(&mut self, price: Price) {
        if price.is_unverified {
            self.corrections.slow_start.unverified -= price.cost;
        }
    }

    /// Records that a call was lost, or did not get through.
    pub(crate) fn on_failed(&mut self) {
        self.corrections.slow_start.has_failed = true;
    }

    /// Until when, at the latest, a read that fits should wait for the replies to other calls.
    pub(crate) fn slow_start_until(&self, price: Price, serves_exit: bool, now: Time) -> Option<Time> {
        let (SlowStart { accepted, unverified, has_failed }, held) =
            (self.corrections.slow_start, self.holds.total());
        let expects_a_report = !accepted.is_zero() && !held.is_zero() && now < self.latest_ends_at;
        if !expects_a_report || price.cost.is_zero() || (serves_exit && has_failed) {
            return None;
        }
        let (limit, in_flight, unverified) = (self.limits.limit, held + price.cost, unverified.min(held));
        let taken = self.meter.usage().0 + in_flight;
        // Such calls may take only half of the room, because replies that come out of order understate the usage.
        let may_cost_more = price.is_unverified
            && !unverified.is_zero()
            && taken + (unverified + price.cost).scale_up(2 * WORST_ERROR - 1, 1) > limit;
        let is_stated = self.sizing.limit.is_some() && self.corrections.lowering.is_none();
        let proven = accepted.max(limit.scale_down(1, WORST_ERROR));
        let may_hold_less = !is_stated && taken > proven && in_flight > proven.scale_down(1, OVERSHOOT);
        (may_cost_more || may_hold_less).then_some(self.latest_ends_at)
    }
}
