//! Generates candles, order books and trades, which each venue then formats with its own field names.

use serde_json::{Value, json};

use super::call::Call;
use crate::error::CallError;
use crate::json::decimal;
use crate::market::{COINS, Candle, Coin, Instrument, Segment};
use crate::time::{DAY_MS, MINUTE_MS};

/// Finds the instrument that a venue calls `name`.
pub(crate) fn instrument_named(
    name: &str,
    segments: &[Segment],
    name_of: fn(Instrument) -> String,
) -> Result<Instrument, CallError> {
    let mut listed = segments.iter().flat_map(|segment| Instrument::all(*segment));
    listed.find(|instrument| name_of(*instrument) == name).ok_or(CallError::UnknownInstrument)
}

pub(crate) fn assets() -> impl Iterator<Item = &'static str> {
    COINS.iter().map(|coin| coin.name).chain(["USDT"])
}

/// Parses any venue's name for a candle's length, such as `15`, `15m`, `15min`, `4H`, `D` or `1Dutc`.
pub(crate) fn interval_ms(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let count = if unit == text { 1 } else { text.strip_suffix(unit)?.parse::<u16>().ok()? };
    let unit_ms = match unit.trim_end_matches("utc") {
        "" | "m" | "min" => MINUTE_MS,
        "h" | "H" => 60 * MINUTE_MS,
        "d" | "D" | "day" => DAY_MS,
        "w" | "W" | "week" => 7 * DAY_MS,
        "M" => 30 * DAY_MS,
        _ => return None,
    };
    (count > 0).then(|| u64::from(count) * unit_ms)
}

/// The candles that a call asks for: the latest `max` of those that open from `from_ms` to `to_ms`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CandleQuery {
    pub(crate) interval_ms: u64,
    pub(crate) from_ms: Option<u64>,
    pub(crate) to_ms: Option<u64>,
    pub(crate) max: u64,
}

impl CandleQuery {
    /// Makes a query that has a start and no end return the first candles from that start, instead of the latest.
    pub(crate) fn forwards_if_open_ended(self) -> Self {
        let end_ms = self.from_ms.map(|from_ms| from_ms.saturating_add(self.max * self.interval_ms - 1));
        Self { to_ms: self.to_ms.or(end_ms), ..self }
    }
}

/// Formats a candle as time, open, high, low, close, volume and turnover.
pub(crate) fn candle_row((open_ms, candle): (u64, Candle)) -> Vec<String> {
    let Candle { open, high, low, close, volume } = candle;
    let figures = [open, high, low, close, volume, volume * close].map(decimal);
    [open_ms.to_string()].into_iter().chain(figures).collect()
}

impl<T> Call<'_, T> {
    pub(crate) fn last_price(&self, coin: &Coin) -> f64 {
        coin.price(self.market, self.now_ms)
    }

    pub(crate) fn ask(&self, coin: &Coin) -> f64 {
        self.last_price(coin) + coin.tick()
    }

    pub(crate) fn last_day(&self, coin: &Coin) -> Candle {
        coin.candle(self.market, self.now_ms.saturating_sub(DAY_MS), self.now_ms)
    }

    /// Returns the candles with their opening times, oldest first.
    pub(crate) fn candles(
        &self,
        coin: &Coin,
        query: CandleQuery,
    ) -> impl DoubleEndedIterator<Item = (u64, Candle)> {
        let (step_ms, now_ms) = (query.interval_ms, self.now_ms);
        let last = query.to_ms.unwrap_or(now_ms).min(now_ms) / step_ms;
        let first = query.from_ms.unwrap_or(0).div_ceil(step_ms).max((last + 1).saturating_sub(query.max));
        (first..=last).map(move |index| {
            let open_ms = index * step_ms;
            (open_ms, coin.candle(self.market, open_ms, (open_ms + step_ms - 1).min(now_ms)))
        })
    }

    /// Returns the bids and the asks, best first. `level` formats each price and quantity.
    pub(crate) fn book<L>(&self, coin: &Coin, depth: u64, level: impl Fn(f64, f64) -> L) -> [Vec<L>; 2] {
        let (tick, lot) = (coin.tick(), coin.lot());
        [(self.last_price(coin), -tick), (self.ask(coin), tick)].map(|(best, step)| {
            let prices = (0..depth).map(|rank| best + step * rank as f64);
            prices.take_while(|price| *price > tick / 2.0).map(|price| level(price, lot)).collect()
        })
    }

    /// Returns the time and price of the latest trades, newest first. The market trades once a second.
    pub(crate) fn trades(&self, coin: &Coin, count: u64) -> impl Iterator<Item = (u64, f64)> {
        let seconds = (0..=self.now_ms / 1000).rev().take(count as usize);
        seconds.map(|second| (second * 1000, coin.price(self.market, second * 1000)))
    }
}

pub(crate) fn text_level(price: f64, quantity: f64) -> Value {
    json!([decimal(price), decimal(quantity)])
}
