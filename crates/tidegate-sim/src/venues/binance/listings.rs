//! Serves the routes in which Binance describes itself: its limits and instruments.

use super::call::{Call, symbol};
use super::ip_limits::raw_request_limit;
use super::orders::order_types;
use super::routes::Effect;
use super::window::FixedWindow;
use crate::market::CONTRACT_DOLLARS;
use crate::venues::prelude::*;

/// The listing date of every instrument, 2020-01-01. No history is older.
pub(super) const LISTED_MS: u64 = 1_577_836_800_000;
/// The delivery date by which Binance marks a perpetual.
const NEVER_MS: u64 = 4_133_404_800_000;

pub(super) fn margin_pairs(call: &mut Call<'_>) -> CallResult {
    call.list_instruments(|instrument| {
        json!({
            "symbol": symbol(instrument), "base": instrument.coin.name, "quote": "USDT",
            "isMarginTrade": false, "isBuyAllowed": false, "isSellAllowed": false,
        })
    })
}

pub(super) fn exchange_info(call: &mut Call<'_>) -> CallResult {
    Ok(json!({
        "timezone": "UTC", "serverTime": call.now_ms, "rateLimits": rate_limits(call),
        "exchangeFilters": [], "symbols": call.list_instruments(listing)?,
    }))
}

pub(super) fn rate_limits(call: &Call<'_>) -> Value {
    let raw = FixedWindow::new(raw_request_limit(call.context.product, Effect::None), 300_000);
    // COIN-M enforces the short window without listing it.
    let orders = order_rows(call).skip((call.context.segment == Segment::Inverse).into());
    let weight = limit_row("REQUEST_WEIGHT", &call.context.weight_limit);
    [weight]
        .into_iter()
        .chain(orders)
        .chain(call.is_spot().then(|| limit_row("RAW_REQUESTS", &raw)))
        .collect()
}

pub(super) fn order_limits(call: &mut Call<'_>) -> CallResult {
    Ok(order_rows(call).collect())
}

fn order_rows(call: &Call<'_>) -> impl Iterator<Item = Value> + use<> {
    call.context.product.order_limits().into_iter().map(|window| limit_row("ORDERS", &window))
}

fn limit_row(kind: &str, window: &FixedWindow) -> Value {
    let (count, unit) = window.interval();
    json!({ "rateLimitType": kind, "interval": unit, "intervalNum": count, "limit": window.limit })
}

fn listing(instrument: Instrument) -> Value {
    let Instrument { segment, coin } = instrument;
    let quote = if segment == Segment::Inverse { "USD" } else { "USDT" };
    let quantity_decimals = if segment == Segment::Inverse { 0 } else { coin.quantity_decimals };
    let (tick, step) = (decimal(coin.tick()), decimal(0.1_f64.powi(quantity_decimals as i32)));
    let lot_size =
        |name| json!({ "filterType": name, "minQty": step, "maxQty": "90000000", "stepSize": step });
    let notional = match segment {
        Segment::Spot => json!({ "filterType": "NOTIONAL", "minNotional": "5", "maxNotional": "9000000" }),
        Segment::Linear | Segment::Inverse => json!({ "filterType": "MIN_NOTIONAL", "notional": "5" }),
    };
    let shared = json!({
        "symbol": symbol(instrument), "status": "TRADING", "baseAsset": coin.name, "quoteAsset": quote,
        "baseAssetPrecision": 8, "quotePrecision": 8,
        "orderTypes": order_types(segment),
        "filters": [
            { "filterType": "PRICE_FILTER", "minPrice": tick, "maxPrice": "10000000", "tickSize": tick },
            lot_size("LOT_SIZE"), lot_size("MARKET_LOT_SIZE"), notional,
        ],
    });
    if segment == Segment::Spot {
        let spot = json!({
            "quoteAssetPrecision": 8, "quoteOrderQtyMarketAllowed": true, "isSpotTradingAllowed": true,
            "isMarginTradingAllowed": false, "permissions": [], "permissionSets": [["SPOT"]],
        });
        return merged(shared, spot);
    }
    let mut contract = json!({
        "pair": format!("{}{quote}", coin.name), "contractType": "PERPETUAL", "deliveryDate": NEVER_MS,
        "onboardDate": LISTED_MS, "marginAsset": instrument.settlement_asset(), "underlyingType": "COIN",
        "pricePrecision": coin.price_decimals, "quantityPrecision": quantity_decimals,
        "timeInForce": ["GTC", "GTX"],
    });
    if segment == Segment::Inverse {
        contract["contractSize"] = (CONTRACT_DOLLARS as u64).into();
        contract["contractStatus"] = "TRADING".into();
    }
    merged(shared, contract)
}
