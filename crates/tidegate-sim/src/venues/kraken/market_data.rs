//! Serves Kraken's pairs and market data. The pairs are quoted in dollars, which an account holds as USDT.

use std::time::{Duration, UNIX_EPOCH};

use super::Call;
use crate::venues::prelude::*;

const MAX_CANDLES: u64 = 720;

fn short_name(asset: &str) -> &str {
    match asset {
        "BTC" => "XBT",
        "USDT" => "USD",
        other => other,
    }
}

/// Returns Kraken's id for an asset. Its oldest assets have a prefix.
pub(super) fn asset_id(asset: &str) -> String {
    match short_name(asset) {
        "USD" => "ZUSD".to_owned(),
        old @ ("XBT" | "ETH" | "XRP" | "LTC" | "XLM" | "ETC") => format!("X{old}"),
        other => other.to_owned(),
    }
}

pub(super) fn alt_name(pair: Instrument) -> String {
    format!("{}USD", short_name(pair.coin.name))
}

pub(super) fn pair_id(pair: Instrument) -> String {
    let base = asset_id(pair.coin.name);
    if base == pair.coin.name { alt_name(pair) } else { format!("{base}ZUSD") }
}

/// Finds a pair by any of its names, such as `XXBTZUSD`, `XBTUSD`, `XBT/USD` or `BTC/USD`.
fn pair_named(name: &str) -> Result<Instrument, CallError> {
    let name = name.replace('/', "").to_ascii_uppercase();
    let mut pairs = Instrument::all(Segment::Spot);
    let found = pairs.find(|pair| {
        name.strip_suffix("USD") == Some(pair.coin.name) || name == alt_name(*pair) || name == pair_id(*pair)
    });
    found.ok_or(CallError::UnknownInstrument)
}

pub(super) fn instrument(params: &Params) -> Result<Instrument, CallError> {
    pair_named(params.required("pair")?)
}

/// Replies with a row for each pair that the call lists, or for every pair if it lists none.
fn per_pair(params: &Params, row: impl Fn(Instrument) -> Value) -> CallResult {
    let pairs: Vec<_> = match params.get("pair") {
        Some(names) => names.split(',').map(pair_named).collect::<Result<_, _>>()?,
        None => Instrument::all(Segment::Spot).collect(),
    };
    Ok(pairs.into_iter().map(|pair| (pair_id(pair), row(pair))).collect())
}

pub(super) fn time(call: &mut Call<'_>) -> CallResult {
    let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_millis(call.now_ms));
    Ok(json!({ "unixtime": call.now_ms / 1000, "rfc1123": date }))
}

pub(super) fn asset_info(_: &mut Call<'_>) -> CallResult {
    let row = |asset| {
        json!({ "aclass": "currency", "altname": short_name(asset), "decimals": 8,
                              "status": "enabled" })
    };
    Ok(assets().map(|asset| (asset_id(asset), row(asset))).collect())
}

pub(super) fn pairs(call: &mut Call<'_>) -> CallResult {
    per_pair(call.params, |pair @ Instrument { coin, .. }| {
        json!({
            "altname": alt_name(pair), "wsname": format!("{}/USD", short_name(coin.name)),
            "base": asset_id(coin.name), "quote": "ZUSD", "pair_decimals": coin.price_decimals,
            "lot_decimals": coin.quantity_decimals, "cost_decimals": 5, "tick_size": decimal(coin.tick()),
            "ordermin": decimal(coin.quantity_step()), "fees": [[0, 0]], "fees_maker": [[0, 0]],
            "status": "online",
        })
    })
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    per_pair(call.params, |Instrument { coin, .. }| {
        let (day, lot) = (call.last_day(coin), decimal(coin.lot()));
        let twice = |figure| [decimal(figure), decimal(figure)];
        json!({
            "a": [decimal(call.ask(coin)), "1", lot], "b": [decimal(day.close), "1", lot],
            "c": [decimal(day.close), lot], "v": twice(day.volume), "p": twice(day.close),
            "l": twice(day.low),
            "h": twice(day.high), "o": decimal(day.open),
        })
    })
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let pair = instrument(call.params)?;
    let level = |price, quantity| json!([decimal(price), decimal(quantity), call.now_ms / 1000]);
    let [bids, asks] = call.book(pair.coin, call.params.rows("count", 100, 500), level);
    Ok(json!({ pair_id(pair): { "bids": bids, "asks": asks } }))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let (pair, params) = (instrument(call.params)?, call.params);
    let query = CandleQuery {
        interval_ms: interval_ms(params.get("interval").unwrap_or("1"))
            .ok_or(CallError::Parameter("interval"))?,
        from_ms: params.parsed("since").map(|seconds: u64| seconds.saturating_add(1).saturating_mul(1000)),
        to_ms: None,
        max: MAX_CANDLES,
    };
    let rows = call.candles(pair.coin, query).map(|(open_ms, candle)| {
        let [open, high, low, close] = [candle.open, candle.high, candle.low, candle.close].map(decimal);
        json!([open_ms / 1000, open, high, low, close, close, decimal(candle.volume), 1])
    });
    let last_closed_ms = (call.now_ms / query.interval_ms).saturating_sub(1) * query.interval_ms;
    Ok(json!({ pair_id(pair): rows.collect::<Value>(), "last": last_closed_ms / 1000 }))
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let pair @ Instrument { coin, .. } = instrument(call.params)?;
    let trades = call.trades(coin, call.params.rows("count", 1_000, 1_000));
    let row = |(ms, price)| json!([decimal(price), decimal(coin.lot()), ms / 1000, "s", "m", "", ms / 1000]);
    let mut rows: Vec<_> = trades.map(row).collect();
    rows.reverse();
    Ok(json!({ pair_id(pair): rows, "last": format!("{}000000", call.now_ms) }))
}
