//! Places, cancels and describes the orders and stops of HTX's USDT swaps, as version 5 of its API does.

use crate::venues::prelude::*;

pub(super) const SWAPS: Markets = Markets {
    segment: Segment::Linear,
    symbol: |market| format!("{}-USDT", market.coin.name),
    param: "contract_code",
};

pub(super) const CONTRACT: &str = r#"{"symbol":"$coin","contract_code":"$symbol","pair":"$symbol","contract_size":1,
    "price_tick":$tick,"contract_status":1,"business_type":"swap"}"#;
pub(super) const BALANCE: &str = r#"{"currency":"$asset","equity":"$total","available_margin":"$free"}"#;
pub(super) const POSITION: &str = r#"{"contract_code":"$symbol","position_side":"both","direction":"$side(buy|sell)",
    "margin_mode":"cross","volume":"$quantity","open_avg_price":"$entry_price","last_price":"$last",
    "lever_rate":$leverage,"initial_margin":"$margin","profit_unreal":"$unrealised"}"#;
pub(super) const IDS: &str =
    r#"{"code":200,"message":"Success","order_id":"$id","client_order_id":"$client_id"}"#;
pub(super) const ORDER: &str = r#"{"order_id":"$id","client_order_id":"$client_id","contract_code":"$symbol",
    "side":"$side","type":"$type","volume":"$quantity","price":"$limit","trade_volume":"$filled","trade_turnover":"$value",
    "trade_avg_price":"$fill_price","state":"$status(new|filled|canceled)","reduce_only":$reduce_only,
    "created_time":"$placed","updated_time":"$updated"}"#;
pub(super) const FILL: &str = r#"{"id":"$id","trade_id":"$id","order_id":"$id","contract_code":"$symbol","side":"$side",
    "trade_price":"$fill_price","trade_volume":"$filled","role":"taker","created_time":"$updated"}"#;
const FAILURE: &str = r#"{"code":$code,"message":"$message"}"#;
const STOP_IDS: &str =
    r#"{"code":200,"message":"Success","algo_id":"$id","algo_client_order_id":"$client_id"}"#;
const STOP: &str = r#"{"algo_id":"$id","algo_client_order_id":"$client_id","contract_code":"$symbol","side":"$side",
    "type":"$kind","volume":"$quantity","created_time":"$placed","updated_time":"$updated"}"#;

/// The routes before version 5 have `status` and `err_code`, and version 5 has `code`. This body has both.
pub(super) const ERRORS: ErrorTable = ErrorTable {
    body: r#"{"status":"error","err_code":$code,"err_msg":"$message","code":$code,"message":"$message","ts":$now}"#,
    rows: &[
        (CallError::NoRoute, (404, "404", "No such path")),
        (CallError::Parameter(""), (200, "1067", "Illegal parameter {}")),
        (CallError::UnknownInstrument, (200, "1013", "This contract does not exist")),
        (CallError::RateLimited, (429, "1032", "The number of requests is over the limit")),
        (CallError::NoKey, (200, "403", "A signature is required")),
        (CallError::DeadKey, (200, "403", "Incorrect Access key")),
        (CallError::BadTimestamp, (200, "403", "Invalid time")),
        (CallError::Stale, (200, "403", "Invalid time")),
        (CallError::BadSignature, (200, "403", "Signature verification failure")),
        (CallError::InsufficientFunds, (200, "1047", "Insufficient margin")),
        (CallError::NothingToReduce, (200, "1048", "There is too little to close")),
        (CallError::DuplicateId, (200, "1050", "The client order id is in use")),
        (CallError::UnknownOrder, (200, "1061", "This order does not exist")),
    ],
    other: (200, "1067", "Illegal parameter"),
};

const FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "type",
    kinds: &["market", "limit", "post_only"],
    quantity: "volume",
    price: "price",
    client_id: "client_order_id",
    is_client_id,
    reduce_only: "",
};

fn is_client_id(id: &str) -> bool {
    id.parse::<i64>().is_ok_and(|number| number > 0)
}

/// ccxt fails to load its markets if a list is empty, so each coin-margined list has one contract. It cannot be traded.
pub(super) fn coin_swaps() -> Value {
    json!([{ "symbol": "BTC", "contract_code": "BTC-USD", "contract_size": 100, "price_tick": 0.1, "contract_status": 0 }])
}

pub(super) fn coin_futures() -> Value {
    json!([{ "symbol": "BTC", "contract_code": "BTC260327", "contract_size": 100, "price_tick": 0.1, "contract_status": 0,
             "delivery_date": "20260327", "delivery_time": "1774598400000" }])
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let leverage = call.params.parsed("lever_rate").ok_or(CallError::Parameter("lever_rate"))?;
    call.trader.set_leverage(SWAPS.named(call.params)?, leverage);
    Ok(json!({ "contract_code": call.params.get("contract_code"), "lever_rate": leverage }))
}

fn spec(params: &Params) -> Result<OrderSpec, CallError> {
    params.required("margin_mode")?;
    Ok(OrderSpec {
        reduce_only: params.get("reduce_only") == Some("1"),
        ..FIELDS.read(params, SWAPS.named(params)?)?
    })
}

pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    Ok(SWAPS.order(&call.place(spec(call.params))?, r#"{"order_id":"$id","client_order_id":"$client_id"}"#))
}

/// Acts on each item of a batch. A result has the item's client id, which is in the field `id_name`.
fn each(call: &mut Call<'_>, act: OrderAction, template: &str, id_name: &str) -> CallResult {
    let mut results = Vec::new();
    for item in parse_batch(call.params.json_list(BARE_LIST), "orders", 10)? {
        results.push(match act(call, &item) {
            Ok(order) => SWAPS.order(&order, template),
            Err(error) => {
                let failure = ERRORS.item(FAILURE, error, call.now_ms);
                merged(failure, json!({ id_name: item.get(id_name) }))
            }
        });
    }
    Ok(results.into())
}

pub(super) fn place_batch(call: &mut Call<'_>) -> CallResult {
    each(call, |call, item| call.place(spec(item)), IDS, "client_order_id")
}

pub(super) fn find(call: &Call<'_>) -> OrderResult {
    let order = SWAPS.find(call, call.params.get("order_id"), call.params.get("client_order_id"))?;
    order.is_ordinary().then_some(order).ok_or(CallError::UnknownOrder)
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    Ok(SWAPS.order(&call.cancel(&find(call)?)?, IDS))
}

pub(super) fn cancel_batch(call: &mut Call<'_>) -> CallResult {
    let mut results = Vec::new();
    for id in call.params.json_list("order_id").ok_or(CallError::Parameter("order_id"))? {
        results.push(match SWAPS.find(call, Some(text(&id)), None).and_then(|order| call.cancel(&order)) {
            Ok(order) => SWAPS.order(&order, IDS),
            Err(error) => merged(ERRORS.item(FAILURE, error, call.now_ms), json!({ "order_id": id })),
        });
    }
    Ok(results.into())
}

/// The names of a stop's trigger price and limit price, which depend on its type.
fn price_names(kind: &str) -> [&'static str; 2] {
    match kind {
        "sl" => ["sl_trigger_price", "sl_order_price"],
        "tp" => ["tp_trigger_price", "tp_order_price"],
        _ => ["trigger_price", "price"],
    }
}

fn stop_spec(call: &Call<'_>) -> Result<OrderSpec, CallError> {
    let (params, instrument) = (call.params, SWAPS.named(call.params)?);
    let kind = ["sl", "tp", "trigger"].into_iter().find(|kind| params.get("type") == Some(kind));
    let (kind, side) = (kind.ok_or(CallError::Parameter("type"))?, params.side("side")?);
    let [trigger, limit] = price_names(kind);
    let (price, client_id) = (params.required_amount(trigger)?, params.get("algo_client_order_id"));
    if !client_id.is_none_or(is_client_id) {
        return Err(CallError::Parameter("algo_client_order_id"));
    }
    Ok(OrderSpec {
        client_id: client_id.unwrap_or_default().to_owned(),
        limit: params.amount(limit)?,
        trigger: Some(match kind {
            "sl" => Trigger::new(StopKind::StopLoss, side, price),
            "tp" => Trigger::new(StopKind::TakeProfit, side, price),
            _ => Trigger::towards(price, call.last_price(instrument.coin)),
        }),
        reduce_only: kind != "trigger" || params.get("reduce_only") == Some("1"),
        conditional: true,
        ..OrderSpec::market(instrument, kind, side, params.required_amount("volume")?)
    })
}

pub(super) fn place_stop(call: &mut Call<'_>) -> CallResult {
    Ok(json!([SWAPS.order(&call.place(stop_spec(call))?, STOP_IDS)]))
}

fn stop_view(stop: &Order) -> Value {
    let ([trigger, limit], spec) = (price_names(stop.spec.kind), &stop.spec);
    let state =
        if stop.triggered { "effective" } else { stop.status.label(["active", "effective", "canceled"]) };
    let more = json!({ "state": state, "relation_order_id": stop.triggered.then(|| stop.id.to_string()),
        trigger: spec.trigger_price().map(decimal), limit: spec.limit.map(decimal) });
    merged(SWAPS.order(stop, STOP), more)
}

fn find_stop(call: &Call<'_>, params: &Params) -> OrderResult {
    let stop = SWAPS.find(call, params.get("algo_id"), params.get("algo_client_order_id"))?;
    stop.spec.conditional.then_some(stop).ok_or(CallError::UnknownOrder)
}

/// A stop is found only under its own type.
pub(super) fn look_up_stop(call: &mut Call<'_>) -> CallResult {
    let kind = call.params.required("type")?;
    let found = find_stop(call, call.params).ok().filter(|stop| stop.spec.kind == kind);
    Ok(found.iter().map(stop_view).collect())
}

pub(super) fn open_stops(call: &mut Call<'_>) -> CallResult {
    let (kind, selected) = (call.params.required("type")?, SWAPS.selected(call.params)?);
    let waiting = call.orders(Listing::Open).filter(|stop| !stop.is_ordinary() && stop.spec.kind == kind);
    Ok(waiting.filter(|stop| selected.contains(&stop.spec.instrument)).map(stop_view).collect())
}

pub(super) fn cancel_stops(call: &mut Call<'_>) -> CallResult {
    let cancel: OrderAction = |call, item| match find_stop(call, item)? {
        stop if stop.triggered => Err(CallError::UnknownOrder),
        stop => call.cancel(&stop),
    };
    each(call, cancel, STOP_IDS, "algo_client_order_id")
}
