//! Decides which reads are identical, so that the gateway can answer them with one reply.

use http::HeaderMap;
use sha2::{Digest, Sha256};

use super::quote::Quote;
use crate::ledger::VenueClock;
use crate::spec::fields::{Fields, Params};
use crate::values::{Call, Span, Subject, Time, UnixTime, split_target};

/// For how long a read can join an identical call that is in flight, even if the route keeps no replies.
const JOINABLE_FOR: Span = Span::secs(1);
const MINUTE: Span = Span::secs(60);
/// The request headers that are known not to affect a reply. Any other header may, as those for demo trading and for
/// the unit of time do.
const IGNORED_HEADERS: [&str; 8] = [
    "content-length",
    "content-type",
    "referer",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-request-id",
    "x-sim-bot",
];

/// The conditions under which one read may be answered with the reply to another.
#[derive(Clone, Debug)]
pub struct Sharing {
    /// A hash that is equal for identical reads.
    pub identity: [u8; 32],
    /// For how long after its call was sent a reply may be reused. If this is zero, it serves only the reads that were
    /// already waiting for it.
    pub keep: Span,
    /// A candle's length, and where the reply has the candles.
    pub(crate) candles: Option<(Span, String)>,
}

/// When a call was sent, and what was known of the venue's clock at that time.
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
        // Where calls are signed, a key alone proves nothing, so it cannot change a public reply. Some clients send
        // their key with every call.
        let mere_key = self.venue.key_header().filter(|_| !self.venue.signatures.is_empty());
        let matters = |name: &str| mere_key.is_none_or(|key| key != name);
        let mut credentials =
            self.venue.request_headers().filter(|name| matters(name)).chain(["authorization"]);
        let is_signed = self.caller.is_private
            || self.signature_expires.is_some()
            || self.venue.identity.stated_in(&Params::new(call, &[])).is_some()
            || credentials.any(|name| headers.contains_key(name));
        let refuses_cache = headers
            .get_all("cache-control")
            .iter()
            .any(|value| value.to_str().is_ok_and(|value| value.to_ascii_lowercase().contains("no-")));
        if method != "GET" || self.mutating || !call.body.is_empty() || is_signed || refuses_cache {
            return None;
        }
        let candles = match &share.candles {
            Some((field, rows)) => {
                Some((candle_length(&self.parameter(field, call, target)?)?, rows.clone()))
            }
            None => None,
        };
        let mut significant: Vec<_> = headers
            .iter()
            .filter(|(name, _)| matters(name.as_str()) && !IGNORED_HEADERS.contains(&name.as_str()))
            .collect();
        significant.sort_by_key(|(name, _)| name.as_str());
        // The priority is part of the identity, so that an urgent read never waits behind a slow one that it has
        // joined.
        let mut identity = Sha256::new().chain_update([self.priority as u8]).chain_update(target);
        for (name, value) in significant {
            identity = identity.chain_update("\n").chain_update(name).chain_update(":").chain_update(value);
        }
        Some(Sharing { identity: identity.finalize().into(), keep: share.keep?, candles })
    }

    /// Whether another process may be asked to make this read. An exit must not depend on another bot's process.
    pub fn may_go_to_peer(&self) -> bool {
        !self.serves_exit
    }

    /// Says that another process has asked for this read, and will make it itself if it is refused here.
    pub fn mark_as_from_peer(&mut self) {
        self.is_from_peer = true;
    }

    /// How long the call may wait for budget. The same limit applies if it has joined another call.
    pub fn max_wait(&self) -> Span {
        self.max_wait
    }

    /// The value of a parameter. A name in braces means that segment of the route's path.
    fn parameter(&self, field: &str, call: &Call, target: &str) -> Option<String> {
        let mut segments = self.route.name.rsplit('/').zip(split_target(target).0.rsplit('/'));
        let in_path = segments.find(|(name, _)| field.starts_with('{') && *name == field);
        in_path
            .map(|(_, text)| text.to_owned())
            .or_else(|| Params::new(call, &self.route.defaults).text(field))
    }
}

impl Sharing {
    /// Whether a read should wait for an identical call that was sent `age` ago and is still in flight. That call's
    /// reply may still turn out to be unusable.
    pub fn may_join(&self, send_time: &SendTime, age: Span) -> bool {
        let is_same_candle = |((length, _), left): (&(Span, String), UnixTime)| {
            // Venues align long candles differently, but every candle starts on a whole minute.
            let step = (*length).min(MINUTE).0;
            left.0.div_euclid(step) == (left + age).0.div_euclid(step)
        };
        age < self.keep.max(JOINABLE_FOR)
            && self.candles.as_ref().zip(send_time.clock.at_latest(send_time.at)).is_none_or(is_same_candle)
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
        // The shortest month is used, because a length that is too short only ends the sharing early.
        "M" => MINUTE * 1_440 * 28,
        _ => return None,
    };
    Some(unit * count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_venues_intervals_are_understood() {
        let minutes = |text| candle_length(text).map(|length| length.0 / MINUTE.0);
        let known = ["5m", "5", "5min", "4H", "1Dutc", "D", "1week", "1M"];
        assert_eq!(known.map(minutes), [5, 5, 5, 240, 1_440, 1_440, 10_080, 40_320].map(Some));
        assert_eq!(["0m", "1y", "-1", "99999999999999999999m"].map(minutes), [None; 4]);
    }
}
