//! Keeps a call's cost from growing with the number of lanes.
//!
//! A pass looks at every lane's head. Where there are very many, such passes are paced. The steps between them look
//! only at cancels and newcomers, and those still stay behind whoever the last pass left waiting.

use super::assess::{BlockedPools, EarlierBlocks};
use crate::values::time::{Span, Time};

/// Up to this many lanes, each step is a whole pass.
const MOST_LANES_UNTHROTTLED: usize = 128;
/// How long to rest after a whole pass, for each lane. That is several times what it took.
const GAP_PER_LANE: Span = Span(10);

#[derive(Debug, Default)]
pub(super) struct ScanThrottle {
    /// This decides which records a step reads, so it does not change during one.
    throttle: Option<Throttle>,
    /// What takes its place if the step in progress stands.
    next: Option<Throttle>,
}

#[derive(Clone, Debug)]
struct Throttle {
    until: Time,
    blocked: EarlierBlocks,
}

impl ScanThrottle {
    pub(super) fn is_throttled(&self) -> bool {
        self.throttle.is_some()
    }

    /// The bars with which a pass begins.
    pub(super) fn blocked(&self) -> BlockedPools {
        self.throttle.as_ref().map(|throttle| BlockedPools::behind(&throttle.blocked)).unwrap_or_default()
    }

    /// Ends a pass that wants the next at `wake`. Returns when to step again.
    pub(super) fn end_pass(&mut self, blocked: BlockedPools, lanes: usize, wake: Time, now: Time) -> Time {
        let has_many_lanes = lanes > MOST_LANES_UNTHROTTLED;
        match &self.throttle {
            Some(throttle) => {
                self.next = Some(throttle.clone()).filter(|throttle| has_many_lanes && now < throttle.until);
                self.next.as_ref().map_or(now, |throttle| throttle.until.min(wake))
            }
            None => {
                let until = now + GAP_PER_LANE * i64::try_from(lanes).unwrap_or(i64::MAX);
                self.next = has_many_lanes.then(|| Throttle { until, blocked: blocked.into_earlier() });
                wake
            }
        }
    }

    pub(super) fn commit(&mut self) {
        self.throttle.clone_from(&self.next);
    }
}
