//! Works out whether one call can be admitted now, and if not, why and for how long it must wait.

use std::sync::Arc;

use super::stops;
use super::wait_reason::{Cause, POLL, WaitReason};
use crate::ledger::{CallId, CostRequest, Gate, Key, KeyMap, Ledger, MOST_POOLS, Moment};
use crate::request::quote::Quote;
use crate::values::{Error, ErrorKind, Priority, Span, Time, Units};

/// How often to check whether another process has ended its turn with an API key. This delay adds to every call on the
/// key.
const TURN_POLL: Span = Span::millis(5);

type ByPool = KeyMap<Vec<(Priority, Time)>>;

/// The pools in which this pass has left a call waiting, with that call's priority and its likely time of admission.
#[derive(Debug, Default)]
pub(super) struct BlockedPools {
    raised: ByPool,
    earlier: Option<EarlierBlocks>,
}

/// The pools that the last full pass found blocked. They stand in for the lanes that a throttled pass skips.
pub(super) type EarlierBlocks = Arc<ByPool>;

impl BlockedPools {
    pub(super) fn behind(earlier: Option<EarlierBlocks>) -> BlockedPools {
        BlockedPools { raised: ByPool::default(), earlier }
    }

    /// Cancels and exits are left out, because no pass skips their lanes.
    pub(super) fn into_earlier(mut self) -> EarlierBlocks {
        for blocked in self.raised.values_mut() {
            blocked.retain(|(waiting, _)| !waiting.is_urgent());
        }
        Arc::new(self.raised)
    }

    pub(super) fn raise(&mut self, key: Key, priority: Priority, likely: Time) {
        if !self.has(key, priority) {
            self.raised.entry(key).or_default().push((priority, likely));
        }
    }

    pub(super) fn has(&self, key: Key, priority: Priority) -> bool {
        self.of(key).any(|(waiting, _)| *waiting == priority)
    }

    fn of(&self, key: Key) -> impl Iterator<Item = &(Priority, Time)> {
        let earlier = self.earlier.as_ref().and_then(|earlier| earlier.get(&key));
        self.raised.get(&key).into_iter().chain(earlier).flatten()
    }
}

#[derive(Debug, Default)]
pub(super) struct Assessment {
    pub(super) wait_reason: Option<WaitReason>,
    /// A short wait that rests on a guess, for a call that serves an exit. The call skips it rather than miss its
    /// deadline.
    pub(super) pacing: Option<WaitReason>,
    /// The pools that lack room, each with when it is likely to have some.
    pub(super) short: Vec<(Key, Time)>,
    /// The call must wait whatever the budget, so it should reserve no place in any pool.
    pub(super) is_gated: bool,
    /// The call is waiting for more than its turn with the API key.
    pub(super) needs_budget: bool,
    /// The call serves an exit, and may take the key's turn from a call that is overdue.
    pub(super) takes_the_turn: bool,
}

impl Assessment {
    pub(super) fn add(&mut self, new: WaitReason) {
        self.is_gated |= !matches!(new.cause, Cause::Budget | Cause::Turn);
        self.needs_budget |= !matches!(new.cause, Cause::Turn | Cause::EarlierNonce);
        self.wait_reason = Some(self.wait_reason.map_or(new, |known| known.and(new)));
    }

    /// Adds a wait that rests on a guess.
    pub(super) fn add_guess(&mut self, new: WaitReason, quote: &Quote) {
        if quote.serves_exit {
            self.pacing = Some(self.pacing.map_or(new, |known| known.and(new)));
        } else {
            self.add(new);
        }
    }

    /// Adds a gate's pause, or else the wait for its first contact.
    pub(super) fn add_gate(
        &mut self,
        gate: &Gate,
        cause: Cause,
        charge: Option<usize>,
        quote: &Quote,
        now: Time,
    ) {
        if let Some(until) = gate.holds_until(quote.serves_exit, now) {
            self.add(WaitReason::until(cause, charge, until));
        } else if let Some(until) = gate.probing_until(quote.priority, quote.serves_exit, now) {
            self.add_guess(WaitReason::passing(Cause::FirstContact, charge, until, now), quote);
        }
    }
}

