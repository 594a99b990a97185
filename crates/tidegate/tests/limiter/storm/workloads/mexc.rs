//! The calls at MEXC.

use super::{Trading, Workload};
use crate::bench::secs;

pub(super) const MEXC: Workload = Workload {
    venue: "mexc",
    public: &[
        "/api/v3/time",
        "/api/v1/contract/ping",
        "/api/v3/depth?symbol={coin}USDT&limit=1",
        "/api/v3/ticker/24hr?symbol={coin}USDT",
    ],
    private: &["/api/v3/openOrders?symbol={coin}USDT", "/api/v1/private/position/open_positions"],
    trading: Some(Trading {
        buy: "POST /api/v3/order?symbol={coin}USDT&side=BUY&type=MARKET&quantity=0.001&newClientOrderId={id}",
        bid: "POST /api/v3/order?symbol={coin}USDT&side=BUY&type=LIMIT&price=9&quantity=0.1&newClientOrderId={id}",
        exit: "POST /api/v3/order?symbol={coin}USDT&side=SELL&type=MARKET&quantity=0.001",
        cancel: "DELETE /api/v3/order?symbol={coin}USDT&origClientOrderId={id}",
        look_ups: &["/api/v3/order?symbol={coin}USDT&origClientOrderId={id}"],
        market_orders: &["POST /api/v3/order?symbol={coin}USDT&side=BUY&type=MARKET&quantity=0.001"],
        rest: secs(1),
        stream: Some(["/ws", r#"{"method":"SUBSCRIPTION","params":["coin{id}"]}"#]),
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
