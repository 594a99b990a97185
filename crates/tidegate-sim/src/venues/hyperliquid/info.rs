//! Serves the reads at `/info`, and charges each by its type and by the size of its reply.

use super::signing::address;
use super::{Hyperliquid, orders, take_weight, weight_limit};
use crate::market::{COINS, Coin};
use crate::venues::prelude::*;

pub(super) const FIRST_SPOT_ASSET: usize = 10_000;
pub(super) const PERPS: Markets =
    Markets { segment: Segment::Linear, symbol: |market| market.coin.name.to_owned(), param: "coin" };
const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("@{}", COINS.iter().position(|coin| coin == market.coin).unwrap_or_default()),
    param: "coin",
};

/// ccxt reads the markets of this many builder-deployed exchanges, with a call for each. Here they list none.
const BUILDER_DEXES: usize = 10;
const MAX_CANDLES: u64 = 5_000;
const MAX_FUNDING_RATES: usize = 500;
const MAX_LISTED: usize = 2_000;

const PERP: &str = r#"{"name":"$coin","szDecimals":$quantity_decimals,"maxLeverage":40,"marginTableId":40}"#;
pub(super) const PRICES: &str = r#"{"coin":"$symbol","markPx":"$last","midPx":"$last","oraclePx":"$last",
    "prevDayPx":"$open","dayNtlVlm":"$turnover","dayBaseVlm":"$volume","impactPxs":["$bid","$ask"],
    "funding":"0.0000125","openInterest":"$volume","premium":"0.0"}"#;
const LEVEL: &str = r#"{"px":"$price","sz":"$quantity","n":1}"#;
const BOOK: &str = r#"{"coin":"$symbol","time":$now,"levels":[$bids,$asks]}"#;
const BALANCE: &str = r#"{"coin":"$asset","total":"$total","hold":"$locked","entryNtl":"0.0"}"#;
const POSITION: &str = r#"{"type":"oneWay","position":{"coin":"$symbol","szi":"$signed_quantity",
    "entryPx":"$entry_price","positionValue":"$value","unrealizedPnl":"$unrealised","marginUsed":"$margin",
    "liquidationPx":null,"maxLeverage":40,"leverage":{"type":"cross","value":$leverage}}}"#;

pub(super) fn markets_of(instrument: Instrument) -> &'static Markets {
    if instrument.segment == Segment::Spot { &SPOT } else { &PERPS }
}

pub(super) fn instrument_of(params: &Params) -> Result<Instrument, CallError> {
    PERPS.named(params).or_else(|_| SPOT.named(params))
}

/// Returns a read's weight, and how many items of its reply cost one more.
fn weight(kind: &str) -> (u64, Option<u64>) {
    match kind {
        "l2Book"
        | "allMids"
        | "clearinghouseState"
        | "spotClearinghouseState"
        | "orderStatus"
        | "exchangeStatus" => (2, None),
        "userRole" => (60, None),
        "candleSnapshot" => (20, Some(60)),
        "recentTrades"
        | "historicalOrders"
        | "userFills"
        | "userFillsByTime"
        | "fundingHistory"
        | "userFunding"
        | "userNonFundingLedgerUpdates" => (20, Some(20)),
        _ => (20, None),
    }
}

impl Hyperliquid {
    pub(super) fn read(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let (params, used_at_first) = (Params::of_json(request), Self::tier(venue));
        let (kind, user) = (params.required("type")?, params.get("user").map(address));
        let (base_weight, step) = weight(kind);
        take_weight(&mut venue.enforcer, base_weight)?;
        let call = &venue.call(request, &params, user.as_deref(), ())?;
        let reply = match user {
            Some(user) if kind == "userRateLimit" => self.quota(&user, used_at_first).report(call),
            Some(user) if kind == "userRole" => match self.owners.get(&user) {
                Some(owner) => json!({ "role": "agent", "data": { "user": owner } }),
                None => json!({ "role": "user" }),
            },
            Some(_) => account_data(call, kind)?,
            None => market_data(call, kind)?,
        };
        // The reply is sent whether or not its extra weight fits, so later calls are refused for it.
        let extra = step.map_or(0, |step| (items(&reply).len() as u64).div_ceil(step));
        let enforcer = &mut venue.enforcer;
        enforcer.meter(&weight_limit(enforcer)).charge(extra as f64);
        enforcer.current.outcome = Outcome::Weighed(base_weight + extra);
        Ok(reply)
    }
}

fn market_data(call: &Call<'_>, kind: &str) -> CallResult {
    let listed = |markets: &Markets, template| match call.params.get("dex") {
        Some(_) => Ok(json!([])),
        None => markets.list(call, template),
    };
    let meta = || Ok::<_, CallError>(json!({ "universe": listed(&PERPS, PERP)?, "collateralToken": 0 }));
    Ok(match kind {
        "exchangeStatus" => json!({ "specialStatuses": null, "time": call.now_ms }),
        "meta" => meta()?,
        "metaAndAssetCtxs" => json!([meta()?, listed(&PERPS, PRICES)?]),
        "spotMeta" => spot_meta(),
        "spotMetaAndAssetCtxs" => json!([spot_meta(), listed(&SPOT, PRICES)?]),
        "perpDexs" => {
            let dexes = (1..=BUILDER_DEXES).map(|number| json!({ "name": format!("dex{number}") }));
            std::iter::once(Value::Null).chain(dexes).collect()
        }
        "allMids" => mids(call.market, call.now_ms),
        "l2Book" => markets_of(instrument_of(call.params)?).book(call, 20, LEVEL, BOOK)?,
        "candleSnapshot" => candles(call, &call.params.object("req"))?,
        "fundingHistory" => {
            let (coin, (from_ms, to_ms)) = (PERPS.named(call.params)?.coin.name, time_range(call));
            let rate = |hour| json!({ "coin": coin, "fundingRate": "0.0000125", "premium": "0.0", "time": hour * HOUR_MS });
            (from_ms.div_ceil(HOUR_MS)..=to_ms / HOUR_MS).take(MAX_FUNDING_RATES).map(rate).collect()
        }
        _ => return Err(CallError::Parameter("type")),
    })
}

