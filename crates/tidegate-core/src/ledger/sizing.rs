//! Limits that are learned: from the venue's own word, or by trial where we can only guess.

use serde::{Deserialize, Serialize};

use crate::values::time::Time;
use crate::values::units::Units;

/// Before it tries again a limit that was refused, a pool lets this many steps' worth of calls succeed.
/// Trying costs a step's worth of refusals at most, so under half a percent are refused.
const STEPS_BETWEEN_TRIES: u64 = 300;
/// It also waits this many periods, since each refusal costs a pause of one.
const PERIODS_BETWEEN_TRIES: u64 = 30;
const MOST_DOUBLINGS: u32 = 3;

/// The bounds of an adaptive pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Adaptive {
    pub(crate) min: Units,
    pub(crate) max: Units,
    pub(crate) step: Units,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sizing {
    /// The limit in force, if it is not the file's.
    pub(crate) limit: Option<Units>,
    changed: Time,
    /// What has succeeded under load since the limit last changed.
    run: Units,
    /// The latest change was a step up from a limit that held.
    rose: bool,
    /// The lowest limit known to be refused, and how often it was tried again.
    refused_at: Option<(Units, u32)>,
}

impl Sizing {
    /// A call succeeded while the pool was busy. An idle pool's successes say nothing of its limit.
    pub(crate) fn on_success(&mut self, cost: Units, limit: Units, bounds: &Adaptive, now: Time) {
        self.run += cost;
        let next = (limit + bounds.step).min(bounds.max);
        let needed = match self.refused_at {
            Some((refused, tries)) if next >= refused => {
                let once = bounds
                    .step
                    .scale_down(STEPS_BETWEEN_TRIES, 1)
                    .max(limit.scale_down(PERIODS_BETWEEN_TRIES, 1));
                once.scale_down(1 << tries.min(MOST_DOUBLINGS), 1)
            }
            // More than a period's worth, so that this limit has really been reached.
            _ => limit.scale_up(3, 2),
        };
        if self.run >= needed && next > limit {
            self.refused_at.take_if(|(refused, _)| *refused <= limit);
            self.change(next, true, now);
        }
    }

    /// A call that left at `sent` was refused. Those that left under an earlier limit say nothing of this one.
    pub(crate) fn on_refusal(&mut self, sent: Time, limit: Units, bounds: &Adaptive, now: Time) {
        if sent < self.changed && !self.rose {
            return;
        }
        let tries = self
            .refused_at
            .filter(|(refused, _)| *refused <= limit)
            .map_or(0, |(_, tries)| tries.saturating_add(1));
        self.refused_at = Some((limit, tries));
        let lower =
            if self.rose { limit - bounds.step } else { limit.scale_down(4, 5).min(limit - bounds.step) };
        self.change(lower.max(bounds.min), false, now);
    }

    fn change(&mut self, limit: Units, rose: bool, now: Time) {
        (self.limit, self.rose, self.changed, self.run) = (Some(limit), rose, now, Units::ZERO);
    }
}
