//! Kraken's sockets know a key only by a token, and word their orders and answers unlike its REST API.

use serde_json::{Value, json};

use crate::request::quote::Quote;
use crate::spec::fields::Fields;
use crate::stream::aliases::Alias;

/// What version 2 calls the parts of an order, and what REST does.
const ORDER_FIELDS: [(&str, &str); 6] = [
    ("symbol", "pair"),
    ("side", "type"),
    ("order_type", "ordertype"),
    ("order_qty", "volume"),
    ("limit_price", "price"),
    ("order_userref", "userref"),
];

/// Gives an order, and each of a batch, REST's names for its parts.
pub(super) fn reword_orders(order: &mut Value) {
    let Some(fields) = order.as_object_mut() else { return };
    for (on_socket, over_rest) in ORDER_FIELDS {
        fields.remove(on_socket).and_then(|value| fields.insert(over_rest.to_owned(), value));
    }
    fields.get_mut("orders").and_then(Value::as_array_mut).into_iter().flatten().for_each(reword_orders);
}

/// The token that a reply hands out, which from now on stands for the caller's key.
pub(super) fn token(call: &Quote, reply: &Value) -> Option<Alias> {
    let token = call.route.name.ends_with("/GetWebSocketsToken").then(|| reply.text("result.token"))??;
    Some(Alias::new(&token, call.caller.fingerprint()))
}

/// An answer of either version of the socket API, as REST would put it.
pub(super) fn rest_body(answer: &Value) -> Value {
    let all = |places: [&str; 2]| places.iter().flat_map(|place| answer.texts(place)).collect::<Vec<_>>();
    let ids = all(["result.order_id", "txid"]);
    let result = match answer["result"].is_array() {
        true => json!({ "orders": ids.iter().map(|id| json!({ "txid": id })).collect::<Value>() }),
        false => json!({ "txid": ids }),
    };
    json!({ "error": all(["error", "errorMessage"]), "result": result })
}
