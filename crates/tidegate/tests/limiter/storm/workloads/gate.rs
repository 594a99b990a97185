//! The calls at Gate.

use super::{Bots, Trading, Workload};
use crate::bench::{millis, secs};

pub(super) const GATE: Workload = Workload {
    venue: "gate",
    public: &[
        "/api/v4/spot/time",
        "/api/v4/spot/order_book?currency_pair={coin}_USDT&limit=1",
        "/api/v4/spot/trades?currency_pair={coin}_USDT&limit=1",
        "/api/v4/spot/tickers?currency_pair={coin}_USDT",
        "/api/v4/futures/usdt/order_book?contract={coin}_USDT&limit=1",
    ],
    private: &[
        "/api/v4/account/detail",
        "/api/v4/futures/usdt/positions",
        "/api/v4/spot/price_orders?status=open",
    ],
    trading: Some(Trading {
        buy: r#"POST /api/v4/futures/usdt/orders {"contract":"{coin}_USDT","size":"0.0001","price":"0","tif":"ioc","text":"t-{id}"}"#,
        bid: r#"POST /api/v4/futures/usdt/orders {"contract":"{coin}_USDT","size":"0.0001","price":"9","text":"t-{id}"}"#,
        exit: r#"POST /api/v4/futures/usdt/orders {"contract":"{coin}_USDT","size":"-0.0001","price":"0","tif":"ioc","reduce_only":true}"#,
        cancel: "DELETE /api/v4/futures/usdt/orders/t-{id}",
        look_ups: &["/api/v4/futures/usdt/orders/t-{id}"],
        market_orders: &[
            r#"POST /api/v4/futures/usdt/orders {"contract":"{coin}_USDT","size":"0.0001","price":"0","tif":"ioc"}"#,
        ],
        amend: Some(r#"PUT /api/v4/futures/usdt/orders/t-{id} {"price":"8"}"#),
        rest: millis(200),
        stream: Some([
            "/ws/v4/",
            r#"{"time":1,"channel":"spot.tickers","event":"subscribe","payload":["COIN{id}_USDT"]}"#,
        ]),
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};

pub(super) const EU: Workload = Workload {
    venue: "gate-eu",
    public: &[
        "/api/v4/spot/time",
        "/api/v4/spot/order_book?currency_pair={coin}_USDT&limit=1",
        "/api/v4/spot/trades?currency_pair={coin}_USDT&limit=1",
        "/api/v4/spot/tickers?currency_pair={coin}_USDT",
    ],
    private: &["/api/v4/account/detail", "/api/v4/spot/price_orders?status=open"],
    trading: Some(Trading {
        buy: r#"POST /api/v4/spot/orders {"currency_pair":"{coin}_USDT","side":"buy","type":"market","amount":"1","text":"t-{id}"}"#,
        bid: r#"POST /api/v4/spot/orders {"currency_pair":"{coin}_USDT","side":"buy","type":"limit","price":"9","amount":"0.1","text":"t-{id}"}"#,
        exit: r#"POST /api/v4/spot/orders {"currency_pair":"{coin}_USDT","side":"sell","type":"market","amount":"0.001"}"#,
        cancel: "DELETE /api/v4/spot/orders/t-{id}?currency_pair={coin}_USDT",
        look_ups: &["/api/v4/spot/orders/t-{id}?currency_pair={coin}_USDT"],
        market_orders: &[
            r#"POST /api/v4/spot/orders {"currency_pair":"{coin}_USDT","side":"buy","type":"market","amount":"1"}"#,
        ],
        rest: millis(500),
        stream: Some([
            "/ws/v4/",
            r#"{"time":1,"channel":"spot.tickers","event":"subscribe","payload":["COIN{id}_USDT"]}"#,
        ]),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(120),
    minutes: 6,
};
