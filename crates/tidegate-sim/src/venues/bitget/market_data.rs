//! Serves Bitget's instruments and market data.

use super::routes::Api;
use crate::venues::prelude::*;

pub(super) fn symbol(instrument: Instrument) -> String {
    format!("{}USDT", instrument.coin.name)
}

pub(super) fn category(instrument: Instrument) -> &'static str {
    if instrument.segment == Segment::Spot { "SPOT" } else { "USDT-FUTURES" }
}

/// Returns the segment of one item of a call, or `None` if the simulator lists nothing in its product. A v2 batch names
/// its product once, and a v3 batch names it in each item.
pub(super) fn segment(call: &Call<'_>, item: &Params) -> Result<Option<Segment>, CallError> {
    let (params, name) = match Api::of(call.path) {
        Api::Spot => return Ok(Some(Segment::Spot)),
        Api::Futures => (call.params, "productType"),
        Api::Unified => (item, "category"),
    };
    match params.required(name)?.to_ascii_uppercase().as_str() {
        "SPOT" => Ok(Some(Segment::Spot)),
        "USDT-FUTURES" => Ok(Some(Segment::Linear)),
        other if other == "MARGIN" || other.ends_with("-FUTURES") => Ok(None),
        _ => Err(CallError::Parameter(name)),
    }
}

/// Returns the instrument that `item` names, or else the one that the whole call names.
pub(super) fn instrument(call: &Call<'_>, item: &Params) -> Result<Instrument, CallError> {
    let name = item.required("symbol").or_else(|_| call.params.required("symbol"))?;
    instrument_named(&name.to_ascii_uppercase(), segment(call, item)?.as_slice(), symbol)
}

/// Returns the instrument that the call names, or else every instrument of its product.
pub(super) fn selected(call: &Call<'_>) -> Result<Vec<Instrument>, CallError> {
    if call.params.get("symbol").is_some() {
        return Ok(vec![instrument(call, call.params)?]);
    }
    Ok(segment(call, call.params)?.into_iter().flat_map(Instrument::all).collect())
}

pub(super) fn coins(_: &mut Call<'_>) -> CallResult {
    Ok(assets().map(|asset| json!({ "coin": asset, "transfer": "true", "chains": [] })).collect())
}

pub(super) fn instruments(call: &mut Call<'_>) -> CallResult {
    let row = |instrument @ Instrument { segment, coin }| {
        let (prices, quantities) = (coin.price_decimals.to_string(), coin.quantity_decimals.to_string());
        let step = decimal(coin.quantity_step());
        let terms = match Api::of(call.path) {
            Api::Spot => {
                json!({ "status": "online", "pricePrecision": prices, "quantityPrecision": quantities,
                        "quotePrecision": "8", "minTradeAmount": "0", "minTradeUSDT": "1" })
            }
            Api::Futures => {
                json!({ "symbolStatus": "normal", "symbolType": "perpetual", "pricePlace": prices,
                        "priceEndStep": "1", "volumePlace": quantities, "sizeMultiplier": step,
                        "minTradeNum": step, "supportMarginCoins": ["USDT"], "maxLever": "100" })
            }
            Api::Unified => {
                let listing = json!({ "category": category(instrument), "status": "online",
                                      "minOrderQty": step,
                                      "pricePrecision": prices, "quantityPrecision": quantities,
                                      "symbolType": "crypto" });
                let contract = json!({ "type": "perpetual", "priceMultiplier": decimal(coin.tick()),
                                       "quantityMultiplier": step, "maxLeverage": "100" });
                if segment == Segment::Spot { listing } else { merged(listing, contract) }
            }
        };
        merged(json!({ "symbol": symbol(instrument), "baseCoin": coin.name, "quoteCoin": "USDT" }), terms)
    };
    Ok(selected(call)?.into_iter().map(row).collect())
}

pub(super) fn tickers(call: &mut Call<'_>) -> CallResult {
    #[rustfmt::skip]
    let names = match Api::of(call.path) {
        Api::Spot => ["lastPr", "bidPr", "askPr", "open", "high24h", "low24h", "baseVolume", "quoteVolume"],
        Api::Futures => ["lastPr", "bidPr", "askPr", "open24h", "high24h", "low24h",
                         "baseVolume", "quoteVolume"],
        Api::Unified => ["lastPrice", "bid1Price", "ask1Price", "openPrice24h", "highPrice24h", "lowPrice24h",
                         "volume24h", "turnover24h"],
    };
    let row = |instrument @ Instrument { segment, coin }| {
        let (day, ask) = (call.last_day(coin), call.ask(coin));
        let figures =
            [day.close, day.close, ask, day.open, day.high, day.low, day.volume, day.volume * day.close];
        let mark = (segment != Segment::Spot).then_some(("markPrice", day.close));
        let figures =
            names.into_iter().zip(figures).chain(mark).map(|(name, figure)| (name, decimal(figure)));
        let mut row =
            merged(figures.collect(), json!({ "symbol": symbol(instrument), "ts": call.now_ms.to_string() }));
        if Api::of(call.path) == Api::Unified {
            row["category"] = category(instrument).into();
        }
        row
    };
    Ok(selected(call)?.into_iter().map(row).collect())
}

pub(super) fn book(call: &mut Call<'_>) -> CallResult {
    let coin = instrument(call, call.params)?.coin;
    let [bids, asks] = call.book(coin, call.params.rows("limit", 100, 150), text_level);
    let [bid_side, ask_side] = if Api::of(call.path) == Api::Unified { ["b", "a"] } else { ["bids", "asks"] };
    Ok(json!({ bid_side: bids, ask_side: asks, "ts": call.now_ms.to_string() }))
}

pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let params = call.params;
    let name = if Api::of(call.path) == Api::Unified { "interval" } else { "granularity" };
    let query = CandleQuery {
        interval_ms: interval_ms(params.required(name)?).ok_or(CallError::Parameter(name))?,
        from_ms: params.parsed("startTime"),
        to_ms: params.parsed("endTime").map(|ms: u64| ms.saturating_sub(1)),
        max: params.rows("limit", 100, 1_000),
    };
    Ok(call.candles(instrument(call, params)?.coin, query).map(candle_row).collect())
}

pub(super) fn trades(call: &mut Call<'_>) -> CallResult {
    let instrument @ Instrument { coin, .. } = instrument(call, call.params)?;
    let id = if Api::of(call.path) == Api::Unified { "execId" } else { "tradeId" };
    let rows = call.trades(coin, call.params.rows("limit", 100, 1_000)).map(|(ms, price)| {
        json!({ "symbol": symbol(instrument), id: (ms / 1000).to_string(), "price": decimal(price),
                "size": decimal(coin.lot()), "side": "sell", "ts": ms.to_string() })
    });
    Ok(rows.collect::<Value>())
}
