//! The calls at OKX.

use super::{Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const OKX: Workload = Workload {
    venue: "okx",
    public: &[
        "/api/v5/public/time",
        "/api/v5/market/books?instId={coin}-USDT",
        "/api/v5/market/trades?instId={coin}-USDT&limit=1",
        "/api/v5/market/candles?instId={coin}-USDT&limit=1",
        "/api/v5/public/open-interest?instType=SWAP&instId={coin}-USDT-SWAP",
        "/api/v5/public/funding-rate-history?instId={coin}-USDT-SWAP",
    ],
    private: &[
        "/api/v5/trade/orders-algo-pending?ordType=oco",
        "/api/v5/account/bills",
        "/api/v5/asset/balances",
    ],
    trading: Some(Trading {
        buy: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001","clOrdId":"{id}"}"#,
        bid: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"limit","px":"9","sz":"0.0001","clOrdId":"{id}"}"#,
        amend: Some(
            r#"POST /api/v5/trade/amend-order {"instId":"{coin}-USDT-SWAP","clOrdId":"{id}","newPx":"8"}"#,
        ),
        exit: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"sell","ordType":"market","sz":"0.0001","reduceOnly":true}"#,
        cancel: r#"POST /api/v5/trade/cancel-order {"instId":"{coin}-USDT-SWAP","clOrdId":"{id}"}"#,
        look_ups: &["/api/v5/trade/order?instId={coin}-USDT-SWAP&clOrdId={id}"],
        market_orders: &[
            r#"POST /api/v5/trade/batch-orders [{"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001"}]"#,
            r#"POST /api/v5/trade/batch-orders [{"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001"},{"instId":"BNB-USDT","tdMode":"cash","side":"buy","ordType":"market","sz":"1"}]"#,
        ],
        rest: millis(100),
        stream: Some([
            "/ws/v5/public",
            r#"{"op":"subscribe","args":[{"channel":"trades","instId":"coin{id}"}]}"#,
        ]),
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
