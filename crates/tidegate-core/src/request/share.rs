//! A route's `share`: which reads are the same, and for how long one's reply will do for another.

use http::HeaderMap;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::quote::Quote;
use crate::ledger::venue_clock::VenueClock;
use crate::response::body::{self, Body};
use crate::response::headers;
use crate::spec::document::{Node, Value};
use crate::spec::fields::{Fields, Params};
use crate::values::call::{Call, Subject, split_target};
use crate::values::error::Error;
use crate::values::names::same;
use crate::values::time::{Span, Time, UnixTime};

/// How long a call that is out can be joined, whatever its route keeps.
const JOINABLE_FOR: Span = Span::secs(1);
const LONGEST_KEEP: Span = Span::secs(3_600);
const LONGEST_PARSED: usize = 4 << 20;
const MINUTE: Span = Span::secs(60);
/// The request headers that are known to leave a reply as it is. Any other may change it, as those for demo
/// trading and for the unit of time do.
const IDLE_HEADERS: [&str; 8] = [
    "content-length",
    "content-type",
    "referer",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-request-id",
    "x-sim-bot",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {
    /// `None` if sharing is switched off.
    keep: Option<Span>,
    /// The parameter that gives a candle's length, and where the reply has the candles.
    candles: Option<(String, String)>,
}

impl Share {
    /// `false`, `"in_flight"`, a duration, or a table for candles.
    pub(crate) fn read(node: &Node) -> Result<Share, Error> {
        let keep = |node: &Node| {
            node.convert("false, \"in_flight\" or a duration of up to an hour, such as \"2s\"", |text| {
                match text {
                    _ if same(text, "false") => Some(None),
                    _ if same(text, "in_flight") => Some(Some(Span::ZERO)),
                    _ => Span::parse(text).filter(|keep| *keep <= LONGEST_KEEP).map(Some),
                }
            })
        };
        if let Value::Scalar(_) = node.value {
            // A user who only changes the duration must not lose the rule for candles.
            let candles =
                node.replaced.as_deref().map(Share::read).transpose()?.and_then(|share| share.candles);
            return Ok(Share { keep: keep(node)?, candles });
        }
        node.only(&["keep", "interval", "candles"])?;
        let interval = node.require("interval", "\"interval\"")?.string()?;
        let candles = node.read("candles", Node::string)?.unwrap_or_else(|| "body".to_owned());
        Ok(Share { keep: keep(node.require("keep", "\"2s\"")?)?, candles: Some((interval, candles)) })
    }
}

/// The terms on which one read may have another's reply.
#[derive(Clone, Debug)]
pub struct Sharing {
    /// The same for reads that are the same.
    pub identity: [u8; 32],
    /// How long after its call left a reply is of use, at most. With none, it is not kept once it has come.
    pub keep: Span,
    /// A candle's length, and where the reply has the candles.
    candles: Option<(Span, String)>,
}

/// When a call left, and what was known of the venue's clock then.
#[derive(Clone, Debug)]
pub struct SendTime {
    pub(crate) at: Time,
    pub(crate) clock: VenueClock,
}

impl Quote {
    /// `None` unless the call is an unsigned read of a route that allows sharing.
    /// `headers` are all those that would be sent.
    pub fn sharing(&self, call: &Call, headers: &HeaderMap) -> Option<Sharing> {
        let (share, Subject::Http { method, target }) = (self.route.share.as_ref()?, &call.subject) else {
            return None;
        };
        let is_signed = self.caller.is_private
            || self.signature_expires.is_some()
            || self.venue.request_headers().chain(["authorization"]).any(|name| headers.contains_key(name));
        let wants_its_own = headers
            .get_all("cache-control")
            .iter()
            .any(|wish| wish.to_str().is_ok_and(|wish| wish.to_ascii_lowercase().contains("no-")));
        if method != "GET" || self.mutating || !call.body.is_empty() || is_signed || wants_its_own {
            return None;
        }
        let candles = match &share.candles {
            Some((field, rows)) => {
                Some((candle_length(&self.parameter(field, call, target)?)?, rows.clone()))
            }
            None => None,
        };
        let mut telling: Vec<_> =
            headers.iter().filter(|(name, _)| !IDLE_HEADERS.contains(&name.as_str())).collect();
        telling.sort_by_key(|(name, _)| name.as_str());
        // An urgent read must not wait in a slow one's place.
        let mut identity = Sha256::new().chain_update([self.priority as u8]).chain_update(target);
        for (name, value) in telling {
            identity = identity.chain_update("\n").chain_update(name).chain_update(":").chain_update(value);
        }
        Some(Sharing { identity: identity.finalize().into(), keep: share.keep?, candles })
    }

    /// How long the call may wait for budget, whether for its own or for that of a call that it has joined.
    pub fn max_wait(&self) -> Span {
        self.max_wait
    }

    /// A parameter, or for a name in braces, that segment of the path.
    fn parameter(&self, field: &str, call: &Call, target: &str) -> Option<String> {
        let mut segments = self.route.name.rsplit('/').zip(split_target(target).0.rsplit('/'));
        let in_path = segments.find(|(name, _)| field.starts_with('{') && *name == field);
        in_path
            .map(|(_, text)| text.to_owned())
            .or_else(|| Params::new(call, &self.route.defaults).text(field))
    }
}

impl Sharing {
    /// Whether to wait for a call that left `age` ago and is still out. Its reply may yet prove of no use.
    pub fn may_join(&self, send_time: &SendTime, age: Span) -> bool {
        let is_same_candle = |((length, _), left): (&(Span, String), UnixTime)| {
            // Long candles start where each venue likes, but all on a whole minute.
            let step = (*length).min(MINUTE).0;
            left.0.div_euclid(step) == (left + age).0.div_euclid(step)
        };
        age < self.keep.max(JOINABLE_FOR)
            && self.candles.as_ref().zip(send_time.clock.at_latest(send_time.at)).is_none_or(is_same_candle)
    }

    /// Judges a good reply that came `took` after its call left. It will do for a read that is made less than
    /// the result after that call left. With `None`, it will do for no other.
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
        // Going by the latest that the venue's clock can be, no close is ever missed.
        let (left, opened) = (clock.at_latest(send_time.at)?, newest?);
        let closes = opened + *length;
        (opened <= left && left < closes).then(|| usual.min(closes - left))
    }
}

