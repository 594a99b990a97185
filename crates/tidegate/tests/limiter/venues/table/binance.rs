//! The rows of Binance's spot and futures venues.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::{self, *};

use super::{Orders, Replies, Row};

const SPOT_ORDERS: Orders = Orders {
    request: "POST /api/v3/order",
    message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
    kinds: &[
        ("side=SELL&type=MARKET", Exit),
        ("side=SELL&type=STOP_LOSS_LIMIT", Exit),
        ("side=SELL&type=TAKE_PROFIT", Exit),
        ("side=SELL&type=LIMIT", PossibleExit),
        ("side=BUY&type=MARKET", Entry),
    ],
};
pub(super) const FUTURES_KINDS: &[(&str, OrderKind)] = &[
    ("side=BUY&type=LIMIT&reduceOnly=true", ReduceOnly),
    ("side=SELL&type=MARKET&positionSide=LONG", ReduceOnly),
    ("side=BUY&type=MARKET&positionSide=SHORT", ReduceOnly),
    ("side=SELL&type=MARKET&reduceOnly=false&positionSide=BOTH", PossibleExit),
    ("side=SELL&type=MARKET&positionSide=SHORT", Entry),
];
pub(super) const STOP_KINDS: &[(&str, OrderKind)] = &[
    ("side=SELL&type=STOP_MARKET&closePosition=true", ReduceOnly),
    ("side=SELL&type=TRAILING_STOP_MARKET", Exit),
    ("side=BUY&type=TAKE_PROFIT_MARKET", Exit),
    ("side=BUY&type=STOP_MARKET&positionSide=LONG", Entry),
];
pub(super) const REPLIES: Replies = (
    r#"{"code":CODE,"msg":""}"#,
    &[
        (429, "-1003", RateLimited),
        (408, "-1007", Ambiguous),
        (400, "-1021", ClockSkew),
        (400, "-1013", Permanent),
    ],
);
pub(super) const FIREWALL: &[(u16, &str)] = &[(403, "<html>"), (429, "<html>")];

/// What Binance spot and Binance.US have in common.
const SPOT: Row = Row {
    orders: &[SPOT_ORDERS],
    replies: &[REPLIES],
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
    has_envelope: false,
    ..Row::USUAL
};

pub(super) const ROWS: &[Row] = &[
    Row {
        venue: "binance",
        orders: &[
            SPOT_ORDERS,
            Orders {
                request: "POST /sapi/v1/margin/order",
                message: None,
                kinds: &[
                    ("side=SELL&type=MARKET", Exit),
                    ("side=BUY&type=LIMIT&sideEffectType=AUTO_REPAY", Exit),
                    ("side=SELL&type=MARKET&sideEffectType=MARGIN_BUY", PossibleExit),
                    ("side=BUY&type=MARKET", PossibleExit),
                ],
            },
        ],
        ..SPOT
    },
    Row {
        venue: "binance-coinm",
        orders: &[
            Orders {
                request: "POST /dapi/v1/order",
                message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
                kinds: FUTURES_KINDS,
            },
            Orders {
                request: "POST /dapi/v1/algoOrder",
                message: Some(r#"{"id":1,"method":"algoOrder.place","params":"ORDER"}"#),
                kinds: STOP_KINDS,
            },
        ],
        replies: &[REPLIES],
        batches: &[("POST /dapi/v1/batchOrders", r#"[{"orderId":1},{"code":-4116}]"#)],
        cancel: "DELETE /dapi/v1/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /dapi/v1/premiumIndex?symbol=A",
            "GET /dapi/v1/positionRisk",
            "POST /dapi/v1/leverage",
        ],
        exits_do_not_need: &["GET /dapi/v1/premiumIndex", "GET /dapi/v1/income"],
        has_envelope: false,
        ..Row::USUAL
    },
    Row { venue: "binance-us", ..SPOT },
    Row {
        venue: "binance-usdm",
        orders: &[
            Orders {
                request: "POST /fapi/v1/order",
                message: Some(r#"{"id":1,"method":"order.place","params":"ORDER"}"#),
                kinds: FUTURES_KINDS,
            },
            Orders {
                request: "POST /fapi/v1/algoOrder",
                message: Some(r#"{"id":1,"method":"algoOrder.place","params":"ORDER"}"#),
                kinds: STOP_KINDS,
            },
        ],
        replies: &[REPLIES],
        batches: &[("POST /fapi/v1/batchOrders", r#"[{"orderId":1},{"code":-4116}]"#)],
        cancel: "DELETE /fapi/v1/order",
        uncertain_limits: FIREWALL,
        exits_need: &[
            "GET /fapi/v1/premiumIndex?symbol=A",
            "GET /fapi/v3/positionRisk",
            "POST /fapi/v1/leverage",
        ],
        exits_do_not_need: &["GET /fapi/v1/premiumIndex", "GET /fapi/v1/income"],
        has_envelope: false,
        ..Row::USUAL
    },
];
