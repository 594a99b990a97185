//! The rows of Binance's Portfolio Margin and Options.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::{self, *};

use super::binance::{FIREWALL, FUTURES_KINDS, REPLIES, STOP_KINDS};
use super::{Orders, Row};

const ERROR: &str = r#"{"code":CODE,"msg":""}"#;
const OPTION_KINDS: &[(&str, OrderKind)] = &[
    ("symbol=A&side=SELL&type=LIMIT&reduceOnly=true", ReduceOnly),
    ("symbol=A&side=SELL&type=LIMIT", PossibleExit),
];

pub(super) const ROWS: &[Row] = &[
    Row {
        venue: "binance-portfolio",
        orders: &[
            Orders { request: "POST /papi/v1/um/order", message: None, kinds: FUTURES_KINDS },
            Orders { request: "POST /papi/v1/cm/order", message: None, kinds: FUTURES_KINDS },
            Orders { request: "POST /papi/v1/um/algo/order", message: None, kinds: STOP_KINDS },
            Orders {
                request: "POST /papi/v1/cm/conditional/order",
                message: None,
                kinds: &[
                    ("side=SELL&strategyType=STOP_MARKET", Exit),
                    ("side=SELL&strategyType=STOP&positionSide=LONG", ReduceOnly),
                    ("side=BUY&strategyType=STOP_MARKET&positionSide=LONG", Entry),
                ],
            },
            Orders {
                request: "POST /papi/v1/margin/order",
                message: None,
                kinds: &[
                    ("side=SELL&type=MARKET", Exit),
                    ("side=SELL&type=STOP_LOSS_LIMIT", Exit),
                    ("side=BUY&type=LIMIT&sideEffectType=AUTO_REPAY", Exit),
                    ("side=SELL&type=MARKET&sideEffectType=MARGIN_BUY", PossibleExit),
                    ("side=BUY&type=MARKET", PossibleExit),
                ],
            },
        ],
        replies: &[
            REPLIES,
            (
                ERROR,
                &[
                    (400, "-5041", Ambiguous),
                    (500, "-2010", Ambiguous),
                    (400, "-5028", ClockSkew),
                    (429, "-1015", RateLimited),
                    (400, "-4116", Duplicate),
                ],
            ),
        ],
        cancel: "DELETE /papi/v1/um/order",
        uncertain_limits: FIREWALL,
        exits_need: &["GET /papi/v1/um/positionRisk", "GET /papi/v1/balance", "POST /papi/v1/um/leverage"],
        exits_do_not_need: &["GET /papi/v1/ping", "GET /papi/v1/um/income", "GET /papi/v1/cm/allOrders"],
        has_envelope: false,
        ..Row::USUAL
    },
    Row {
        venue: "binance-options",
        orders: &[
            Orders { request: "POST /eapi/v1/order", message: None, kinds: OPTION_KINDS },
            Orders {
                request: r#"POST /eapi/v1/batchOrders {"orders":["ORDER"]}"#,
                message: None,
                kinds: OPTION_KINDS,
            },
            Orders {
                request: r#"POST /eapi/v1/batchOrders {"batchOrders":["ORDER"]}"#,
                message: None,
                kinds: OPTION_KINDS,
            },
        ],
        replies: &[
            REPLIES,
            (
                ERROR,
                &[
                    (429, "-1008", RateLimited),
                    (503, "-1008", Ambiguous),
                    (429, "-1015", RateLimited),
                    (400, "-6058", Permanent),
                ],
            ),
        ],
        batches: &[("POST /eapi/v1/batchOrders", r#"[{"orderId":1},{"code":-6044}]"#)],
        cancel: "DELETE /eapi/v1/order",
        uncertain_limits: FIREWALL,
        exits_need: &["GET /eapi/v1/ticker?symbol=A", "GET /eapi/v1/depth?symbol=A", "GET /eapi/v1/position"],
        exits_do_not_need: &["GET /eapi/v1/klines?symbol=A", "GET /eapi/v1/ticker", "GET /eapi/v1/mark"],
        has_envelope: false,
        ..Row::USUAL
    },
];
