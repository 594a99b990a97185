//! Keeps one trader's balances, positions and orders. Every venue uses the same accounts.

mod events;
mod matching;
mod order;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

pub(crate) use self::events::Change;
use self::events::EventLog;
pub use self::events::{EventCursor, OrderEvent};
pub(crate) use self::order::{Order, OrderSpec, Side, Status, StopKind, Trigger, WHOLE_POSITION};
use crate::error::CallError;
use crate::json::rounded;
use crate::market::{COINS, Coin, Instrument, Market, Segment};

const STARTING_USDT: f64 = 1_000_000.0;
const STARTING_DOLLARS_PER_COIN: f64 = 100_000.0;
const DEFAULT_LEVERAGE: u32 = 20;
const MAX_OPEN_ORDERS: usize = 100_000;
/// How many finished orders an account remembers.
const MAX_FINISHED_ORDERS: usize = 10_000;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Balance {
    pub(crate) total: f64,
    /// The part of `total` that is reserved for open orders and as margin.
    pub(crate) locked: f64,
}

impl Balance {
    pub(crate) fn free(self) -> f64 {
        self.total - self.locked
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    /// The size of the position, which is negative if it is short.
    pub(crate) quantity: f64,
    pub(crate) entry_price: f64,
    pub(crate) margin: f64,
    pub(crate) leverage: u32,
    pub(crate) isolated: bool,
}

impl Default for Position {
    fn default() -> Self {
        Self { quantity: 0.0, entry_price: 0.0, margin: 0.0, leverage: DEFAULT_LEVERAGE, isolated: false }
    }
}

/// A trader's balances, positions and orders in one [`Segment`].
#[derive(Debug, Default)]
pub(crate) struct Account {
    segment: Segment,
    /// Orders placed at or after this time are hidden from the current call. A `lag_ms` fault sets it.
    pub(crate) hidden_from_ms: Option<u64>,
    pub(crate) balances: BTreeMap<&'static str, Balance>,
    pub(crate) events: EventLog,
    positions: HashMap<&'static str, Position>,
    orders: BTreeMap<u64, Order>,
    /// The id of the latest order that had each client id.
    by_client_id: HashMap<String, u64>,
    open: BTreeSet<u64>,
    finished: VecDeque<u64>,
    /// How many orders were placed under a client id that an earlier order had.
    pub(crate) duplicate_orders: u64,
    last_id: u64,
    /// The last second whose trades have been matched against the open orders.
    matched_second: u64,
}

impl Account {
    /// Creates an account with the starting balances, whose first order has the id after `last_id`.
    pub(crate) fn new(segment: Segment, last_id: u64) -> Self {
        let usdt = (segment != Segment::Inverse).then_some(("USDT", STARTING_USDT));
        let coins = COINS.iter().filter(|_| segment != Segment::Linear);
        let coins = coins.map(|coin| (coin.name, starting_coins(coin)));
        let balances = coins.chain(usdt).map(|(asset, total)| (asset, Balance { total, locked: 0.0 }));
        Self { segment, balances: balances.collect(), last_id, ..Self::default() }
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    pub(crate) fn order(&self, id: u64) -> Option<&Order> {
        self.orders.get(&id).filter(|order| self.is_visible(order))
    }

    fn is_visible(&self, order: &Order) -> bool {
        self.hidden_from_ms.is_none_or(|from_ms| order.placed_ms < from_ms)
    }

    pub(crate) fn order_by_client_id(&self, client_id: &str) -> Option<&Order> {
        self.order(*self.by_client_id.get(client_id)?)
    }

    /// Returns the orders that the current call can see, oldest first.
    pub(crate) fn orders(&self) -> impl DoubleEndedIterator<Item = &Order> {
        self.all_orders().filter(|order| self.is_visible(order))
    }

    /// Returns every order, including those that are hidden from the current call.
    pub(crate) fn all_orders(&self) -> impl DoubleEndedIterator<Item = &Order> {
        self.orders.values()
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open.len()
    }

    /// Returns the size of each position that is not flat. On spot, a position is the coins bought since the start.
    pub(crate) fn exposures(&self) -> impl Iterator<Item = (Instrument, f64)> {
        let exposure = |instrument @ Instrument { segment, coin }| match segment {
            Segment::Spot => rounded(self.balances[coin.name].total - starting_coins(coin)),
            Segment::Linear | Segment::Inverse => self.position(instrument).quantity,
        };
        let every = Instrument::all(self.segment).map(move |instrument| (instrument, exposure(instrument)));
        every.filter(|(_, quantity)| *quantity != 0.0)
    }

    /// Returns the open orders that the current call can see, newest first.
    pub(crate) fn open_orders(&self) -> impl Iterator<Item = &Order> {
        self.open.iter().rev().filter_map(|id| self.order(*id))
    }

    pub(crate) fn position(&self, instrument: Instrument) -> Position {
        self.positions.get(instrument.coin.name).copied().unwrap_or_default()
    }

    /// Returns the futures positions that are not flat.
    pub(crate) fn open_positions(&self) -> impl Iterator<Item = (Instrument, Position)> {
        let all = Instrument::all(self.segment).map(|instrument| (instrument, self.position(instrument)));
        all.filter(|(_, position)| position.quantity != 0.0)
    }

    pub(crate) fn position_mut(&mut self, instrument: Instrument) -> &mut Position {
        self.positions.entry(instrument.coin.name).or_default()
    }

    /// Places an order, and fills it if it is marketable. A client id must be unique only among open orders, so sending
    /// a filled order again trades again.
    pub(crate) fn place(
        &mut self,
        market: &Market,
        now_ms: u64,
        mut spec: OrderSpec,
    ) -> Result<Order, CallError> {
        let is_open = |order: &Order| order.status == Status::Open;
        if !spec.may_repeat_id && self.order_by_client_id(&spec.client_id).is_some_and(is_open) {
            return Err(CallError::DuplicateId);
        }
        if self.open.len() >= MAX_OPEN_ORDERS {
            return Err(CallError::TooManyOpenOrders);
        }
        if spec.reduce_only && spec.trigger.is_none() {
            spec.quantity = self.tradable(&spec);
            if spec.quantity <= 0.0 {
                return Err(CallError::NothingToReduce);
            }
        }
        let last = spec.instrument.coin.price(market, now_ms);
        let price = spec.limit.or(spec.trigger_price()).unwrap_or(last);
        let reserved @ (asset, amount) = self.funds_needed(&spec, price);
        if !self.can_afford(asset, amount) {
            return Err(CallError::InsufficientFunds);
        }

        let id = self.next_id();
        self.last_id = id;
        if !spec.client_id.is_empty() {
            let earlier = self.by_client_id.insert(spec.client_id.clone(), id);
            self.duplicate_orders += u64::from(earlier.is_some());
        }
        let (status, placed_ms, updated_ms) = (Status::Open, now_ms, now_ms);
        self.orders
            .insert(id, Order { id, spec, status, triggered: false, price, placed_ms, updated_ms, reserved });
        self.open.insert(id);
        self.adjust(asset, 0.0, amount);
        self.events.record(Change::Accepted, &self.orders[&id]);
        self.fill_if_marketable(now_ms, id, last);
        Ok(self.orders[&id].clone())
    }

    /// Cancels an order, and returns it if it was open.
    pub(crate) fn cancel(&mut self, now_ms: u64, id: u64) -> Option<Order> {
        self.close(now_ms, id).inspect(|order| self.events.record(Change::Cancelled, order))
    }

    /// Ends an open order as cancelled and frees its funds, without recording an event.
    fn close(&mut self, now_ms: u64, id: u64) -> Option<Order> {
        let order = self.orders.get_mut(&id).filter(|order| order.status == Status::Open)?;
        order.status = Status::Cancelled;
        order.updated_ms = now_ms;
        let order = order.clone();
        self.adjust(order.reserved.0, 0.0, -order.reserved.1);
        self.retire(id);
        Some(order)
    }

    /// Changes an open order in place.
    pub(crate) fn amend(
        &mut self,
        market: &Market,
        now_ms: u64,
        id: u64,
        quantity: Option<f64>,
        limit: Option<f64>,
        trigger_price: Option<f64>,
    ) -> Result<Order, CallError> {
        let open = self.order(id).filter(|order| order.status == Status::Open);
        let mut order = open.ok_or(CallError::UnknownOrder)?.clone();
        order.spec.quantity = quantity.unwrap_or(order.spec.quantity);
        order.spec.limit = limit.or(order.spec.limit);
        if let (Some(trigger), Some(price)) = (order.pending_trigger(), trigger_price) {
            order.spec.trigger = Some(Trigger { price, ..trigger });
        }
        order.price = order.spec.limit.or(order.spec.trigger_price()).unwrap_or(order.price);
        let reserved @ (asset, amount) = self.funds_needed(&order.spec, order.price);
        let more = amount - order.reserved.1;
        if !self.can_afford(asset, more) {
            return Err(CallError::InsufficientFunds);
        }
        self.adjust(asset, 0.0, more);
        let last = order.spec.instrument.coin.price(market, now_ms);
        self.orders.insert(id, Order { updated_ms: now_ms, reserved, ..order });
        self.events.record(Change::Amended, &self.orders[&id]);
        self.fill_if_marketable(now_ms, id, last);
        Ok(self.orders[&id].clone())
    }

    /// Returns how much of the position an order on this side would close.
    fn reducible(&self, spec: &OrderSpec) -> f64 {
        let held = self.position(spec.instrument).quantity;
        if spec.side == Side::Buy { -held } else { held }.max(0.0)
    }

    fn funds_needed(&self, spec: &OrderSpec, price: f64) -> (&'static str, f64) {
        let OrderSpec { instrument, quantity, .. } = *spec;
        let asset = instrument.settlement_asset();
        match (instrument.segment, spec.side) {
            (Segment::Spot, Side::Buy) => (asset, instrument.value(quantity, price)),
            (Segment::Spot, Side::Sell) => (instrument.coin.name, quantity),
            _ if spec.reduce_only => (asset, 0.0),
            _ => {
                let opening = (quantity - self.reducible(spec)).max(0.0);
                (asset, instrument.value(opening, price) / f64::from(self.position(instrument).leverage))
            }
        }
    }

    fn can_afford(&self, asset: &str, amount: f64) -> bool {
        amount <= 0.0 || amount <= self.balances.get(asset).map_or(0.0, |balance| balance.free())
    }

    fn adjust(&mut self, asset: &'static str, total: f64, locked: f64) {
        let balance = self.balances.entry(asset).or_default();
        balance.total = rounded(balance.total + total);
        balance.locked = rounded(balance.locked + locked).max(0.0);
    }

    fn retire(&mut self, id: u64) {
        self.open.remove(&id);
        self.finished.push_back(id);
        if self.finished.len() > MAX_FINISHED_ORDERS
            && let Some(oldest) = self.finished.pop_front().and_then(|id| self.orders.remove(&id))
            && self.by_client_id.get(&oldest.spec.client_id) == Some(&oldest.id)
        {
            self.by_client_id.remove(&oldest.spec.client_id);
        }
    }
}

fn starting_coins(coin: &Coin) -> f64 {
    (STARTING_DOLLARS_PER_COIN / coin.base_price).ceil()
}
