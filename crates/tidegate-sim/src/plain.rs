//! Simulates a made-up API with a single limit, so that each shape of pool can be tested by itself.

use std::collections::VecDeque;
use std::time::Duration;

use http::HeaderValue;

use crate::exchange::{bot_name, json_reply, set_header};
use crate::params::Params;
use crate::stats::StatsRecorder;
use crate::time::millis;
use crate::{Exchange, Outage, Request, Response, Stats};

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

/// A set of generic headers in which a [`Plain`] API reports its limit. Waits are in whole seconds, rounded up. A quota
/// never refills, so it reports no wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// `Retry-After` on a 429: the wait until the refused call would fit.
    RetryAfter,
    /// `X-RateLimit-Limit`, `-Remaining` and `-Reset`: the wait until more remains.
    XRateLimit,
    /// The IETF draft's `RateLimit-Policy: "plain";q=10;w=1` and `RateLimit: "plain";r=9;t=1`.
    Ietf,
}

/// An API with one [`Limit`], counted exactly on arrival.
///
/// Any path is served. A call costs its query's `cost=N`, or 1, and is answered `200 {}` or 429. A refused
/// call costs nothing.
#[derive(Debug)]
pub struct Plain {
    limit: Limit,
    reporting: bool,
    hints: Vec<Hint>,
    outage: Option<Outage>,
    now: Duration,
    /// The use so far, in fractions of a unit (see `parts_per_unit`), so that a bucket's refill needs no rounding.
    used: u128,
    /// The arrival time and cost of each call that a sliding window still counts.
    arrivals: VecDeque<(Duration, u64)>,
    recorder: StatsRecorder,
}

impl Plain {
    /// Creates an API whose replies have no usage headers.
    pub fn new(limit: Limit) -> Self {
        let (hints, outage, arrivals, recorder) = Default::default();
        Self { limit, reporting: false, hints, outage, now: Duration::ZERO, used: 0, arrivals, recorder }
    }

    /// Adds `X-Used` to every reply: the units in use, this call included, rounded up.
    #[must_use]
    pub fn reporting(self) -> Self {
        Self { reporting: true, ..self }
    }

    /// Adds the headers of `hint`, beside any added before.
    #[must_use]
    pub fn hinting(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }

    fn size(&self) -> u64 {
        let (Limit::Fixed { limit, .. }
        | Limit::Sliding { limit, .. }
        | Limit::Bucket { capacity: limit, .. }
        | Limit::Quota { limit }) = self.limit;
        limit
    }

    fn units_used(&self) -> u64 {
        u64::try_from(self.used.div_ceil(self.parts_per_unit())).unwrap_or(u64::MAX)
    }

    /// Returns the whole seconds until at most `units` are in use, or `None` if waiting will not bring that about.
    fn seconds_until_down_to(&self, units: u64) -> Option<u64> {
        let excess = self.used.saturating_sub(u128::from(units).saturating_mul(self.parts_per_unit()));
        let nanos = match self.limit {
            Limit::Quota { .. } => return None,
            Limit::Fixed { period, .. } => period.as_nanos() - self.now.as_nanos() % period.as_nanos().max(1),
            _ if excess == 0 => 0,
            Limit::Bucket { refill, .. } => (refill > 0).then(|| excess.div_ceil(refill.into()))?,
            Limit::Sliding { period, .. } => {
                let mut freed = 0;
                let (at, _) = self.arrivals.iter().find(|(_, cost)| {
                    freed += u128::from(*cost);
                    freed >= excess
                })?;
                period.saturating_sub(self.now - *at).as_nanos()
            }
        };
        u64::try_from(nanos.div_ceil(1_000_000_000)).ok()
    }

    fn add_hint(&self, hint: Hint, cost: u64, reply: &mut Response) {
        let (size, used) = (self.size(), self.units_used());
        let (remaining, reset) =
            (size.saturating_sub(used), self.seconds_until_down_to(used.saturating_sub(1)));
        let text = |number: u64| number.to_string();
        let headers = match hint {
            Hint::RetryAfter if reply.status().is_success() => vec![],
            Hint::RetryAfter => {
                let wait = size.checked_sub(cost).and_then(|units| self.seconds_until_down_to(units));
                vec![("retry-after", wait.map(text))]
            }
            Hint::XRateLimit => vec![
                ("x-ratelimit-limit", Some(text(size))),
                ("x-ratelimit-remaining", Some(text(remaining))),
                ("x-ratelimit-reset", reset.map(text)),
            ],
            Hint::Ietf => {
                let (quota, window) = match self.limit {
                    Limit::Fixed { limit, period }
                    | Limit::Sliding { limit, period }
                    | Limit::Bucket { refill: limit, period, .. } => {
                        (limit, Some(millis(period).div_ceil(1000)))
                    }
                    Limit::Quota { limit } => (limit, None),
                };
                let part =
                    |name, seconds: Option<u64>| seconds.map_or(String::new(), |s| format!(";{name}={s}"));
                vec![
                    ("ratelimit-policy", Some(format!("\"plain\";q={quota}{}", part("w", window)))),
                    ("ratelimit", Some(format!("\"plain\";r={remaining}{}", part("t", reset)))),
                ]
            }
        };
        for (name, value) in headers {
            if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
                set_header(reply, name, value);
            }
        }
    }

    fn parts_per_unit(&self) -> u128 {
        match self.limit {
            Limit::Bucket { period, .. } => period.as_nanos().max(1),
            _ => 1,
        }
    }

    fn take(&mut self, cost: u64) -> bool {
        let parts = |units: u64| u128::from(units).saturating_mul(self.parts_per_unit());
        let wanted = self.used.saturating_add(parts(cost));
        if wanted > parts(self.size()) {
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
        self.recorder.totals.calls += 1;
        if let Some(outage) = self.outage {
            let mut reply = json_reply(millis(self.now), 503, "{}");
            reply.extensions_mut().insert(outage);
            return reply;
        }
        let cost = Params::of(request).parsed("cost").unwrap_or(1);
        let status = if self.take(cost) {
            self.recorder.accept(bot_name(request), cost);
            200
        } else {
            self.recorder.refuse(1);
            429
        };
        let mut reply = json_reply(millis(self.now), status, "{}");
        if self.reporting {
            set_header(&mut reply, "x-used", self.units_used());
        }
        for hint in &self.hints {
            self.add_hint(*hint, cost, &mut reply);
        }
        reply
    }

    /// A call during an outage is counted in `calls` alone, and costs nothing.
    fn set_outage(&mut self, outage: Option<Outage>) -> bool {
        self.outage = outage;
        true
    }

    fn stats(&self) -> Stats {
        self.recorder.stats()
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
        self.recorder.roll(millis(now), millis(period).max(1), per_period);
    }
}
