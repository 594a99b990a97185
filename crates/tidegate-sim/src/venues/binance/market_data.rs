//! Serves Binance's market data. Books and candles can have thousands of rows, so they are written straight to text.

use super::call::{Call, symbol};
use super::errors::bad_request;
use super::listings::LISTED_MS;
use crate::venues::prelude::*;

const FUNDING_PERIOD_MS: u64 = 8 * HOUR_MS;
const FUNDING_RATE: &str = "0.00010000";
const INTERVALS: &[&str] =
    &["1m", "3m", "5m", "15m", "30m", "1h", "2h", "4h", "6h", "8h", "12h", "1d", "3d", "1w", "1M"];

/// Returns the multiples of `step_ms` that the call asks for: the first `limit` from `startTime`, or else the last
/// `limit` up to `endTime` or the present.
fn times(call: &Call<'_>, step_ms: u64, limit: u64) -> impl Iterator<Item = u64> + use<> {
    let last = call.params.parsed("endTime").unwrap_or(u64::MAX).min(call.now_ms) / step_ms;
    // A test's virtual time may begin before the listing date.
    let listed_ms = if call.now_ms < LISTED_MS { 0 } else { LISTED_MS };
    let first = match call.params.parsed::<u64>("startTime") {
        Some(start_ms) => start_ms.div_ceil(step_ms),
        None => (last + 1).saturating_sub(limit),
    };
    (first.max(listed_ms.div_ceil(step_ms))..=last).take(limit as usize).map(move |index| index * step_ms)
}

fn candle_length_ms(call: &Call<'_>) -> Result<u64, CallError> {
    let length_ms = match call.params.required("interval")? {
        "1s" if call.is_spot() => Some(1000),
        name => interval_ms(name).filter(|_| INTERVALS.contains(&name)),
    };
    length_ms.ok_or_else(|| bad_request(-1120, "Invalid interval."))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let coin = call.instrument()?.coin;
    let length_ms = candle_length_ms(call)?;
    let limit = call.params.rows("limit", 500, if call.is_spot() { 1000 } else { 1500 });
    let places = coin.price_decimals;
    let rows = times(call, length_ms, limit).map(|open_ms| {
        let end_ms = open_ms + length_ms;
        let Candle { open, high, low, close, volume } =
            coin.candle(call.market, open_ms, end_ms.min(call.now_ms));
        let (close_ms, turnover) = (end_ms - 1, (volume * close) as u64);
        format!(
            "[{open_ms},\"{open:.places$}\",\"{high:.places$}\",\"{low:.places$}\",\"{close:.places$}\",\
             \"{volume:.3}\",{close_ms},\"{turnover}\",1,\"0\",\"0\",\"0\"]"
        )
    });
    Ok(format!("[{}]", rows.collect::<Vec<_>>().join(",")).into())
}

pub(super) fn depth(call: &mut Call<'_>) -> CallResult {
    let coin = call.instrument()?.coin;
    let (default, max) = if call.is_spot() { (100, 5000) } else { (500, 1000) };
    let (now_ms, places, lot) = (call.now_ms, coin.price_decimals, format!("{:.3}", coin.lot()));
    let level = |price: f64, _| format!("[\"{price:.places$}\",\"{lot}\"]");
    let [bids, asks] =
        call.book(coin, call.params.rows("limit", default, max), level).map(|side| side.join(","));
    let stamps = if call.is_spot() { String::new() } else { format!("\"E\":{now_ms},\"T\":{now_ms},") };
    Ok(format!("{{\"lastUpdateId\":{now_ms},{stamps}\"bids\":[{bids}],\"asks\":[{asks}]}}").into())
}

/// Lists recent trades, each of which `row` formats from its time, price and quantity. The market trades once a second.
fn list_trades(call: &Call<'_>, row: fn(u64, f64, f64) -> Value) -> CallResult {
    let coin = call.instrument()?.coin;
    let times = times(call, 1000, call.params.rows("limit", 500, 1000));
    Ok(times.map(|at_ms| row(at_ms, coin.price(call.market, at_ms), coin.lot())).collect())
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    list_trades(call, |at_ms, price, quantity| {
        json!({ "id": at_ms / 1000, "price": decimal(price), "qty": decimal(quantity),
                "quoteQty": decimal(quantity * price), "time": at_ms, "isBuyerMaker": true })
    })
}

