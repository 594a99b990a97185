//! Serves Bybit's instruments and market data.

use crate::venues::prelude::*;

/// Returns the segment of the call's category, or `None` for options, of which the simulator lists none.
pub(super) fn category(params: &Params) -> Result<Option<Segment>, CallError> {
    match params.get("category") {
        Some("spot") => Ok(Some(Segment::Spot)),
        Some("linear") => Ok(Some(Segment::Linear)),
        Some("inverse") => Ok(Some(Segment::Inverse)),
        Some("option") => Ok(None),
        _ => Err(CallError::Parameter("category")),
    }
}

pub(super) fn symbol(instrument: Instrument) -> String {
    format!("{}{}", instrument.coin.name, if instrument.segment == Segment::Inverse { "USD" } else { "USDT" })
}

/// Returns the instrument that `item` names, in the category of the whole call.
pub(super) fn instrument(call: &Call<'_>, item: &Params) -> Result<Instrument, CallError> {
    instrument_named(item.required("symbol")?, category(call.params)?.as_slice(), symbol)
}

/// Returns the instrument that the call names, or else every instrument of its category.
pub(super) fn selected(call: &Call<'_>) -> Result<Vec<Instrument>, CallError> {
    if call.params.get("symbol").is_some() {
        return Ok(vec![instrument(call, call.params)?]);
    }
    Ok(category(call.params)?.into_iter().flat_map(Instrument::all).collect())
}

pub(super) fn page(call: &Call<'_>, rows: impl IntoIterator<Item = impl Into<Value>>) -> CallResult {
    Ok(json!({ "category": call.params.get("category"), "list": Value::from_iter(rows),
                "nextPageCursor": "" }))
}

pub(super) fn empty_page(call: &mut Call<'_>) -> CallResult {
    page(call, None::<Value>)
}

pub(super) fn time(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "timeSecond": (call.now_ms / 1000).to_string(),
                "timeNano": format!("{}000000", call.now_ms) }))
}

pub(super) fn instruments(call: &mut Call<'_>) -> CallResult {
    let row = |instrument @ Instrument { segment, coin }| {
        let is_inverse = segment == Segment::Inverse;
        let step = decimal(if is_inverse { 1.0 } else { coin.quantity_step() });
        let terms = if segment == Segment::Spot {
            json!({ "marginTrading": "none",
                    "lotSizeFilter": { "basePrecision": step, "quotePrecision": "0.00000001",
                    "minOrderQty": step } })
        } else {
            json!({ "contractType": if is_inverse { "InversePerpetual" } else { "LinearPerpetual" },
                    "settleCoin": instrument.settlement_asset(), "deliveryTime": "0", "fundingInterval": 480,
                    "leverageFilter": { "minLeverage": "1", "maxLeverage": "100" },
                    "lotSizeFilter": { "qtyStep": step, "minOrderQty": step } })
        };
        let names = json!({ "symbol": symbol(instrument), "baseCoin": coin.name, "status": "Trading",
                            "quoteCoin": if is_inverse { "USD" } else { "USDT" },
                            "priceFilter": { "tickSize": decimal(coin.tick()) } });
        merged(names, terms)
    };
    let wants_trading = call.params.get("status").is_none_or(|status| status == "Trading");
    page(call, selected(call)?.into_iter().filter(|_| wants_trading).map(row))
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    let row = |instrument @ Instrument { segment, coin }| {
        let (day, lot) = (call.last_day(coin), decimal(coin.lot()));
        let contract = json!({ "markPrice": decimal(day.close), "indexPrice": decimal(day.close),
                               "fundingRate": "0", "openInterest": "0", "openInterestValue": "0" });
        let row = json!({
            "symbol": symbol(instrument), "lastPrice": decimal(day.close),
            "bid1Price": decimal(day.close), "bid1Size": lot, "ask1Price": decimal(call.ask(coin)),
            "ask1Size": lot, "prevPrice24h": decimal(day.open), "highPrice24h": decimal(day.high),
            "lowPrice24h": decimal(day.low), "volume24h": decimal(day.volume),
            "turnover24h": decimal(day.volume * day.close),
        });
        if segment == Segment::Spot { row } else { merged(row, contract) }
    };
    page(call, selected(call)?.into_iter().map(row))
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let instrument = instrument(call, call.params)?;
    let [bids, asks] = call.book(instrument.coin, call.params.rows("limit", 25, 500), text_level);
    Ok(json!({ "s": symbol(instrument), "b": bids, "a": asks, "ts": call.now_ms, "u": call.now_ms / 1000 }))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let params = call.params;
    let query = CandleQuery {
        interval_ms: interval_ms(params.required("interval")?).ok_or(CallError::Parameter("interval"))?,
        from_ms: params.parsed("start"),
        to_ms: params.parsed("end"),
        max: params.rows("limit", 200, 1_000),
    };
    let query = query.forwards_if_open_ended();
    page(call, call.candles(instrument(call, params)?.coin, query).rev().map(candle_row))
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let instrument @ Instrument { coin, .. } = instrument(call, call.params)?;
    let rows = call.trades(coin, call.params.rows("limit", 60, 1_000)).map(|(ms, price)| {
        json!({ "execId": (ms / 1000).to_string(), "symbol": symbol(instrument), "price": decimal(price),
                "size": decimal(coin.lot()), "side": "Sell", "time": ms.to_string() })
    });
    page(call, rows)
}
