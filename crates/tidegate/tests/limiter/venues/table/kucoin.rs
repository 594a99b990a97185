//! The rows of KuCoin.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Replies, Row};

const REPLIES: &[Replies] = &[
    (
        r#"{"code":"CODE","msg":""}"#,
        &[
            // With no usage headers, this code is an overload.
            (429, "429000", Transient),
            (429, "1015", Banned),
            (200, "230005", Ambiguous),
            (500, "500000", Ambiguous),
            (200, "777777", Ambiguous),
            (400, "400002", ClockSkew),
            (401, "400005", Auth),
            (200, "200004", Permanent),
            (200, "100001", Permanent),
            (200, "102426", Duplicate),
            (200, "300018", Duplicate),
            (200, "200002", Transient),
        ],
    ),
    (
        r#"{"code":"429000","msg":"Too many requests. CODE rate limit exceeded."}"#,
        &[(429, "User-level", RateLimited), (429, "System-level", Transient)],
    ),
    (
        r#"{"code":"400100","msg":"CODE"}"#,
        &[(200, "order_not_exist", NotFound), (200, "System busy", Ambiguous), (200, "Bad size", Permanent)],
    ),
];
const UNCERTAIN_LIMITS: &[(u16, &str)] =
    &[(200, r#"{"code":"411100"}"#), (200, r#"{"code":"200002","msg":"Too many requests"}"#)];

pub(super) const ROWS: &[Row] = &[
    Row {
        venue: "kucoin",
        orders: &[
            Orders {
                request: "POST /api/v1/hf/orders",
                message: None,
                kinds: &[
                    ("symbol=A-B&side=sell&type=market", Exit),
                    ("symbol=A-B&side=sell&type=limit", PossibleExit),
                    ("symbol=A-B&side=buy&type=market", Entry),
                ],
            },
            Orders {
                request: "POST /api/v1/stop-order",
                message: None,
                kinds: &[("symbol=A-B&side=sell&type=limit&stopPrice=9", Exit)],
            },
            Orders {
                request: "POST /api/v3/hf/margin/order",
                message: None,
                kinds: &[
                    ("side=buy&type=limit&autoRepay=true", Exit),
                    ("side=sell&type=market", Exit),
                    ("side=sell&type=market&autoBorrow=true", PossibleExit),
                    ("side=buy&type=market", PossibleExit),
                ],
            },
            Orders {
                request: "POST /api/ua/v1/unified/order/place",
                message: None,
                kinds: &[
                    ("tradeType=FUTURES&side=BUY&orderType=LIMIT&reduceOnly=true", ReduceOnly),
                    ("tradeType=SPOT&side=SELL&orderType=MARKET", Exit),
                    ("tradeType=FUTURES&side=SELL&orderType=MARKET", PossibleExit),
                    ("tradeType=SPOT&side=BUY&orderType=LIMIT", Entry),
                ],
            },
        ],
        replies: REPLIES,
        batches: &[(
            "POST /api/v1/hf/orders/multi",
            r#"{"code":"200000","data":[{"orderId":"1","success":true},{"success":false,"failMsg":"No funds"}]}"#,
        )],
        second_of_batch: Permanent,
        cancel: "DELETE /api/v1/hf/orders/1?symbol=A-B",
        uncertain_limits: UNCERTAIN_LIMITS,
        exits_need: &[
            "GET /api/v1/market/stats?symbol=A-B",
            "GET /api/v1/market/orderbook/level2_100?symbol=A-B",
            "GET /api/v1/hf/fills?symbol=A-B",
            "POST /api/ua/v1/unified/account/modify-leverage",
        ],
        exits_do_not_need: &["GET /api/v1/market/candles?symbol=A-B", "GET /api/v1/market/allTickers"],
        keeps_own_pace: true,
        ..Row::USUAL
    },
    Row {
        venue: "kucoin-futures",
        orders: &[Orders {
            request: "POST /api/v1/orders",
            message: None,
            kinds: &[
                ("symbol=A&side=buy&type=limit&reduceOnly=true", ReduceOnly),
                ("symbol=A&type=market&closeOrder=true", ReduceOnly),
                ("symbol=A&side=sell&type=market&positionSide=LONG", ReduceOnly),
                ("symbol=A&side=sell&type=market&stop=down&stopPrice=9", Exit),
                ("symbol=A&side=sell&type=market&positionSide=BOTH", PossibleExit),
                ("symbol=A&side=buy&type=market&positionSide=LONG&stop=up&stopPrice=9", Entry),
            ],
        }],
        replies: REPLIES,
        batches: &[(
            "POST /api/v1/orders/multi",
            r#"{"code":"200000","data":[{"orderId":"1","code":"200000"},{"code":"300018"}]}"#,
        )],
        cancel: "DELETE /api/v1/orders/1",
        uncertain_limits: UNCERTAIN_LIMITS,
        exits_need: &[
            "GET /api/v1/ticker?symbol=A",
            "GET /api/v1/positions",
            "GET /api/v1/fills?symbol=A",
            "POST /api/v2/changeCrossUserLeverage",
        ],
        exits_do_not_need: &["GET /api/v1/kline/query?symbol=A", "GET /api/v1/allTickers"],
        keeps_own_pace: true,
        ..Row::USUAL
    },
];
