//! The calls at Coinbase.

use super::{Bots, Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const COINBASE: Workload = Workload {
    venue: "coinbase",
    public: &[
        "/api/v3/brokerage/time",
        "/api/v3/brokerage/market/product_book?product_id={coin}-USDT&limit=1",
        "/api/v3/brokerage/market/products/{coin}-USDT/ticker?limit=1",
    ],
    private: &[
        "/api/v3/brokerage/transaction_summary",
        "/api/v3/brokerage/product_book?product_id={coin}-USDT&limit=1",
    ],
    trading: Some(Trading {
        exit: r#"POST /api/v3/brokerage/orders {"client_order_id":"{id}","product_id":"{coin}-USDT","side":"SELL","order_configuration":{"market_market_ioc":{"base_size":"0.001"}}}"#,
        cancel: r#"POST /api/v3/brokerage/orders/batch_cancel {"order_ids":["00000000-0000-4000-8000-000000000001"]}"#,
        look_ups: &["/api/v3/brokerage/orders/historical/batch?order_status=OPEN"],
        market_orders: &[
            r#"POST /api/v3/brokerage/orders {"client_order_id":"same","product_id":"{coin}-USDT","side":"BUY","order_configuration":{"market_market_ioc":{"base_size":"0.001"}}}"#,
        ],
        rest: millis(500),
        stream: Some(["/", r#"{"type":"subscribe","channel":"ticker","product_ids":["coin{id}"]}"#]),
        bots: Bots::Takers,
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
