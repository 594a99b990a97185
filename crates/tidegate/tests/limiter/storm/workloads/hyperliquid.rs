//! The calls at Hyperliquid.

use super::{Trading, Workload, hash_of};
use crate::bench::secs;

pub(super) const HYPERLIQUID: Workload = Workload {
    venue: "hyperliquid",
    public: &[
        r#"POST /info {"type":"exchangeStatus"}"#,
        r#"POST /info {"type":"clearinghouseState","user":"ann"}"#,
        r#"POST /info {"type":"l2Book","coin":"{coin}"}"#,
        r#"POST /info {"type":"openOrders","user":"bob"}"#,
    ],
    private: &[],
    trading: Some(Trading {
        buy: r#"POST /exchange {"action":{"type":"order","orders":[{"a":1,"b":true,"p":"9000","s":"0.001","t":{"limit":{"tif":"Ioc"}},"c":"{id}"}]}}"#,
        bid: r#"POST /exchange {"action":{"type":"order","orders":[{"a":1,"b":true,"p":"9","s":"0.001","t":{"limit":{"tif":"Gtc"}},"c":"{id}"}]}}"#,
        exit: r#"POST /exchange {"action":{"type":"order","orders":[{"a":1,"b":false,"p":"9","s":"0.001","t":{"limit":{"tif":"Ioc"}},"r":true}]}}"#,
        cancel: r#"POST /exchange {"action":{"type":"cancelByCloid","cancels":[{"asset":1,"cloid":"{id}"}]}}"#,
        look_ups: &[r#"POST /info {"type":"orderStatus","user":"{key}","oid":"{id}"}"#],
        market_orders: &[
            r#"POST /exchange {"action":{"type":"order","orders":[{"a":1,"b":true,"p":"9000","s":"0.001","t":{"limit":{"tif":"Ioc"}}}]}}"#,
        ],
        rest: secs(2),
        stream: Some(["/ws", r#"{"method":"subscribe","subscription":{"type":"trades","coin":"coin{id}"}}"#]),
        client_id: |name| format!("0x{:032x}", hash_of(name)),
        ..Trading::USUAL
    }),
    longest_wait: secs(600),
    minutes: 10,
};
