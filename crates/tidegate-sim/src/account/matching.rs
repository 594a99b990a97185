//! Triggers and fills an account's orders as the price moves. An order fills whole, with no fee, and moves
//! no price.

use super::{Account, Change, Order, OrderSpec, Position, Side, Status, WHOLE_POSITION};
use crate::json::rounded;
use crate::market::{Market, Segment};

/// The longest gap between an account's calls for which prices are replayed. Earlier prices are skipped.
const MAX_REPLAY_SECONDS: u64 = 86_400;

impl Account {
    /// Replays the market's trades, one a second, since the account was last brought up to date.
    pub(crate) fn catch_up(&mut self, market: &Market, now_ms: u64) {
        let last = now_ms / 1000;
        let first = (self.matched_second + 1).max(last.saturating_sub(MAX_REPLAY_SECONDS));
        self.matched_second = last;
        if first > last {
            return;
        }
        let is_in_range = |id: &u64| {
            let order = &self.orders[id];
            order.spec.instrument.coin.range(market, now_ms).iter().any(|price| order.is_reached(*price))
        };
        let mut waiting: Vec<u64> = self.open.iter().copied().filter(is_in_range).collect();
        for second in first..=last {
            if waiting.is_empty() {
                break;
            }
            waiting.retain(|id| self.match_order(market, second * 1000, *id));
        }
    }

    /// Matches every open order against the price at `now_ms`.
    pub(crate) fn match_all(&mut self, market: &Market, now_ms: u64) {
        for id in self.open.clone() {
            self.match_order(market, now_ms, id);
        }
    }

    /// Matches one order against the price at `at_ms`, and returns whether the order is still open.
    fn match_order(&mut self, market: &Market, at_ms: u64, id: u64) -> bool {
        let Some(order) = self.orders.get(&id) else { return false };
        let last = order.spec.instrument.coin.price(market, at_ms);
        if order.pending_trigger().is_some() {
            self.fill_if_marketable(at_ms, id, last);
        } else if order.is_reached(last) {
            self.execute(at_ms, id, order.price);
        }
        self.open.contains(&id)
    }

    /// Fills an order that is new, amended or just triggered at the last price, if it is marketable.
    pub(super) fn fill_if_marketable(&mut self, at_ms: u64, id: u64, last: f64) {
        let Some(order) = self.orders.get_mut(&id) else { return };
        if order.pending_trigger().is_some_and(|trigger| trigger.is_reached(last)) {
            order.triggered = true;
            order.updated_ms = at_ms;
            self.events.record(Change::Triggered, order);
        }
        if order.pending_trigger().is_none() && order.spec.is_marketable(last) {
            self.execute(at_ms, id, last);
        }
    }

    /// Fills an open order, or cancels it if there is no longer a position to reduce or the money to pay.
    fn execute(&mut self, at_ms: u64, id: u64, price: f64) {
        let Some(order) = self.close(at_ms, id) else { return };
        let spec = OrderSpec { quantity: self.tradable(&order.spec), ..order.spec };
        let (asset, amount) = self.funds_needed(&spec, price);
        if spec.quantity > 0.0 && self.can_afford(asset, amount) {
            self.settle(&spec, price);
            self.orders.insert(id, Order { spec, status: Status::Filled, price, ..order });
        }
        let order = &self.orders[&id];
        self.events
            .record(if order.status == Status::Filled { Change::Filled } else { Change::Cancelled }, order);
    }

    /// Returns the quantity that the order may trade at present. A reduce-only order is capped at the position.
    pub(super) fn tradable(&self, spec: &OrderSpec) -> f64 {
        match spec.reduce_only {
            true if spec.quantity == WHOLE_POSITION => self.reducible(spec),
            true => spec.quantity.min(self.reducible(spec)),
            false => spec.quantity,
        }
    }

    /// Applies a fill to the balances and the position.
    fn settle(&mut self, spec: &OrderSpec, price: f64) {
        let instrument = spec.instrument;
        let direction = if spec.side == Side::Buy { 1.0 } else { -1.0 };
        let bought = direction * spec.quantity;
        if instrument.segment == Segment::Spot {
            self.adjust(instrument.coin.name, bought, 0.0);
            self.adjust(instrument.settlement_asset(), -instrument.value(bought, price), 0.0);
            return;
        }
        let before = self.position(instrument);
        let closed = spec.quantity.min(self.reducible(spec));
        let (kept, opened) = (before.quantity.abs() - closed, spec.quantity - closed);
        let quantity = rounded(before.quantity + bought);
        let (entry_price, margin) = if quantity == 0.0 {
            (0.0, 0.0)
        } else {
            let entry_price = (kept * before.entry_price + opened * price) / (kept + opened);
            (entry_price, instrument.value(quantity.abs(), entry_price) / f64::from(before.leverage))
        };
        let profit = if closed > 0.0 {
            instrument.profit(-direction * closed, before.entry_price, price)
        } else {
            0.0
        };
        *self.position_mut(instrument) = Position { quantity, entry_price, margin, ..before };
        self.adjust(instrument.settlement_asset(), profit, margin - before.margin);
    }
}