/// Checks a call against every ban, guess and pool that concerns it. `queued` is the cost ahead of it in each pool, if
/// any. An error means that waiting is of no use.
pub(super) fn assess(
    quote: &Quote,
    call: CallId,
    is_light: bool,
    queued: &[Units],
    blocked: &BlockedPools,
    ledger: &mut Ledger,
    moment: Moment,
) -> Result<Assessment, Error> {
    let (now, priority) = (moment.now, quote.priority);
    let mut found = stops::assess(quote, call.owner, &ledger.venue, now)?;
    for (at, charge) in quote.charges.iter().enumerate().filter(|(_, charge)| !charge.is_report_only) {
        if ledger.pools.len() >= MOST_POOLS
            && !priority.is_urgent()
            && !ledger.pools.contains_key(&charge.key)
        {
            let error = Error::new(ErrorKind::Overloaded, format!("{MOST_POOLS} pools are in use already"));
            return Err(error.in_pool(Some(&charge.pool.name)).retry_in(Some(Span::secs(60))));
        }
        let pool = ledger.open(charge, moment);
        if quote.must_fit() {
            let largest = charge
                .pool
                .adaptive
                .map_or(pool.sizing.limit.unwrap_or(pool.agreement.limits.limit), |bounds| bounds.max);
            charge.check_fits(largest + pool.meter.earned())?;
        }
        let is_turn = charge.pool.nonce.is_some();
        if is_turn && quote.nonce.is_some_and(|nonce| nonce <= pool.last_nonce) {
            let message = "a call with a later nonce has gone first on this key; sign this one again";
            return Err(Error::new(ErrorKind::Overtaken, message).retry_in(Some(Span::millis(1))));
        }
        found.add_gate(&pool.gate, Cause::Pause, Some(at), quote, now);
        // At worst the overdue call arrives later, and fails for its nonce.
        if is_turn && quote.serves_exit && pool.is_turn_overdue(now) {
            found.takes_the_turn = true;
            continue;
        }

        let price = charge.price(pool, quote, now);
        let mut ahead = queued.get(at).copied().unwrap_or_default();
        if price.cost < charge.cost {
            // The queue adds up the file's costs, which would overstate the wait and refuse a call that can go in time.
            ahead = ahead.scale_down(price.cost.0, charge.cost.0);
        }
        let availability = pool.availability(
            &CostRequest { is_light, ..charge.cost_request(price, call, quote) },
            ahead,
            moment,
        );
        let goes_first = |waiting: Priority| match waiting {
            _ if charge.cost.is_zero() || priority.outranks(waiting) => false,
            _ if availability.is_light => waiting.trades(),
            _ if waiting == priority => pool.claims.of(call).is_none(),
            _ => waiting.trades() || !availability.promoted,
        };
        let blockers = blocked.of(charge.key).filter(|(waiting, _)| goes_first(*waiting));
        let behind = blockers.map(|(_, likely)| *likely).max();
        if now < availability.likely || behind.is_some() {
            let likely = availability.likely.max(behind.unwrap_or(now));
            // An empty quota may be refilled by a report at any moment.
            let earliest = if availability.earliest == Time::NEVER { now } else { availability.earliest };
            let recheck = match (is_turn, availability.held_elsewhere) {
                (true, true) => now + TURN_POLL,
                (true, false) if !pool.holds.total().is_zero() => now + POLL,
                (_, true) => likely.min(availability.earliest.max(now + POLL)),
                (_, false) => likely,
            };
            let cause = if is_turn { Cause::Turn } else { Cause::Budget };
            found.add(WaitReason { cause, charge: Some(at), earliest, likely, recheck });
            found.short.push((charge.key, likely));
        } else if let Some(until) =
            pool.slow_start_until(price, quote.serves_exit, now).filter(|_| quote.is_read())
        {
            found.add_guess(WaitReason::passing(Cause::Budget, Some(at), until, now), quote);
        }
    }
    Ok(found)
}
