//! Simulates Deribit's v2 API, following its documentation. `docs/venues/deribit.md` lists what is assumed.

mod auth;
mod market_data;
mod orders;
mod sockets;

use self::orders::{FILL, ORDER};
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] = &[Simulator::of::<Deribit>("deribit")];

const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("{}_USDT", market.coin.name),
    param: "instrument_name",
};
const PERPETUALS: Markets = Markets {
    segment: Segment::Linear,
    symbol: |market| format!("{}_USDT-PERPETUAL", market.coin.name),
    ..SPOT
};

fn markets_of(segment: Segment) -> &'static Markets {
    if segment == Segment::Spot { &SPOT } else { &PERPETUALS }
}

/// Returns the markets to which the call's instrument belongs.
fn markets(call: &Call<'_>) -> &'static Markets {
    if SPOT.named(call.params).is_ok() { &SPOT } else { &PERPETUALS }
}

const MATCHING: Pool = Pool::new("matching", 20, 1_000).bucket(5).per_account();
const CANCEL_ALL: Pool = Pool::new("cancel_all", 20, 1_000).bucket(5).per_account();
const NON_MATCHING: Pool = Pool::new("non_matching", 100, 1_000).bucket(20).per_account();
const PUBLIC: Pool = Pool::new("public", 100, 1_000).bucket(20).per_account();
const INSTRUMENTS: Pool = Pool::new("instruments", 50, 1_000).bucket(1).per_account();
const SUBSCRIBE: Pool = Pool::new("subscribe", 10, 3_000).bucket(10).per_account();

const BALANCE: &str = r#"{"currency":"$asset","equity":$total,"available_funds":$free,"maintenance_margin":$locked,
    "limits":{"limits_per_currency":false,"non_matching_engine":{"burst":100,"rate":20},
    "matching_engine":{"trading":{"total":{"burst":20,"rate":5}},"cancel_all":{"burst":20,"rate":5}}}}"#;
const POSITION: &str = r#"{"instrument_name":"$symbol","kind":"future","direction":"$side(buy|sell)","size":$quantity,
    "size_currency":$signed_quantity,"average_price":$entry_price,"mark_price":$last,"leverage":$leverage,
    "initial_margin":$margin,"floating_profit_loss":$unrealised}"#;

/// Lists the caller's funds. Deribit has one wallet, so what the perpetuals hold is added to spot's.
fn balances(call: &Call<'_>) -> CallResult {
    let (mut all, margin) = (SPOT.balances(call, BALANCE)?, PERPETUALS.balances(call, BALANCE)?);
    for row in all.as_array_mut().into_iter().flatten() {
        let Some(more) = items(&margin).iter().find(|more| more["currency"] == row["currency"]) else {
            continue;
        };
        for name in ["equity", "available_funds", "maintenance_margin"] {
            row[name] = json!(row[name].as_f64().unwrap_or(0.0) + more[name].as_f64().unwrap_or(0.0));
        }
    }
    Ok(all)
}

fn summary(call: &mut Call<'_>) -> CallResult {
    let (currency, all) = (call.params.required("currency")?, balances(call)?);
    items(&all)
        .iter()
        .find(|row| row["currency"] == currency)
        .cloned()
        .ok_or(CallError::Parameter("currency"))
}

fn summaries(call: &mut Call<'_>) -> CallResult {
    let all = balances(call)?;
    Ok(json!({ "limits": all[0]["limits"], "summaries": all }))
}

fn position(call: &mut Call<'_>) -> CallResult {
    let flat = json!({ "instrument_name": call.params.required("instrument_name")?, "direction": "zero", "size": 0 });
    Ok(PERPETUALS.positions(call, POSITION)?.get(0).cloned().unwrap_or(flat))
}

#[derive(Debug, Default)]
struct Deribit;

