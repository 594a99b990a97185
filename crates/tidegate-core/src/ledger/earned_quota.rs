//! What a pool does only if it is an earned quota. `meter/earned.rs` has the rules.

use super::meter::Meter;
use super::pool::Pool;
use crate::values::{Time, Units};

impl Pool {
    /// What seems to be left of an earned quota that is running low, and whether that rests on a figure of the venue's.
    /// Low means a tenth of the quota, or a fifth of the file's limit, above the floor.
    pub(crate) fn low_quota(&self) -> Option<(Units, bool)> {
        let Meter::Earned(earned) = &self.meter else { return None };
        let margin = self.limits.limit.scale_down(1, 10).max(self.agreement.limits.limit.scale_down(1, 5));
        let left = self.limits.limit - earned.used;
        (left <= self.limits.floor + margin).then_some((left, earned.has_figure()))
    }

    /// Whether a frontend should ask the venue for this pool's figures.
    pub(crate) fn wants_report(&self, now: Time) -> bool {
        matches!(&self.meter, Meter::Earned(earned) if earned.wants_figure(now, &self.limits))
    }

    /// Records that the venue carried out a call other than a cancel. Cancels prove nothing, since a venue may take
    /// them beyond the quota.
    pub(crate) fn on_carried_out(&mut self, sent: Time, now: Time) {
        if let Meter::Earned(earned) = &mut self.meter {
            earned.on_accepted(sent, now);
        }
    }

    /// Marks an earned quota as spent, and returns whether this is one. It is never paused, as that would stop cancels.
    pub(crate) fn mark_spent(&mut self, sent: Time, serves_exit: bool, now: Time) -> bool {
        let Meter::Earned(earned) = &mut self.meter else { return false };
        earned.on_refused(sent, serves_exit, now, &self.limits);
        true
    }
}
