//! Defines [`Pool`], a rate limit in a venue's table, and charges a call to its pools.

use super::endpoint::Endpoint;
use crate::Shape;
use crate::common::{Call, Enforcer, Outcome};
use crate::error::CallError;
use crate::meter::{Limit, Meter};
use crate::params::Params;

#[derive(Clone, Copy, Debug)]
enum Recovery {
    /// A window whose shape the venue does not publish, so that `--shape` chooses it.
    Window,
    /// A window that is aligned to the venue's clock.
    Fixed,
    FromFirstCall,
    /// A bucket that regains this much in each period.
    Bucket(u32),
}

/// What a usage header states.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Figure {
    Limit,
    Remaining,
    PeriodMs,
    /// The time at which the pool next frees a cost, in milliseconds since the Unix epoch.
    ResetAtMs,
    /// The same on a refusal, and otherwise the present time.
    ResetAtMsIfRefused,
    ResetInMs,
    /// The time left in whole seconds, which only a refusal states.
    RetryAfter,
}

/// A rate limit. Unless it is told otherwise, all calls from the IP address share one count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pool {
    name: &'static str,
    size: u32,
    period_ms: u64,
    recovery: Recovery,
    tiers: &'static [u32],
    is_per_account: bool,
    is_per_endpoint: bool,
    per_param: Option<&'static str>,
    headers: &'static [(&'static str, Figure)],
    block_end: Option<fn(&Call<'_>) -> u64>,
}

/// What an endpoint costs in one pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    pool: Pool,
    cost: Cost,
}

#[derive(Clone, Copy, Debug)]
enum Cost {
    Fixed(u32),
    Of(fn(&Params) -> u32),
}

impl Pool {
    /// Creates a window of unpublished shape.
    pub(crate) const fn new(name: &'static str, size: u32, period_ms: u64) -> Self {
        Self {
            name,
            size,
            period_ms,
            recovery: Recovery::Window,
            tiers: &[],
            is_per_account: false,
            is_per_endpoint: false,
            per_param: None,
            headers: &[],
            block_end: None,
        }
    }

    pub(crate) const fn fixed(self) -> Self {
        Self { recovery: Recovery::Fixed, ..self }
    }

    /// Makes the window start at its first call, and empty all at once.
    pub(crate) const fn opened_by_first_call(self) -> Self {
        Self { recovery: Recovery::FromFirstCall, ..self }
    }

    pub(crate) const fn bucket(self, refill: u32) -> Self {
        Self { recovery: Recovery::Bucket(refill), ..self }
    }

    /// Gives one endpoint a size of its own, in a pool that is per endpoint.
    pub(crate) const fn sized(self, size: u32) -> Self {
        Self { size, ..self }
    }

    /// Gives the size for each tier. A bucket's refill stays the same.
    pub(crate) const fn tiers(self, tiers: &'static [u32]) -> Self {
        Self { tiers, ..self }
    }

    /// Gives each account a count. Calls with no key share the IP address's.
    pub(crate) const fn per_account(self) -> Self {
        Self { is_per_account: true, ..self }
    }

    pub(crate) const fn per_endpoint(self) -> Self {
        Self { is_per_endpoint: true, ..self }
    }

    pub(crate) const fn per_param(self, name: &'static str) -> Self {
        Self { per_param: Some(name), ..self }
    }

