//! Lowers a pool's limit when the venue refuses calls below it, and lets the limit recover.
//!
//! An adaptive pool has no published limit, and searches for one by steps (`sizing.rs`). Any other pool has a figure
//! that is probably right, so it drops straight to the usage at which it was refused, and in time returns to that figure.

use serde::{Deserialize, Serialize};

use crate::ledger::limits::PoolLimits;
use crate::ledger::pool::Pool;
use crate::ledger::sizing::periods_before_retry;
use crate::values::{Span, Time, Units};

/// A refusal at a usage below the limit divided by this is put down to some other limit. So no limit falls further.
const MOST_LOWERED: u64 = 8;
/// A refusal at this percentage of the limit or more is explained by the usage, and says nothing about the limit.
const FULL_PERCENT: u64 = 90;
/// The percentage of the usage at a refusal that becomes the limit, since outside traffic may have passed the real one.
const KEPT_PERCENT: u64 = 98;
/// How many periods a limit stays down after a single refusal, which may have been a stray one.
const PERIODS_AFTER_ONE: u64 = 5;
/// A recovering limit regains the whole limit divided by this in each period.
const RECOVERY_STEPS: u64 = 10;
/// A longer period counts as this long, so that a daily limit does not stay down for a month.
const LONGEST_PERIOD: Span = Span::secs(300);

/// The venue's refusal of a call, for this pool's limit and no other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    pub(crate) sent: Time,
    pub(crate) cost: Units,
    /// The usage that the refusal itself reported.
    pub(crate) reported: Option<Units>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Lowering {
    limit: Units,
    since: Time,
    /// Without a usage report, a first refusal may be due to outside traffic, so it is only remembered.
    is_in_force: bool,
    /// More than one call has been refused.
    is_repeated: bool,
    /// How many times the limit has been refused again while it was recovering.
    tries: u32,
}

impl Lowering {
    /// The limit at `now`. `None` once it has recovered.
    fn limit_at(&self, now: Time, full: &PoolLimits) -> Option<Units> {
        let period = full.period.min(LONGEST_PERIOD);
        let held = if self.is_repeated { periods_before_retry(self.tries) } else { PERIODS_AFTER_ONE };
        let periods = u64::try_from((now - self.since).0 / period.0.max(1)).unwrap_or(0);
        let limit = self.limit + full.limit.scale_down(periods.saturating_sub(held), RECOVERY_STEPS);
        (limit < full.limit).then_some(limit)
    }

    /// Raises the limit to a usage at which the venue has accepted a call. Returns whether that changed it.
    pub(super) fn on_accepted(&mut self, used: Units) -> bool {
        let before = self.limit;
        self.limit = before.max(used);
        self.limit > before
    }
}

impl Pool {
    /// The limit to which refusals have lowered the pool, if they have.
    pub(crate) fn lowered_limit(&self) -> Option<Units> {
        let lowering = self.corrections.lowering.filter(|lowering| lowering.is_in_force)?;
        lowering.limit_at(self.corrections.aged_at.max(lowering.since), &self.unlowered_limits())
    }

    /// Advances the recovery of a lowered limit.
    pub(super) fn recover_limit(&mut self, now: Time) {
        let Some(lowering) = self.corrections.lowering else { return };
        self.corrections.aged_at = now;
        if lowering.limit_at(now, &self.unlowered_limits()).is_none() {
            self.corrections.lowering = None;
        }
        self.resize(|_| ());
    }

    /// Forgets a lowered limit, because the settings have changed or the user has lifted every pause.
    pub(in crate::ledger) fn restore_limit(&mut self) {
        if self.corrections.lowering.take().is_some() {
            self.resize(|_| ());
        }
    }

    /// Lowers the limit to the usage at which a call was refused, unless that usage explains the refusal.
    pub(crate) fn lower_limit(&mut self, refusal: Refusal, now: Time) {
        if !self.limits.shape.is_window() {
            return;
        }
        let (full, known) = (self.unlowered_limits().limit, self.corrections.lowering);
        let counted = self.meter.usage().0;
        let used = refusal.reported.unwrap_or(counted) - refusal.cost;
        let floor = full.scale_up(1, MOST_LOWERED);
        let limit = Units::whole(used.scale_down(KEPT_PERCENT, 100).0 / Units::ONE.0).max(floor);
        let at_most = refusal.reported.unwrap_or(counted + self.holds.total());
        let lowering = match known {
            _ if used < floor || limit < Units::ONE => return,
            // The call was already in flight at the first refusal.
            Some(known) if refusal.sent < known.since => {
                Lowering { limit: known.limit.min(limit), is_repeated: known.is_in_force, ..known }
            }
            _ if at_most >= full.scale_down(FULL_PERCENT, 100) || used > self.limits.limit => return,
            Some(known) => {
                let tries = known.tries.saturating_add(known.is_repeated.into());
                Lowering { limit, since: now, is_in_force: true, is_repeated: true, tries }
            }
            None => Lowering {
                limit,
                since: now,
                is_in_force: refusal.reported.is_some(),
                is_repeated: false,
                tries: 0,
            },
        };
        self.corrections.lowering = Some(lowering);
        self.corrections.slow_start.on_refused(lowering.limit);
        self.resize(|_| ());
    }

    /// How full the pool is, in thousandths of its limit.
    pub(crate) fn fullness(&self) -> Units {
        (self.meter.usage().0 + self.holds.total()).scale_down(Units::ONE.0, self.limits.limit.0)
    }
}
