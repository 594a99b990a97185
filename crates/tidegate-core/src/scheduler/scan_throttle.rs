//! Keeps a call's cost from growing with the number of lanes.
//!
//! A pass looks at every lane's head. Where there are very many, such passes are paced. The steps between them look
//! only at cancels and newcomers, and those still stay behind whoever the last pass left waiting.

use super::assess::{BlockedPools, Standing};
use crate::values::time::{Span, Time};

/// Up to this many lanes, each step is a whole pass.
const CROWD: usize = 128;
/// How long to rest after a whole pass, for each lane. That is several times what it took.
const REST_PER_LANE: Span = Span(10);

#[derive(Debug, Default)]
pub(super) struct ScanThrottle {
    /// This decides which records a step reads, so it does not change during one.
    rest: Option<Rest>,
    /// What takes its place if the step in progress stands.
    next: Option<Rest>,
}

#[derive(Clone, Debug)]
struct Rest {
    until: Time,
    blocked: Standing,
}

impl ScanThrottle {
    pub(super) fn is_resting(&self) -> bool {
        self.rest.is_some()
    }

    /// The bars with which a pass begins.
    pub(super) fn blocked(&self) -> BlockedPools {
        self.rest.as_ref().map(|rest| BlockedPools::behind(&rest.blocked)).unwrap_or_default()
    }

    /// Ends a pass that wants the next at `wake`. Returns when to step again.
    pub(super) fn end_pass(&mut self, blocked: BlockedPools, lanes: usize, wake: Time, now: Time) -> Time {
        let is_crowded = lanes > CROWD;
        match &self.rest {
            Some(rest) => {
                self.next = Some(rest.clone()).filter(|rest| is_crowded && now < rest.until);
                self.next.as_ref().map_or(now, |rest| rest.until.min(wake))
            }
            None => {
                let until = now + REST_PER_LANE * i64::try_from(lanes).unwrap_or(i64::MAX);
                self.next = is_crowded.then(|| Rest { until, blocked: blocked.into_standing() });
                wake
            }
        }
    }

    pub(super) fn commit(&mut self) {
        self.rest.clone_from(&self.next);
    }
}
