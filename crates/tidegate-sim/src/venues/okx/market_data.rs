//! Serves OKX's instruments and market data.

use crate::venues::prelude::*;

const FUNDING_PERIOD_MS: u64 = 8 * 3_600_000;
const FIRST_CODE: usize = 1_000;

pub(super) fn id(instrument: Instrument) -> String {
    format!("{}-USDT{}", instrument.coin.name, if instrument.segment == Segment::Spot { "" } else { "-SWAP" })
}

fn listed() -> impl Iterator<Item = Instrument> {
    Instrument::all(Segment::Spot).chain(Instrument::all(Segment::Linear))
}

/// Returns the `instIdCode`, the number by which a WebSocket order names an instrument.
fn code(instrument: Instrument) -> usize {
    FIRST_CODE + listed().take_while(|other| *other != instrument).count()
}

pub(super) fn with_code(code: u64) -> Option<Instrument> {
    listed().nth(usize::try_from(code).ok()?.checked_sub(FIRST_CODE)?)
}

fn type_of(instrument: Instrument) -> &'static str {
    if instrument.segment == Segment::Spot { "SPOT" } else { "SWAP" }
}

/// Adds `instType` and `instId` to a row about an instrument.
pub(super) fn with_instrument(instrument: Instrument, row: Value) -> Value {
    merged(row, json!({ "instType": type_of(instrument), "instId": id(instrument) }))
}

pub(super) fn instrument(params: &Params) -> Result<Instrument, CallError> {
    instrument_named(params.required("instId")?, &[Segment::Spot, Segment::Linear], id)
}

pub(super) fn instrument_type(params: &Params) -> Result<&str, CallError> {
    let known = |name: &&str| ["SPOT", "MARGIN", "SWAP", "FUTURES", "OPTION"].contains(name);
    params.get("instType").filter(known).ok_or(CallError::Parameter("instType"))
}

/// Whether an instrument matches the call's `instType` and `instId`, where those are given.
pub(super) fn is_selected(params: &Params, instrument: Instrument) -> bool {
    params.get("instType").is_none_or(|name| name == type_of(instrument))
        && params.get("instId").is_none_or(|name| name.split(',').any(|name| name == id(instrument)))
}

fn per_instrument(params: &Params, row: impl Fn(Instrument) -> Value) -> CallResult {
    instrument_type(params)?;
    let selected = listed().filter(|instrument| is_selected(params, *instrument));
    Ok(selected.map(|instrument| with_instrument(instrument, row(instrument))).collect())
}

pub(super) fn instruments(call: &mut Call<'_>) -> CallResult {
    per_instrument(call.params, |instrument @ Instrument { segment, coin }| {
        let (step, family) = (decimal(coin.quantity_step()), format!("{}-USDT", coin.name));
        let terms = if segment == Segment::Spot {
            json!({ "baseCcy": coin.name, "quoteCcy": "USDT" })
        } else {
            json!({ "uly": family, "instFamily": family, "settleCcy": "USDT", "ctType": "linear",
                    "ctVal": "1", "ctValCcy": coin.name, "lever": "100" })
        };
        merged(
            terms,
            json!({ "state": "live", "tickSz": decimal(coin.tick()), "lotSz": step, "minSz": step,
                    "instIdCode": code(instrument) }),
        )
    })
}

fn ticker_row(call: &Call<'_>, Instrument { coin, .. }: Instrument) -> Value {
    let (day, lot) = (call.last_day(coin), decimal(coin.lot()));
    json!({
        "last": decimal(day.close), "bidPx": decimal(day.close), "bidSz": lot,
        "askPx": decimal(call.ask(coin)), "askSz": lot, "open24h": decimal(day.open),
        "high24h": decimal(day.high), "low24h": decimal(day.low), "vol24h": decimal(day.volume),
        "volCcy24h": decimal(day.volume * day.close), "ts": call.now_ms.to_string(),
    })
}

pub(super) fn ticker(call: &mut Call<'_>) -> CallResult {
    let instrument = instrument(call.params)?;
    Ok(json!([with_instrument(instrument, ticker_row(call, instrument))]))
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    per_instrument(call.params, |instrument| ticker_row(call, instrument))
}

pub(super) fn mark_price(call: &mut Call<'_>) -> CallResult {
    let ts = call.now_ms.to_string();
    per_instrument(call.params, |each| json!({ "markPx": decimal(call.last_price(each.coin)), "ts": ts }))
}

pub(super) fn funding_rate(call: &mut Call<'_>) -> CallResult {
    let due_ms = call.now_ms.next_multiple_of(FUNDING_PERIOD_MS);
    let row = json!({ "fundingRate": "0", "fundingTime": due_ms.to_string(),
                      "nextFundingTime": (due_ms + FUNDING_PERIOD_MS).to_string() });
    Ok(json!([with_instrument(instrument(call.params)?, row)]))
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let level = |price, quantity| json!([decimal(price), decimal(quantity), "0", "1"]);
    let [bids, asks] = call.book(instrument(call.params)?.coin, call.params.rows("sz", 1, 400), level);
    Ok(json!([{ "bids": bids, "asks": asks, "ts": call.now_ms.to_string() }]))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let Call { params, now_ms, .. } = *call;
    // OKX pages backwards: `after` is the upper bound. Both bounds are exclusive.
    let query = CandleQuery {
        interval_ms: interval_ms(params.get("bar").unwrap_or("1m")).ok_or(CallError::Parameter("bar"))?,
        from_ms: params.parsed("before").map(|ms: u64| ms.saturating_add(1)),
        to_ms: params.parsed("after").map(|ms: u64| ms.saturating_sub(1)),
        max: params.rows("limit", 100, 300),
    };
    let rows = call.candles(instrument(params)?.coin, query).rev().map(|(open_ms, candle)| {
        let is_closed = u8::from(open_ms + query.interval_ms <= now_ms);
        let last_fields = vec![decimal(candle.volume * candle.close), is_closed.to_string()];
        [candle_row((open_ms, candle)), last_fields].concat()
    });
    Ok(rows.collect())
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let instrument @ Instrument { coin, .. } = instrument(call.params)?;
    let rows = call.trades(coin, call.params.rows("limit", 100, 500)).map(|(ms, price)| {
        json!({ "instId": id(instrument), "tradeId": (ms / 1000).to_string(), "px": decimal(price),
                "sz": decimal(coin.lot()), "side": "sell", "ts": ms.to_string() })
    });
    Ok(rows.collect())
}
