//! The rows of Kraken and Kraken Futures.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[
    Row {
        venue: "kraken",
        orders: &[Orders {
            request: "POST /0/private/AddOrder",
            message: None,
            kinds: &[
                ("type=buy&ordertype=limit&leverage=2&reduce_only=true", ReduceOnly),
                ("type=sell&ordertype=market", Exit),
                ("type=sell&ordertype=trailing-stop-limit", Exit),
                ("type=sell&ordertype=take-profit", Exit),
                ("type=sell&ordertype=limit", PossibleExit),
                ("type=sell&ordertype=market&leverage=2", PossibleExit),
                ("type=buy&ordertype=market&leverage=2", PossibleExit),
                ("type=buy&ordertype=limit&close[ordertype]=stop-loss", Entry),
            ],
        }],
        replies: &[(
            r#"{"error":["WFirst:Note","CODE"]}"#,
            &[
                (200, "WGeneral:Warning", Ok),
                (200, "EOrder:Rate limit exceeded", RateLimited),
                (200, "EOrder:Orders limit exceeded", Permanent),
                (200, "EService:Deadline elapsed", Ambiguous),
                (200, "EService:Market in cancel_only mode", Transient),
                (200, "EGeneral:Invalid arguments:cl_ord_id not unique", Duplicate),
                (200, "EGeneral:Invalid arguments:volume", Permanent),
                (200, "EAPI:Invalid nonce", ClockSkew),
                (200, "ENovel:Surprise", Ambiguous),
            ],
        )],
        batches: &[(
            "POST /0/private/AddOrderBatch",
            r#"{"error":[],"result":{"orders":[{"txid":"A"},{"error":"EGeneral:Invalid arguments:cl_ord_id not unique"}]}}"#,
        )],
        cancel: "POST /0/private/CancelOrder",
        uncertain_limits: &[(200, r#"{"error":["EAuth:Too many requests"]}"#)],
        exits_need: &[
            "GET /0/public/Ticker?pair=A",
            "POST /0/private/GetWebSocketsToken",
            "POST /0/private/QueryTrades",
        ],
        exits_do_not_need: &["GET /0/public/Ticker", "POST /0/private/Ledgers"],
        ..Row::USUAL
    },
    Row {
        venue: "kraken-futures",
        orders: &[Orders {
            request: "POST /derivatives/api/v3/sendorder",
            message: None,
            kinds: &[
                ("orderType=mkt&reduceOnly=true", ReduceOnly),
                ("orderType=stp", Exit),
                ("orderType=trailing_stop", Exit),
                ("orderType=mkt&side=buy", PossibleExit),
            ],
        }],
        replies: &[
            (
                r#"{"result":"error","error":"CODE"}"#,
                &[
                    (200, "apiLimitExceeded", RateLimited),
                    (200, "Server Error", Ambiguous),
                    (200, "authenticationError", Auth),
                ],
            ),
            (
                r#"{"result":"success","sendStatus":{"status":"CODE"}}"#,
                &[
                    (200, "placed", Ok),
                    (200, "clientOrderIdAlreadyExist", Duplicate),
                    (200, "postWouldExecute", Permanent),
                ],
            ),
        ],
        batches: &[(
            "POST /derivatives/api/v3/batchorder",
            r#"{"result":"success","batchStatus":[{"status":"placed"},{"status":"clientOrderIdAlreadyExist"}]}"#,
        )],
        cancel: "POST /derivatives/api/v3/cancelorder",
        uncertain_limits: &[(429, "<html>")],
        exits_need: &["GET /derivatives/api/v3/tickers/A", "GET /derivatives/api/v3/fills"],
        exits_do_not_need: &["GET /api/charts/v1/trade/A/1m"],
        ..Row::USUAL
    },
];
