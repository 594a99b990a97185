//! One row for each built-in venue, with the facts that `every_venue.rs` checks. A new venue adds a row here.

use tidegate::Verdict::{self, *};
use tidegate::embed::journal::OrderKind::{self, *};

pub(super) struct Row {
    pub(super) venue: &'static str,
    /// The first is the venue's usual route for orders.
    pub(super) orders: &'static [Orders],
    /// Replies on that route.
    pub(super) replies: &'static [Replies],
    /// Each batch route, with a reply in which the first order is placed and the second is a duplicate.
    pub(super) batches: &'static [(&'static str, &'static str)],
    pub(super) cancel: &'static str,
    /// Refusals whose cause or scope the venue does not state.
    pub(super) uncertain_limits: &'static [(u16, &'static str)],
    pub(super) exits_need: &'static [&'static str],
    /// The first is a public read.
    pub(super) exits_do_not_need: &'static [&'static str],
    /// Whether a breach blocks the address with no warning, so that reads keep to the bot's own pace.
    pub(super) keeps_own_pace: bool,
}

pub(super) struct Orders {
    pub(super) path: &'static str,
    /// The same call on a socket, with `"ORDER"` in place of the order.
    pub(super) message: Option<&'static str>,
    /// Each order is written as a form.
    pub(super) kinds: &'static [(&'static str, OrderKind)],
}

