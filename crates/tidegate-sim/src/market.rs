//! Made-up instruments, whose prices depend on nothing but the time.

/// A coin, the price in dollars around which it moves, and the decimals of its prices and quantities.
#[derive(Debug, PartialEq)]
pub(crate) struct Coin {
    pub(crate) name: &'static str,
    pub(crate) usual_price: f64,
    pub(crate) price_decimals: usize,
    pub(crate) quantity_decimals: usize,
}

const fn coin(name: &'static str, usual_price: f64, price_decimals: usize, quantity_decimals: usize) -> Coin {
    Coin { name, usual_price, price_decimals, quantity_decimals }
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

/// The period in seconds and the height of each wave in a price. The slow one gives strategies a trend.
const WAVES: [(u64, f64); 3] = [(197, 0.001), (3_371, 0.005), (104_729, 0.02)];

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

    /// The last price, which is also the best bid. The best ask is one tick higher.
    pub(crate) fn price(&self, at_ms: u64) -> f64 {
        // The offset keeps the coins out of step with one another.
        let second = at_ms / 1000 + self.name.bytes().fold(0, |sum, letter| sum * 31 + u64::from(letter));
        let wave = |&(period, height): &(u64, f64)| {
            let phase = (second % period) as f64 / period as f64;
            height * (4.0 * (phase - 0.5).abs() - 1.0)
        };
        let price = self.usual_price * (1.0 + WAVES.iter().map(wave).sum::<f64>());
        (price / self.tick()).round() * self.tick()
    }

    /// The quantity at each level of the book, which is also what trades in a second.
    pub(crate) fn lot(&self) -> f64 {
        10_000.0 / self.usual_price
    }

    pub(crate) fn candle(&self, from_ms: u64, to_ms: u64) -> Candle {
        let (open, close) = (self.price(from_ms), self.price(to_ms));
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    /// Against USDT, for delivery.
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

    /// What `quantity` is worth at `price`, in the settlement asset.
    pub(crate) fn value(self, quantity: f64, price: f64) -> f64 {
        if self.segment == Segment::Inverse { quantity * CONTRACT_DOLLARS / price } else { quantity * price }
    }

    /// The gain on a position (negative if short) when the price moves from `entry` to `exit`.
    pub(crate) fn profit(self, quantity: f64, entry: f64, exit: f64) -> f64 {
        let change = self.value(quantity, exit) - self.value(quantity, entry);
        if self.segment == Segment::Inverse { -change } else { change }
    }
}
