//! Counts the use of one rate limit, which may be a fixed window, a sliding window or a draining bucket.

use std::collections::VecDeque;

use crate::LimitStats;

/// How many accepted charges are kept for [`LimitStats`].
const MAX_RECORDED_CHARGES: usize = 16_384;
/// The tolerance in comparisons. A rate such as 0.33 a second is not exact in binary, and the error must not refuse a
/// call.
const ROUNDING: f64 = 1e-9;

/// How to count a window whose shape the venue does not publish.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// The count returns to zero at each multiple of the period since the Unix epoch.
    Fixed,
    /// Each call drops from the count one period after it arrived.
    #[default]
    Sliding,
}

#[derive(Clone, Copy, Debug)]
enum Recovery {
    Window {
        shape: Shape,
        period_ms: u64,
    },
    /// A window that opens at its first charge, and empties all at once.
    FromFirstCall {
        period_ms: u64,
    },
    Drain {
        per_second: f64,
    },
}

/// The definition of a rate limit. Calls share one [`Meter`] if their limits have the same name.
#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub(crate) name: String,
    pub(crate) size: f64,
    recovery: Recovery,
}

impl Limit {
    pub(crate) fn window(name: impl Into<String>, size: u32, period_ms: u64, shape: Shape) -> Self {
        Self { name: name.into(), size: size.into(), recovery: Recovery::Window { shape, period_ms } }
    }

    pub(crate) fn window_from_first_call(name: impl Into<String>, size: u32, period_ms: u64) -> Self {
        Self { name: name.into(), size: size.into(), recovery: Recovery::FromFirstCall { period_ms } }
    }

    pub(crate) fn bucket(name: impl Into<String>, size: u32, per_second: f64) -> Self {
        Self { name: name.into(), size: size.into(), recovery: Recovery::Drain { per_second } }
    }
}

#[derive(Debug)]
pub(crate) struct Meter {
    size: f64,
    recovery: Recovery,
    now_ms: u64,
    level: f64,
    /// The costs that a window still counts, each with the time at which it expires.
    expiries: VecDeque<(u64, f64)>,
    accepted: VecDeque<(u64, f64)>,
    pub(crate) refused: u64,
    /// The end of the block that a breach of this limit has brought.
    pub(crate) blocked_until_ms: u64,
}

impl Meter {
    pub(crate) fn new(limit: &Limit) -> Self {
        let (expiries, accepted) = Default::default();
        let Limit { size, recovery, .. } = *limit;
        Self { size, recovery, now_ms: 0, level: 0.0, expiries, accepted, refused: 0, blocked_until_ms: 0 }
    }

    pub(crate) fn advance(&mut self, now_ms: u64) {
        if let Recovery::Drain { per_second } = self.recovery {
            let seconds = now_ms.saturating_sub(self.now_ms) as f64 / 1000.0;
            self.level = (self.level - per_second * seconds).max(0.0);
        }
        while let Some((_, cost)) = self.expiries.pop_front_if(|(at_ms, _)| *at_ms <= now_ms) {
            self.level -= cost;
        }
        self.now_ms = now_ms;
    }

    /// Returns how many whole units still fit.
    pub(crate) fn room(&self) -> u64 {
        (self.size - self.level + ROUNDING) as u64
    }

    pub(crate) fn fits(&self, cost: f64) -> bool {
        self.shortfall(cost) <= 0.0
    }

    /// Returns how many units must be freed before `cost` fits. The result is not positive if it fits already.
    pub(crate) fn shortfall(&self, cost: f64) -> f64 {
        self.level + cost - self.size - ROUNDING
    }

    /// Returns the time at which a window next frees a cost.
    pub(crate) fn next_expiry_ms(&self) -> u64 {
        self.expiries.front().map_or(self.now_ms, |(at_ms, _)| *at_ms)
    }

    /// Counts an accepted cost, whether or not it fits.
    pub(crate) fn charge(&mut self, cost: f64) {
        if cost <= 0.0 {
            return;
        }
        self.level += cost;
        let expiry_ms = match self.recovery {
            Recovery::Window { shape: Shape::Fixed, period_ms } => {
                Some((self.now_ms / period_ms + 1) * period_ms)
            }
            Recovery::FromFirstCall { .. } if !self.expiries.is_empty() => Some(self.next_expiry_ms()),
            Recovery::Window { period_ms, .. } | Recovery::FromFirstCall { period_ms } => {
                Some(self.now_ms + period_ms)
            }
            Recovery::Drain { .. } => None,
        };
        self.expiries.extend(expiry_ms.map(|at_ms| (at_ms, cost)));
        if self.accepted.len() == MAX_RECORDED_CHARGES {
            self.accepted.pop_front();
        }
        self.accepted.push_back((self.now_ms, cost));
    }

    /// Charges a bucket for a failed call. The level may pass the bucket's size by what drains in `overflow_seconds`.
    pub(crate) fn penalise(&mut self, cost: f64, overflow_seconds: f64) {
        if let Recovery::Drain { per_second } = self.recovery {
            self.level = (self.level + cost).min(self.size + per_second * overflow_seconds).max(self.level);
        }
    }

    /// Returns a window's length, or the time in which a full bucket drains.
    pub(crate) fn period_ms(&self) -> u64 {
        match self.recovery {
            Recovery::Window { period_ms, .. } | Recovery::FromFirstCall { period_ms } => period_ms,
            Recovery::Drain { per_second } => (self.size / per_second * 1000.0).round() as u64,
        }
    }

    pub(crate) fn stats(&self, now_ms: u64) -> LimitStats {
        let counted = self.expiries.iter().filter(|(at_ms, _)| *at_ms > now_ms);
        let in_window = counted.fold(0.0, |level, (_, cost)| level + cost);
        let (shape, level) = match self.recovery {
            Recovery::Window { shape: Shape::Sliding, .. } => ("sliding", in_window),
            Recovery::Window { .. } | Recovery::FromFirstCall { .. } => ("fixed", in_window),
            Recovery::Drain { per_second } => {
                let drained = per_second * now_ms.saturating_sub(self.now_ms) as f64 / 1000.0;
                ("bucket", (self.level - drained).max(0.0))
            }
        };
        let period_ms = self.period_ms();
        let accepted = self.accepted.iter().copied().collect();
        LimitStats { shape, size: self.size, period_ms, level, refused: self.refused, accepted }
    }
}
