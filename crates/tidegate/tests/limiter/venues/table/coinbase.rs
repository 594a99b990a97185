//! The rows of Coinbase.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "coinbase",
    orders: &[
        Orders {
            request: "POST /api/v3/brokerage/orders",
            message: None,
            kinds: &[
                (
                    r#"{"product_id":"A-B","side":"SELL","order_configuration":{"market_market_ioc":{"base_size":"1"}}}"#,
                    Exit,
                ),
                (
                    r#"{"product_id":"A-B","side":"BUY","order_configuration":{"stop_limit_stop_limit_gtc":{"stop_price":"9"}}}"#,
                    Exit,
                ),
                (
                    r#"{"product_id":"A-B","side":"SELL","order_configuration":{"trigger_bracket_gtc":{"stop_trigger_price":"9"}}}"#,
                    Exit,
                ),
                (
                    r#"{"product_id":"A-B","side":"SELL","order_configuration":{"limit_limit_gtc":{"base_size":"1"}}}"#,
                    PossibleExit,
                ),
                (
                    r#"{"product_id":"A-26MAR27-CDE","side":"SELL","order_configuration":{"market_market_ioc":{"base_size":"1"}}}"#,
                    PossibleExit,
                ),
                (r#"{"product_id":"A-26MAR27-CDE","side":"BUY"}"#, PossibleExit),
                (
                    r#"{"product_id":"A-B","side":"BUY","attached_order_configuration":{"trigger_bracket_gtc":{"stop_trigger_price":"9"}}}"#,
                    Entry,
                ),
            ],
        },
        Orders {
            request: "POST /api/v3/brokerage/orders/close_position",
            message: None,
            kinds: &[(r#"{"product_id":"A-26MAR27-CDE"}"#, ReduceOnly)],
        },
    ],
    replies: &[
        (
            r#"{"error":"CODE","message":""}"#,
            &[
                (429, "resource_exhausted", RateLimited),
                (400, "INVALID_ARGUMENT", Permanent),
                (401, "unauthorized", Auth),
                (500, "INTERNAL", Ambiguous),
                (503, "resource_exhausted", Ambiguous),
            ],
        ),
        (r#"{"errors":[{"id":"CODE"}]}"#, &[(429, "rate_limit_exceeded", RateLimited)]),
        (
            r#"{"success":CODE,"failure_reason":"UNKNOWN_FAILURE_REASON"}"#,
            &[(200, "true", Ok), (200, "false", Permanent), (200, "null", Ambiguous)],
        ),
        ("CODE", &[(401, "Unauthorized", Auth)]),
    ],
    batches: &[(
        "POST /api/v3/brokerage/orders/batch_cancel",
        r#"{"results":[{"success":true,"failure_reason":"UNKNOWN_CANCEL_FAILURE_REASON"},
                       {"success":false,"failure_reason":"UNKNOWN_CANCEL_ORDER"}]}"#,
    )],
    second_of_batch: NotFound,
    cancel: "POST /api/v3/brokerage/orders/batch_cancel",
    uncertain_limits: &[(429, "<html>Too many requests</html>")],
    exits_need: &["GET /api/v3/brokerage/market/products/A-B/ticker", "GET /v2/accounts"],
    exits_do_not_need: &[
        "GET /api/v3/brokerage/market/products/A-B/candles",
        "GET /api/v3/brokerage/market/products",
    ],
    ..Row::USUAL
}];
