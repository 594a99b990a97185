//! Serves Binance's market data. Books and candles can have thousands of rows, so they are written straight to text.

use serde_json::{Value, json};

use super::call::{ApiResult, Call, decimal, list, merged, symbol};
use super::errors::ApiError;
use super::listings::LISTED_MS;
use crate::market::{Candle, Instrument, Segment};
use crate::time::{DAY_MS, HOUR_MS, MINUTE_MS};

const FUNDING_PERIOD_MS: u64 = 8 * HOUR_MS;
const FUNDING_RATE: &str = "0.00010000";

fn joined(rows: impl Iterator<Item = String>) -> String {
    format!("[{}]", rows.collect::<Vec<_>>().join(","))
}

/// Returns the multiples of `step_ms` that the call asks for: the first `limit` from `startTime`, or else the last
/// `limit` up to `endTime` or the present.
fn times(call: &Call, step_ms: u64, limit: u64) -> impl Iterator<Item = u64> + use<> {
    let last = call.params.parsed("endTime").unwrap_or(u64::MAX).min(call.now_ms) / step_ms;
    // A test's virtual time may begin before the listing date.
    let listed_ms = if call.now_ms < LISTED_MS { 0 } else { LISTED_MS };
    let first = match call.params.parsed::<u64>("startTime") {
        Some(start_ms) => start_ms.div_ceil(step_ms),
        None => (last + 1).saturating_sub(limit),
    };
    (first.max(listed_ms.div_ceil(step_ms))..=last).take(limit as usize).map(move |index| index * step_ms)
}

fn candle_length_ms(call: &Call) -> Result<u64, ApiError> {
    let interval = call.text("interval")?;
    let (unit, unit_ms) = match interval {
        "1s" if call.is_spot() => ('s', 1000),
        "1m" | "3m" | "5m" | "15m" | "30m" => ('m', MINUTE_MS),
        "1h" | "2h" | "4h" | "6h" | "8h" | "12h" => ('h', HOUR_MS),
        "1d" | "3d" => ('d', DAY_MS),
        "1w" => ('w', 7 * DAY_MS),
        "1M" => ('M', 30 * DAY_MS),
        _ => return Err(ApiError::new(-1120, "Invalid interval.")),
    };
    Ok(interval.trim_end_matches(unit).parse().unwrap_or(1) * unit_ms)
}

pub(super) fn candles(call: &Call) -> ApiResult {
    let coin = call.instrument()?.coin;
    let length_ms = candle_length_ms(call)?;
    let limit = call.limit(500, if call.is_spot() { 1000 } else { 1500 });
    let places = coin.price_decimals;
    Ok(joined(times(call, length_ms, limit).map(|open_ms| {
        let end_ms = open_ms + length_ms;
        let Candle { open, high, low, close, volume } =
            coin.candle(&call.market, open_ms, end_ms.min(call.now_ms));
        let (close_ms, turnover) = (end_ms - 1, (volume * close) as u64);
        format!(
            "[{open_ms},\"{open:.places$}\",\"{high:.places$}\",\"{low:.places$}\",\"{close:.places$}\",\
             \"{volume:.3}\",{close_ms},\"{turnover}\",1,\"0\",\"0\",\"0\"]"
        )
    })))
}

pub(super) fn depth(call: &Call) -> ApiResult {
    let coin = call.instrument()?.coin;
    let levels = if call.is_spot() { call.limit(100, 5000) } else { call.limit(500, 1000) };
    let (now_ms, places, lot) = (call.now_ms, coin.price_decimals, format!("{:.3}", coin.lot()));
    let side = |best: f64, step: f64| {
        let prices = (0..levels).map(|level| best + step * level as f64);
        let prices = prices.take_while(|price| *price > coin.tick() / 2.0);
        joined(prices.map(|price| format!("[\"{price:.places$}\",\"{lot}\"]")))
    };
    let bids = side(coin.price(&call.market, now_ms), -coin.tick());
    let asks = side(coin.price(&call.market, now_ms) + coin.tick(), coin.tick());
    let stamps = if call.is_spot() { String::new() } else { format!("\"E\":{now_ms},\"T\":{now_ms},") };
    Ok(format!("{{\"lastUpdateId\":{now_ms},{stamps}\"bids\":{bids},\"asks\":{asks}}}"))
}

