//! The rows of OKX.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "okx",
    orders: &[
        Orders {
            request: "POST /api/v5/trade/order",
            message: Some(r#"{"op":"order","args":["ORDER"]}"#),
            kinds: &[
                ("instId=BTC-USDT-SWAP&tdMode=cross&side=buy&ordType=limit&reduceOnly=true", ReduceOnly),
                ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=long", ReduceOnly),
                ("instId=BTC-USDT&tdMode=cash&side=sell&ordType=market&reduceOnly=true", Exit),
                ("instId=BTC-USDT&tdMode=cross&side=sell&ordType=market", Exit),
                ("instIdCode=7&tdMode=cash&side=sell&ordType=market", Exit),
                ("instIdCode=8&tdMode=cross&side=sell&ordType=market", PossibleExit),
                ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=net", PossibleExit),
                ("instId=BTC-USDT&tdMode=cash&side=sell&ordType=limit", PossibleExit),
                ("instId=BTC-USDT&tdMode=cross&side=buy&ordType=market", PossibleExit),
                ("instId=BTC-USDT&tdMode=cash&side=buy&ordType=limit&slTriggerPx=9", Entry),
                ("instId=BTC-USDT-SWAP&tdMode=cross&side=sell&ordType=market&posSide=short", Entry),
            ],
        },
        Orders {
            request: "POST /api/v5/trade/order-algo",
            message: None,
            kinds: &[
                ("side=sell&ordType=conditional&closeFraction=1", ReduceOnly),
                ("side=sell&ordType=oco", Exit),
                ("side=sell&ordType=twap", PossibleExit),
                ("side=buy&ordType=trigger&posSide=long", Entry),
            ],
        },
    ],
    replies: &[
        (
            r#"{"code":"CODE","msg":"","data":[]}"#,
            &[
                (429, "50011", RateLimited),
                (200, "50011", RateLimited),
                (429, "50013", Ambiguous),
                (400, "50004", Ambiguous),
                (200, "50007", Banned),
                (401, "50102", ClockSkew),
                (401, "50113", Auth),
                (200, "1", Ambiguous),
                (500, "51149", Ambiguous),
            ],
        ),
        (
            r#"{"code":"1","msg":"","data":[{"sCode":"CODE"}]}"#,
            &[
                (200, "50061", RateLimited),
                (200, "51008", Permanent),
                (200, "51016", Duplicate),
                (200, "50036", Transient),
            ],
        ),
    ],
    batches: &[(
        "POST /api/v5/trade/batch-orders",
        r#"{"code":"2","data":[{"sCode":"0"},{"sCode":"51016"}]}"#,
    )],
    cancel: "POST /api/v5/trade/cancel-order",
    uncertain_limits: &[(200, r#"{"code":"50040"}"#), (200, r#"{"code":"50027"}"#)],
    exits_need: &["GET /api/v5/market/ticker?instId=A", "GET /api/v5/trade/fills-history?instId=A"],
    exits_do_not_need: &["GET /api/v5/market/candles?instId=A", "GET /api/v5/market/tickers"],
    ..Row::USUAL
}];
