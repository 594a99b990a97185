//! Estimates the venue's clock from the timestamps in its replies.
//!
//! Fixed windows start, and signed requests expire, by that clock. A timestamp was made at some moment between the send
//! and the reply, so each one bounds the offset from our clock. The estimate is the intersection of those bounds.

use serde::{Deserialize, Serialize};

use crate::values::timeline::DRIFT;
use crate::values::{Now, Span, Time, UnixTime};

/// Added to both ends of each sample, because a venue's servers do not agree to the millisecond.
const MARGIN: Span = Span::millis(25);
/// How many samples in a row must agree before the offset is trusted to locate window edges.
const AGREEING: u8 = 3;
const UNMEASURED_ROUND_TRIP: Span = Span::millis(500);

/// The venue's time minus ours lies between `lo` and `hi`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offset {
    pub(crate) lo: Span,
    pub(crate) hi: Span,
    /// Incremented whenever a sample contradicts the interval, so that whatever was based on it can be discarded.
    pub(crate) epoch: u32,
}

/// A time that the venue stated, and its precision: how much later it may really have been.
pub(crate) type Stamp = (UnixTime, Span);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct VenueClock {
    /// The interval, and when it was last narrowed.
    sampled: Option<(Offset, Time)>,
    agreeing: u8,
    round_trip: Option<Span>,
}

impl VenueClock {
    /// Narrows the interval with a timestamp that the venue made between `sent` and `received`.
    pub(crate) fn sample(&mut self, (stated, precision): Stamp, sent: Time, received: Time) {
        let lo = stated - received - MARGIN;
        let hi = (stated + precision) - sent + MARGIN;
        let (offset, agreeing) = match self.widened(received) {
            Some(known) if lo <= known.hi && known.lo <= hi => {
                (Offset { lo: lo.max(known.lo), hi: hi.min(known.hi), ..known }, self.agreeing + 1)
            }
            Some(contradicted) => (Offset { lo, hi, epoch: contradicted.epoch.wrapping_add(1) }, 1),
            None => (Offset { lo, hi, epoch: 0 }, 1),
        };
        self.sampled = Some((offset, received));
        self.agreeing = agreeing.min(AGREEING);
    }

    /// Updates the estimate of a round trip. It rises at once and falls slowly, so that it errs on the long side.
    pub(crate) fn record_round_trip(&mut self, measured: Span) {
        let measured = measured.min(Span::secs(2));
        let fallen = self.round_trip.map(|known| known - (known - measured).part(8));
        self.round_trip = Some(fallen.map_or(measured, |fallen| fallen.max(measured)));
    }

    /// The interval, once enough samples agree on it.
    pub(crate) fn trusted(&self, now: Time) -> Option<Offset> {
        self.widened(now).filter(|_| self.agreeing >= AGREEING)
    }

    /// The last moment, on our clock, to send a call that must arrive by `expiry` on the venue's clock.
    pub(crate) fn send_by(&self, expiry: UnixTime, now: Now) -> Time {
        let ahead = self.widened(now.time).map_or(now.wall - now.time, |offset| offset.hi);
        Time(expiry.0) - ahead - self.round_trip.unwrap_or(UNMEASURED_ROUND_TRIP)
    }

    /// The latest time that the venue's clock can show when ours shows `at`.
    pub(crate) fn at_latest(&self, at: Time) -> Option<UnixTime> {
        Some(UnixTime((at + self.widened(at)?.hi).0))
    }

    /// The least and the most by which our wall clock can be ahead of the venue's.
    pub(crate) fn wall_ahead(&self, now: Now) -> Option<(Span, Span)> {
        let (offset, own) = (self.widened(now.time)?, now.wall - now.time);
        Some((own - offset.hi, own - offset.lo))
    }

    fn widened(&self, now: Time) -> Option<Offset> {
        let (offset, at) = self.sampled?;
        let drift = (now - at).part(DRIFT);
        Some(Offset { lo: offset.lo - drift, hi: offset.hi + drift, ..offset })
    }
}
