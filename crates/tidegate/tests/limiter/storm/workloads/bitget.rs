//! The calls at Bitget.

use super::{Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const BITGET: Workload = Workload {
    venue: "bitget",
    public: &[
        "/api/v2/public/time",
        "/api/v3/market/time",
        "/api/v2/margin/currencies",
        "/api/v2/spot/market/orderbook?symbol={coin}USDT&limit=1",
        "/api/v2/mix/market/history-fund-rate?symbol={coin}USDT&productType=USDT-FUTURES",
        "/api/v3/market/orderbook?category=SPOT&symbol={coin}USDT&limit=1",
    ],
    private: &["/api/v2/spot/account/bills"],
    trading: Some(Trading {
        buy: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"buy","orderType":"market","size":"1","clientOid":"{id}"}"#,
        bid: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"buy","orderType":"limit","price":"9","size":"0.1","clientOid":"{id}"}"#,
        amend: None,
        exit: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"sell","orderType":"market","size":"0.001"}"#,
        cancel: r#"POST /api/v2/spot/trade/cancel-order {"symbol":"{coin}USDT","clientOid":"{id}"}"#,
        look_ups: &["/api/v2/spot/trade/orderInfo?clientOid={id}"],
        market_orders: &[
            r#"POST /api/v2/spot/trade/batch-orders {"symbol":"{coin}USDT","orderList":[{"side":"buy","orderType":"market","size":"1"}]}"#,
        ],
        rest: millis(100),
        stream: Some([
            "/v2/ws/public",
            r#"{"op":"subscribe","args":[{"channel":"trade","instId":"coin{id}"}]}"#,
        ]),
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