pub(super) fn aggregate_trades(call: &mut Call<'_>) -> CallResult {
    list_trades(call, |at_ms, price, quantity| {
        let id = at_ms / 1000;
        json!({ "a": id, "p": decimal(price), "q": decimal(quantity), "f": id, "l": id, "T": at_ms, "m": true })
    })
}

pub(super) fn last_price(call: &mut Call<'_>) -> CallResult {
    call.per_instrument(|instrument| {
        let price =
            json!({ "symbol": symbol(instrument), "price": decimal(call.last_price(instrument.coin)) });
        with_time(call, price)
    })
}

pub(super) fn best_prices(call: &mut Call<'_>) -> CallResult {
    call.per_instrument(|instrument| with_time(call, top_of_book(call, instrument)))
}

/// Adds the time to a futures ticker. Spot tickers do not carry it.
fn with_time(call: &Call<'_>, ticker: Value) -> Value {
    if call.is_spot() { ticker } else { merged(ticker, json!({ "time": call.now_ms })) }
}

fn top_of_book(call: &Call<'_>, instrument: Instrument) -> Value {
    let (coin, bid) = (instrument.coin, call.last_price(instrument.coin));
    json!({
        "symbol": symbol(instrument), "bidPrice": decimal(bid), "bidQty": decimal(coin.lot()),
        "askPrice": decimal(bid + coin.tick()), "askQty": decimal(coin.lot()),
    })
}

pub(super) fn day_ticker(call: &mut Call<'_>) -> CallResult {
    call.per_instrument(|instrument| {
        let Candle { open, high, low, close, volume } = call.last_day(instrument.coin);
        let day = json!({
            "symbol": symbol(instrument), "openTime": call.now_ms.saturating_sub(DAY_MS), "closeTime": call.now_ms,
            "openPrice": decimal(open), "highPrice": decimal(high), "lowPrice": decimal(low),
            "lastPrice": decimal(close), "weightedAvgPrice": decimal(open.midpoint(close)),
            "priceChange": decimal(close - open), "priceChangePercent": decimal(100.0 * (close / open - 1.0)),
            "volume": decimal(volume),
        });
        let turnover = json!({ "quoteVolume": decimal(volume * close) });
        match instrument.segment {
            Segment::Spot => merged(merged(day, turnover), top_of_book(call, instrument)),
            Segment::Linear if call.is_options() => merged(day, top_of_book(call, instrument)),
            Segment::Linear => merged(day, turnover),
            Segment::Inverse => merged(day, json!({ "baseVolume": decimal(volume) })),
        }
    })
}

pub(super) fn mark_price(call: &mut Call<'_>) -> CallResult {
    call.per_instrument(|instrument| {
        let price = decimal(call.last_price(instrument.coin));
        json!({
            "symbol": symbol(instrument), "markPrice": price, "indexPrice": price, "estimatedSettlePrice": price,
            "lastFundingRate": FUNDING_RATE, "interestRate": FUNDING_RATE, "time": call.now_ms,
            "nextFundingTime": (call.now_ms + 1).next_multiple_of(FUNDING_PERIOD_MS),
        })
    })
}

pub(super) fn funding_history(call: &mut Call<'_>) -> CallResult {
    let (instruments, market) = (call.instruments()?, call.market);
    let limit = call.params.rows("limit", 100, 1000);
    let payments = times(call, FUNDING_PERIOD_MS, limit).flat_map(|at_ms| {
        instruments.iter().map(move |&instrument| {
            json!({
                "symbol": symbol(instrument), "fundingTime": at_ms, "fundingRate": FUNDING_RATE,
                "markPrice": decimal(instrument.coin.price(market, at_ms)),
            })
        })
    });
    Ok(payments.take(limit as usize).collect())
}
