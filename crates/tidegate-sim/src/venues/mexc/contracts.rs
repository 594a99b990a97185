//! Describes the signatures, errors, market data and orders of MEXC's contract API.

use crate::venues::prelude::*;

pub(super) const CONTRACTS: Markets = Markets {
    segment: Segment::Linear,
    symbol: |market| format!("{}_USDT", market.coin.name),
    param: "symbol",
};

pub(super) const AUTH: HmacAuth = HmacAuth {
    key: Place::Header("apikey"),
    stamp: Place::Header("request-time"),
    parse_stamp: HmacAuth::parse_ms,
    format_stamp: HmacAuth::format_ms,
    life_ms: 10_000,
    window: Some((Place::Header("recv-window"), 1_000)),
    signature: Place::Header("signature"),
    expected: |request, key, stamp| {
        let mut pairs = query_without(request, "");
        pairs.sort_unstable();
        hmac_sha256_hex(SECRET, &[format!("{key}{stamp}{}", pairs.join("&")).as_bytes(), request.body()])
    },
};

pub(super) const ERRORS: ErrorTable = ErrorTable {
    body: r#"{"success":false,"code":$code,"message":"$message"}"#,
    rows: &[
        (CallError::NoRoute, (404, "404", "Not Found")),
        (CallError::Parameter(""), (200, "600", "The parameter {} is wrong.")),
        (CallError::UnknownInstrument, (200, "1001", "Contract does not exist")),
        (CallError::RateLimited, (200, "510", "Requests are too frequent")),
        (CallError::BlockedUntil(0), (418, "418", "This IP is banned.")),
        (CallError::NoKey, (200, "401", "Unauthorized")),
        (CallError::DeadKey, (200, "402", "The API key has expired")),
        (CallError::BadTimestamp, (200, "513", "Invalid request")),
        (CallError::Stale, (200, "513", "Invalid request")),
        (CallError::BadSignature, (200, "602", "Verification failed")),
        (CallError::InsufficientFunds, (200, "2005", "Balance insufficient")),
        (CallError::NothingToReduce, (200, "2009", "The position does not exist")),
    ],
    other: (200, "600", "Parameter error"),
};

const CANDLES: CandleParams = CandleParams {
    interval: "interval",
    parse_interval: |name| {
        let (unit, count) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        interval_ms(&format!("{count}{}", unit.to_ascii_lowercase().replace("hour", "h")))
    },
    from: "start",
    to: "end",
    unit_ms: 1_000,
    count: ("", 2_000, 2_000),
    is_newest_first: false,
};

pub(super) const DETAIL: &str = r#"{"symbol":"$symbol","baseCoin":"$coin","quoteCoin":"USDT","settleCoin":"USDT",
    "state":0,"contractSize":1,"volUnit":$step,"minVol":$step,"priceUnit":$tick,"maxLeverage":100}"#;
pub(super) const TICKER: &str = r#"{"symbol":"$symbol","timestamp":$now,"lastPrice":$last,"bid1":$bid,"ask1":$ask,
    "high24Price":$high,"lower24Price":$low,"volume24":$volume,"amount24":$turnover}"#;
pub(super) const BALANCE: &str =
    r#"{"currency":"$asset","equity":$total,"availableBalance":$free,"frozenBalance":$locked}"#;
pub(super) const POSITION: &str = r#"{"symbol":"$symbol","positionType":$side(1|2),"openType":2,"holdVol":$quantity,
    "openAvgPrice":$entry_price,"im":$margin,"leverage":$leverage,"updateTime":$now}"#;
/// An order's `$kind` is its number for `side`, which also says whether it opens or closes.
pub(super) const ORDER: &str = r#"{"orderId":"$id","externalOid":"$client_id","symbol":"$symbol","side":$kind,
    "orderType":$type(5|1),"price":$limit,"vol":$quantity,"dealVol":$filled,"dealAvgPrice":$fill_price,
    "state":$status(2|3|4),"createTime":$placed,"updateTime":$updated}"#;
pub(super) const STOP: &str = r#"{"id":"$id","symbol":"$symbol","side":$kind,"orderType":$type(5|1),"price":$limit,
    "vol":$quantity,"triggerPrice":$trigger,"triggerType":$direction(1|2),"state":1,"createTime":$placed}"#;
pub(super) const FILL: &str = r#"{"id":"$id","orderId":"$id","symbol":"$symbol","side":$kind,"vol":$filled,
    "price":$fill_price,"positionMode":2,"timestamp":$updated}"#;

/// Lists candles as one column for each figure.
pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let rows = CONTRACTS.candles(call, call.params, &CANDLES, "[$time.s,$open,$high,$low,$close,$volume]")?;
    let column = |(at, name)| (name, items(&rows).iter().map(|row| row[at].clone()).collect::<Value>());
    Ok(["time", "open", "high", "low", "close", "vol"].into_iter().enumerate().map(column).collect())
}

fn spec(params: &Params) -> Result<OrderSpec, CallError> {
    let (kind, side, reduce_only) = match params.required("side")? {
        "1" => ("1", Side::Buy, false),
        "2" => ("2", Side::Buy, true),
        "3" => ("3", Side::Sell, false),
        "4" => ("4", Side::Sell, true),
        _ => return Err(CallError::Parameter("side")),
    };
    let client_id = params.get("externalOid").unwrap_or_default().to_owned();
    if client_id.len() > 32 {
        return Err(CallError::Native(200, 2030, "The external order id is too long".to_owned()));
    }
    let is_market = matches!(params.required("type")?, "5" | "6");
    let on_rise = params.get("triggerType") == Some("1");
    let trigger = params.amount("triggerPrice")?.map(|price| Trigger { price, on_rise });
    Ok(OrderSpec {
        client_id,
        limit: (!is_market).then(|| params.required_amount("price")).transpose()?,
        trigger,
        conditional: trigger.is_some(),
        reduce_only,
        may_repeat_id: true,
        ..OrderSpec::market(CONTRACTS.named(params)?, kind, side, params.required_amount("vol")?)
    })
}

pub(super) fn place(call: &mut Call<'_>) -> OrderResult {
    call.place(spec(call.params))
}

/// A miss is a success with no data.
pub(super) fn show(call: &mut Call<'_>) -> CallResult {
    let found = CONTRACTS.find(call, call.params.get("orderId"), call.params.get("externalOid"));
    Ok(found.ok().filter(Order::is_ordinary).map_or(Value::Null, |order| CONTRACTS.order(&order, ORDER)))
}

pub(super) fn cancel(call: &mut Call<'_>, id: Option<&str>, client_id: Option<&str>) -> Value {
    match CONTRACTS.find(call, id, client_id).map(|order| call.cancel(&order)) {
        Ok(Ok(order)) => CONTRACTS.order(&order, r#"{"orderId":"$id","errorCode":0,"errorMsg":"success"}"#),
        Ok(Err(_)) => {
            json!({ "orderId": id, "errorCode": 2041, "errorMsg": "order state cannot be cancelled" })
        }
        Err(_) => json!({ "orderId": id, "errorCode": 2040, "errorMsg": "order not exist" }),
    }
}

/// Cancels a bare list of ids, or of objects that have an `orderId`.
pub(super) fn cancel_listed(call: &mut Call<'_>) -> CallResult {
    let listed = call.params.json_list(BARE_LIST).ok_or(CallError::Parameter("order ids"))?;
    let ids = listed.iter().map(|item| unquoted(item.get("orderId").unwrap_or(item)));
    Ok(ids.map(|id| cancel(call, Some(&id), None)).collect())
}
