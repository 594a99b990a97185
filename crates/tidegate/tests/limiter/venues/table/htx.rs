//! The rows of HTX.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[SPOT, FUTURES];

const SPOT: Row = Row {
    venue: "htx",
    orders: &[Orders {
        request: "POST /v1/order/orders/place",
        message: None,
        kinds: &[
            (r#"{"symbol":"ethusdt","type":"sell-market"}"#, Exit),
            (r#"{"symbol":"ethusdt","type":"sell-stop-limit","stop-price":"9"}"#, Exit),
            (r#"{"symbol":"ethusdt","type":"sell-limit"}"#, PossibleExit),
            (r#"{"symbol":"ethusdt","type":"sell-market","source":"super-margin-api"}"#, PossibleExit),
            (r#"{"symbol":"ethusdt","type":"buy-market","source":"margin-api"}"#, PossibleExit),
            (r#"{"symbol":"ethusdt","type":"buy-limit","source":"spot-api"}"#, Entry),
            (r#"{"symbol":"ethusdt","type":"buy-market"}"#, Entry),
        ],
    }],
    replies: &[
        (
            r#"{"status":"error","err-code":"CODE","err-msg":"","data":null}"#,
            &[
                (200, "base-request-exceed-frequency-limit", RateLimited),
                (429, "rate-too-many-requests", RateLimited),
                (200, "base-system-error", Ambiguous),
                (200, "order-update-error", Ambiguous),
                (200, "never-published", Ambiguous),
                (200, "api-signature-not-valid", Auth),
                (200, "invalid-client-order-id", Duplicate),
                (200, "order-limitorder-price-max-error", Permanent),
            ],
        ),
        (
            r#"{"status":"error","err-code":"invalid-parameter","err-msg":"CODE"}"#,
            &[(200, "invalid symbol", Permanent), (200, "request timeout", Ambiguous)],
        ),
        (
            r#"{"status":"error","err-code":"base-record-invalid","err-msg":"CODE"}"#,
            &[(200, "record invalid", NotFound), (200, "Failed to get data", Ambiguous)],
        ),
        (r#"{"status":"CODE","data":"7"}"#, &[(200, "ok", Ok), (200, "error", Ambiguous)]),
    ],
    batches: &[(
        "POST /v1/order/batch-orders",
        r#"{"status":"ok","data":[{"order-id":7},{"err-code":"invalid-client-order-id"}]}"#,
    )],
    cancel: "POST /v1/order/orders/7/submitcancel",
    uncertain_limits: &[(200, r#"{"status":"error","err-code":"bad-request","err-msg":"request limit"}"#)],
    exits_need: &[
        "GET /market/detail/merged?symbol=a",
        "GET /market/depth?symbol=a",
        "GET /v1/order/matchresults",
    ],
    exits_do_not_need: &["GET /market/history/candles?symbol=a", "GET /market/tickers"],
    ..Row::USUAL
};

const FUTURES: Row = Row {
    venue: "htx-futures",
    orders: &[
        Orders {
            request: "POST /v5/trade/order",
            message: None,
            kinds: &[
                (r#"{"side":"sell","type":"market","reduce_only":1}"#, ReduceOnly),
                (r#"{"side":"sell","type":"limit","position_side":"long"}"#, ReduceOnly),
                (r#"{"side":"sell","type":"market","reduce_only":0}"#, PossibleExit),
                (r#"{"side":"buy","type":"limit","sl_trigger_price":"9"}"#, PossibleExit),
                (r#"{"side":"buy","type":"limit","position_side":"long"}"#, Entry),
            ],
        },
        Orders {
            request: "POST /v5/algo/order",
            message: None,
            kinds: &[
                (r#"{"side":"sell","type":"sl","sl_trigger_price":"9"}"#, ReduceOnly),
                (r#"{"side":"sell","type":"trigger","trigger_price":"9"}"#, Exit),
                (r#"{"side":"buy","type":"trigger","trigger_price":"9","position_side":"long"}"#, Entry),
            ],
        },
        Orders {
            request: "POST /swap-api/v1/swap_order",
            message: None,
            kinds: &[
                (r#"{"direction":"sell","offset":"close"}"#, ReduceOnly),
                (r#"{"direction":"sell","offset":"open"}"#, Entry),
            ],
        },
    ],
    replies: &[
        (
            r#"{"code":CODE,"message":""}"#,
            &[
                (200, "200", Ok),
                (200, "1032", RateLimited),
                (200, "1004", Ambiguous),
                (200, "1047", Permanent),
                (200, "1050", Duplicate),
                (200, "9999", Ambiguous),
            ],
        ),
        (
            r#"{"status":"error","err_code":CODE,"err_msg":""}"#,
            &[
                (200, "1032", RateLimited),
                (200, "1000", Ambiguous),
                (200, "403", Auth),
                (200, "1061", NotFound),
            ],
        ),
    ],
    batches: &[("POST /v5/trade/batch_orders", r#"{"code":200,"data":[{"code":200},{"code":1050}]}"#)],
    cancel: "POST /v5/trade/cancel_order",
    uncertain_limits: &[(200, r#"{"code":1084}"#)],
    exits_need: &["GET /linear-swap-ex/market/detail/merged?contract_code=A", "POST /v5/position/lever"],
    exits_do_not_need: &[
        "GET /linear-swap-ex/market/history/kline?contract_code=A",
        "GET /linear-swap-ex/market/detail/batch_merged",
    ],
    ..Row::USUAL
};
