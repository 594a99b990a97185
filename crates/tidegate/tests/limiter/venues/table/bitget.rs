//! The rows of Bitget.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "bitget",
    orders: &[
        Orders {
            request: "POST /api/v2/spot/trade/place-order",
            message: Some(
                r#"{"op":"trade","args":[{"channel":"place-order","instType":"SPOT","params":"ORDER"}]}"#,
            ),
            kinds: &[
                ("side=sell&orderType=market", Exit),
                ("side=sell&orderType=limit", PossibleExit),
                ("side=buy&orderType=market&presetStopLossPrice=9", Entry),
            ],
        },
        Orders {
            request: "POST /api/v2/mix/order/place-order",
            message: Some(
                r#"{"op":"trade","args":[{"channel":"place-order","instType":"USDT-FUTURES","params":"ORDER"}]}"#,
            ),
            kinds: &[
                ("side=sell&reduceOnly=YES", ReduceOnly),
                ("side=buy&tradeSide=Close", ReduceOnly),
                ("side=sell&orderType=market&reduceOnly=NO&presetStopLossPrice=9", PossibleExit),
                ("side=sell&orderType=market&tradeSide=Open", Entry),
            ],
        },
        Orders {
            request: "POST /api/v3/trade/place-order",
            message: Some(r#"{"op":"trade","topic":"place-order","args":["ORDER"]}"#),
            kinds: &[
                ("category=USDT-FUTURES&side=buy&reduceOnly=yes", ReduceOnly),
                ("category=USDT-FUTURES&side=sell&posSide=long", ReduceOnly),
                ("category=SPOT&side=sell&orderType=market&reduceOnly=yes", Exit),
                ("category=MARGIN&side=buy&orderType=market", PossibleExit),
                ("category=USDT-FUTURES&side=buy&posSide=long&stopLoss=9", Entry),
                ("category=SPOT&side=buy&orderType=market", Entry),
            ],
        },
        Orders {
            request: "POST /api/v2/mix/order/place-plan-order",
            message: None,
            kinds: &[("side=sell&triggerPrice=9", Exit), ("side=sell&triggerPrice=9&tradeSide=open", Entry)],
        },
        Orders {
            request: "POST /api/v2/mix/order/place-tpsl-order",
            message: None,
            kinds: &[("planType=pos_loss&holdSide=buy&triggerPrice=9", ReduceOnly)],
        },
        Orders {
            request: "POST /api/v2/mix/order/place-pos-tpsl",
            message: None,
            kinds: &[("holdSide=long&stopLossTriggerPrice=9", ReduceOnly)],
        },
        Orders {
            request: "POST /api/v3/trade/place-strategy-order",
            message: None,
            kinds: &[
                ("category=USDT-FUTURES&stopLoss=9", ReduceOnly),
                ("category=SPOT&side=sell&stopLoss=9", Exit),
            ],
        },
        Orders {
            request: "POST /api/v2/margin/crossed/place-order",
            message: None,
            kinds: &[
                ("side=buy&loanType=autoRepay", Exit),
                ("side=sell&orderType=market&loanType=autoLoan", PossibleExit),
            ],
        },
    ],
    replies: &[
        (
            r#"{"code":"CODE","msg":"","data":null}"#,
            &[
                (200, "00000", Ok),
                (429, "429", RateLimited),
                (400, "40010", Ambiguous),
                (400, "45001", Ambiguous),
                (400, "40008", ClockSkew),
            ],
        ),
        (r#"{"code":"CODE"}"#, &[(400, "40786", Duplicate), (400, "43012", Permanent), (400, "40037", Auth)]),
    ],
    batches: &[
        (
            "POST /api/v2/mix/order/batch-place-order",
            r#"{"code":"00000","data":{"successList":[{}],"failureList":[{"errorCode":"43118"}]}}"#,
        ),
        ("POST /api/v3/trade/place-batch", r#"{"code":"00000","data":[{"orderId":"1"},{"code":"25212"}]}"#),
    ],
    cancel: "POST /api/v3/trade/cancel-order",
    uncertain_limits: &[
        (403, "<html>"),
        (429, "<html>"),
        (400, r#"{"code":"45129"}"#),
        (400, r#"{"code":"40022"}"#),
    ],
    exits_need: &[
        "GET /api/v2/spot/market/tickers?symbol=A",
        "GET /api/v2/mix/order/orders-plan-history?symbol=A",
    ],
    exits_do_not_need: &["GET /api/v3/market/candles?symbol=A", "GET /api/v2/spot/market/tickers"],
    keeps_own_pace: true,
    ..Row::USUAL
}];
