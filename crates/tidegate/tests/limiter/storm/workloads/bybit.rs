//! The calls at Bybit.

use super::{Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const BYBIT: Workload = Workload {
    venue: "bybit",
    public: &[
        "/v5/market/time",
        "/v5/market/orderbook?category=spot&symbol={coin}USDT&limit=1",
        "/v5/market/risk-limit?category=linear",
        "/v5/market/funding/history?category=linear&symbol={coin}USDT",
    ],
    private: &[
        "/v5/account/fee-rate",
        "/v5/account/transaction-log",
        "/v5/position/closed-pnl?category=linear",
    ],
    trading: Some(Trading {
        buy: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"0.0001","orderLinkId":"{id}"}"#,
        bid: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Buy","orderType":"Limit","price":"9","qty":"0.0001","orderLinkId":"{id}"}"#,
        amend: Some(
            r#"POST /v5/order/amend {"category":"linear","symbol":"{coin}USDT","orderLinkId":"{id}","price":"8"}"#,
        ),
        exit: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Sell","orderType":"Market","qty":"0.0001","reduceOnly":true}"#,
        cancel: r#"POST /v5/order/cancel {"category":"linear","symbol":"{coin}USDT","orderLinkId":"{id}"}"#,
        look_ups: &["/v5/order/realtime?category=linear&symbol={coin}USDT&orderLinkId={id}"],
        market_orders: &[
            r#"POST /v5/order/create {"category":"spot","symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"1"}"#,
            r#"POST /v5/order/create-batch {"category":"linear","request":[{"symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"0.0001"},{"symbol":"BNBUSDT","side":"Buy","orderType":"Market","qty":"0.0001"}]}"#,
        ],
        rest: millis(100),
        stream: Some(["/v5/public/spot", r#"{"op":"subscribe","req_id":"{id}","args":["coin{id}"]}"#]),
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