/// A candle is a list that starts with its opening time, or an object with a `time`.
fn newest_open(value: &Json) -> Option<UnixTime> {
    let time = |time: &Json| {
        let (time, _) = UnixTime::parse(&time.as_str().map_or_else(|| time.to_string(), str::to_owned))?;
        Some(time)
    };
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

/// Reads `1s`, `5m`, `5min`, `4H`, `1Dutc`, `D`, `1week`, `1M`, or a number of minutes.
fn candle_length(text: &str) -> Option<Span> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let count = if count.is_empty() { 1 } else { count.parse().ok().filter(|count| *count > 0)? };
    let unit = match unit.trim_end_matches("utc") {
        "s" => Span::secs(1),
        "" | "m" | "min" => MINUTE,
        "h" | "H" => MINUTE * 60,
        "d" | "D" | "day" => MINUTE * 1_440,
        "w" | "W" | "week" => MINUTE * 1_440 * 7,
        // Too short a month only ends sharing early.
        "M" => MINUTE * 1_440 * 28,
        _ => return None,
    };
    Some(unit * count)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOSE: i64 = 1_800_000_000_000;

    /// A call that left so long after a close, with the venue's clock known to within its margin of 25 ms.
    fn left(after_ms: i64) -> SendTime {
        let (at, mut clock) = (Time(0), VenueClock::default());
        clock.sample((UnixTime(Span::millis(CLOSE + after_ms).0), Span::ZERO), at, at);
        SendTime { at, clock }
    }

    fn minute_candles() -> Sharing {
        Sharing { identity: [0; 32], keep: Span::secs(2), candles: Some((MINUTE, "body".to_owned())) }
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

    #[test]
    fn each_venues_intervals_are_understood() {
        let minutes = |text| candle_length(text).map(|length| length.0 / MINUTE.0);
        let known = ["5m", "5", "5min", "4H", "1Dutc", "D", "1week", "1M"];
        assert_eq!(known.map(minutes), [5, 5, 5, 240, 1_440, 1_440, 10_080, 40_320].map(Some));
        assert_eq!(["0m", "1y", "-1", "99999999999999999999m"].map(minutes), [None; 4]);
    }
}
