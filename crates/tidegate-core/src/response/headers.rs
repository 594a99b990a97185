//! Reads waits, dates and usage from a reply's headers. A value that cannot be parsed counts as missing.

use http::HeaderMap;
use http::header::{AGE, AsHeaderName, DATE, RETRY_AFTER};

use crate::ledger::{Stamp, TimeLeft};
use crate::spec::pools::ResetFormat;
use crate::values::{Span, Units, UnixTime};

fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

pub(crate) fn amount(headers: &HeaderMap, name: impl AsHeaderName) -> Option<Units> {
    Units::parse(text(headers, name)?)
}

pub(crate) fn date(headers: &HeaderMap) -> Option<UnixTime> {
    httpdate::parse_http_date(text(headers, DATE)?).ok().map(UnixTime::from)
}

/// `Retry-After`, in seconds or as a date.
pub(crate) fn retry_after(headers: &HeaderMap, venue_now: UnixTime) -> Option<Span> {
    let text = text(headers, RETRY_AFTER)?;
    match Units::parse(text) {
        Some(seconds) => Some(seconds.takes(Units::ONE, Span::secs(1))),
        None => Some(UnixTime::from(httpdate::parse_http_date(text).ok()?) - venue_now),
    }
}

/// Whether a CDN served the reply from its cache. The date and usage in such a reply are out of date.
pub(crate) fn is_cached(headers: &HeaderMap) -> bool {
    let is_hit = |name| text(headers, name).is_some_and(|value| value.to_ascii_lowercase().contains("hit"));
    amount(headers, AGE).is_some_and(|age| !age.is_zero()) || is_hit("x-cache") || is_hit("cf-cache-status")
}

/// When a limit resets. With no `format`, the header may have seconds from now, a Unix time in any unit, or a date.
pub(crate) fn reset(
    headers: &HeaderMap,
    name: impl AsHeaderName,
    format: Option<ResetFormat>,
    venue_now: UnixTime,
) -> Option<Span> {
    match format {
        Some(format) => Some(time_left(headers, name, format, Some((venue_now, Span::ZERO)))?.most),
        None => parse_reset(text(headers, name)?, venue_now),
    }
}

/// How long it is until a reset, by a header whose format is known. A Unix time needs the reply's own `stamp`.
pub(crate) fn time_left(
    headers: &HeaderMap,
    name: impl AsHeaderName,
    format: ResetFormat,
    stamp: Option<Stamp>,
) -> Option<TimeLeft> {
    let text = text(headers, name)?;
    // The venue may have rounded its figure either way.
    let in_units_of = |unit| Some((Units::parse(text)?.takes(Units::ONE, unit), unit, Span::ZERO));
    let (left, rounding, stamp_lag) = match format {
        ResetFormat::SecondsLeft => in_units_of(Span::secs(1))?,
        ResetFormat::MillisecondsLeft => in_units_of(Span::millis(1))?,
        ResetFormat::UnixTime => {
            let ((end, rounding), (venue_now, lag)) = (UnixTime::parse(text)?, stamp?);
            (end - venue_now, rounding, lag)
        }
    };
    Some(TimeLeft { least: left - rounding - stamp_lag, most: left + rounding })
}

fn parse_reset(text: &str, venue_now: UnixTime) -> Option<Span> {
    /// A number from September 2001 onwards is a Unix time, since no wait is that many seconds long.
    const EARLIEST_UNIX_TIME: Units = Units::whole(1_000_000_000);
    match Units::parse(text) {
        Some(seconds) if seconds < EARLIEST_UNIX_TIME => Some(seconds.takes(Units::ONE, Span::secs(1))),
        _ => {
            let date = || httpdate::parse_http_date(text).ok().map(UnixTime::from);
            Some(UnixTime::parse(text).map(|(time, _)| time).or_else(date)? - venue_now)
        }
    }
}

/// What the common rate-limit headers say of one limit.
#[derive(Debug)]
pub(crate) struct Generic {
    pub(crate) remaining: u64,
    pub(crate) reset: Option<Span>,
}

/// Reads `X-RateLimit-*`, `X-Rate-Limit-*`, `RateLimit-*` and the IETF's `RateLimit`.
/// Of several limits, the one with least left is taken, and of those the one that resets last.
pub(crate) fn generic(headers: &HeaderMap, venue_now: UnixTime) -> Option<Generic> {
    let whole = |text: &str| Units::parse(text).map(|amount| amount.0 / Units::ONE.0);
    let separate = headers.iter().filter_map(|(name, value)| {
        let (prefix, suffix) = name.as_str().split_once("-remaining")?;
        ["x-ratelimit", "x-rate-limit", "ratelimit"].contains(&prefix).then_some(())?;
        let by_suffix = || Span::parse(&format!("1{}", suffix.strip_prefix('-')?));
        let reset = reset(headers, format!("{prefix}-reset{suffix}"), None, venue_now).or_else(by_suffix);
        Some(Generic { remaining: whole(value.to_str().ok()?)?, reset })
    });
    let lines = headers.get_all("ratelimit").iter().filter_map(|line| line.to_str().ok());
    // An earlier IETF draft puts one limit on each header line, with commas between its parts.
    let limits = lines.flat_map(|line| line.split(if line.contains("remaining=") { '\n' } else { ',' }));
    let combined = limits.filter_map(|limit| {
        let part = |names: [&str; 2]| {
            let mut parts = limit.split([';', ',']).filter_map(|part| part.split_once('='));
            parts.find(|(name, _)| names.contains(&name.trim())).map(|(_, value)| value.trim())
        };
        let reset = part(["t", "reset"]).and_then(|text| parse_reset(text, venue_now));
        Some(Generic { remaining: whole(part(["r", "remaining"])?)?, reset })
    });
    separate.chain(combined).min_by_key(|limit| (limit.remaining, std::cmp::Reverse(limit.reset)))
}
