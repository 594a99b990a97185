//! The rows of BingX.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "bingx",
    orders: &[
        Orders {
            request: "POST /openApi/swap/v2/trade/order",
            message: None,
            kinds: &[
                ("symbol=BTC-USDT&side=BUY&type=LIMIT&positionSide=LONG", Entry),
                ("symbol=BTC-USDT&side=SELL&type=TRIGGER_MARKET&positionSide=SHORT&stopPrice=9", Entry),
                ("symbol=BTC-USDT&side=SELL&type=MARKET&positionSide=LONG", ReduceOnly),
                ("symbol=BTC-USDT&side=BUY&type=MARKET&positionSide=SHORT", ReduceOnly),
                ("symbol=BTC-USDT&side=BUY&type=LIMIT&positionSide=BOTH&reduceOnly=true", ReduceOnly),
                ("symbol=BTC-USDT&side=SELL&type=STOP_MARKET&stopPrice=9&closePosition=true", ReduceOnly),
                ("symbol=BTC-USDT&side=SELL&type=STOP_MARKET&positionSide=BOTH&stopPrice=9", Exit),
                ("symbol=BTC-USDT&side=SELL&type=TRAILING_STOP_MARKET&positionSide=BOTH", Exit),
                ("symbol=BTC-USDT&side=SELL&type=MARKET&positionSide=BOTH&reduceOnly=false", PossibleExit),
            ],
        },
        Orders {
            request: "POST /openApi/spot/v1/trade/order",
            message: None,
            kinds: &[
                ("symbol=BTC-USDT&side=BUY&type=MARKET", Entry),
                ("symbol=BTC-USDT&side=SELL&type=MARKET", Exit),
                ("symbol=BTC-USDT&side=SELL&type=TAKE_STOP_LIMIT&stopPrice=9", Exit),
                ("symbol=BTC-USDT&side=SELL&type=LIMIT", PossibleExit),
            ],
        },
    ],
    replies: &[
        (
            r#"{"code":CODE,"msg":""}"#,
            &[
                (200, "100410", RateLimited),
                (200, "109429", RateLimited),
                (418, "100410", Banned),
                (200, "100500", Ambiguous),
                (200, "80012", Ambiguous),
                (200, "123456", Ambiguous),
                (200, "100413", Auth),
                (200, "101481", Duplicate),
                (200, "109421", NotFound),
                (200, "100404", Permanent),
                (200, "101204", Permanent),
            ],
        ),
        (
            r#"{"code":CODE,"msg":" order not exist"}"#,
            &[(200, "100400", NotFound), (200, "100404", NotFound)],
        ),
        (r#"{"code":CODE,"msg":"timestamp is invalid"}"#, &[(200, "80014", ClockSkew)]),
        (r#"{"code":CODE,"msg":"The system is busy"}"#, &[(200, "100421", Ambiguous)]),
        (r#"{"code":CODE,"msg":"clientOrderID unique check failed"}"#, &[(200, "101400", Duplicate)]),
    ],
    cancel: "DELETE /openApi/swap/v2/trade/order?symbol=BTC-USDT&orderId=7",
    uncertain_limits: &[(200, r#"{"code":109403}"#), (403, "<html>Forbidden</html>")],
    exits_need: &[
        "GET /openApi/spot/v1/market/depth?symbol=A",
        "GET /openApi/swap/v2/quote/ticker?symbol=A",
        "GET /openApi/spot/v1/trade/myTrades?symbol=A",
        "POST /openApi/swap/v2/trade/leverage?symbol=A",
    ],
    exits_do_not_need: &["GET /openApi/spot/v1/market/kline?symbol=A", "GET /openApi/spot/v2/quote/ticker"],
    keeps_own_pace: true,
    ..Row::USUAL
}];
