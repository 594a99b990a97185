//! Serves Deribit's instruments, tickers, books, trades and candles.

use super::{PERPETUALS, SPOT, markets};
use crate::venues::prelude::*;

pub(super) const TICKER: &str = r#"{"instrument_name":"$symbol","timestamp":$now,"last_price":$last,"mark_price":$last,
    "best_bid_price":$bid,"best_ask_price":$ask,"stats":{"high":$high,"low":$low,"volume":$volume}}"#;
const INSTRUMENT: &str = r#"{"instrument_name":"$symbol","kind":"spot","base_currency":"$coin","counter_currency":"USDT",
    "quote_currency":"USDT","is_active":true,"contract_size":1,"min_trade_amount":$step,"tick_size":$tick}"#;

const CANDLES: CandleParams = CandleParams {
    interval: "resolution",
    parse_interval: interval_ms,
    from: "start_timestamp",
    to: "end_timestamp",
    unit_ms: 1,
    count: ("", 5_000, 5_000),
    is_newest_first: false,
};

pub(super) fn instruments(call: &mut Call<'_>) -> CallResult {
    let (spot, perpetuals) = (SPOT.list(call, INSTRUMENT)?, PERPETUALS.list(call, INSTRUMENT)?);
    let terms = json!({ "kind": "future", "settlement_period": "perpetual", "settlement_currency": "USDT" });
    let perpetuals = items(&perpetuals).iter().map(|row| merged(row.clone(), terms.clone()));
    Ok(items(&spot).iter().cloned().chain(perpetuals).collect())
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    let start = format!("{}_", call.params.required("currency")?);
    let all = [SPOT.list(call, TICKER)?, PERPETUALS.list(call, TICKER)?];
    let is_listed = |row: &&Value| text(&row["instrument_name"]).contains(&start) || start == "USDT_";
    Ok(all.iter().flat_map(items).filter(is_listed).cloned().collect())
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let template =
        r#"{"instrument_name":"$symbol","timestamp":$now,"change_id":$now,"bids":$bids,"asks":$asks}"#;
    markets(call).book(call, call.params.rows("depth", 20, 1_000), "[$price,$quantity]", template)
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let template = r#"{"trade_id":"$time","instrument_name":"$symbol","timestamp":$time,"price":$price,"amount":$lot,
        "direction":"sell"}"#;
    Ok(json!({ "trades": markets(call).trades(call, call.params.rows("count", 10, 1_000), template)? }))
}

/// Lists the candles as one list for each of their fields. The first is the one that contains the start.
pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let length_ms = interval_ms(call.params.required(CANDLES.interval)?).unwrap_or(1).max(1);
    let start_ms = call.params.parsed::<u64>(CANDLES.from).ok_or(CallError::Parameter(CANDLES.from))?;
    let start = (CANDLES.from.to_owned(), (start_ms - start_ms % length_ms).to_string());
    let params = call.params.clone().after([start]);
    let rows = markets(call).candles(call, &params, &CANDLES, "[$time,$open,$high,$low,$close,$volume]")?;
    let mut columns = json!({ "status": "ok" });
    for (at, name) in ["ticks", "open", "high", "low", "close", "volume"].into_iter().enumerate() {
        columns[name] = items(&rows).iter().map(|row| row[at].clone()).collect();
    }
    Ok(columns)
}
