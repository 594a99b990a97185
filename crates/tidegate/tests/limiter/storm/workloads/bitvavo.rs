//! The calls at Bitvavo.

use super::{Bots, Trading, Workload, hash_of};
use crate::bench::secs;

pub(super) const BITVAVO: Workload = Workload {
    venue: "bitvavo",
    public: &[
        "/v2/time",
        "/v2/{coin}-USDT/book?depth=1",
        "/v2/ticker/24h?market={coin}-USDT",
        "/v2/{coin}-USDT/trades?limit=1",
    ],
    private: &["/v2/ordersOpen?market={coin}-USDT", "/v2/ordersOpen"],
    trading: Some(Trading {
        buy: r#"POST /v2/order {"market":"{coin}-USDT","operatorId":1,"side":"buy","orderType":"market","amount":"0.001","clientOrderId":"{id}"}"#,
        bid: r#"POST /v2/order {"market":"{coin}-USDT","operatorId":1,"side":"buy","orderType":"limit","price":"9","amount":"0.1","clientOrderId":"{id}"}"#,
        exit: r#"POST /v2/order {"market":"{coin}-USDT","operatorId":1,"side":"sell","orderType":"market","amount":"0.001"}"#,
        cancel: "DELETE /v2/order?market={coin}-USDT&operatorId=1&clientOrderId={id}",
        look_ups: &["/v2/order?market={coin}-USDT&clientOrderId={id}"],
        market_orders: &[
            r#"POST /v2/order {"market":"{coin}-USDT","operatorId":1,"side":"buy","orderType":"market","amount":"0.001"}"#,
        ],
        amend: Some(
            r#"PUT /v2/order {"market":"{coin}-USDT","operatorId":1,"clientOrderId":"{id}","price":"8"}"#,
        ),
        rest: secs(2),
        stream: Some([
            "/v2",
            r#"{"action":"subscribe","channels":[{"name":"ticker24h","markets":["coin{id}"]}]}"#,
        ]),
        client_id: |name| format!("00000000-0000-4000-8000-{:012x}", hash_of(name) >> 15),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
