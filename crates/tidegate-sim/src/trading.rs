//! Reports orders and positions in one format for every venue, for tests and for the `/_sim/` routes.

use serde::Serialize;

use crate::account::{Account, Order};
use crate::market::Segment;

/// The orders and positions of every account.
#[derive(Clone, Debug, Default)]
pub struct Trading {
    /// All open orders and each account's latest 10,000 finished ones, in order of arrival.
    pub orders: Vec<OrderRecord>,
    /// The positions that are not flat.
    pub positions: Vec<PositionRecord>,
}

/// An order that a venue accepted. Times are milliseconds since the Unix epoch on the venue's clock.
#[derive(Clone, Debug, Serialize)]
pub struct OrderRecord {
    /// The API key, or the account that it belongs to.
    pub account: String,
    /// The digits of the venue's id.
    pub id: u64,
    /// The client's id for the order, or an empty string if it has none.
    pub client_id: String,
    /// The market: `spot`, `linear` or `inverse`.
    pub market: &'static str,
    /// The coin, such as `BTC`.
    pub coin: &'static str,
    /// The side: `buy` or `sell`.
    pub side: &'static str,
    /// The venue's name for the order type.
    pub kind: &'static str,
    /// The quantity in coins, or in contracts on an inverse market.
    pub quantity: f64,
    /// The limit price.
    pub limit: Option<f64>,
    /// The price that triggers a stop or take-profit.
    pub trigger: Option<f64>,
    /// Whether the order can only reduce a position.
    pub reduce_only: bool,
    /// The status: `open`, `filled` or `cancelled`.
    pub status: &'static str,
    /// The price at which the order filled.
    pub fill_price: Option<f64>,
    /// When the venue accepted the order.
    pub arrived_ms: u64,
    /// When the order last changed. For a finished order, this is when it filled or was cancelled.
    pub updated_ms: u64,
}

/// A futures position, or on spot the coins bought since the start.
#[derive(Clone, Debug, Serialize)]
pub struct PositionRecord {
    /// The API key, or the account that it belongs to.
    pub account: String,
    /// The market: `spot`, `linear` or `inverse`.
    pub market: &'static str,
    /// The coin, such as `BTC`.
    pub coin: &'static str,
    /// The size of the position, which is negative if it is short.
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

    /// Returns the filled orders, sorted by the time of the fill. An order always fills whole.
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
