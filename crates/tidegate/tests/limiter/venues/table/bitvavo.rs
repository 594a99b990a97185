//! The rows of Bitvavo.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "bitvavo",
    orders: &[
        Orders {
            request: "POST /v2/order",
            message: None,
            kinds: &[
                ("market=BTC-EUR&side=sell&orderType=market", Exit),
                ("market=BTC-EUR&side=sell&orderType=stopLossLimit", Exit),
                ("market=BTC-EUR&side=sell&orderType=takeProfit", Exit),
                ("market=BTC-EUR&side=sell&orderType=limit", PossibleExit),
                ("market=BTC-EUR&side=buy&orderType=stopLoss", Entry),
            ],
        },
        // A socket's message has the order's fields beside its action.
        Orders {
            request: "POST /v2/order",
            message: Some(r#""ORDER""#),
            kinds: &[
                ("action=privateCreateOrder&market=BTC-EUR&side=sell&orderType=market", Exit),
                ("action=privateCreateOrder&market=BTC-EUR&side=buy&orderType=market", Entry),
            ],
        },
    ],
    replies: &[(
        r#"{"errorCode":CODE,"error":""}"#,
        &[
            (429, "104", RateLimited),
            (403, "105", Banned),
            (429, "110", Banned),
            (404, "110", Permanent),
            (503, "107", Transient),
            (503, "109", Ambiguous),
            (400, "400", Ambiguous),
            (403, "304", ClockSkew),
            (403, "309", Auth),
            (400, "216", Permanent),
            (400, "220", Duplicate),
            (404, "240", NotFound),
        ],
    )],
    cancel: "DELETE /v2/order?market=A&orderId=1",
    exits_need: &["GET /v2/ticker/24h?market=A", "GET /v2/A/book", "GET /v2/trades?market=A"],
    exits_do_not_need: &["GET /v2/A/candles?interval=1m", "GET /v2/ticker/24h"],
    has_envelope: false,
    socket: "/v2",
    ..Row::USUAL
}];