fn time_range(call: &Call<'_>) -> (u64, u64) {
    let to_ms = call.params.parsed("endTime").unwrap_or(u64::MAX);
    (call.params.parsed("startTime").unwrap_or(0), call.now_ms.min(to_ms))
}

pub(super) fn mids(market: &Market, now_ms: u64) -> Value {
    let mid = |at: Instrument| ((markets_of(at).symbol)(at), at.coin.price(market, now_ms).to_string());
    Instrument::all(Segment::Linear).chain(Instrument::all(Segment::Spot)).map(mid).collect()
}

/// The token with the index 0 is USDC, and the coins follow it.
fn spot_meta() -> Value {
    let token = |(index, (name, decimals)): (usize, (&str, usize))| json!({ "name": name, "index": index, "szDecimals": decimals, "weiDecimals": 8, "isCanonical": true });
    let coins = COINS.iter().map(|coin: &Coin| (coin.name, coin.quantity_decimals));
    let tokens: Value = std::iter::once(("USDC", 8)).chain(coins).enumerate().map(token).collect();
    let pair = |index| json!({ "name": format!("@{index}"), "index": index, "tokens": [index + 1, 0] });
    json!({ "tokens": tokens, "universe": (0..COINS.len()).map(pair).collect::<Value>() })
}

/// Lists the newest candles of a range, oldest first.
fn candles(call: &Call<'_>, params: &Params) -> CallResult {
    let (instrument, interval) = (instrument_of(params)?, params.required("interval")?);
    let interval_ms = interval_ms(interval).ok_or(CallError::Parameter("interval"))?;
    let (from_ms, to_ms) = (params.parsed("startTime"), params.parsed("endTime"));
    let rows = call.candles(instrument.coin, CandleQuery { interval_ms, from_ms, to_ms, max: MAX_CANDLES });
    let coin = params.required("coin")?;
    Ok(rows
        .map(|(open_ms, prices)| candle(coin, interval, open_ms..open_ms + interval_ms, &prices))
        .collect())
}

/// Describes a candle without a template, which would be slow for thousands of them.
pub(super) fn candle(coin: &str, interval: &str, span_ms: std::ops::Range<u64>, prices: &Candle) -> Value {
    let [open, high, low, close, volume] =
        [prices.open, prices.high, prices.low, prices.close, prices.volume]
            .map(|figure| rounded(figure).to_string());
    json!({
        "t": span_ms.start, "T": span_ms.end - 1, "s": coin, "i": interval,
        "o": open, "h": high, "l": low, "c": close, "v": volume, "n": 1,
    })
}

fn account_data(call: &Call<'_>, kind: &str) -> CallResult {
    let (from_ms, to_ms) = time_range(call);
    Ok(match kind {
        "userFunding" | "userNonFundingLedgerUpdates" | "subAccounts" | "extraAgents" => json!([]),
        "userAbstraction" => json!("default"),
        "userFees" => json!({ "userCrossRate": "0.00045", "userAddRate": "0.00015" }),
        "clearinghouseState" => perpetuals_account(call)?,
        "spotClearinghouseState" => {
            let balances = SPOT.balances(call, BALANCE)?;
            let in_usdc = |row: &Value| match text(&row["coin"]) {
                "USDT" => merged(row.clone(), json!({ "coin": "USDC" })),
                _ => row.clone(),
            };
            json!({ "balances": items(&balances).iter().map(in_usdc).collect::<Value>() })
        }
        "orderStatus" => match orders::find(call, call.params.required("oid")?) {
            Ok(order) => json!({ "status": "order", "order": orders::with_status(&order) }),
            Err(_) => json!({ "status": "unknownOid" }),
        },
        "openOrders" | "frontendOpenOrders" => call.trader.open_orders().map(orders::describe).collect(),
        "historicalOrders" => call.orders(Listing::All).take(MAX_LISTED).map(orders::with_status).collect(),
        "userFills" | "userFillsByTime" => {
            let fills =
                call.orders(Listing::Fills).filter(|fill| (from_ms..=to_ms).contains(&fill.updated_ms));
            fills.take(MAX_LISTED).map(orders::describe_fill).collect()
        }
        _ => return Err(CallError::Parameter("type")),
    })
}

fn perpetuals_account(call: &Call<'_>) -> CallResult {
    let (account, mut positions) = (call.trader.account(Segment::Linear), PERPS.positions(call, POSITION)?);
    let mut value = account.balances["USDT"].total;
    for (row, (instrument, held)) in
        positions.as_array_mut().into_iter().flatten().zip(account.open_positions())
    {
        row["position"]["leverage"]["type"] = if held.isolated { "isolated" } else { "cross" }.into();
        value += call.unrealised(instrument, held);
    }
    let used = account.balances["USDT"].locked;
    let summary = json!({ "accountValue": decimal(value), "totalMarginUsed": decimal(used) });
    Ok(json!({
        "marginSummary": summary, "crossMarginSummary": summary, "withdrawable": decimal(value - used),
        "assetPositions": positions, "time": call.now_ms,
    }))
}
