//! Remembers each order's age and instrument, for venues that price a cancel or a change by them.
//!
//! The venue file charges the worst case. For an order that is not remembered the worst case is only a guess, so it
//! never delays that order's cancel or an exit.

use std::collections::HashMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::response::ParsedReply;
use crate::spec::quirks::{Action, AgePenalty, SeenOrder};
use crate::values::{Now, Span, Time, Units};

/// Far more orders than an account may have open. Past this number, the older half is forgotten.
const MOST_ORDERS: usize = 50_000;
/// How far the venue's clock may be ahead of ours.
const CLOCK_MARGIN: Span = Span::secs(2);
/// How long after its permit a call can still arrive, which is the length of the permit's lease.
const LATEST_ARRIVAL: Span = Span::secs(22);

#[derive(Debug)]
struct Order {
    instrument: String,
    /// The hash of the order's other id, if it has both an order id and a client id.
    other_id: Option<u64>,
    /// The order was placed or last changed no later than this.
    since: Time,
}

/// The orders that one process has seen, by a hash of their account and id. It stays empty at most venues.
#[derive(Debug, Default)]
pub struct QuirkState(HashMap<u64, Order>);

impl QuirkState {
    /// Whether this call's cost depends on remembered orders, or its reply may show some.
    #[inline]
    pub fn concerns(quote: &Quote) -> bool {
        quote.order_effect.is_some()
    }

    /// Remembers the orders in a reply.
    pub fn learn(&mut self, quote: &Quote, reply: &ParsedReply, now: Now) {
        self.remember(quote, &reply.orders, now);
    }

    /// Remembers the orders that an admitted call may place or change. A cancel may follow before the call's reply
    /// comes, and the reply may be lost.
    pub fn expect(&mut self, quote: &Quote, now: Now) {
        let effect = quote.order_effect.as_deref().filter(|effect| effect.action == Action::PlaceOrChange);
        let Some(effect) = effect else { return };
        let order = |id: &String| SeenOrder {
            ids: vec![id.clone()],
            instrument: effect.instrument.clone(),
            opened: None,
        };
        let orders: Vec<_> = effect.ids.iter().map(order).collect();
        self.remember(quote, &orders, Now { time: now.time + LATEST_ARRIVAL, ..now });
    }

    fn remember(&mut self, quote: &Quote, orders: &[SeenOrder], now: Now) {
        for seen in orders {
            let mut ids: Vec<u64> = seen.ids.iter().map(|id| hashed(id, quote)).collect();
            let known = ids.first().and_then(|id| self.0.get(id));
            let since = match (seen.opened, known) {
                // A list shows when an order was opened but not when it was last changed, so a remembered time is better.
                (Some(_), Some(_)) => continue,
                (Some(opened), None) => (now.time - (now.wall - opened) + CLOCK_MARGIN).min(now.time),
                (None, _) => now.time,
            };
            let Some(instrument) = seen.instrument.clone().or_else(|| Some(known?.instrument.clone())) else {
                continue;
            };
            ids.extend(known.and_then(|order| order.other_id).filter(|_| ids.len() == 1));
            for id in &ids {
                let other_id = ids.iter().copied().find(|other| other != id);
                self.0.insert(*id, Order { instrument: instrument.clone(), other_id, since });
            }
        }
        if self.0.len() > MOST_ORDERS {
            let mut times: Vec<Time> = self.0.values().map(|order| order.since).collect();
            let (_, middle, _) = times.select_nth_unstable(MOST_ORDERS / 2);
            self.0.retain(|_, order| order.since > *middle);
        }
    }

    /// Moves a call's penalties to the counters of its orders' instruments, and lowers them by the orders' ages.
    pub fn reprice(&self, quote: &mut Quote, now: Time) {
        let Some(effect) = &quote.order_effect else { return };
        let Some(penalty) = &effect.penalty else { return };
        let Some(at) = quote.charges.iter().position(|charge| charge.pool.name == penalty.pool) else {
            return;
        };
        let ids = if penalty.is_batch { &effect.ids[..] } else { &effect.ids[..1] };
        let worst = quote.charges.remove(at);
        let each = worst.cost.scale_up(1, ids.len() as u64);
        let mut charges: Vec<Charge> = Vec::new();
        for order in ids.iter().map(|id| self.0.get(&hashed(id, quote))) {
            let blank = match order.map(|order| std::slice::from_ref(&order.instrument)) {
                Some(instrument) => Charge::new(&worst.pool, &quote.caller, "", instrument, worst.traffic),
                None => Charge { cost: Units::ZERO, ..worst.clone() },
            };
            let at = charges.iter().position(|charge| charge.key == blank.key).unwrap_or_else(|| {
                charges.push(Charge { overshoots: penalty.overshoots, ..blank });
                charges.len() - 1
            });
            let guessed =
                if order.is_some() { Units::ZERO } else { Units::whole(penalty.amounts[0]).min(each) };
            charges[at].cost += each - guessed;
            charges[at].guessed_cost += guessed;
            for (from, less) in order.into_iter().flat_map(|order| discounts(penalty, order.since)) {
                if from <= now { charges[at].cost -= less } else { charges[at].discounts.push((from, less)) }
            }
        }
        quote.charges.extend(charges);
        quote.choose_lane();
    }
}

/// Each time at which the penalty falls, and by how much.
fn discounts(penalty: &AgePenalty, since: Time) -> impl Iterator<Item = (Time, Units)> {
    let steps = penalty.amounts.windows(2).map(|pair| Units::whole(pair[0] - pair[1]));
    penalty.ages.iter().map(move |age| since + *age).zip(steps)
}

fn hashed(id: &str, quote: &Quote) -> u64 {
    xxh3_64_with_seed(id.as_bytes(), xxh3_64(quote.caller.account.as_bytes()))
}
