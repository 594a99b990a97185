//! The calls at HTX.

use super::{Bots, Trading, Workload, hash_of};
use crate::bench::{millis, secs};

pub(super) const SPOT: Workload = Workload {
    venue: "htx",
    public: &[
        "/v1/common/timestamp",
        "/market/depth?symbol=ethusdt&depth=1",
        "/market/history/trade?symbol=bnbusdt",
        "/market/detail/merged?symbol=ethusdt",
    ],
    private: &["/v1/account/accounts", "/v1/order/openOrders"],
    trading: Some(Trading {
        buy: r#"POST /v1/order/orders/place {"account-id":"1","symbol":"ethusdt","type":"buy-market","amount":"1","client-order-id":"{id}"}"#,
        bid: r#"POST /v1/order/orders/place {"account-id":"1","symbol":"ethusdt","type":"buy-limit","price":"9","amount":"0.1","client-order-id":"{id}"}"#,
        exit: r#"POST /v1/order/orders/place {"account-id":"1","symbol":"ethusdt","type":"sell-market","amount":"0.001"}"#,
        cancel: r#"POST /v1/order/orders/submitCancelClientOrder {"client-order-id":"{id}"}"#,
        look_ups: &["/v1/order/orders/getClientOrder?clientOrderId={id}"],
        market_orders: &[
            r#"POST /v1/order/orders/place {"account-id":"1","symbol":"ethusdt","type":"buy-market","amount":"1"}"#,
        ],
        rest: millis(200),
        stream: Some(["/ws", r#"{"id":"{id}","sub":"market.coin{id}.detail"}"#]),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};

pub(super) const FUTURES: Workload = Workload {
    venue: "htx-futures",
    public: &[
        "/api/v1/timestamp",
        "/linear-swap-ex/market/depth?contract_code={coin}-USDT&depth=1",
        "/linear-swap-ex/market/history/trade?contract_code={coin}-USDT",
    ],
    private: &["/v5/trade/position/opens", "/v5/trade/order/opens"],
    trading: Some(Trading {
        buy: r#"POST /v5/trade/order {"contract_code":"{coin}-USDT","margin_mode":"cross","volume":"0.0001","side":"buy","type":"market","client_order_id":"{id}"}"#,
        bid: r#"POST /v5/trade/order {"contract_code":"{coin}-USDT","margin_mode":"cross","volume":"0.0001","side":"buy","type":"limit","price":"9","client_order_id":"{id}"}"#,
        exit: r#"POST /v5/trade/order {"contract_code":"{coin}-USDT","margin_mode":"cross","volume":"0.0001","side":"sell","type":"market","reduce_only":1}"#,
        cancel: r#"POST /v5/trade/cancel_order {"contract_code":"{coin}-USDT","client_order_id":"{id}"}"#,
        look_ups: &["/v5/trade/order?contract_code={coin}-USDT&client_order_id={id}"],
        market_orders: &[
            r#"POST /v5/trade/order {"contract_code":"{coin}-USDT","margin_mode":"cross","volume":"0.0001","side":"buy","type":"market"}"#,
        ],
        rest: millis(500),
        stream: Some(["/linear-swap-ws", r#"{"id":"{id}","sub":"market.coin{id}.detail"}"#]),
        client_id: |name| hash_of(name).to_string(),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
