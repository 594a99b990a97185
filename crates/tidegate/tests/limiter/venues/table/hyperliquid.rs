//! The rows of Hyperliquid.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "hyperliquid",
    orders: &[
        Orders {
            request: r#"POST /exchange {"action":{"type":"order","orders":["ORDER"]}}"#,
            message: Some(
                r#"{"method":"post","id":1,"request":{"type":"action","payload":{"action":{"type":"order","orders":["ORDER"]}}}}"#,
            ),
            kinds: &[
                (r#"{"a":0,"b":false,"r":true,"t":{"limit":{"tif":"Ioc"}}}"#, ReduceOnly),
                (r#"{"a":110001,"b":true,"r":true,"t":{"limit":{"tif":"Gtc"}}}"#, ReduceOnly),
                (r#"{"a":1,"b":false,"r":false,"t":{"trigger":{"triggerPx":"9","tpsl":"sl"}}}"#, Exit),
                (r#"{"a":10001,"b":false,"r":false,"t":{"limit":{"tif":"Ioc"}}}"#, Exit),
                (r#"{"a":10001,"b":false,"r":false,"t":{"limit":{"tif":"Gtc"}}}"#, PossibleExit),
                (r#"{"a":1,"b":true,"r":false,"t":{"limit":{"tif":"Ioc"}}}"#, PossibleExit),
                (r#"{"a":110001,"b":true,"r":false,"t":{"limit":{"tif":"Gtc"}}}"#, PossibleExit),
                (r#"{"a":10001,"b":true,"r":false,"t":{"limit":{"tif":"Gtc"}}}"#, Entry),
            ],
        },
        Orders {
            request: r#"POST /exchange {"action":{"type":"batchModify","modifies":[{"oid":7,"order":"ORDER"}]}}"#,
            message: None,
            kinds: &[
                (r#"{"a":1,"b":false,"r":true,"t":{"trigger":{"triggerPx":"9","tpsl":"sl"}}}"#, ReduceOnly),
                (r#"{"a":1,"b":true,"r":false,"t":{"limit":{"tif":"Gtc"}}}"#, PossibleExit),
            ],
        },
    ],
    replies: &[
        (
            r#"{"status":"err","response":"CODE"}"#,
            &[
                (200, "Too many cumulative requests sent (10001 > 10000) for volume $0", RateLimited),
                (200, "Invalid nonce: duplicate nonce 1800000000000", ClockSkew),
                (200, "Action already expired", ClockSkew),
                (200, "User or API Wallet 0x0 does not exist.", Auth),
                (200, "Vault not registered: 0x0", Permanent),
                (500, "Vault not registered: 0x0", Ambiguous),
            ],
        ),
        (
            r#"{"status":"ok","response":{"type":"order","data":{"statuses":[CODE]}}}"#,
            &[
                (200, r#"{"resting":{"oid":7}}"#, Ok),
                (200, r#""waitingForTrigger""#, Ok),
                (200, r#"{"error":"Insufficient margin to place order. asset=4"}"#, Permanent),
                (
                    200,
                    r#"{"error":"Order was never placed, already canceled, or filled. asset=4"}"#,
                    NotFound,
                ),
            ],
        ),
        (
            "CODE",
            &[
                (429, "null", RateLimited),
                (422, "Failed to deserialize", Permanent),
                (200, "null", Ambiguous),
            ],
        ),
    ],
    batches: &[(
        r#"POST /exchange {"action":{"type":"order","orders":[{"a":1},{"a":1}]}}"#,
        r#"{"status":"ok","response":{"data":{"statuses":[{"filled":{"oid":7}},{"error":"Order has zero size."}]}}}"#,
    )],
    second_of_batch: Permanent,
    cancel: r#"POST /exchange {"action":{"type":"cancel","cancels":[{"a":1,"o":7}]}}"#,
    uncertain_limits: &[(429, "<html>Too many requests</html>")],
    exits_need: &[
        r#"POST /info {"type":"l2Book","coin":"ETH"}"#,
        r#"POST /info {"type":"clearinghouseState","user":"0x0"}"#,
        r#"POST /info {"type":"frontendOpenOrders","user":"0x0"}"#,
        r#"POST /info {"type":"historicalOrders","user":"0x0"}"#,
        r#"POST /info {"type":"userFills","user":"0x0"}"#,
        r#"POST /info {"type":"userFillsByTime","user":"0x0"}"#,
        r#"POST /exchange {"action":{"type":"updateLeverage"}}"#,
    ],
    exits_do_not_need: &[
        r#"POST /info {"type":"candleSnapshot"}"#,
        r#"POST /info {"type":"fundingHistory"}"#,
    ],
    socket: "/ws",
    ..Row::USUAL
}];
