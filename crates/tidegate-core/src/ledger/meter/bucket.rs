//! The meter of a leaky bucket: each cost raises a level, which drains at a steady rate.

use serde::{Deserialize, Serialize};

use super::Context;
use crate::values::{Time, Units};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub(crate) level: Units,
    /// The part of the level that is known only from the venue's reports, not from our own calls.
    pub(crate) outside: Units,
    /// The running total of everything that has drained.
    pub(crate) drained: Units,
    /// The time up to which the level has been drained.
    at: Time,
}

impl Bucket {
    pub(crate) fn drain(&mut self, now: Time, context: &Context<'_>) {
        let (refill, period) = (context.limits.refill, context.period());
        let amount = refill.over(now - self.at, period).min(self.level);
        self.level -= amount;
        self.outside -= amount;
        self.drained += amount;
        // The clock advances only by the time that `amount` took, so that rounding loses nothing between calls.
        self.at = if self.level.is_zero() { now } else { self.at + amount.takes(refill, period) };
    }

    /// Raises the level to what the venue `reported`, less the part of that which is `accounted` for elsewhere.
    pub(crate) fn raise_to(&mut self, reported: Units, accounted: Units) {
        let excess = reported - self.level - accounted;
        self.level += excess;
        self.outside += excess;
    }

    /// When the level will have drained enough for `need` to fit under `ceiling`.
    pub(crate) fn ready_at(&self, need: Units, ceiling: Units, context: &Context<'_>) -> Time {
        match self.level + need - ceiling {
            Units::ZERO => context.now,
            excess => self.at + excess.takes(context.limits.refill, context.period()),
        }
    }
}
