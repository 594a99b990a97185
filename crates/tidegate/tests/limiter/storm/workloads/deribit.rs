//! The calls at Deribit.

use super::{Trading, Workload};
use crate::bench::secs;

pub(super) const DERIBIT: Workload = Workload {
    venue: "deribit",
    public: &[
        "/api/v2/public/get_time",
        "/api/v2/public/test",
        "/api/v2/public/get_order_book?instrument_name={coin}_USDT&depth=1",
    ],
    private: &[
        "/api/v2/private/get_position?instrument_name={coin}_USDT-PERPETUAL",
        "/api/v2/private/get_open_orders_by_currency?currency=BTC",
    ],
    trading: Some(Trading {
        buy: "/api/v2/private/buy?instrument_name={coin}_USDT-PERPETUAL&amount=0.0001&type=market&label={id}",
        bid: "/api/v2/private/buy?instrument_name={coin}_USDT-PERPETUAL&amount=0.0001&type=limit&price=9&label={id}",
        exit: "/api/v2/private/sell?instrument_name={coin}_USDT-PERPETUAL&amount=0.0001&type=market&reduce_only=true",
        cancel: "/api/v2/private/cancel_by_label?label={id}",
        look_ups: &["/api/v2/private/get_order_state_by_label?currency=USDT&label={id}"],
        market_orders: &[
            "/api/v2/private/buy?instrument_name={coin}_USDT-PERPETUAL&amount=0.0001&type=market",
        ],
        rest: secs(1),
        stream: Some([
            "/ws/api/v2",
            r#"{"jsonrpc":"2.0","id":{id},"method":"public/subscribe","params":{"channels":["ticker.coin{id}.raw"]}}"#,
        ]),
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