/// Lists recent trades. The market trades once a second.
pub(super) fn trades(call: &Call) -> ApiResult {
    let coin = call.instrument()?.coin;
    list(times(call, 1000, call.limit(500, 1000)).map(|at_ms| {
        json!({
            "id": at_ms / 1000, "price": decimal(coin.price(&call.market, at_ms)), "qty": decimal(coin.lot()),
            "quoteQty": decimal(coin.lot() * coin.price(&call.market, at_ms)), "time": at_ms, "isBuyerMaker": true,
        })
    }))
}

pub(super) fn aggregate_trades(call: &Call) -> ApiResult {
    let coin = call.instrument()?.coin;
    list(times(call, 1000, call.limit(500, 1000)).map(|at_ms| {
        let (id, price, quantity) =
            (at_ms / 1000, decimal(coin.price(&call.market, at_ms)), decimal(coin.lot()));
        json!({ "a": id, "p": price, "q": quantity, "f": id, "l": id, "T": at_ms, "m": true })
    }))
}

pub(super) fn last_price(call: &Call) -> ApiResult {
    call.per_instrument(|instrument| {
        let price =
            json!({ "symbol": symbol(instrument), "price": decimal(call.last_price(instrument.coin)) });
        with_time(call, price)
    })
}

pub(super) fn best_prices(call: &Call) -> ApiResult {
    call.per_instrument(|instrument| with_time(call, top_of_book(call, instrument)))
}

/// Adds the time to a futures ticker. Spot tickers do not carry it.
fn with_time(call: &Call, ticker: Value) -> Value {
    if call.is_spot() { ticker } else { merged(ticker, json!({ "time": call.now_ms })) }
}

fn top_of_book(call: &Call, instrument: Instrument) -> Value {
    let (coin, bid) = (instrument.coin, call.last_price(instrument.coin));
    json!({
        "symbol": symbol(instrument), "bidPrice": decimal(bid), "bidQty": decimal(coin.lot()),
        "askPrice": decimal(bid + coin.tick()), "askQty": decimal(coin.lot()),
    })
}

pub(super) fn day_ticker(call: &Call) -> ApiResult {
    let open_ms = call.now_ms.saturating_sub(DAY_MS);
    call.per_instrument(|instrument| {
        let Candle { open, high, low, close, volume } =
            instrument.coin.candle(&call.market, open_ms, call.now_ms);
        let day = json!({
            "symbol": symbol(instrument), "openTime": open_ms, "closeTime": call.now_ms,
            "openPrice": decimal(open), "highPrice": decimal(high), "lowPrice": decimal(low),
            "lastPrice": decimal(close), "weightedAvgPrice": decimal(open.midpoint(close)),
            "priceChange": decimal(close - open), "priceChangePercent": decimal(100.0 * (close / open - 1.0)),
            "volume": decimal(volume),
        });
        let turnover = json!({ "quoteVolume": decimal(volume * close) });
        match call.segment {
            Segment::Spot => merged(merged(day, turnover), top_of_book(call, instrument)),
            Segment::Linear => merged(day, turnover),
            Segment::Inverse => merged(day, json!({ "baseVolume": decimal(volume) })),
        }
    })
}

pub(super) fn mark_price(call: &Call) -> ApiResult {
    call.per_instrument(|instrument| {
        let price = decimal(call.last_price(instrument.coin));
        json!({
            "symbol": symbol(instrument), "markPrice": price, "indexPrice": price, "estimatedSettlePrice": price,
            "lastFundingRate": FUNDING_RATE, "interestRate": FUNDING_RATE, "time": call.now_ms,
            "nextFundingTime": (call.now_ms + 1).next_multiple_of(FUNDING_PERIOD_MS),
        })
    })
}

pub(super) fn funding_history(call: &Call) -> ApiResult {
    let (instruments, limit) = (call.instruments()?, call.limit(100, 1000));
    let payments = times(call, FUNDING_PERIOD_MS, limit).flat_map(|at_ms| {
        instruments.iter().map(move |&instrument| {
            json!({
                "symbol": symbol(instrument), "fundingTime": at_ms, "fundingRate": FUNDING_RATE,
                "markPrice": decimal(instrument.coin.price(&call.market, at_ms)),
            })
        })
    });
    list(payments.take(limit as usize))
}
