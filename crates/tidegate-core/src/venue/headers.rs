//! What a reply's headers say. A garbled value is the same as none.

use http::HeaderMap;
use http::header::{AGE, AsHeaderName, DATE, RETRY_AFTER};

use crate::time::{Span, UnixTime};
use crate::units::Units;

fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

pub(super) fn amount(headers: &HeaderMap, name: impl AsHeaderName) -> Option<Units> {
    Units::parse(text(headers, name)?)
}

pub(super) fn date(headers: &HeaderMap) -> Option<UnixTime> {
    httpdate::parse_http_date(text(headers, DATE)?).ok().map(UnixTime::from)
}

/// `Retry-After`, in seconds or as a date.
pub(super) fn retry_after(headers: &HeaderMap, venue_now: UnixTime) -> Option<Span> {
    let text = text(headers, RETRY_AFTER)?;
    match Units::parse(text) {
        Some(seconds) => Some(seconds.takes(Units::ONE, Span::secs(1))),
        None => Some(UnixTime::from(httpdate::parse_http_date(text).ok()?) - venue_now),
    }
}

/// A cached reply tells of the moment when it was first made.
pub(super) fn is_cached(headers: &HeaderMap) -> bool {
    let says_hit = |name| text(headers, name).is_some_and(|value| value.to_ascii_lowercase().contains("hit"));
    amount(headers, AGE).is_some_and(|age| !age.is_zero())
        || says_hit("x-cache")
        || says_hit("cf-cache-status")
}
