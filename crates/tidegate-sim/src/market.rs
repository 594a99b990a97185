//! Defines the made-up instruments. A price is a function of the time alone, unless a user has pinned it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;

/// A coin, the price in dollars around which it moves, and the decimals of its prices and quantities.
#[derive(Debug, PartialEq)]
pub(crate) struct Coin {
    pub(crate) name: &'static str,
    pub(crate) base_price: f64,
    pub(crate) price_decimals: usize,
    pub(crate) quantity_decimals: usize,
}

const fn coin(name: &'static str, base_price: f64, price_decimals: usize, quantity_decimals: usize) -> Coin {
    Coin { name, base_price, price_decimals, quantity_decimals }
}

#[rustfmt::skip]
pub(crate) static COINS: [Coin; 30] = [
    coin("BTC", 60_000.0, 2, 5), coin("ETH", 3_000.0, 2, 4), coin("BNB", 600.0, 2, 3),
    coin("SOL", 150.0, 2, 3),    coin("XRP", 0.6, 4, 1),     coin("ADA", 0.45, 4, 1),
    coin("DOGE", 0.15, 5, 0),    coin("LTC", 80.0, 2, 3),    coin("LINK", 15.0, 3, 2),
    coin("DOT", 7.0, 3, 2),      coin("AVAX", 35.0, 3, 2),   coin("TRX", 0.12, 5, 0),
    coin("BCH", 450.0, 2, 3),    coin("ATOM", 8.5, 3, 2),    coin("UNI", 9.0, 3, 2),
    coin("XLM", 0.11, 5, 0),     coin("ETC", 27.0, 3, 2),    coin("NEAR", 6.0, 3, 1),
    coin("FIL", 5.5, 3, 1),      coin("APT", 9.5, 3, 2),     coin("ARB", 1.1, 4, 1),
    coin("OP", 2.4, 4, 1),       coin("AAVE", 95.0, 2, 3),   coin("INJ", 25.0, 3, 2),
    coin("SUI", 1.2, 4, 1),      coin("ALGO", 0.18, 5, 0),   coin("HBAR", 0.1, 5, 0),
    coin("ICP", 12.0, 3, 2),     coin("SAND", 0.42, 4, 0),   coin("XTZ", 0.9, 4, 1),
];

/// The period in seconds and the amplitude of each wave that moves a price. The slowest gives strategies a trend.
const WAVES: [(u64, f64); 3] = [(197, 0.001), (3_371, 0.005), (104_729, 0.02)];

/// How many price changes are remembered for each coin.
const MAX_CHANGES: usize = 10_000;
const MAX_PRICE: f64 = 1e9;

/// The time from which a coin is pinned at a price, or with `None` moves by itself again.
type Change = (u64, Option<f64>);

/// The prices that a user has pinned. Their history is kept so that a closed candle never changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Market(Arc<BTreeMap<&'static str, VecDeque<Change>>>);

impl Market {
    /// Pins or releases a coin's price. Returns false if there is no such coin, or the price is out of range.
    pub(crate) fn set(&mut self, now_ms: u64, coin: &str, price: Option<f64>) -> bool {
        let is_valid =
            |coin: &&Coin| price.is_none_or(|price| (coin.on_tick(coin.tick())..=MAX_PRICE).contains(&price));
        let Some(coin) = COINS.iter().find(|each| each.name == coin).filter(is_valid) else { return false };
        let changes = Arc::make_mut(&mut self.0).entry(coin.name).or_default();
        if changes.len() >= MAX_CHANGES {
            changes.pop_front();
        }
        changes.push_back((now_ms, price));
        true
    }

    fn pinned_price(&self, coin: &Coin, at_ms: u64) -> Option<f64> {
        let changes = self.0.get(coin.name)?;
        let latest = changes.partition_point(|(from_ms, _)| *from_ms <= at_ms).checked_sub(1)?;
        changes[latest].1.map(|price| coin.on_tick(price))
    }
}

