//! One row for each built-in venue, with the facts that `every_venue.rs` checks. Each exchange has a file here.
//!
//! A request is written as its method, its target and, if it has one, its body, with a space between them:
//! `GET /ticker?symbol=A`, or `POST /info {"type":"meta"}`.

mod binance;
mod binance_portfolio;
mod bingx;
mod bitget;
mod bitvavo;
mod bybit;
mod coinbase;
mod deribit;
mod gate;
mod htx;
mod hyperliquid;
mod kraken;
mod kucoin;
mod mexc;
mod okx;

use serde_json::Value;
use tidegate::embed::journal::OrderKind;
use tidegate::{Call, Verdict};

pub(super) fn rows() -> impl Iterator<Item = &'static Row> {
    [
        binance::ROWS,
        binance_portfolio::ROWS,
        bingx::ROWS,
        bitget::ROWS,
        bitvavo::ROWS,
        bybit::ROWS,
        coinbase::ROWS,
        deribit::ROWS,
        gate::ROWS,
        htx::ROWS,
        hyperliquid::ROWS,
        kraken::ROWS,
        kucoin::ROWS,
        mexc::ROWS,
        okx::ROWS,
    ]
    .into_iter()
    .flatten()
}

pub(super) struct Row {
    pub(super) venue: &'static str,
    /// The first is the venue's usual request for orders.
    pub(super) orders: &'static [Orders],
    /// Replies to that request.
    pub(super) replies: &'static [Replies],
    /// Each batch request, with a reply in which the first order is placed and the second is not.
    pub(super) batches: &'static [(&'static str, &'static str)],
    /// The verdict on that second order. It is a duplicate, unless the venue has no code for one.
    pub(super) second_of_batch: Verdict,
    /// A request that cancels one order.
    pub(super) cancel: &'static str,
    /// Refusals whose cause or scope the venue does not state.
    pub(super) uncertain_limits: &'static [(u16, &'static str)],
    /// Requests that a bot makes on its way out of a position.
    pub(super) exits_need: &'static [&'static str],
    /// The first is a public read.
    pub(super) exits_do_not_need: &'static [&'static str],
    /// Whether a breach blocks the address with no warning, so that reads keep to the bot's own pace.
    pub(super) keeps_own_pace: bool,
    /// Whether all successful replies to an order have a field in common.
    pub(super) has_envelope: bool,
    /// The path of the socket that takes orders. It is used only if one of `orders` has a `message`.
    pub(super) socket: &'static str,
}

impl Row {
    /// The values of the fields that a row may leave out.
    const USUAL: Row = Row {
        venue: "",
        orders: &[],
        replies: &[],
        batches: &[],
        second_of_batch: Verdict::Duplicate,
        cancel: "",
        uncertain_limits: &[],
        exits_need: &[],
        exits_do_not_need: &[],
        keeps_own_pace: false,
        has_envelope: true,
        socket: "/",
    };
}

pub(super) struct Orders {
    /// If it has a body, `"ORDER"` there stands for the order. Otherwise the order is the body, or a GET's query.
    pub(super) request: &'static str,
    /// The same call on a socket, with `"ORDER"` in place of the order.
    pub(super) message: Option<&'static str>,
    /// Each order is written as a form or as a JSON object.
    pub(super) kinds: &'static [(&'static str, OrderKind)],
}

impl Orders {
    /// The call that places this order over REST.
    pub(super) fn call(&self, order: &str) -> Call {
        if self.request.contains(r#""ORDER""#) {
            call(&with_order(self.request, order))
        } else if self.request.starts_with("GET ") {
            call(&format!("{}?{order}", self.request))
        } else {
            call(&format!("{} {order}", self.request))
        }
    }
}

/// A body with `CODE` in place of the code. Then each status and code, with its verdict.
pub(super) type Replies = (&'static str, &'static [(u16, &'static str, Verdict)]);

pub(super) fn call(request: &str) -> Call {
    let mut parts = request.splitn(3, ' ');
    let call = Call::new(parts.next().unwrap(), parts.next().unwrap());
    call.body(parts.next().unwrap_or_default().to_owned())
}

/// `template`, with the order as JSON in place of `"ORDER"`.
pub(super) fn with_order(template: &str, order: &str) -> String {
    let form = || order.split('&').filter_map(|pair| pair.split_once('=')).collect::<Value>().to_string();
    template.replace(r#""ORDER""#, &if order.starts_with('{') { order.to_owned() } else { form() })
}
