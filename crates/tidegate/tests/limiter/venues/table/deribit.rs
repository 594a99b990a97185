//! The rows of Deribit.

use tidegate::Verdict::*;
use tidegate::embed::journal::OrderKind::*;

use super::{Orders, Row};

pub(super) const ROWS: &[Row] = &[Row {
    venue: "deribit",
    orders: &[
        Orders {
            request: "GET /api/v2/private/sell",
            message: Some(r#"{"jsonrpc":"2.0","id":1,"method":"private/sell","params":"ORDER"}"#),
            kinds: &[
                ("instrument_name=BTC-PERPETUAL&type=limit&reduce_only=True", ReduceOnly),
                ("instrument_name=BTC-PERPETUAL&type=stop_market&label=tg-1", Exit),
                ("instrument_name=BTC-PERPETUAL&type=trailing_stop", Exit),
                ("instrument_name=BTC_USDC&type=market", Exit),
                ("instrument_name=BTC_USDC&type=market&label=tg-1", Exit),
                ("instrument_name=BTC_USDC-PERPETUAL&type=market", PossibleExit),
                ("instrument_name=BTC_USDC&type=limit", PossibleExit),
            ],
        },
        Orders {
            request: r#"POST /api/v2/private/buy {"jsonrpc":"2.0","method":"private/buy","params":"ORDER"}"#,
            message: None,
            kinds: &[
                ("instrument_name=BTC-PERPETUAL&type=take_limit", Exit),
                ("instrument_name=BTC-PERPETUAL&type=market", PossibleExit),
                ("instrument_name=BTC_USDC&type=market", Entry),
                ("instrument_name=BTC_USDC&type=market&label=tg-1", Entry),
            ],
        },
    ],
    replies: &[(
        r#"{"jsonrpc":"2.0","error":{"code":CODE,"message":""}}"#,
        &[
            (400, "10028", RateLimited),
            (429, "10028", RateLimited),
            (400, "10041", Transient),
            (400, "13888", Transient),
            (400, "11094", Ambiguous),
            (400, "13028", Ambiguous),
            (400, "13004", Auth),
            (400, "11044", NotFound),
            (400, "10009", Permanent),
            (200, "-32602", Permanent),
        ],
    )],
    cancel: "GET /api/v2/private/cancel?order_id=1",
    uncertain_limits: &[(400, r#"{"error":{"code":10047}}"#), (400, r#"{"error":{"code":11098}}"#)],
    exits_need: &["GET /api/v2/public/ticker?instrument_name=A", "GET /api/v2/private/get_positions"],
    exits_do_not_need: &[
        "GET /api/v2/public/get_tradingview_chart_data?instrument_name=A",
        "GET /api/v2/public/get_book_summary_by_currency?currency=BTC",
    ],
    keeps_own_pace: true,
    socket: "/ws/api/v2",
    ..Row::USUAL
}];
