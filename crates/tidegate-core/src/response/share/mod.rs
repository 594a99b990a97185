//! Decides for how long a reply can be shared. A reply with candles must not be shared past the close of a candle.

use http::HeaderMap;
use serde_json::Value as Json;

use super::body::{self, Body};
use super::{LONGEST_PARSED, headers};
use crate::request::share::{SendTime, Sharing};
use crate::spec::fields::{Fields, unquoted};
use crate::values::{Span, UnixTime};

impl Sharing {
    /// For how long after its call was sent a successful reply may be reused, given that the call `took` this long.
    /// `None` if the reply must not be shared at all.
    pub fn lasts(&self, send_time: &SendTime, took: Span, headers: &HeaderMap, raw: &[u8]) -> Option<Span> {
        let usual = self.keep.max(took);
        let Some((length, rows)) = &self.candles else { return Some(usual) };
        let mut clock = send_time.clock.clone();
        if let Some(date) = headers::date(headers).filter(|_| !headers::is_cached(headers)) {
            clock.sample((date, Span::secs(1)), send_time.at, send_time.at + took);
        }
        let Body::Json(json) = body::read(headers, raw, LONGEST_PARSED) else { return None };
        let mut newest = None;
        json.visit(rows, &mut |rows| newest = newest.max(newest_open(rows)));
        // The venue's clock is taken at its latest possible value, so that a reply is never shared past a close.
        let (left, opened) = (clock.at_latest(send_time.at)?, newest?);
        let closes = opened + *length;
        (opened <= left && left < closes).then(|| usual.min(closes - left))
    }
}

/// A candle is a list that starts with its opening time, or an object with a `time`.
fn newest_open(value: &Json) -> Option<UnixTime> {
    let time = |time: &Json| UnixTime::parse(&unquoted(time)).map(|(time, _)| time);
    match value {
        Json::Array(items) => match items.first()? {
            Json::Array(_) | Json::Object(_) => items.iter().filter_map(newest_open).max(),
            first => time(first),
        },
        Json::Object(fields) => {
            fields.get("time").map_or_else(|| fields.values().filter_map(newest_open).max(), time)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::venue_clock::VenueClock;
    use crate::values::Time;

    const CLOSE: i64 = 1_800_000_000_000;

    /// A call that was sent this long after a candle closed, with the venue's clock known to within 25 ms.
    fn left(after_ms: i64) -> SendTime {
        let (at, mut clock) = (Time(0), VenueClock::default());
        clock.sample((UnixTime(Span::millis(CLOSE + after_ms).0), Span::ZERO), at, at);
        SendTime { at, clock }
    }

    fn minute_candles() -> Sharing {
        Sharing { identity: [0; 32], keep: Span::secs(2), candles: Some((Span::secs(60), "body".to_owned())) }
    }

    fn lasts_ms(send_time: &SendTime, newest_ms: i64) -> Option<u64> {
        let body = format!("[[{}],[{newest_ms}]]", newest_ms - 60_000);
        minute_candles()
            .lasts(send_time, Span::millis(100), &HeaderMap::new(), body.as_bytes())
            .map(Span::as_millis)
    }

    #[test]
    fn candles_last_until_the_next_close_may_have_come() {
        assert_eq!(lasts_ms(&left(100), CLOSE), Some(2_000));
        assert_eq!(lasts_ms(&left(59_500), CLOSE), Some(475));
        assert_eq!(lasts_ms(&left(59_980), CLOSE), None);
    }

    #[test]
    fn candles_are_not_shared_if_they_left_before_the_close_or_lack_the_new_one_or_the_time_is_unknown() {
        assert_eq!(lasts_ms(&left(-100), CLOSE), None);
        assert_eq!(lasts_ms(&left(100), CLOSE - 60_000), None);
        assert_eq!(lasts_ms(&SendTime { at: Time(0), clock: VenueClock::default() }, CLOSE), None);
    }

    #[test]
    fn a_call_is_not_joined_across_a_close_or_when_it_is_old() {
        let joins = |after_ms, age_ms| minute_candles().may_join(&left(after_ms), Span::millis(age_ms));
        assert_eq!(
            [joins(100, 200), joins(-100, 50), joins(-100, 200), joins(100, 2_000)],
            [true, true, false, false]
        );
    }
}