impl TableVenue for Deribit {
    const AUTH: &dyn Auth = &auth::Signature;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /api/v2/public/get_time", &[PUBLIC.cost(1)], |call| Ok(json!(call.now_ms))),
        public("GET /api/v2/public/test", &[PUBLIC.cost(1)], |_| Ok(json!({ "version": "1.2.26" }))),
        public("GET /api/v2/public/get_currencies", &[PUBLIC.cost(1)], |_| Markets::assets(r#"{"currency":"$asset"}"#)),
        public("GET /api/v2/public/get_instruments", &[INSTRUMENTS.cost(1)], market_data::instruments),
        public("GET /api/v2/public/ticker", &[PUBLIC.cost(1)], |call| markets(call).one(call, market_data::TICKER)),
        public("GET /api/v2/public/get_book_summary_by_currency", &[PUBLIC.cost(1)], market_data::tickers),
        public("GET /api/v2/public/get_order_book", &[PUBLIC.cost(1)], market_data::book),
        public("GET /api/v2/public/get_last_trades_by_instrument", &[PUBLIC.cost(1)], market_data::trades),
        public("GET /api/v2/public/get_tradingview_chart_data", &[PUBLIC.cost(1)], market_data::candles),
        public("GET /api/v2/public/subscribe", &[SUBSCRIBE.cost(1)], empty_list),
        private("GET /api/v2/private/subscribe", &[SUBSCRIBE.cost(1)], empty_list),
        private("GET /api/v2/private/get_account_summary", &[NON_MATCHING.cost(1)], summary),
        private("GET /api/v2/private/get_account_summaries", &[NON_MATCHING.cost(1)], summaries),
        private("GET /api/v2/private/get_position", &[NON_MATCHING.cost(1)], position),
        private("GET /api/v2/private/get_positions", &[NON_MATCHING.cost(1)], |call| PERPETUALS.positions(call, POSITION)),
        private("GET /api/v2/private/edit", &[MATCHING.cost(1)], orders::edit),
        private("GET /api/v2/private/cancel", &[MATCHING.cost(1)], |call| Ok(orders::view(&call.cancel(&orders::find(call)?)?))),
        private("GET /api/v2/private/cancel_all", &[CANCEL_ALL.cost(1)], |call| Ok(json!(call.cancel_all(|_| true).len()))),
        private("GET /api/v2/private/cancel_by_label", &[CANCEL_ALL.cost(1)], orders::cancel_by_label),
        private("GET /api/v2/private/cancel_all_by_instrument", &[MATCHING.cost(1)], |call| {
            Ok(json!(items(&markets(call).cancel_all(call, |_| true, ORDER)?).len()))
        }),
        private("GET /api/v2/private/get_order_state", &[NON_MATCHING.cost(1)], |call| Ok(orders::view(&orders::find(call)?))),
        private("GET /api/v2/private/get_order_state_by_label", &[NON_MATCHING.cost(1)], orders::by_label),
        private("GET /api/v2/private/get_open_orders_by_currency", &[NON_MATCHING.cost(1)], |call| {
            Ok(orders::in_currency(call, Listing::Open)?.map(orders::view).collect())
        }),
        private("GET /api/v2/private/get_open_orders_by_instrument", &[NON_MATCHING.cost(1)], |call| {
            markets(call).orders(call, Listing::Open, |_| true, ORDER)
        }),
        private("GET /api/v2/private/get_order_history_by_instrument", &[NON_MATCHING.cost(1)], |call| {
            markets(call).orders(call, Listing::Ended, |order| orders::is_recent(call, order), ORDER)
        }),
        private("GET /api/v2/private/get_user_trades_by_instrument", &[NON_MATCHING.cost(1)], |call| {
            Ok(json!({ "trades": markets(call).orders(call, Listing::Fills, |_| true, FILL)?, "has_more": false }))
        }),
        private("GET /api/v2/private/buy", &[MATCHING.cost(1)], |call| orders::place(call, "buy")),
        private("GET /api/v2/private/sell", &[MATCHING.cost(1)], |call| orders::place(call, "sell")),
    ];

    const ERRORS: &ErrorTable = &ErrorTable {
        body: r#"{"jsonrpc":"2.0","error":{"code":$code,"message":"$message"},"usIn":$now.us,"usOut":$now.us}"#,
        rows: &[
            (CallError::NoRoute, (400, "-32601", "Method not found")),
            (CallError::RateLimited, (400, "10028", "too_many_requests")),
            (CallError::NoKey, (400, "10000", "authorization_required")),
            (CallError::DeadKey, (400, "13004", "invalid_credentials")),
            (CallError::BadSignature, (400, "13004", "invalid_credentials")),
            (CallError::BadTimestamp, (400, "13009", "unauthorized")),
            (CallError::Stale, (400, "13009", "unauthorized")),
            (CallError::Expired, (400, "13888", "timed_out")),
            (CallError::InsufficientFunds, (400, "10009", "not_enough_funds")),
            (CallError::NothingToReduce, (400, "11030", "other_reject invalid_reduce_only_order")),
            (CallError::UnknownOrder, (400, "10004", "order_not_found")),
        ],
        other: (400, "-32602", "Invalid params"),
    };

    fn envelope(_: &Request, now_ms: u64, data: Value) -> Value {
        json!({ "jsonrpc": "2.0", "result": data, "usIn": now_ms * 1_000, "usOut": now_ms * 1_000 })
    }
}
