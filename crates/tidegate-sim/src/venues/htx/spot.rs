//! Places, cancels and describes HTX's spot orders.

use crate::venues::prelude::*;

pub(super) const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("{}usdt", market.coin.name.to_ascii_lowercase()),
    param: "symbol",
};

pub(super) const SYMBOL: &str = r#"{"symbol":"$symbol","base-currency":"$coin","quote-currency":"usdt","state":"online",
    "price-precision":$price_decimals,"amount-precision":$quantity_decimals,"value-precision":8,"min-order-amt":$step}"#;
pub(super) const ORDER: &str = r#"{"id":$id,"client-order-id":"$client_id","symbol":"$symbol","type":"$side-$kind",
    "amount":"$quantity","price":"$limit","stop-price":"$trigger","created-at":$placed,"field-amount":"$filled",
    "field-cash-amount":"$value","state":"$state(submitted|filled|canceled|created)"}"#;
pub(super) const FILL: &str = r#"{"id":$id,"match-id":$id,"trade-id":$id,"order-id":$id,"symbol":"$symbol",
    "type":"$side-$kind","price":"$fill_price","filled-amount":"$filled","role":"taker","created-at":$updated}"#;

/// A stop is an ordinary order that waits for its price.
const KINDS: [&str; 7] =
    ["market", "limit", "ioc", "limit-maker", "limit-fok", "stop-limit", "stop-limit-fok"];

pub(super) const ERRORS: ErrorTable = ErrorTable {
    body: r#"{"status":"error","err-code":"$code","err-msg":"$message","data":null}"#,
    rows: &[
        (CallError::NoRoute, (404, "not-found", "No such path")),
        (CallError::Parameter(""), (200, "invalid-parameter", "invalid {}")),
        (CallError::UnknownInstrument, (200, "base-symbol-error", "The symbol is invalid")),
        (CallError::RateLimited, (429, "rate-too-many-requests", "The rate limit is exceeded")),
        (CallError::NoKey, (200, "login-required", "A signature is required")),
        (CallError::DeadKey, (200, "api-signature-not-valid", "Signature not valid: Incorrect Access key")),
        (CallError::BadTimestamp, (200, "api-signature-not-valid", "Signature not valid: Invalid time")),
        (CallError::Stale, (200, "api-signature-not-valid", "Signature not valid: Invalid time")),
        (
            CallError::BadSignature,
            (200, "api-signature-not-valid", "Signature not valid: Verification failure"),
        ),
        (
            CallError::InsufficientFunds,
            (200, "account-frozen-balance-insufficient-error", "The balance is too low"),
        ),
        (CallError::UnknownOrder, (200, "base-record-invalid", "record invalid")),
    ],
    other: (200, "bad-request", "The request is invalid"),
};

/// Spot spells its currencies in lower case.
pub(super) fn in_lower_case(mut rows: Value) -> Value {
    for (name, value) in rows.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut).flatten()
    {
        if name.ends_with("currency") {
            *value = text(value).to_ascii_lowercase().into();
        }
    }
    rows
}

