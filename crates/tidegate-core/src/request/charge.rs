//! A charge is what a call costs in one pool, together with the counter of that pool that it draws on.

use std::sync::Arc;

use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::caller::Caller;
use super::quote::Quote;
use crate::ledger::{CallId, CostCase, CostRequest, Key, Pool, PoolSpec, Price, Traffic};
use crate::spec::pools::{PoolRule, Scope};
use crate::values::names::printable;
use crate::values::{Error, ErrorKind, Time, Units};

/// One value for each of a call's charges. Most calls have few enough to need no allocation.
pub(crate) type PerCharge<T> = SmallVec<[T; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Charge {
    pub(crate) pool: Arc<PoolRule>,
    pub(crate) key: Key,
    pub(crate) scope: String,
    /// The cost by the venue's file, or as the caller gave it.
    pub(crate) cost: Units,
    /// Set if the pool's usage reports can correct that cost.
    pub(crate) case: Option<CostCase>,
    /// A further cost that the venue may or may not charge, such as the penalty for cancelling an order of unknown age.
    pub(crate) guessed_cost: Units,
    /// Which of the route's `on_success` rules gives the final cost.
    pub(crate) on_success: Option<usize>,
    /// The cost falls by each amount if the call is sent after the time beside it.
    pub(crate) discounts: Vec<(Time, Units)>,
    /// Whether the venue accepts the call even if that takes the pool past its limit.
    pub(crate) overshoots: bool,
    /// Whether the charge replaces a hold that is still in place, and so needs no room.
    pub(crate) is_renewal: bool,
    /// Whether the call does not draw on the pool at all, and is here because its reply states the pool's figures.
    pub(crate) is_report_only: bool,
    pub(crate) traffic: Traffic,
}

impl<'a> From<&'a Charge> for PoolSpec<'a> {
    fn from(charge: &'a Charge) -> PoolSpec<'a> {
        let rule = &charge.pool;
        PoolSpec {
            key: charge.key,
            name: &rule.name,
            scope: &charge.scope,
            limits: &rule.limits,
            traffic: charge.traffic,
            largest: rule.largest(),
            is_reported: rule.reports(),
            bans: rule.bans,
            orders_nonces: rule.nonce.is_some(),
        }
    }
}

impl Charge {
    /// A charge whose cost is still zero. `fields` has a value for each of the pool's `per_field`.
    pub(crate) fn new(
        pool: &Arc<PoolRule>,
        caller: &Caller,
        endpoint: &str,
        fields: &[String],
        traffic: Traffic,
    ) -> Charge {
        let (mut scope, mut key) = (String::new(), xxh3_64(pool.name.as_bytes()));
        let mut add = |part: &str| {
            key = xxh3_64_with_seed(part.as_bytes(), key);
            scope.extend([if scope.is_empty() { "" } else { " " }, &printable(part)]);
        };
        for per in &pool.per {
            add(match per {
                Scope::Ip => &caller.ip,
                Scope::Account => &caller.account,
                Scope::Key => &caller.key,
                Scope::Endpoint => endpoint,
                Scope::Connection => &caller.connection,
            });
        }
        for (field, value) in pool.per_field.iter().zip(fields) {
            add(&format!("{}={value}", field.split('|').next().unwrap_or(field)));
        }
        Charge {
            pool: Arc::clone(pool),
            key,
            scope,
            cost: Units::ZERO,
            case: None,
            guessed_cost: Units::ZERO,
            on_success: None,
            discounts: Vec::new(),
            overshoots: false,
            is_renewal: false,
            is_report_only: false,
            traffic,
        }
    }

    /// Whether the call spends from this pool. A turn with an API key is no budget, nor is a pool that is only reported.
    pub(crate) fn is_budget(&self) -> bool {
        self.pool.nonce.is_none() && !self.is_report_only
    }

    /// What the call is charged, allowing for any cost that the pool has learned.
    pub(crate) fn price(&self, pool: &Pool, quote: &Quote, now: Time) -> Price {
        pool.price(self.cost, self.case, quote.is_read(), now)
    }

    pub(crate) fn cost_request(&self, price: Price, call: CallId, quote: &Quote) -> CostRequest {
        CostRequest {
            call,
            priority: quote.priority,
            cost: self.need(price.suspected),
            serves_exit: quote.serves_exit,
            is_light: false,
        }
    }

    /// The part of the cost that the venue charges whatever its reply is.
    pub(crate) fn sure_cost(&self) -> Units {
        if self.on_success.is_some() { Units::ZERO } else { self.cost - self.discount_by(Time::NEVER) }
    }

    pub(crate) fn discount_by(&self, sent: Time) -> Units {
        self.discounts.iter().filter(|(from, _)| *from <= sent).map(|(_, less)| *less).sum()
    }

    pub(crate) fn check_fits(&self, limit: Units) -> Result<(), Error> {
        if self.need(self.cost) <= limit {
            return Ok(());
        }
        let (cost, pool) = (self.cost, &self.pool.name);
        let message = format!(
            "the call costs {cost} in pool `{pool}`, which holds only {limit}; split it, or set your `tier`"
        );
        Err(Error::new(ErrorKind::NeverFits, message).in_pool(Some(pool)))
    }

    /// How much must be free in the pool for the call to be admitted at this cost.
    fn need(&self, cost: Units) -> Units {
        match (self.is_renewal, self.overshoots) {
            (true, _) => Units::ZERO,
            (false, true) => cost.min(Units::ONE),
            (false, false) => cost,
        }
    }
}

pub(crate) fn caller_amount(pool: &str, amount: f64) -> Result<Units, Error> {
    let problem = || format!("{amount} is no amount for pool `{}`; it must be zero or more", printable(pool));
    Units::from_f64(amount).ok_or_else(|| Error::invalid(problem()))
}
