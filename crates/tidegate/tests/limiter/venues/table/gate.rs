//! The rows of Gate.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[GATE, Row { venue: "gate-eu", ..GATE }];

const GATE: Row = Row {
    venue: "gate",
    orders: &[
        Orders {
            request: "POST /api/v4/spot/orders",
            message: Some(
                r#"{"channel":"spot.order_place","event":"api","payload":{"req_id":"1","req_param":"ORDER"}}"#,
            ),
            kinds: &[
                ("currency_pair=BTC_USDT&side=buy&type=limit&account=spot", Entry),
                ("currency_pair=BTC_USDT&side=buy&type=market", Entry),
                ("currency_pair=BTC_USDT&side=sell&type=market&account=unified", Exit),
                ("currency_pair=BTC_USDT&side=buy&type=limit&account=margin&auto_repay=true", Exit),
                ("currency_pair=BTC_USDT&side=sell&type=limit&account=spot", PossibleExit),
                (
                    "currency_pair=BTC_USDT&side=sell&type=market&account=margin&auto_borrow=true",
                    PossibleExit,
                ),
                ("currency_pair=BTC_USDT&side=buy&type=market&account=cross_margin", PossibleExit),
            ],
        },
        Orders {
            request: "POST /api/v4/futures/usdt/orders",
            message: Some(
                r#"{"channel":"futures.order_place","event":"api","payload":{"req_id":"1","req_param":"ORDER"}}"#,
            ),
            kinds: &[
                (r#"{"contract":"BTC_USDT","size":-1,"price":"0","reduce_only":true}"#, ReduceOnly),
                (r#"{"contract":"BTC_USDT","size":0,"price":"0","close":true}"#, ReduceOnly),
                (r#"{"contract":"BTC_USDT","size":0,"price":"0","auto_size":"close_long"}"#, ReduceOnly),
                (r#"{"contract":"BTC_USDT","size":1,"price":"9","reduce_only":false}"#, PossibleExit),
            ],
        },
        Orders {
            request: "POST /api/v4/spot/price_orders",
            message: None,
            kinds: &[(
                r#"{"market":"BTC_USDT","trigger":{"price":"9"},"put":{"side":"sell","type":"limit"}}"#,
                Exit,
            )],
        },
        Orders {
            request: "POST /api/v4/futures/usdt/price_orders",
            message: None,
            kinds: &[
                (r#"{"trigger":{"price":"9"},"initial":{"size":-1,"reduce_only":true}}"#, ReduceOnly),
                (r#"{"trigger":{"price":"9"},"initial":{"size":-1}}"#, Exit),
            ],
        },
    ],
    replies: &[
        (
            r#"{"label":"CODE","message":""}"#,
            &[
                (429, "TOO_MANY_REQUESTS", RateLimited),
                (400, "TOO_BUSY", Ambiguous),
                (500, "BALANCE_NOT_ENOUGH", Ambiguous),
                (403, "REQUEST_EXPIRED", ClockSkew),
                (403, "IP_FORBIDDEN", Auth),
                (403, "ACCOUNT_LOCKED", Banned),
                (400, "TOO_MANY_ORDERS", Permanent),
                (404, "ORDER_NOT_FOUND", NotFound),
            ],
        ),
        (r#"{"label":"CODE","detail":"Upstream timeout"}"#, &[(400, "NEW_LABEL", Ambiguous)]),
    ],
    batches: &[
        ("POST /api/v4/spot/batch_orders", BATCH_REPLY),
        ("POST /api/v4/futures/usdt/batch_orders", BATCH_REPLY),
    ],
    second_of_batch: Permanent,
    cancel: "DELETE /api/v4/spot/orders/7?currency_pair=BTC_USDT",
    uncertain_limits: &[
        (429, r#"{"label":"TOO_MANY_REQUESTS","message":"Request Rate limit Exceeded (100)"}"#),
        (403, r#"{"label":"ACCOUNT_LOCKED"}"#),
        (403, "<html>Forbidden</html>"),
    ],
    exits_need: &[
        "GET /api/v4/spot/order_book?currency_pair=A",
        "GET /api/v4/futures/usdt/tickers?contract=A",
        "GET /api/v4/spot/my_trades?currency_pair=A",
        "GET /api/v4/futures/usdt/price_orders/7",
        "POST /api/v4/futures/usdt/positions/A/leverage?leverage=2",
    ],
    exits_do_not_need: &["GET /api/v4/spot/candlesticks?currency_pair=A", "GET /api/v4/spot/tickers"],
    has_envelope: false,
    socket: "/ws/v4/",
    ..Row::USUAL
};

const BATCH_REPLY: &str =
    r#"[{"succeeded":true,"label":"","id":"7"},{"succeeded":false,"label":"BALANCE_NOT_ENOUGH"}]"#;
