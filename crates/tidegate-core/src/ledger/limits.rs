//! A pool's configured size and shape, and whose configuration applies when processes that share the pool disagree.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::values::names::named;
use crate::values::{Span, Time, Units};

/// How long a process's limits stay in force after its last call.
const LIMITS_LEASE: Span = Span::secs(120);

/// How a pool's budget comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    /// All at once, at fixed times on the venue's clock.
    Fixed,
    /// Each cost comes back one period after it was spent.
    Sliding,
    /// At a steady rate, as in a leaky bucket.
    Bucket,
    /// Not with time, but only when the venue reports more.
    Quota,
    /// All at once, one period after the request that opened the window.
    Anchored,
    /// Not with time, but as the account earns more, which we learn only when the venue reports it.
    Earned,
}

named!(pub(crate) Shape, "shape", {
    Fixed => "fixed",
    Sliding => "sliding",
    Bucket => "bucket",
    Quota => "quota",
    Anchored => "anchored",
    Earned => "earned",
});

impl Shape {
    /// Whether each cost counts in full until a window ends or passes it.
    pub(crate) fn is_window(self) -> bool {
        matches!(self, Shape::Fixed | Shape::Anchored | Shape::Sliding)
    }

    /// Whether costs count for ever.
    pub(crate) fn is_quota(self) -> bool {
        matches!(self, Shape::Quota | Shape::Earned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PoolLimits {
    pub(crate) shape: Shape,
    /// The venue's limit.
    pub(crate) limit: Units,
    /// The part of the limit that we use: the limit times the `target` setting.
    pub(crate) usable: Units,
    /// The part that only cancels may spend.
    pub(crate) floor: Units,
    /// How much of the usable budget comes back in each period.
    pub(crate) refill: Units,
    pub(crate) period: Span,
}

impl PoolLimits {
    /// The longest that a cost can count against the pool. A quota's costs never expire, so it gives its nominal
    /// period.
    pub(crate) fn horizon(&self) -> Span {
        match self.shape {
            Shape::Bucket => self.limit.takes(self.refill, self.period),
            _ => self.period,
        }
    }

    pub(crate) fn period_ms(&self) -> Option<u64> {
        (!self.shape.is_quota()).then(|| self.horizon().as_millis())
    }

    /// These limits, scaled in proportion to another `limit`. The floor may shrink, but does not grow.
    pub(crate) fn resized(&self, limit: Units) -> PoolLimits {
        let scaled = |amount: Units| amount.scale_down(limit.0, self.limit.0);
        let (usable, refill) = (scaled(self.usable).max(Units::LEAST), scaled(self.refill).max(Units::LEAST));
        PoolLimits { limit, usable, refill, floor: self.floor.min(scaled(self.floor)), ..*self }
    }

    /// Compares by the lower rate, then the smaller burst, then the larger floor.
    fn stricter_than(&self, other: &PoolLimits) -> bool {
        let rate = |limits: &PoolLimits, per: Span| i128::from(limits.refill.0) * i128::from(per.0);
        (rate(self, other.period), self.usable, other.floor)
            < (rate(other, self.period), other.usable, self.floor)
    }
}

impl fmt::Display for PoolLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (usable, period) = (self.usable, self.period);
        match self.shape {
            Shape::Fixed | Shape::Sliding | Shape::Anchored => {
                write!(f, "{usable} per {period} ({})", self.shape)
            }
            Shape::Bucket => write!(f, "a bucket of {usable} that regains {} per {period}", self.refill),
            Shape::Quota | Shape::Earned => write!(f, "a quota of {usable}"),
        }?;
        if self.floor.is_zero() { Ok(()) } else { write!(f, ", floor {}", self.floor) }
    }
}

/// The limits that apply to a shared pool: the strictest that any live process has configured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Agreement {
    pub(crate) limits: PoolLimits,
    /// When they lapse, unless a process that has them makes another call.
    until: Time,
    /// The latest limits that lost to these, and when those lapse. They are kept to warn the user.
    overruled: Option<(PoolLimits, Time)>,
}

impl Agreement {
    pub(crate) fn new(limits: PoolLimits, now: Time) -> Agreement {
        Agreement { limits, until: lease(now), overruled: None }
    }

    /// Offers one process's limits. They apply if they are stricter than the current ones, or those have lapsed.
    pub(crate) fn propose(&mut self, limits: &PoolLimits, now: Time) {
        if *limits == self.limits {
            self.until = lease(now);
        } else if self.until <= now || limits.stricter_than(&self.limits) {
            *self =
                Agreement { limits: *limits, until: lease(now), overruled: Some((self.limits, self.until)) };
        } else {
            self.overruled = Some((*limits, lease(now)));
        }
    }

    /// The looser limits that some live process still has configured.
    pub(crate) fn overruled(&self, now: Time) -> Option<&PoolLimits> {
        self.overruled.as_ref().filter(|(_, until)| now < *until).map(|(limits, _)| limits)
    }
}

fn lease(now: Time) -> Time {
    (now + LIMITS_LEASE).round_up(Span::secs(1))
}
