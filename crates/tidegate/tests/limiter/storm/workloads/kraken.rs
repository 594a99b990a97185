//! The calls at Kraken.

use super::{Trading, Workload};
use crate::bench::secs;

pub(super) const SPOT: Workload = Workload {
    venue: "kraken",
    public: &[
        "/0/public/Time",
        "/0/public/Depth?pair={coin}USD&count=1",
        "/0/public/Trades?pair={coin}USD&count=1",
    ],
    private: &["POST /0/private/TradeBalance", "POST /0/private/OpenOrders", "POST /0/private/Ledgers"],
    trading: Some(Trading {
        buy: "POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=market&volume=0.0001&cl_ord_id={id}",
        bid: "POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=limit&price=9&volume=0.1&cl_ord_id={id}",
        amend: Some("POST /0/private/AmendOrder cl_ord_id={id}&limit_price=8"),
        exit: "POST /0/private/AddOrder pair={coin}USD&type=sell&ordertype=market&volume=0.0001",
        cancel: "POST /0/private/CancelOrder cl_ord_id={id}",
        look_ups: &[
            "POST /0/private/OpenOrders cl_ord_id={id}",
            "POST /0/private/ClosedOrders cl_ord_id={id}",
        ],
        market_orders: &["POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=market&volume=0.0001"],
        rest: secs(2),
        stream: Some([
            "/v2",
            r#"{"method":"subscribe","req_id":{id},"params":{"channel":"trade","symbol":["coin{id}"]}}"#,
        ]),
        ..Trading::USUAL
    }),
    longest_wait: secs(1_800),
    minutes: 10,
};

pub(super) const FUTURES: Workload = Workload {
    venue: "kraken-futures",
    public: &["/derivatives/api/v3/tickers/PF_ETHUSD"],
    private: &[
        "/derivatives/api/v3/leveragepreferences",
        "/derivatives/api/v3/orders/status?cliOrdIds=none",
        "/derivatives/api/v3/unwindqueue",
        "/api/history/v3/triggers",
    ],
    trading: Some(Trading {
        buy: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=mkt&size=0.0001&cliOrdId={id}",
        bid: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=lmt&limitPrice=9&size=0.1&cliOrdId={id}",
        amend: Some("POST /derivatives/api/v3/editorder cliOrdId={id}&limitPrice=8"),
        exit: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=sell&orderType=mkt&size=0.0001&reduceOnly=true",
        cancel: "POST /derivatives/api/v3/cancelorder cliOrdId={id}",
        look_ups: &["/derivatives/api/v3/orders/status?cliOrdIds={id}", "/api/history/v3/orders"],
        market_orders: &[
            "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=mkt&size=0.0001",
        ],
        rest: secs(8),
        stream: Some(["/ws/v1", r#"{"event":"subscribe","feed":"trade","product_ids":["coin{id}"]}"#]),
        ..Trading::USUAL
    }),
    longest_wait: secs(900),
    minutes: 10,
};