/// Open, high, low, close and volume over a span of time.
#[derive(Debug)]
pub(crate) struct Candle {
    pub(crate) open: f64,
    pub(crate) high: f64,
    pub(crate) low: f64,
    pub(crate) close: f64,
    pub(crate) volume: f64,
}

impl Coin {
    pub(crate) fn tick(&self) -> f64 {
        0.1_f64.powi(self.price_decimals as i32)
    }

    pub(crate) fn quantity_step(&self) -> f64 {
        0.1_f64.powi(self.quantity_decimals as i32)
    }

    /// Rounds a price to the tick. Dividing last makes the result equal to the same price parsed from an order.
    fn on_tick(&self, price: f64) -> f64 {
        let ticks_per_dollar = f64::from(10_u32.pow(self.price_decimals as u32));
        (price * ticks_per_dollar).round() / ticks_per_dollar
    }

    /// Returns the lowest and highest price that the coin can reach until a user next pins or releases it.
    pub(crate) fn range(&self, market: &Market, now_ms: u64) -> [f64; 2] {
        let swing: f64 = WAVES.iter().map(|(_, height)| height).sum();
        let waves = [1.0 - swing, 1.0 + swing].map(|factor| self.on_tick(self.base_price * factor));
        market.pinned_price(self, now_ms).map_or(waves, |price| [price; 2])
    }

    /// Returns the last price, which is also the best bid. The best ask is one tick higher.
    pub(crate) fn price(&self, market: &Market, at_ms: u64) -> f64 {
        if let Some(price) = market.pinned_price(self, at_ms) {
            return price;
        }
        // An offset from the coin's name keeps the coins from all moving together.
        let second = at_ms / 1000 + self.name.bytes().fold(0, |sum, letter| sum * 31 + u64::from(letter));
        let wave = |&(period, height): &(u64, f64)| {
            let phase = (second % period) as f64 / period as f64;
            height * (4.0 * (phase - 0.5).abs() - 1.0)
        };
        self.on_tick(self.base_price * (1.0 + WAVES.iter().map(wave).sum::<f64>()))
    }

    /// Returns the quantity at each level of the order book, which is also the quantity traded each second.
    pub(crate) fn lot(&self) -> f64 {
        10_000.0 / self.base_price
    }

    pub(crate) fn candle(&self, market: &Market, from_ms: u64, to_ms: u64) -> Candle {
        let (open, close) = (self.price(market, from_ms), self.price(market, to_ms));
        Candle {
            open,
            high: open.max(close) + self.tick(),
            low: open.min(close) - self.tick(),
            close,
            volume: self.lot() * (to_ms.saturating_sub(from_ms) / 1000 + 1) as f64,
        }
    }
}

/// How a coin is traded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Segment {
    /// A spot market against USDT.
    #[default]
    Spot,
    /// A perpetual sized in coins and settled in USDT.
    Linear,
    /// A perpetual sized in contracts of [`CONTRACT_DOLLARS`] and settled in the coin.
    Inverse,
}

pub(crate) const CONTRACT_DOLLARS: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Instrument {
    pub(crate) segment: Segment,
    pub(crate) coin: &'static Coin,
}

impl Instrument {
    pub(crate) fn all(segment: Segment) -> impl Iterator<Item = Self> {
        COINS.iter().map(move |coin| Self { segment, coin })
    }

    pub(crate) fn settlement_asset(self) -> &'static str {
        if self.segment == Segment::Inverse { self.coin.name } else { "USDT" }
    }

    /// Returns what `quantity` is worth at `price`, in the settlement asset.
    pub(crate) fn value(self, quantity: f64, price: f64) -> f64 {
        if self.segment == Segment::Inverse { quantity * CONTRACT_DOLLARS / price } else { quantity * price }
    }

    /// Returns the profit on a position when the price moves from `entry` to `exit`. A short has a negative `quantity`.
    pub(crate) fn profit(self, quantity: f64, entry: f64, exit: f64) -> f64 {
        let change = self.value(quantity, exit) - self.value(quantity, entry);
        if self.segment == Segment::Inverse { -change } else { change }
    }
}
