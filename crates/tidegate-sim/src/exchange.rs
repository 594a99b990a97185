//! Defines the [`Exchange`] trait that every simulator implements, and helpers for building its replies.

use std::cell::RefCell;
use std::time::{Duration, UNIX_EPOCH};

use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderName, HeaderValue, StatusCode};

use crate::{EventCursor, OrderEvent, Stats, StreamProtocol, Trading};

/// A call as it reaches the venue.
pub type Request = http::Request<Vec<u8>>;

/// The venue's reply.
pub type Response = http::Response<Vec<u8>>;

/// A simulated exchange. Every `now` is the time since the Unix epoch on the venue's own clock. If it runs backwards,
/// the exchange uses the latest time that it has seen.
pub trait Exchange: Send {
    /// Counts and answers a call that arrives at `now`.
    fn handle(&mut self, now: Duration, request: &Request) -> Response;

    /// Returns what the venue has counted, up to the latest time that it was given.
    fn stats(&self) -> Stats;

    /// Signs a request with `key` at `now`, as a client would, so that it is not executed after `deadline`.
    fn sign(&self, _request: &mut Request, _key: &str, _now: Duration, _deadline: Option<Duration>) {}

    /// Returns the protocol of the venue's WebSockets, if it has any. [`Streams`](crate::Streams) runs it.
    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        None
    }

    /// Moves the venue's clock without a call, so that [`stats`](Self::stats) covers the time up to `now`.
    fn advance(&mut self, _now: Duration) {}

    /// Returns every account's orders and positions at `now`.
    fn trading(&mut self, _now: Duration) -> Trading {
        Trading::default()
    }

    /// Returns the changes to a trader's orders since `cursor` was last passed here, oldest first within each market.
    fn order_events(&mut self, _now: Duration, _cursor: &mut EventCursor) -> Vec<OrderEvent> {
        Vec::new()
    }

    /// Pins a coin such as `BTC` at `price` in all its markets, or with `None` lets it move again. Returns false if the
    /// venue lists no such coin, or the price is below one tick or above a billion.
    fn set_price(&mut self, _now: Duration, _coin: &str, _price: Option<f64>) -> bool {
        false
    }

    /// Bans the caller's address for `length`. Returns false if this venue has no bans.
    fn ban(&mut self, _now: Duration, _length: Duration) -> bool {
        false
    }

    /// Begins an outage, or with `None` ends it. Returns false if this venue has no outages.
    fn set_outage(&mut self, _outage: Option<Outage>) -> bool {
        false
    }
}

/// How a venue fails while it is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// Every call is answered 503.
    Unavailable,
    /// No call is answered: see [`is_silence`].
    Silent,
}

/// Whether `reply` is the placeholder for a call that gets no reply. A [`Server`](crate::Server) never sends it.
pub fn is_silence(reply: &Response) -> bool {
    reply.extensions().get() == Some(&Outage::Silent)
}

/// A request extension that hides from a look-up the orders younger than this many milliseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lag(pub(crate) u64);

/// Returns the time from which new orders are hidden from this request, if it carries a [`Lag`].
pub(crate) fn hidden_from_ms(request: &Request, now_ms: u64) -> Option<u64> {
    request.extensions().get().map(|Lag(lag_ms)| (now_ms + 1).saturating_sub(*lag_ms))
}

/// Returns the bot name under which a call is counted in [`Stats`].
pub(crate) fn bot_name(request: &Request) -> &str {
    request.headers().get("x-sim-bot").and_then(|name| name.to_str().ok()).unwrap_or("unnamed")
}

pub(crate) fn json_reply(now_ms: u64, status: u16, body: impl ToString) -> Response {
    let mut reply = Response::new(body.to_string().into_bytes());
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json;charset=UTF-8"));
    reply.headers_mut().insert(DATE, date(now_ms / 1000));
    reply
}

/// Returns the `Date` header. The last value is cached, because formatting a date takes longer than handling a call.
fn date(second: u64) -> HeaderValue {
    thread_local!(static LATEST: RefCell<Option<(u64, HeaderValue)>> = const { RefCell::new(None) });
    let name_of = || {
        let text = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(second));
        (second, HeaderValue::try_from(text).expect("a date is ASCII"))
    };
    LATEST.with_borrow_mut(|latest| {
        latest.take_if(|(known, _)| *known != second);
        latest.get_or_insert_with(name_of).1.clone()
    })
}

pub(crate) fn set_header(reply: &mut Response, name: &str, value: impl Into<HeaderValue>) {
    if let Ok(name) = HeaderName::try_from(name) {
        reply.headers_mut().insert(name, value.into());
    }
}
