//! The size and shape of a pool, and whose figures hold when processes disagree.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::values::names::named;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// How long a process's figures stay in force after its last call.
const TERMS_LEASE: Span = Span::secs(120);

/// How a pool's budget comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    Fixed,
    Sliding,
    Bucket,
    Quota,
}

named!(pub(crate) Shape, "shape", { Fixed => "fixed", Sliding => "sliding", Bucket => "bucket", Quota => "quota" });

/// Everything that admission needs to know about a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PoolLimits {
    pub(crate) shape: Shape,
    pub(crate) limit: Units,
    /// The limit times the utilisation target.
    pub(crate) usable: Units,
    /// What only cancels may spend.
    pub(crate) floor: Units,
    /// What comes back in each period, of that which may be used.
    pub(crate) refill: Units,
    pub(crate) period: Span,
}

impl PoolLimits {
    /// How long a cost can go on counting. A quota has no such time; its nominal period stands in.
    pub(crate) fn horizon(&self) -> Span {
        match self.shape {
            Shape::Bucket => self.limit.takes(self.refill, self.period),
            _ => self.period,
        }
    }

    pub(crate) fn period_ms(&self) -> Option<u64> {
        (self.shape != Shape::Quota).then(|| self.horizon().as_millis())
    }

    /// The same terms for another limit. The floor may shrink with it, but need not grow.
    pub(crate) fn resized(&self, limit: Units) -> PoolLimits {
        let scaled = |amount: Units| amount.scale_down(limit.0, self.limit.0);
        let (usable, refill) = (scaled(self.usable).max(Units::LEAST), scaled(self.refill).max(Units::LEAST));
        PoolLimits { limit, usable, refill, floor: self.floor.min(scaled(self.floor)), ..*self }
    }

    /// The lower rate is the stricter, then the smaller burst, then the larger floor.
    fn stricter_than(&self, other: &PoolLimits) -> bool {
        let rate = |terms: &PoolLimits, per: Span| i128::from(terms.refill.0) * i128::from(per.0);
        (rate(self, other.period), self.usable, other.floor)
            < (rate(other, self.period), other.usable, self.floor)
    }
}

impl fmt::Display for PoolLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (usable, period) = (self.usable, self.period);
        match self.shape {
            Shape::Fixed | Shape::Sliding => write!(f, "{usable} per {period} ({})", self.shape),
            Shape::Bucket => write!(f, "a bucket of {usable} that regains {} per {period}", self.refill),
            Shape::Quota => write!(f, "a quota of {usable}"),
        }?;
        if self.floor.is_zero() { Ok(()) } else { write!(f, ", floor {}", self.floor) }
    }
}

/// The terms in force in a shared pool, and any that were overruled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Agreement {
    pub(crate) terms: PoolLimits,
    until: Time,
    overruled: Option<(PoolLimits, Time)>,
}

impl Agreement {
    pub(crate) fn new(terms: PoolLimits, now: Time) -> Agreement {
        Agreement { terms, until: lease(now), overruled: None }
    }

    /// Hears one process's terms. The stricter hold, for as long as their process keeps calling.
    pub(crate) fn propose(&mut self, terms: &PoolLimits, now: Time) {
        if *terms == self.terms {
            self.until = lease(now);
        } else if self.until <= now || terms.stricter_than(&self.terms) {
            *self = Agreement { terms: *terms, until: lease(now), overruled: Some((self.terms, self.until)) };
        } else {
            self.overruled = Some((*terms, lease(now)));
        }
    }

    /// The looser terms that some live process still asks for.
    pub(crate) fn overruled(&self, now: Time) -> Option<&PoolLimits> {
        self.overruled.as_ref().filter(|(_, until)| now < *until).map(|(terms, _)| terms)
    }
}

fn lease(now: Time) -> Time {
    (now + TERMS_LEASE).round_up(Span::secs(1))
}
