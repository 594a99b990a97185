//! Keeps a call's cost from growing with the number of lanes.
//!
//! A full pass tries the first call of every lane. With very many lanes, full passes are spaced out. The throttled
//! passes between them try only cancels, exits and new calls, which still stay behind the calls that the last full pass
//! left waiting. While the queue is [steady](super::steady), the next full pass is put off further.

use std::time::Duration;

use super::assess::{BlockedPools, EarlierBlocks};
use super::steady::Steady;
use crate::values::{Span, Time};

/// Up to this many lanes, every pass is a full one.
pub(super) const MOST_LANES_UNTHROTTLED: usize = 128;
/// The gap after a full pass, for each lane. It is several times what the pass took.
const GAP_PER_LANE: Duration = Duration::from_micros(10);

#[derive(Debug, Default)]
pub(super) struct ScanThrottle {
    /// This decides which records a step reads, so it does not change during one.
    throttle: Option<Throttle>,
    /// The throttle that applies next, if the step in progress is committed.
    next: Option<Throttle>,
}

#[derive(Clone, Debug)]
struct Throttle {
    until: Time,
    blocked: EarlierBlocks,
    steady: Option<Steady>,
}

impl Throttle {
    fn end(&self) -> Time {
        self.steady.as_ref().map_or(self.until, |steady| steady.until.max(self.until))
    }
}

impl ScanThrottle {
    pub(super) fn is_throttled(&self) -> bool {
        self.throttle.is_some()
    }

    pub(super) fn steady(&self) -> Option<&Steady> {
        self.throttle.as_ref()?.steady.as_ref()
    }

    /// Stops putting off the next full pass. This stands even if the step in progress is taken back.
    pub(super) fn on_change(&mut self) {
        if let Some(throttle) = &mut self.throttle {
            throttle.steady = None;
        }
    }

    /// The pools that count as blocked when a pass begins.
    pub(super) fn blocked(&self) -> BlockedPools {
        BlockedPools::behind(self.throttle.as_ref().map(|throttle| throttle.blocked.clone()))
    }

    /// Ends a pass that wants the next at `wake`. Returns when to step again.
    pub(super) fn end_pass(
        &mut self,
        blocked: BlockedPools,
        steady: Option<Steady>,
        lanes: usize,
        wake: Time,
        now: Time,
    ) -> Time {
        let has_many_lanes = lanes > MOST_LANES_UNTHROTTLED;
        match &self.throttle {
            Some(throttle) => {
                self.next = Some(throttle.clone()).filter(|throttle| has_many_lanes && now < throttle.end());
                self.next.as_ref().map_or(now, |throttle| throttle.end().min(wake))
            }
            None => {
                let until = now + Span::from(GAP_PER_LANE) * i64::try_from(lanes).unwrap_or(i64::MAX);
                self.next =
                    has_many_lanes.then(|| Throttle { until, blocked: blocked.into_earlier(), steady });
                wake
            }
        }
    }

    pub(super) fn commit(&mut self) {
        self.throttle.clone_from(&self.next);
    }
}
