//! Simulates version 2 of Kraken's spot WebSockets. The public and the private socket behave alike here.

use super::order_events;
use crate::venues::prelude::*;

/// The limit on a socket's messages. Kraken publishes no figure, so this one is assumed.
const MESSAGES: (u32, u64) = (50, 1_000);

pub(super) static STREAM_PROTOCOL: StreamProtocol =
    StreamProtocol { rules, on_message, data, orders: order_events::FEED };

fn rules(target: &str) -> Option<SocketRules> {
    let rules = SocketRules {
        dials: (150, 600_000),
        lockout_ms: 600_000,
        idle_ms: Some(60_000),
        ..SocketRules::default()
    };
    matches!(target, "/v2" | "/auth/v2").then_some(rules)
}

fn on_message(context: &mut MessageContext<'_>, _: &str, message: &Value) {
    let (method, params) = (text(&message["method"]), &message["params"]);
    let topic = |symbol: &Value| json!({ "channel": params["channel"], "symbol": symbol });
    let topics: Vec<Value> = items(&params["symbol"]).iter().map(topic).collect();
    let results = match method {
        _ if !context.take("messages", MESSAGES) => vec![Err(json!("Exceeded msg rate"))],
        "ping" => return context.send(json!({ "method": "pong", "req_id": message["req_id"] })),
        "subscribe" | "unsubscribe" if params["channel"] == "executions" => {
            vec![set_executions(context, params, method == "subscribe")]
        }
        "subscribe" | "unsubscribe" if topics.is_empty() => vec![Ok(json!({ "channel": params["channel"] }))],
        "subscribe" => {
            context.subscribe(&topics, |_| true);
            topics.into_iter().map(Ok).collect()
        }
        "unsubscribe" => {
            context.unsubscribe(&topics);
            topics.into_iter().map(Ok).collect()
        }
        "add_order" => {
            let order = json!({ "pair": params["symbol"], "type": params["side"], "ordertype": params["order_type"],
                                "volume": params["order_qty"], "price": params["limit_price"] });
            let placed = call(context, "AddOrder", params, merged(params.clone(), order));
            vec![placed.map(|result| json!({ "order_id": result["txid"][0] }))]
        }
        "cancel_order" => {
            let by_id = items(&params["order_id"]).iter().map(|id| ("txid", "order_id", id));
            let named =
                by_id.chain(items(&params["cl_ord_id"]).iter().map(|id| ("cl_ord_id", "cl_ord_id", id)));
            let mut cancel = |(field, echo, id): (&str, &str, &Value)| {
                call(context, "CancelOrder", params, json!({ field: id })).map(|_| json!({ echo: id }))
            };
            named.map(&mut cancel).collect()
        }
        "cancel_all" => vec![call(context, "CancelAll", params, json!({}))],
        _ => vec![Err(json!("EGeneral:Unknown method"))],
    };
    for result in results {
        let response = match result {
            Ok(result) => json!({ "method": method, "success": true, "result": result }),
            Err(error) => json!({ "method": method, "success": false, "error": error }),
        };
        context.send(echoing(response, message, "req_id"));
    }
}

fn set_executions(context: &mut MessageContext<'_>, params: &Value, is_on: bool) -> Result<Value, Value> {
    context.socket.key = Some(owner(params)?);
    let topics = [json!({ "channel": "executions" })];
    context.unsubscribe(&topics);
    context.subscribe(if is_on { &topics } else { &[] }, |_| true);
    Ok(topics[0].clone())
}

fn owner(params: &Value) -> Result<String, Value> {
    key_of(text(&params["token"])).ok_or_else(|| json!("EAPI:Invalid token"))
}

fn call(context: &mut MessageContext<'_>, name: &str, params: &Value, body: Value) -> Result<Value, Value> {
    let key = owner(params)?;
    let fields = body.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let body: Value = fields.map(|(name, value)| (name, value.clone())).collect();
    let (_, reply) = context.call(http::Request::post(format!("/0/private/{name}")), Some(&key), body);
    reply.get("result").cloned().ok_or_else(|| reply["error"][0].clone())
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let coin = coin_in(text(&topic["symbol"]));
    let trade = json!({ "symbol": topic["symbol"], "side": "buy", "price": coin.price(market, now_ms), "qty": coin.lot(),
                        "ord_type": "market", "trade_id": now_ms, "timestamp": iso(now_ms) });
    json!({ "channel": topic["channel"], "type": "update", "data": [trade] })
}
