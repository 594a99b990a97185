//! Decides for how long a reply can be shared. A reply with candles must not be shared past the close of a candle.

pub(crate) mod closed_candles;

use http::HeaderMap;
use serde_json::Value as Json;

use super::body::{self, Body};
use super::{LONGEST_PARSED, headers};
use crate::request::share::{Candles, SendTime, Sharing};
use crate::spec::fields::{Fields, items_of, unquoted};
use crate::values::{Span, UnixTime};

/// A lifetime so short that the reply serves only the reads that were made before its call was sent.
const ONLY_EARLIER_READS: Span = Span::millis(1);

impl Sharing {
    /// For how long after its call was sent a successful reply may be reused, given that the call `took` this long.
    /// `None` if the reply must not be shared at all.
    pub fn lasts(&self, send_time: &SendTime, took: Span, headers: &HeaderMap, raw: &[u8]) -> Option<Span> {
        let usual = self.keep.max(took);
        let Some(candles) = &self.candles else { return Some(usual) };
        let until_close = candles.until_close(send_time, took, headers, raw).map(|span| usual.min(span));
        // A range may have ended while its call waited for budget. Its reply then lacks the new candle, but it is still
        // what the venue would have given to every read that was made before the call was sent.
        until_close.or(candles.has_range.then_some(ONLY_EARLIER_READS))
    }
}

impl Candles {
    /// The time from a call's send to the next close. `None` unless the reply has the candle that was then forming.
    fn until_close(&self, send_time: &SendTime, took: Span, headers: &HeaderMap, raw: &[u8]) -> Option<Span> {
        let mut clock = send_time.clock.clone();
        if let Some(date) = headers::date(headers).filter(|_| !headers::is_cached(headers)) {
            clock.sample((date, Span::secs(1)), send_time.at, send_time.at + took);
        }
        let Body::Json(json) = body::read(headers, raw, LONGEST_PARSED) else { return None };
        // The venue's clock is taken at its latest possible value, so that a reply is never shared past a close.
        let (left, opened) = (clock.at_latest(send_time.at)?, self.newest_open(&json)?);
        let closes = opened + self.length;
        (opened <= left && left < closes).then(|| closes - left)
    }

    fn newest_open(&self, reply: &Json) -> Option<UnixTime> {
        let mut newest = None;
        reply.visit(&self.rows, &mut |found| {
            // A venue's file may point at the opening times themselves, and some venues list those in a column.
            for item in items_of(found) {
                newest = newest.max(newest_open(item).or_else(|| time(item)));
            }
        });
        newest
    }
}

fn time(value: &Json) -> Option<UnixTime> {
    UnixTime::parse(&unquoted(value)).map(|(time, _)| time)
}

/// A candle is a list that starts with its opening time, or an object with a `time`.
fn newest_open(value: &Json) -> Option<UnixTime> {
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
        let candles = Candles { length: Span::secs(60), rows: "body".to_owned(), has_range: false };
        Sharing { identity: [0; 32], keep: Span::secs(2), candles: Some(candles), series: None }
    }

    #[test]
    fn the_newest_candle_is_found_in_rows_objects_and_columns() {
        for (rows, reply) in [
            ("body", r#"[["1800000000","9"],["1799999940","9"]]"#),
            ("t", r#"[{"t":1799999940000,"T":1799999999999},{"t":1800000000000,"T":1800000059999}]"#),
            ("data.id", r#"{"ts":1800000001000,"data":[{"id":1800000000},{"id":1799999940}]}"#),
            ("result.ticks", r#"{"result":{"ticks":[1799999940000,1800000000000]}}"#),
            ("result", r#"{"result":{"XBT":[[1800000000,"9"]],"last":1800000060}}"#),
        ] {
            let candles = Candles { length: Span::secs(60), rows: rows.to_owned(), has_range: false };
            let newest = candles.newest_open(&serde_json::from_str(reply).unwrap());
            assert_eq!(newest, Some(UnixTime(Span::millis(CLOSE).0)), "{rows}");
        }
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