/// A body with `CODE` in place of the code. Then each status and code, with its verdict.
pub(super) type Replies = (&'static str, &'static [(u16, &'static str, Verdict)]);

const BINANCE_SPOT_ORDERS: Orders = Orders {
    path: "/api/v3/order",
    message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
    kinds: &[
        ("side=SELL&type=MARKET", Exit),
        ("side=SELL&type=STOP_LOSS_LIMIT", Exit),
        ("side=SELL&type=TAKE_PROFIT", Exit),
        ("side=SELL&type=LIMIT", PossibleExit),
        ("side=BUY&type=MARKET", Entry),
    ],
};
const BINANCE_FUTURES_KINDS: &[(&str, OrderKind)] = &[
    ("side=BUY&type=LIMIT&reduceOnly=true", ReduceOnly),
    ("side=SELL&type=MARKET&positionSide=LONG", ReduceOnly),
    ("side=BUY&type=MARKET&positionSide=SHORT", ReduceOnly),
    ("side=SELL&type=MARKET&reduceOnly=false&positionSide=BOTH", PossibleExit),
    ("side=SELL&type=MARKET&positionSide=SHORT", Entry),
];
const BINANCE_STOP_KINDS: &[(&str, OrderKind)] = &[
    ("side=SELL&type=STOP_MARKET&closePosition=true", ReduceOnly),
    ("side=SELL&type=TRAILING_STOP_MARKET", Exit),
    ("side=BUY&type=TAKE_PROFIT_MARKET", Exit),
    ("side=BUY&type=STOP_MARKET&positionSide=LONG", Entry),
];
const BINANCE_REPLIES: Replies = (
    r#"{"code":CODE,"msg":""}"#,
    &[
        (429, "-1003", RateLimited),
        (408, "-1007", Ambiguous),
        (400, "-1021", ClockSkew),
        (400, "-1013", Permanent),
    ],
);
const FIREWALL: &[(u16, &str)] = &[(403, "<html>"), (429, "<html>")];

pub(super) const ROWS: &[Row] = &[
    Row {
        venue: "binance",
        orders: &[
            BINANCE_SPOT_ORDERS,
            Orders {
                path: "/sapi/v1/margin/order",
                message: None,
                kinds: &[
                    ("side=SELL&type=MARKET", Exit),
                    ("side=BUY&type=LIMIT&sideEffectType=AUTO_REPAY", Exit),
                    ("side=SELL&type=MARKET&sideEffectType=MARGIN_BUY", PossibleExit),
                    ("side=BUY&type=MARKET", PossibleExit),
                ],
            },
        ],
        replies: &[BINANCE_REPLIES],
        batches: &[],
        cancel: "DELETE /api/v3/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /api/v3/ticker/24hr?symbol=A",
            "GET /api/v3/depth?symbol=A",
            "GET /api/v3/myTrades?symbol=A",
        ],
        exits_do_not_need: &[
            "GET /api/v3/klines?symbol=A",
            "GET /api/v3/ticker/24hr",
            "POST /api/v3/orderList/oto?workingSide=BUY",
        ],
        keeps_own_pace: false,
    },
    Row {
        venue: "binance-coinm",
        orders: &[
            Orders {
                path: "/dapi/v1/order",
                message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
                kinds: BINANCE_FUTURES_KINDS,
            },
            Orders {
                path: "/dapi/v1/algoOrder",
                message: Some(r#"{"id":1,"method":"algoOrder.place","params":"ORDER"}"#),
                kinds: BINANCE_STOP_KINDS,
            },
        ],
        replies: &[BINANCE_REPLIES],
        batches: &[("/dapi/v1/batchOrders", r#"[{"orderId":1},{"code":-4116}]"#)],
        cancel: "DELETE /dapi/v1/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /dapi/v1/premiumIndex?symbol=A",
            "GET /dapi/v1/positionRisk",
            "POST /dapi/v1/leverage",
        ],
        exits_do_not_need: &["GET /dapi/v1/premiumIndex", "GET /dapi/v1/income"],
        keeps_own_pace: false,
    },
    Row {
        venue: "binance-us",
        orders: &[BINANCE_SPOT_ORDERS],
        replies: &[BINANCE_REPLIES],
        batches: &[],
        cancel: "DELETE /api/v3/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /api/v3/ticker/24hr?symbol=A",
            "GET /api/v3/depth?symbol=A",
            "GET /api/v3/myTrades?symbol=A",
        ],
        exits_do_not_need: &[
            "GET /api/v3/klines?symbol=A",
            "GET /api/v3/ticker/24hr",
            "POST /api/v3/orderList/oto?workingSide=BUY",
        ],
        keeps_own_pace: false,
    },
    Row {
        venue: "binance-usdm",
        orders: &[
            Orders {
                path: "/fapi/v1/order",
                message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
                kinds: BINANCE_FUTURES_KINDS,
            },
            Orders {
                path: "/fapi/v1/algoOrder",
                message: Some(r#"{"id":1,"method":"algoOrder.place","params":"ORDER"}"#),
                kinds: BINANCE_STOP_KINDS,
            },
        ],
        replies: &[BINANCE_REPLIES],
        batches: &[("/fapi/v1/batchOrders", r#"[{"orderId":1},{"code":-4116}]"#)],
        cancel: "DELETE /fapi/v1/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /fapi/v1/premiumIndex?symbol=A",
            "GET /fapi/v3/positionRisk",
            "POST /fapi/v1/leverage",
        ],
        exits_do_not_need: &["GET /fapi/v1/premiumIndex", "GET /fapi/v1/income"],
        keeps_own_pace: false,
    },
    Row {
        venue: "bitget",
        orders: &[
            Orders {
                path: "/api/v2/spot/trade/place-order",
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
                path: "/api/v2/mix/order/place-order",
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
                path: "/api/v3/trade/place-order",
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
                path: "/api/v2/mix/order/place-plan-order",
                message: None,
                kinds: &[
                    ("side=sell&triggerPrice=9", Exit),
                    ("side=sell&triggerPrice=9&tradeSide=open", Entry),
                ],
            },
            Orders {
                path: "/api/v2/mix/order/place-tpsl-order",
                message: None,
                kinds: &[("planType=pos_loss&holdSide=buy&triggerPrice=9", ReduceOnly)],
            },
            Orders {
                path: "/api/v2/mix/order/place-pos-tpsl",
                message: None,
                kinds: &[("holdSide=long&stopLossTriggerPrice=9", ReduceOnly)],
            },
            Orders {
                path: "/api/v3/trade/place-strategy-order",
                message: None,
                kinds: &[
                    ("category=USDT-FUTURES&stopLoss=9", ReduceOnly),
                    ("category=SPOT&side=sell&stopLoss=9", Exit),
                ],
            },
            Orders {
                path: "/api/v2/margin/crossed/place-order",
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
            (
                r#"{"code":"CODE"}"#,
                &[(400, "40786", Duplicate), (400, "43012", Permanent), (400, "40037", Auth)],
            ),
        ],
        batches: &[
            (
                "/api/v2/mix/order/batch-place-order",
                r#"{"code":"00000","data":{"successList":[{}],"failureList":[{"errorCode":"43118"}]}}"#,
            ),
            ("/api/v3/trade/place-batch", r#"{"code":"00000","data":[{"orderId":"1"},{"code":"25212"}]}"#),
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
    },
    Row {
        venue: "bybit",
        orders: &[
            Orders {
                path: "/v5/order/create",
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
                path: "/v5/position/trading-stop",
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
            "/v5/order/create-batch",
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
    },
    Row {
        venue: "kraken",
        orders: &[Orders {
            path: "/0/private/AddOrder",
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
            "/0/private/AddOrderBatch",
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
        keeps_own_pace: false,
    },
    Row {
        venue: "kraken-futures",
        orders: &[Orders {
            path: "/derivatives/api/v3/sendorder",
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
            "/derivatives/api/v3/batchorder",
            r#"{"result":"success","batchStatus":[{"status":"placed"},{"status":"clientOrderIdAlreadyExist"}]}"#,
        )],
        cancel: "POST /derivatives/api/v3/cancelorder",
        uncertain_limits: &[(429, "<html>")],
        exits_need: &["GET /derivatives/api/v3/tickers/A", "GET /derivatives/api/v3/fills"],
        exits_do_not_need: &["GET /api/charts/v1/trade/A/1m"],
        keeps_own_pace: false,
    },
    Row {
        venue: "okx",
        orders: &[
            Orders {
                path: "/api/v5/trade/order",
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
                path: "/api/v5/trade/order-algo",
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
            "/api/v5/trade/batch-orders",
            r#"{"code":"2","data":[{"sCode":"0"},{"sCode":"51016"}]}"#,
        )],
        cancel: "POST /api/v5/trade/cancel-order",
        uncertain_limits: &[(200, r#"{"code":"50040"}"#), (200, r#"{"code":"50027"}"#)],
        exits_need: &["GET /api/v5/market/ticker?instId=A", "GET /api/v5/trade/fills-history?instId=A"],
        exits_do_not_need: &["GET /api/v5/market/candles?instId=A", "GET /api/v5/market/tickers"],
        keeps_own_pace: false,
    },
];
