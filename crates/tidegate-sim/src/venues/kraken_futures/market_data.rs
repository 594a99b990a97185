//! Serves Kraken Futures' instruments and market data. Most of its amounts are JSON numbers rather than strings.

use crate::venues::prelude::*;

const MAX_CANDLES: u64 = 2_000;
const TRADES: u64 = 100;

pub(super) fn symbol(instrument: Instrument) -> String {
    format!("PF_{}USD", instrument.coin.name.replace("BTC", "XBT"))
}

pub(super) fn instrument(name: &str) -> Result<Instrument, CallError> {
    instrument_named(&name.to_ascii_uppercase(), &[Segment::Linear], symbol)
}

/// Returns a segment of the call's path, where index 0 is the last.
fn path_part<'a>(call: &Call<'a>, index: usize) -> &'a str {
    call.path.rsplit('/').nth(index).unwrap_or_default()
}

pub(super) fn instruments(_: &mut Call<'_>) -> CallResult {
    let rows = Instrument::all(Segment::Linear).map(|instrument @ Instrument { coin, .. }| {
        json!({ "symbol": symbol(instrument), "type": "flexible_futures", "tradeable": true,
                "contractSize": 1,
                "tickSize": rounded(coin.tick()), "contractValueTradePrecision": coin.quantity_decimals })
    });
    Ok(json!({ "instruments": rows.collect::<Value>() }))
}

fn ticker_row(call: &Call<'_>, instrument: Instrument) -> Value {
    let (coin, day) = (instrument.coin, call.last_day(instrument.coin));
    let (last, lot) = (rounded(day.close), rounded(coin.lot()));
    json!({
        "symbol": symbol(instrument), "last": last, "lastTime": iso(call.now_ms), "markPrice": last,
        "indexPrice": last,
        "bid": last, "bidSize": lot, "ask": rounded(call.ask(coin)), "askSize": lot, "open24h": rounded(day.open),
        "high24h": rounded(day.high), "low24h": rounded(day.low), "vol24h": rounded(day.volume),
        "volumeQuote": rounded(day.volume * last), "tag": "perpetual", "suspended": false,
    })
}

pub(super) fn ticker(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "ticker": ticker_row(call, instrument(path_part(call, 0))?) }))
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    let rows = Instrument::all(Segment::Linear).map(|instrument| ticker_row(call, instrument));
    Ok(json!({ "tickers": rows.collect::<Value>() }))
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let coin = instrument(call.params.required("symbol")?)?.coin;
    let [bids, asks] = call.book(coin, 25, |price, quantity| json!([rounded(price), rounded(quantity)]));
    Ok(json!({ "orderBook": { "bids": bids, "asks": asks } }))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let bound_ms = |name| call.params.parsed(name).map(|seconds: u64| seconds.saturating_mul(1000));
    let query = CandleQuery {
        interval_ms: interval_ms(path_part(call, 0)).ok_or(CallError::Parameter("resolution"))?,
        from_ms: bound_ms("from"),
        to_ms: bound_ms("to"),
        max: MAX_CANDLES,
    };
    let rows = call.candles(instrument(path_part(call, 1))?.coin, query).map(|(open_ms, candle)| {
        json!({ "time": open_ms, "open": decimal(candle.open), "high": decimal(candle.high),
                "low": decimal(candle.low), "close": decimal(candle.close),
                "volume": decimal(candle.volume) })
    });
    Ok(json!({ "candles": rows.collect::<Value>(), "more_candles": false }))
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let coin = instrument(call.params.required("symbol")?)?.coin;
    let rows = call.trades(coin, TRADES).map(|(ms, price)| {
        json!({ "time": iso(ms), "trade_id": ms / 1000, "price": rounded(price), "size": rounded(coin.lot()),
                "side": "sell", "type": "fill" })
    });
    Ok(json!({ "history": rows.collect::<Value>() }))
}

pub(super) fn executions(call: &mut Call<'_>) -> CallResult {
    let instrument @ Instrument { coin, .. } = instrument(path_part(call, 1))?;
    let rows = call.trades(coin, call.params.rows("count", TRADES, 1_000)).map(|(ms, price)| {
        let execution = json!({
            "uid": ms.to_string(), "timestamp": ms, "price": decimal(price), "quantity": decimal(coin.lot()),
            "takerOrder": { "tradeable": symbol(instrument), "direction": "Sell" },
        });
        json!({ "uid": ms.to_string(), "timestamp": ms,
                "event": { "Execution": { "execution": execution } } })
    });
    Ok(json!({ "elements": rows.collect::<Value>() }))
}
