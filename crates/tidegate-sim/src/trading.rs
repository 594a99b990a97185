//! The judge's view of orders and positions, in the same words for every venue.

use serde::Serialize;

use crate::account::{Account, Order};
use crate::market::Segment;

/// The orders and positions of every account.
#[derive(Clone, Debug, Default)]
pub struct Trading {
    /// In the order of their arrival: all open orders, and each account's latest 10,000 finished ones.
    pub orders: Vec<OrderRecord>,
    /// Only those that are not flat.
    pub positions: Vec<PositionRecord>,
}

/// An order that a venue accepted. Times are milliseconds since the Unix epoch on the venue's clock.
#[derive(Clone, Debug, Serialize)]
pub struct OrderRecord {
    /// The API key, or the account that it belongs to.
    pub account: String,
    /// The digits of the venue's id.
    pub id: u64,
    /// Empty if the order has none.
    pub client_id: String,
    /// `spot`, `linear` or `inverse`.
    pub market: &'static str,
    /// Such as `BTC`.
    pub coin: &'static str,
    /// `buy` or `sell`.
    pub side: &'static str,
    /// The venue's name for the order type.
    pub kind: &'static str,
    /// In coins, or in contracts on an inverse market.
    pub quantity: f64,
    /// The limit price.
    pub limit: Option<f64>,
    /// The price that triggers a stop or take-profit.
    pub trigger: Option<f64>,
    /// Whether it can only reduce a position.
    pub reduce_only: bool,
    /// `open`, `filled` or `cancelled`.
    pub status: &'static str,
    /// The price at which it filled.
    pub fill_price: Option<f64>,
    /// When the venue accepted it.
    pub arrived_ms: u64,
    /// When it last changed, which for a finished order is when it filled or was cancelled.
    pub updated_ms: u64,
}

/// A futures position, or on spot the coins bought since the start.
#[derive(Clone, Debug, Serialize)]
pub struct PositionRecord {
    /// The API key, or the account that it belongs to.
    pub account: String,
    /// `spot`, `linear` or `inverse`.
    pub market: &'static str,
    /// Such as `BTC`.
    pub coin: &'static str,
    /// Negative if short.
    pub quantity: f64,
}

impl Trading {
    pub(crate) fn of<'a>(accounts: impl Iterator<Item = (&'a str, &'a Account)>) -> Self {
        let mut trading = Self::default();
        for (name, account) in accounts {
            trading.orders.extend(account.all_orders().map(|order| record(name, order)));
            trading.positions.extend(account.exposures().map(|(instrument, quantity)| PositionRecord {
                account: name.to_owned(),
                market: market_name(instrument.segment),
                coin: instrument.coin.name,
                quantity,
            }));
        }
        trading.orders.sort_by_key(|order| (order.arrived_ms, order.id));
        trading.positions.sort_by(|a, b| a.account.cmp(&b.account));
        trading
    }

    /// The filled orders, in the order of their fills. An order always fills whole.
    pub fn fills(&self) -> Vec<&OrderRecord> {
        let mut fills: Vec<_> = self.orders.iter().filter(|order| order.fill_price.is_some()).collect();
        fills.sort_by_key(|order| order.updated_ms);
        fills
    }
}

fn market_name(segment: Segment) -> &'static str {
    match segment {
        Segment::Spot => "spot",
        Segment::Linear => "linear",
        Segment::Inverse => "inverse",
    }
}

fn record(account: &str, order: &Order) -> OrderRecord {
    let spec = &order.spec;
    OrderRecord {
        account: account.to_owned(),
        id: order.id,
        client_id: spec.client_id.clone(),
        market: market_name(spec.instrument.segment),
        coin: spec.instrument.coin.name,
        side: spec.side_name(),
        kind: spec.kind,
        quantity: spec.quantity,
        limit: spec.limit,
        trigger: spec.trigger_price(),
        reduce_only: spec.reduce_only,
        status: order.status.label(["open", "filled", "cancelled"]),
        fill_price: order.fill_price(),
        arrived_ms: order.placed_ms,
        updated_ms: order.updated_ms,
    }
}
