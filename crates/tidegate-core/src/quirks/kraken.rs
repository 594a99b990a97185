//! Kraken charges a cancel or a change by the order's age, and has several names for one pair. Its sockets identify
//! an API key by a token, and use other field names than its REST API.

use http::HeaderMap;
use serde_json::{Value, json};

use crate::spec::aliases::{Alias, Aliases};
use crate::spec::fields::{Fields, Params};
use crate::spec::quirks::{Action, AgePenalty, OrderEffect, Quirks, SeenOrder};
use crate::values::{Call, Span, UnixTime};

/// The ages at which a penalty falls to its next amount.
const AGES: &[Span] =
    &[Span::secs(5), Span::secs(10), Span::secs(15), Span::secs(45), Span::secs(90), Span::secs(300)];
const CANCEL: &[u64] = &[8, 6, 5, 4, 2, 1, 0];
const AMEND: &[u64] = &[3, 2, 1, 0, 0, 0, 0];
const EDIT: &[u64] = &[6, 5, 4, 2, 1, 0, 0];

/// An order's field names in version 2 of the socket API, each with its name over REST.
const ORDER_FIELDS: [(&str, &str); 6] = [
    ("symbol", "pair"),
    ("side", "type"),
    ("order_type", "ordertype"),
    ("order_qty", "volume"),
    ("limit_price", "price"),
    ("order_userref", "userref"),
];

#[derive(Debug)]
pub(super) struct Kraken;

impl Quirks for Kraken {
    /// `XXBTZUSD`, `XBTUSD` and `BTC/USD` are one pair.
    fn canonical_instrument(&self, name: String) -> String {
        let is_prefix = |letter: &u8| matches!(letter, b'X' | b'Z');
        let modern = |asset: &str| asset.replace("BTC", "XBT").replace("DOGE", "XDG");
        match name.as_bytes() {
            _ if name.contains('/') => modern(&name.replace('/', "")),
            b"USDTZUSD" => "USDTUSD".to_owned(),
            [base, _, _, _, quote, _, _, _] if is_prefix(base) && is_prefix(quote) && name.is_ascii() => {
                format!("{}{}", &name[1..4], &name[5..])
            }
            _ => modern(&name),
        }
    }

    fn aliases_in(&self, route: &str, key: &str, reply: &Value) -> Vec<Alias> {
        let token = route.ends_with("/GetWebSocketsToken").then(|| reply.text("result.token")).flatten();
        token.map(|token| Alias::new(&token, key)).into_iter().collect()
    }

    fn translate_request(&self, body: &mut Value, _aliases: &Aliases) {
        rename_fields(body);
    }

    /// Each pair of paths is version 2's and then version 1's.
    fn translate_reply(&self, answer: &Value, _headers: &mut HeaderMap) -> Option<Value> {
        let all = |paths: [&str; 2]| paths.iter().flat_map(|path| answer.texts(path)).collect::<Vec<_>>();
        let ids = all(["result.order_id", "txid"]);
        let result = match answer["result"].is_array() {
            true => json!({ "orders": ids.iter().map(|id| json!({ "txid": id })).collect::<Value>() }),
            false => json!({ "txid": ids }),
        };
        Some(json!({ "error": all(["error", "errorMessage"]), "result": result }))
    }

    fn order_effect(&self, route_key: &str, call: &Call, params: &Params<'_>) -> Option<OrderEffect> {
        let method = route_key.strip_prefix("post /0/private/")?;
        let (action, amounts, id_fields): (_, _, &[&str]) = match method {
            "addorder" => (Action::PlaceOrChange, None, &["cl_ord_id"]),
            "addorderbatch" => (Action::PlaceOrChange, None, &["orders.cl_ord_id"]),
            "amendorder" => (Action::PlaceOrChange, Some(AMEND), &["txid", "cl_ord_id"]),
            "editorder" => (Action::PlaceOrChange, Some(EDIT), &["txid"]),
            "cancelorder" => (Action::Cancel, Some(CANCEL), &["txid", "cl_ord_id"]),
            "cancelorderbatch" => (
                Action::Cancel,
                Some(CANCEL),
                &["orders", "orders.txid", "cl_ord_ids", "cl_ord_ids.cl_ord_id"],
            ),
            "openorders" | "queryorders" => (Action::List, None, &[]),
            _ => return None,
        };
        let ids: Vec<_> = id_fields.iter().flat_map(|field| params.texts(field)).collect();
        let is_batch = method == "cancelorderbatch";
        // A socket sends a single cancel as a batch of one, which Kraken does not let past the limit.
        let overshoots = is_batch && (call.on_socket.is_none() || ids.len() > 1);
        // A cost that the caller has set is left as it is.
        let amounts = amounts.filter(|_| call.costs.is_empty() && !ids.is_empty());
        let penalty =
            amounts.map(|amounts| AgePenalty { pool: "engine", amounts, ages: AGES, is_batch, overshoots });
        Some(OrderEffect { action, ids, instrument: params.text("pair").map(pair), penalty })
    }

    fn orders_in(&self, effect: &OrderEffect, reply: &Value) -> Vec<SeenOrder> {
        let fresh = |ids: Vec<String>| SeenOrder { ids, instrument: effect.instrument.clone(), opened: None };
        match effect.action {
            // A batch's failed rows have no order id, so order ids and client ids cannot be paired by position.
            Action::PlaceOrChange if reply.has("result.orders") => {
                let ids = reply.texts("result.orders.txid").into_iter().chain(effect.ids.clone());
                ids.map(|id| fresh(vec![id])).collect()
            }
            Action::PlaceOrChange => vec![fresh([reply.texts("result.txid"), effect.ids.clone()].concat())],
            Action::List => {
                let listed = reply.pointer("/result/open").or_else(|| reply.get("result"));
                let listed = listed.and_then(Value::as_object).into_iter().flatten();
                listed.filter_map(|(txid, order)| open_order(txid, order)).collect()
            }
            Action::Cancel => Vec::new(),
        }
    }
}

fn pair(name: String) -> String {
    Kraken.canonical_instrument(name.to_uppercase())
}

fn open_order(txid: &str, order: &Value) -> Option<SeenOrder> {
    if order.text("status").is_some_and(|status| matches!(&*status, "closed" | "canceled" | "expired")) {
        return None;
    }
    let (opened, precision) = UnixTime::parse(&order.text("opentm")?)?;
    let ids = [txid.to_owned()].into_iter().chain(order.text("cl_ord_id")).collect();
    Some(SeenOrder {
        ids,
        instrument: Some(pair(order.text("descr.pair")?)),
        opened: Some(opened + precision),
    })
}

/// Gives an order, and each order of a batch, the field names of the REST API.
fn rename_fields(order: &mut Value) {
    let Some(fields) = order.as_object_mut() else { return };
    for (on_socket, over_rest) in ORDER_FIELDS {
        fields.remove(on_socket).and_then(|value| fields.insert(over_rest.to_owned(), value));
    }
    for item in fields.get_mut("orders").and_then(Value::as_array_mut).into_iter().flatten() {
        rename_fields(item);
    }
}
