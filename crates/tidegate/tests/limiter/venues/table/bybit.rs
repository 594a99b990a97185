//! The rows of Bybit.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "bybit",
    orders: &[
        Orders {
            request: "POST /v5/order/create",
            message: Some(r#"{"op":"order.create","args":["ORDER"]}"#),
            kinds: &[
                ("category=linear&side=Buy&reduceOnly=true", ReduceOnly),
                ("category=inverse&side=Buy&closeOnTrigger=true", ReduceOnly),
                ("category=linear&side=Buy&positionIdx=2", ReduceOnly),
                ("category=linear&side=Sell&triggerPrice=9&positionIdx=0", Exit),
                ("category=spot&side=Sell&orderType=Limit&triggerPrice=9&reduceOnly=true", Exit),
                ("category=spot&side=Sell&orderType=Market", Exit),
                ("category=spot&side=Sell&orderType=Limit", PossibleExit),
                ("category=spot&side=Buy&orderType=Market&isLeverage=1", PossibleExit),
                ("category=linear&side=Buy&orderType=Market&stopLoss=9", PossibleExit),
                ("category=linear&side=Buy&positionIdx=1&stopLoss=9&triggerPrice=11", Entry),
                ("category=spot&side=Buy&orderType=Limit&stopLoss=9", Entry),
            ],
        },
        Orders {
            request: "POST /v5/position/trading-stop",
            message: None,
            kinds: &[("symbol=BTCUSDT&stopLoss=9", ReduceOnly)],
        },
    ],
    replies: &[
        (
            r#"{"retCode":CODE,"retMsg":""}"#,
            &[
                (200, "0", Ok),
                (200, "10006", RateLimited),
                (200, "170146", Ambiguous),
                (200, "10002", ClockSkew),
                (429, "429", Transient),
                (200, "10003", Auth),
                (200, "110072", Duplicate),
                (200, "110007", Permanent),
                (200, "7777777", Ambiguous),
            ],
        ),
        ("CODE", &[(403, "access too frequent", Banned), (403, "", Banned)]),
    ],
    batches: &[(
        "POST /v5/order/create-batch",
        r#"{"retCode":0,"retExtInfo":{"list":[{"code":0},{"code":110072}]}}"#,
    )],
    cancel: "POST /v5/order/cancel",
    uncertain_limits: &[(403, "<html>"), (200, r#"{"retCode":30035}"#), (200, r#"{"retCode":10027}"#)],
    exits_need: &[
        "GET /v5/market/tickers?symbol=A",
        "GET /v5/order/history",
        "GET /v5/execution/list?symbol=A",
    ],
    exits_do_not_need: &["GET /v5/market/kline?symbol=A", "GET /v5/market/tickers?category=spot"],
    keeps_own_pace: true,
    ..Row::USUAL
}];
