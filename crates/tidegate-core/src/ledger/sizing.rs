//! Learns a pool's real limit. A reply may state it. Otherwise an *adaptive* pool finds it by trial: the limit rises by
//! a step after a run of successes under load, and falls after a refusal.

use serde::{Deserialize, Serialize};

use crate::values::{Time, Units};

/// Before a limit that was refused is tried again, calls that cost this many steps must succeed. A failed try causes at
/// most one step's worth of refusals, so under half a percent of calls are refused.
const STEPS_BETWEEN_TRIES: u64 = 300;
/// At least this many periods' worth of calls must succeed too, since each refusal pauses the pool for a period.
const PERIODS_BETWEEN_TRIES: u64 = 30;
/// Each failed try of the same limit doubles the run that is needed, up to this many times.
const MOST_DOUBLINGS: u32 = 3;

/// How many periods must pass before a limit is tried again, once it has been refused and `tries` more have failed.
pub(super) fn periods_before_retry(tries: u32) -> u64 {
    PERIODS_BETWEEN_TRIES << tries.min(MOST_DOUBLINGS)
}

/// A pool's size as the venue has stated it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StatedSize {
    pub(crate) limit: Units,
    /// What a bucket regains in each period. If that is not stated, it changes in proportion to the limit.
    pub(crate) refill: Option<Units>,
}

/// The range of an adaptive pool's limit, and the step by which it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Adaptive {
    pub(crate) min: Units,
    pub(crate) max: Units,
    pub(crate) step: Units,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sizing {
    /// The learned limit, which replaces the venue file's.
    pub(crate) limit: Option<Units>,
    changed: Time,
    /// The cost of the calls that have succeeded under load since the limit last changed.
    run: Units,
    /// The latest change was a step up, so a refusal need only undo that step.
    rose: bool,
    /// The limit that was last refused, and how many times it has been tried again.
    refused_at: Option<(Units, u32)>,
}

impl Sizing {
    /// Whether the limit comes from a reply. One that was found by trial falls only after a refusal.
    pub(super) fn is_stated(&self) -> bool {
        self.limit.is_some() && self.refused_at.is_none()
    }

    /// Records a success while the pool was busy. The caller leaves out an idle pool's, which say nothing of its limit.
    pub(crate) fn on_success(&mut self, cost: Units, limit: Units, bounds: Adaptive, now: Time) {
        self.run += cost;
        let next = (limit + bounds.step).min(bounds.max);
        let needed = match self.refused_at {
            Some((refused, tries)) if next >= refused => {
                let period = limit.max(bounds.step.scale_down(STEPS_BETWEEN_TRIES, PERIODS_BETWEEN_TRIES));
                period.scale_down(periods_before_retry(tries), 1)
            }
            // More than one period's worth, to be sure that the current limit has really been reached.
            _ => limit.scale_up(3, 2),
        };
        if self.run >= needed && next > limit {
            self.refused_at.take_if(|(refused, _)| *refused <= limit);
            self.change(next, true, now);
        }
    }

    /// Lowers the limit after a call sent at `sent` was refused, unless it has been lowered since the call was sent.
    pub(crate) fn on_refusal(&mut self, sent: Time, limit: Units, bounds: Adaptive, now: Time) {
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
