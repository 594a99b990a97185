//! Turns a pool's usage reports into evidence of what single calls cost.
//!
//! A venue's count rises with each call, so sorting a window's reports by that count restores the order in which the
//! venue took the calls, whichever processes sent them and however their replies were delayed. The *gap* between a
//! report and the one below it is that call's cost plus any outside traffic in between, and so is never below the cost.

use serde::{Deserialize, Serialize};

use crate::ledger::limits::{PoolLimits, Shape};
use crate::values::{Span, Time, Units};

/// How long a report waits for the replies to calls that the venue may have taken just before it.
const REORDERED_WITHIN: Span = Span::millis(250);
const MOST_PENDING: usize = 48;

/// The usage that one call's reply reported.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Reading {
    pub(super) used: Units,
    /// The id of the call's [`CostCase`](super::CostCase), if its cost can be learned.
    pub(super) case: Option<u64>,
    pub(super) sent: Time,
    pub(super) received: Time,
}

/// How far the venue's count moved from one of our calls to the next.
pub(super) struct Gap {
    /// The case of the later call.
    pub(super) case: u64,
    pub(super) amount: Units,
    /// The least and the most time that can have passed at the venue between the two calls.
    pub(super) least_time: Span,
    pub(super) most_time: Span,
    /// The two calls were sent almost together, so the network decided how far apart they arrived.
    pub(super) is_in_burst: bool,
}

impl Gap {
    fn between(earlier: &Reading, later: &Reading) -> Option<Gap> {
        let (first_sent, last_sent) = (earlier.sent.min(later.sent), earlier.sent.max(later.sent));
        let most_time = earlier.received.max(later.received) - first_sent;
        let gap = Gap {
            case: later.case?,
            amount: Units(later.used.0.abs_diff(earlier.used.0)),
            least_time: (last_sent - earlier.received.min(later.received)).max(Span::ZERO),
            most_time,
            is_in_burst: (last_sent - first_sent) * 8 < most_time,
        };
        // A count that stands still is cached or constant.
        (!gap.amount.is_zero()).then_some(gap)
    }
}

/// The latest reports of one window.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Readings {
    window_end: Time,
    /// The report from which the next gap is measured.
    last: Option<Reading>,
    /// The reports whose gaps a late reply could still split, lowest first.
    pending: Vec<Reading>,
}

impl Readings {
    /// Adds a report, and passes each gap that has become final to `weigh`. `is_idle` is whether no call is in flight.
    ///
    /// A sliding window's count also falls, so it is compared only where every call costs the same. Any two counts then
    /// differ by a multiple of that cost.
    pub(super) fn add(
        &mut self,
        reading: Reading,
        window_end: Time,
        is_idle: bool,
        limits: &PoolLimits,
        mut weigh: impl FnMut(Gap),
    ) {
        if limits.shape != Shape::Sliding {
            let tolerance = limits.period.part(2);
            if window_end > self.window_end + tolerance {
                self.finish(self.pending.len(), &mut weigh);
                (self.window_end, self.last) = (window_end, None);
            } else if window_end + tolerance < self.window_end
                || self.last.is_some_and(|last| reading.used <= last.used)
            {
                return;
            }
        }
        let at = self.pending.partition_point(|known| known.used <= reading.used);
        self.pending.insert(at, reading);
        let is_final = |known: &&Reading| is_idle || known.received + REORDERED_WITHIN <= reading.received;
        let count = self.pending.iter().take_while(is_final).count();
        self.finish(count.max(self.pending.len().saturating_sub(MOST_PENDING)), &mut weigh);
    }

    fn finish(&mut self, count: usize, weigh: &mut impl FnMut(Gap)) {
        for reading in self.pending.drain(..count) {
            if let Some(gap) = self.last.replace(reading).and_then(|last| Gap::between(&last, &reading)) {
                weigh(gap);
            }
        }
    }
}
