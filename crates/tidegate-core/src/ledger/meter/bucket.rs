//! A level that drains at a steady rate.

use serde::{Deserialize, Serialize};

use super::Context;
use crate::values::time::Time;
use crate::values::units::Units;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub(crate) level: Units,
    /// The part of the level that reports added.
    pub(crate) outside: Units,
    /// Everything that has ever drained.
    pub(crate) drained: Units,
    at: Time,
}

impl Bucket {
    pub(crate) fn drain(&mut self, now: Time, context: &Context<'_>) {
        let (refill, period) = (context.terms.refill, context.period());
        let amount = refill.over(now - self.at, period).min(self.level);
        self.level -= amount;
        self.outside -= amount;
        self.drained += amount;
        // Time that was too short to drain anything is kept for the next call.
        self.at = if self.level.is_zero() { now } else { self.at + amount.takes(refill, period) };
    }

    /// Books whatever a report shows beyond `accounted` and the level itself.
    pub(crate) fn raise_to(&mut self, reported: Units, accounted: Units) {
        let excess = reported - self.level - accounted;
        self.level += excess;
        self.outside += excess;
    }

    pub(crate) fn ready_at(&self, need: Units, ceiling: Units, context: &Context<'_>) -> Time {
        match self.level + need - ceiling {
            Units::ZERO => context.now,
            excess => self.at + excess.takes(context.terms.refill, context.period()),
        }
    }
}
