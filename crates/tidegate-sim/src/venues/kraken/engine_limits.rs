//! Enforces the rate counter that Kraken's matching engine keeps for each account and pair.

use super::Call;
use super::market_data::pair_id;
use crate::venues::prelude::*;

/// The ages at which an order moves to a cheaper band.
const AGE_BANDS_MS: [u64; 6] = [5_000, 10_000, 15_000, 45_000, 90_000, 300_000];

/// The cost of an action on an order, for each band of the order's age.
pub(super) type Penalties = [u8; 7];

pub(super) const AMEND: Penalties = [3, 2, 1, 0, 0, 0, 0];
pub(super) const EDIT: Penalties = [6, 5, 4, 2, 1, 0, 0];
pub(super) const CANCEL: Penalties = [8, 6, 5, 4, 2, 1, 0];

/// Returns the penalty for acting on an order. Its age runs from its creation or its last amendment.
pub(super) fn penalty(penalties: Penalties, order: &Order, now_ms: u64) -> f64 {
    let age_ms = now_ms.saturating_sub(order.updated_ms);
    penalties[AGE_BANDS_MS.iter().filter(|band_ms| age_ms >= **band_ms).count()].into()
}

/// Returns the caller's counter for a pair.
fn counter(call: &Call<'_>, pair: Instrument) -> Limit {
    let (threshold, per_second) = call.context.engine_counter;
    Limit::bucket(call.trader.limit_name(&format!("engine {}", pair_id(pair))), threshold, per_second)
}

/// Charges the pair's counter, or refuses the call if the cost would take it past the threshold.
pub(super) fn charge(call: &mut Call<'_>, pair: Instrument, cost: f64) -> Result<(), CallError> {
    call.enforcer.take(&counter(call, pair), cost).map_err(|_| CallError::OrderRateLimited)
}

/// Charges the pair's counter for a call that is accepted even past the threshold.
pub(super) fn charge_unchecked(call: &mut Call<'_>, pair: Instrument, cost: f64) {
    call.enforcer.meter(&counter(call, pair)).charge(cost);
}
