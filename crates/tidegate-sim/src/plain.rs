//! A made-up API with a single limit, for judging each shape of pool alone.

use std::collections::VecDeque;
use std::time::Duration;

use http::StatusCode;

use crate::exchange::{bot_name, json_reply, millis, set_header};
use crate::params::Params;
use crate::stats::Tally;
use crate::{Exchange, Request, Response, Stats};

/// The limit of a [`Plain`] API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// A count that returns to zero at each multiple of the period since the Unix epoch.
    Fixed {
        /// The cost allowed in one window.
        limit: u64,
        /// The length of a window.
        period: Duration,
    },
    /// A count from which each call drops one period after it arrived.
    Sliding {
        /// The cost allowed in any one period.
        limit: u64,
        /// How long a call counts.
        period: Duration,
    },
    /// A bucket that starts full and refills evenly.
    Bucket {
        /// The largest burst.
        capacity: u64,
        /// The units regained in one period.
        refill: u64,
        /// The time in which `refill` units come back.
        period: Duration,
    },
    /// An allowance that time does not refill.
    Quota {
        /// The cost allowed in all.
        limit: u64,
    },
}

/// An API with one [`Limit`], counted exactly on arrival.
///
/// Any path is served. A call costs its query's `cost=N`, or 1, and is answered `200 {}` or 429. A refused
/// call costs nothing.
#[derive(Debug)]
pub struct Plain {
    limit: Limit,
    reporting: bool,
    now: Duration,
    /// In parts of a unit (see `parts_per_unit`), so that a bucket's refill needs no rounding.
    used: u128,
    /// When each call that a sliding window still counts arrived, and its cost.
    arrivals: VecDeque<(Duration, u64)>,
    tally: Tally,
}

impl Plain {
    /// An API that says nothing about its usage.
    pub fn new(limit: Limit) -> Self {
        let (arrivals, tally) = Default::default();
        Self { limit, reporting: false, now: Duration::ZERO, used: 0, arrivals, tally }
    }

    /// Adds `X-Used` to every reply: the units in use, this call included, rounded up.
    #[must_use]
    pub fn reporting(self) -> Self {
        Self { reporting: true, ..self }
    }

    fn parts_per_unit(&self) -> u128 {
        match self.limit {
            Limit::Bucket { period, .. } => period.as_nanos().max(1),
            _ => 1,
        }
    }

    fn take(&mut self, cost: u64) -> bool {
        let (Limit::Fixed { limit, .. }
        | Limit::Sliding { limit, .. }
        | Limit::Bucket { capacity: limit, .. }
        | Limit::Quota { limit }) = self.limit;
        let parts = |units: u64| u128::from(units).saturating_mul(self.parts_per_unit());
        let wanted = self.used.saturating_add(parts(cost));
        if wanted > parts(limit) {
            return false;
        }
        self.used = wanted;
        if cost > 0 && matches!(self.limit, Limit::Sliding { .. }) {
            self.arrivals.push_back((self.now, cost));
        }
        true
    }
}

impl Exchange for Plain {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        self.advance(now);
        self.tally.totals.calls += 1;
        let cost = Params::of(request).parsed("cost").unwrap_or(1);
        let status = if self.take(cost) {
            self.tally.accept(bot_name(request), cost);
            StatusCode::OK
        } else {
            self.tally.refuse(1);
            StatusCode::TOO_MANY_REQUESTS
        };
        let mut reply = json_reply(millis(self.now), status, "{}".to_owned());
        if self.reporting {
            let used = u64::try_from(self.used.div_ceil(self.parts_per_unit())).unwrap_or(u64::MAX);
            set_header(&mut reply, "x-used", used);
        }
        reply
    }

    fn stats(&self) -> Stats {
        self.tally.stats()
    }

    fn advance(&mut self, now: Duration) {
        let (before, now) = (self.now, now.max(self.now));
        self.now = now;
        let (per_period, period) = match self.limit {
            Limit::Fixed { limit, period } => {
                let index = |time: Duration| time.as_nanos() / period.as_nanos().max(1);
                if index(now) != index(before) {
                    self.used = 0;
                }
                (limit, period)
            }
            Limit::Sliding { limit, period } => {
                while let Some((_, cost)) = self.arrivals.pop_front_if(|(at, _)| now - *at >= period) {
                    self.used -= u128::from(cost);
                }
                (limit, period)
            }
            Limit::Bucket { refill, period, .. } => {
                self.used = self.used.saturating_sub((now - before).as_nanos().saturating_mul(refill.into()));
                (refill, period)
            }
            Limit::Quota { limit } => (limit, Duration::MAX),
        };
        self.tally.roll(millis(now), millis(period).max(1), per_period);
    }
}