    pub(crate) const fn headers(self, headers: &'static [(&'static str, Figure)]) -> Self {
        Self { headers, ..self }
    }

    /// Makes a breach block the count's calls until the time that `end` gives. The stats count that as a ban.
    pub(crate) const fn blocks_until(self, end: fn(&Call<'_>) -> u64) -> Self {
        Self { block_end: Some(end), ..self }
    }

    pub(crate) const fn cost(self, cost: u32) -> Charge {
        Charge { pool: self, cost: Cost::Fixed(cost) }
    }

    pub(crate) const fn cost_by(self, cost: fn(&Params) -> u32) -> Charge {
        Charge { pool: self, cost: Cost::Of(cost) }
    }

    /// Returns the size and period of the venue's weight pool, after `--weight-limit` and `--window`.
    pub(super) fn as_weight(self, enforcer: &Enforcer) -> (u32, u64) {
        (enforcer.weight_limit.unwrap_or(self.size), enforcer.weight_period_ms.unwrap_or(self.period_ms))
    }

    /// Returns the count that a call draws on. Its name in the stats is as in `orders POST /order ETH_USDT@ann`.
    pub(crate) fn limit(self, call: &Call<'_>, endpoint: &Endpoint, tier: usize, is_weight: bool) -> Limit {
        let own = Self { size: self.tiers.get(tier).copied().unwrap_or(self.size), ..self };
        let (size, period_ms) =
            if is_weight { own.as_weight(call.enforcer) } else { (own.size, own.period_ms) };
        let endpoint = self.is_per_endpoint.then_some(endpoint.name);
        let parts = [Some(self.name), endpoint, self.per_param.and_then(|name| call.params.get(name))];
        let name = Vec::from_iter(parts.into_iter().flatten()).join(" ");
        let name = if self.is_per_account { call.trader.limit_name(&name) } else { name };
        match self.recovery {
            Recovery::Window => Limit::window(name, size, period_ms, call.enforcer.shape),
            Recovery::Fixed => Limit::window(name, size, period_ms, Shape::Fixed),
            Recovery::FromFirstCall => Limit::window_from_first_call(name, size, period_ms),
            Recovery::Bucket(refill) => {
                Limit::bucket(name, size, f64::from(refill) * 1000.0 / period_ms as f64)
            }
        }
    }

    /// Refuses a call that meets a block or does not fit. Nothing is charged either way.
    fn check(self, call: &mut Call<'_>, limit: &Limit, cost: u32) -> Result<(), CallError> {
        let blocked_until_ms = call.enforcer.meter(limit).blocked_until_ms;
        if call.now_ms < blocked_until_ms {
            call.enforcer.current.outcome = Outcome::DuringBan;
            return Err(CallError::BlockedUntil(blocked_until_ms));
        }
        let checked = call.enforcer.check(limit, cost.into());
        let Some(end_ms) = self.block_end.filter(|_| checked.is_err()).map(|end| end(call)) else {
            return checked;
        };
        call.enforcer.meter(limit).blocked_until_ms = end_ms;
        call.enforcer.recorder.totals.bans += 1;
        Err(CallError::BlockedUntil(end_ms))
    }
}

impl Figure {
    fn of(self, meter: &Meter, limit: &Limit, now_ms: u64, is_refused: bool) -> Option<u64> {
        let reset_ms = meter.next_expiry_ms().max(meter.blocked_until_ms);
        match self {
            Self::Limit => Some(limit.size as u64),
            Self::Remaining => Some(meter.room()),
            Self::PeriodMs => Some(meter.period_ms()),
            Self::ResetAtMs => Some(reset_ms),
            Self::ResetAtMsIfRefused => Some(if is_refused { reset_ms } else { now_ms }),
            Self::ResetInMs => Some(reset_ms - now_ms),
            Self::RetryAfter => is_refused.then(|| (reset_ms - now_ms).div_ceil(1000)),
        }
    }
}

/// Charges a call to all of its endpoint's pools or to none, and reports their usage in the reply's headers.
pub(super) fn admit(
    call: &mut Call<'_>,
    endpoint: &Endpoint,
    tier: usize,
    weight: Option<Pool>,
) -> Result<(), CallError> {
    let is_weight = |pool: Pool| weight.is_some_and(|weight| weight.name == pool.name);
    let priced = |&Charge { pool, cost }: &Charge| {
        let cost = match cost {
            Cost::Fixed(cost) => cost,
            Cost::Of(cost) => cost(call.params),
        };
        (pool, pool.limit(call, endpoint, tier, is_weight(pool)), cost)
    };
    let charges: Vec<_> = endpoint.charges.iter().map(priced).collect();
    let mut checks = charges.iter().map(|(pool, limit, cost)| (limit, pool.check(call, limit, *cost)));
    let refusal = checks.find_map(|(limit, checked)| Some((&limit.name, checked.err()?)));
    if refusal.is_none() && weight.is_some() {
        let weighed = charges.iter().filter(|(pool, ..)| is_weight(*pool));
        call.enforcer.current.outcome = Outcome::Weighed(weighed.map(|(.., cost)| u64::from(*cost)).sum());
    }
    for (pool, limit, cost) in &charges {
        if refusal.is_none() {
            call.enforcer.meter(limit).charge(f64::from(*cost));
        }
        let is_refused = refusal.as_ref().is_some_and(|(name, _)| **name == limit.name);
        for (name, figure) in pool.headers {
            if let Some(value) = figure.of(call.enforcer.meter(limit), limit, call.now_ms, is_refused) {
                call.enforcer.report(*name, value);
            }
        }
    }
    refusal.map_or(Ok(()), |(_, error)| Err(error))
}