pub(super) fn balance(call: &mut Call<'_>) -> CallResult {
    let free = SPOT.balances(call, r#"{"currency":"$asset","type":"trade","balance":"$free"}"#)?;
    let frozen = SPOT.balances(call, r#"{"currency":"$asset","type":"frozen","balance":"$locked"}"#)?;
    Ok(
        json!({ "id": 1, "type": "spot", "list": in_lower_case([items(&free), items(&frozen)].concat().into()) }),
    )
}

fn spec(call: &Call<'_>, params: &Params) -> Result<OrderSpec, CallError> {
    params.required("account-id")?;
    let (side, kind) = params.required("type")?.split_once('-').ok_or(CallError::Parameter("type"))?;
    let fields = OrderFields {
        side: "side",
        kind: "kind",
        kinds: &KINDS,
        quantity: "amount",
        price: "price",
        client_id: "client-order-id",
        is_client_id: |id| is_identifier(id, 64, "_-"),
        reduce_only: "",
    };
    let order = json!({ "side": side, "kind": kind, "amount": params.required("amount")?,
        "price": params.get("price").unwrap_or_default(),
        "client-order-id": params.get("client-order-id").unwrap_or_default() });
    let mut spec = call.sized_in_coins(fields.read(&Params::of_object(&order), SPOT.named(params)?)?, true);
    spec.may_repeat_id = true;
    if kind.starts_with("stop") {
        let (price, on_rise) = (params.required_amount("stop-price")?, params.required("operator")? == "gte");
        spec.trigger = Some(Trigger { price, on_rise });
    }
    Ok(spec)
}

pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    Ok(call.place(spec(call, call.params))?.id.to_string().into())
}

pub(super) fn place_batch(call: &mut Call<'_>) -> CallResult {
    let mut results = Vec::new();
    for item in parse_batch(call.params.json_list(BARE_LIST), "orders", 10)? {
        let result = match call.place(spec(call, &item)) {
            Ok(order) => json!({ "order-id": order.id }),
            Err(error) => ERRORS.item(r#"{"err-code":"$code","err-msg":"$message"}"#, error, call.now_ms),
        };
        results.push(merged(result, json!({ "client-order-id": item.get("client-order-id") })));
    }
    Ok(results.into())
}

/// A client id finds a finished order for 2 hours from its creation, and an open one for 8.
fn find(call: &Call<'_>, client_id_param: &str) -> OrderResult {
    let (id, client_id) = (call.params.get("order-id"), call.params.get(client_id_param));
    let order = SPOT.find(call, id, client_id)?;
    let hours = if order.status == Status::Open { 8 } else { 2 };
    let is_forgotten = id.is_none() && call.now_ms > order.placed_ms + hours * HOUR_MS;
    if is_forgotten { Err(CallError::UnknownOrder) } else { Ok(order) }
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    Ok(SPOT.order(&find(call, "clientOrderId")?, ORDER))
}

pub(super) fn orders_in_states(call: &mut Call<'_>) -> CallResult {
    let states = Vec::from_iter(call.params.required("states")?.split(','));
    let is_listed = |order: &Order| states.contains(&order.status.label(["submitted", "filled", "canceled"]));
    SPOT.orders(call, Listing::All, is_listed, ORDER)
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    let ended = json!({ "status": "error", "err-code": "order-orderstate-error", "err-msg": "Incorrect order state" });
    let order = call.cancel(&find(call, "")?).map_err(|_| CallError::NativeBody(200, ended))?;
    Ok(order.id.to_string().into())
}

/// This route always succeeds, with a number for the order's state: not found, filled, cancelled or being cancelled.
pub(super) fn cancel_by_client_id(call: &mut Call<'_>) -> CallResult {
    Ok(json!(match find(call, "client-order-id") {
        Err(_) => 0,
        Ok(order) if order.status == Status::Filled => 6,
        Ok(order) => call.cancel(&order).map_or(7, |_| 10),
    }))
}

pub(super) fn cancel_batch(call: &mut Call<'_>) -> CallResult {
    let (mut success, mut failed) = (Vec::new(), Vec::new());
    for id in call.params.json_list("order-ids").ok_or(CallError::Parameter("order-ids"))? {
        match SPOT.find(call, Some(text(&id)), None).and_then(|order| call.cancel(&order)) {
            Ok(_) => success.push(id),
            Err(_) => failed.push(json!({ "order-id": id, "err-code": "order-orderstate-error" })),
        }
    }
    Ok(json!({ "success": success, "failed": failed }))
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    let cancelled = SPOT.cancel_all(call, |_| true, "$id")?;
    Ok(json!({ "success-count": items(&cancelled).len(), "failed-count": 0, "next-id": -1 }))
}
