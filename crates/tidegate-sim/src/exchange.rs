//! What every simulated exchange offers, and the HTTP details that they share.

use std::cell::RefCell;
use std::time::{Duration, UNIX_EPOCH};

use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderName, HeaderValue, StatusCode};

use crate::{Stats, StreamProtocol, Trading};

/// A call as it reaches the venue.
pub type Request = http::Request<Vec<u8>>;

/// The venue's reply.
pub type Response = http::Response<Vec<u8>>;

/// A simulated exchange. Every `now` is the time since the Unix epoch on the venue's own clock; one that
/// runs backwards is read as the latest time seen.
pub trait Exchange: Send {
    /// Counts and answers a call that arrives at `now`.
    fn handle(&mut self, now: Duration, request: &Request) -> Response;

    /// What the venue has seen, up to the latest time that it was given.
    fn stats(&self) -> Stats;

    /// Signs a call with `key` at `now`, as a client would, so that it is not carried out after `deadline`.
    fn sign(&self, _request: &mut Request, _key: &str, _now: Duration, _deadline: Option<Duration>) {}

    /// How it speaks on its WebSockets, if it has any. See [`Streams`](crate::Streams).
    fn stream_protocol(&self) -> Option<&'static StreamProtocol> {
        None
    }

    /// Lets time pass without a call, so that [`stats`](Self::stats) covers it.
    fn advance(&mut self, _now: Duration) {}

    /// Every account's orders and positions at `now`.
    fn trading(&mut self, _now: Duration) -> Trading {
        Trading::default()
    }

    /// Holds a coin such as `BTC` at `price` in all its markets, or with `None` lets it move again. Returns
    /// false if the venue lists no such coin, or the price is below one tick or above a billion.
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

/// Whether `reply` stands for no reply at all. A [`Server`](crate::Server) never sends such a one.
pub fn is_silence(reply: &Response) -> bool {
    reply.extensions().get() == Some(&Outage::Silent)
}

/// Marks a look-up that does not see the orders of the last so many milliseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lag(pub(crate) u64);

/// The time from which a call does not see new orders, if it lags.
pub(crate) fn hidden_from_ms(request: &Request, now_ms: u64) -> Option<u64> {
    request.extensions().get().map(|Lag(lag_ms)| (now_ms + 1).saturating_sub(*lag_ms))
}

/// The name under which a call is counted in [`Stats`].
pub(crate) fn bot_name(request: &Request) -> &str {
    request.headers().get("x-sim-bot").and_then(|name| name.to_str().ok()).unwrap_or("unnamed")
}

pub(crate) fn json_reply(now_ms: u64, status: StatusCode, body: String) -> Response {
    let mut reply = Response::new(body.into_bytes());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json;charset=UTF-8"));
    reply.headers_mut().insert(DATE, date(now_ms / 1000));
    reply
}

/// Spelling a date takes longer than counting a call, and many replies in a row have the same.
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
