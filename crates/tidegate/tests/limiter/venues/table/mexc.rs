//! The rows of MEXC.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "mexc",
    orders: &[
        Orders {
            request: "POST /api/v3/order",
            message: None,
            kinds: &[
                ("symbol=AB&side=SELL&type=MARKET", Exit),
                ("symbol=AB&side=SELL&type=LIMIT", PossibleExit),
                ("symbol=AB&side=BUY&type=MARKET", Entry),
            ],
        },
        Orders {
            request: "POST /api/v1/private/order/create",
            message: None,
            kinds: &[
                (r#"{"symbol":"A_B","side":2,"type":1}"#, ReduceOnly),
                (r#"{"symbol":"A_B","side":4,"type":5,"positionMode":1}"#, ReduceOnly),
                (r#"{"symbol":"A_B","side":3,"type":5}"#, PossibleExit),
                (r#"{"symbol":"A_B","side":3,"type":5,"positionMode":1}"#, Entry),
            ],
        },
        Orders {
            request: "POST /api/v1/private/planorder/place",
            message: None,
            kinds: &[(r#"{"symbol":"A_B","side":3,"triggerPrice":9}"#, Exit)],
        },
    ],
    replies: &[
        (
            r#"{"code":CODE,"msg":""}"#,
            &[
                (429, "429", RateLimited),
                (418, "418", Banned),
                (400, "20002", Ambiguous),
                (503, "30004", Ambiguous),
                (400, "30004", Permanent),
                (400, "700003", ClockSkew),
                (400, "10072", Auth),
                (400, "-2013", NotFound),
            ],
        ),
        (
            r#"{"success":false,"code":CODE,"message":""}"#,
            &[
                (200, "510", RateLimited),
                (200, "501", Ambiguous),
                (200, "603", Ambiguous),
                (200, "7777", Ambiguous),
                (200, "513", ClockSkew),
                (200, "602", Auth),
                (200, "2005", Permanent),
            ],
        ),
    ],
    batches: &[
        ("POST /api/v3/batchOrders", r#"[{"orderId":"1"},{"code":30004,"msg":"Insufficient position"}]"#),
        (
            "POST /api/v1/private/order/submit_batch",
            r#"{"success":true,"code":0,"data":[{"orderId":1,"errorCode":0},{"errorCode":2005}]}"#,
        ),
    ],
    second_of_batch: Permanent,
    cancel: "DELETE /api/v3/order?symbol=AB&orderId=1",
    uncertain_limits: &[
        (200, r#"{"success":false,"code":2037}"#),
        (400, r#"{"code":70011}"#),
        (403, "<html>"),
    ],
    exits_need: &[
        "GET /api/v3/ticker/24hr?symbol=AB",
        "GET /api/v1/contract/depth/A_B",
        "POST /api/v1/private/position/change_leverage",
    ],
    exits_do_not_need: &["GET /api/v3/klines?symbol=AB", "GET /api/v1/contract/ticker"],
    keeps_own_pace: true,
    has_envelope: false,
    ..Row::USUAL
}];
