//! The calls at KuCoin.

use super::{Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const SPOT: Workload = Workload {
    venue: "kucoin",
    public: &[
        "/api/v1/timestamp",
        "/api/v1/market/orderbook/level2_20?symbol={coin}-USDT",
        "/api/v1/market/stats?symbol={coin}-USDT",
    ],
    private: &[
        "/api/v1/hf/orders/active?symbol={coin}-USDT",
        "/api/v1/hf/accounts/opened",
        "/api/v1/stop-order",
    ],
    trading: Some(Trading {
        buy: r#"POST /api/v1/hf/orders {"symbol":"{coin}-USDT","side":"buy","type":"market","size":"0.001","clientOid":"{id}"}"#,
        bid: r#"POST /api/v1/hf/orders {"symbol":"{coin}-USDT","side":"buy","type":"limit","price":"9","size":"0.1","clientOid":"{id}"}"#,
        exit: r#"POST /api/v1/hf/orders {"symbol":"{coin}-USDT","side":"sell","type":"market","size":"0.001"}"#,
        cancel: "DELETE /api/v1/hf/orders/client-order/{id}?symbol={coin}-USDT",
        look_ups: &["/api/v1/hf/orders/client-order/{id}?symbol={coin}-USDT"],
        market_orders: &[
            r#"POST /api/v1/hf/orders {"symbol":"{coin}-USDT","side":"buy","type":"market","size":"0.001"}"#,
        ],
        rest: millis(500),
        stream: Some([
            "/?token=public",
            r#"{"id":"{id}","type":"subscribe","topic":"/market/ticker:coin{id}"}"#,
        ]),
        cancelled: r#""cancelexist":true"#,
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};

/// Each order needs a client id of its own, so there is no order that a bot could send again and again.
pub(super) const FUTURES: Workload = Workload {
    venue: "kucoin-futures",
    public: &[
        "/api/v1/timestamp",
        "/api/v1/ticker?symbol={coin}USDTM",
        "/api/v1/level2/depth20?symbol={coin}USDTM",
    ],
    private: &["/api/v1/positions", "/api/v1/stopOrders"],
    trading: Some(Trading {
        buy: r#"POST /api/v1/orders {"symbol":"{coin}USDTM","size":0.001,"side":"buy","type":"market","clientOid":"{id}"}"#,
        bid: r#"POST /api/v1/orders {"symbol":"{coin}USDTM","size":1,"side":"buy","type":"limit","price":"9","clientOid":"{id}"}"#,
        exit: r#"POST /api/v1/orders {"symbol":"{coin}USDTM","size":1,"side":"sell","type":"market","reduceOnly":true,"clientOid":"{id}"}"#,
        cancel: "DELETE /api/v1/orders/client-order/{id}?symbol={coin}USDTM",
        look_ups: &["/api/v1/orders/byClientOid?clientOid={id}"],
        rest: millis(500),
        stream: Some([
            "/?token=public",
            r#"{"id":"{id}","type":"subscribe","topic":"/market/ticker:coin{id}"}"#,
        ]),
        cancelled: r#""cancelexist":true"#,
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
