//! Decides which reads are identical, so that the gateway can answer them with one reply.

mod canonical;
pub(crate) mod times;

use std::sync::Arc;

use http::HeaderMap;
use sha2::{Digest, Sha256};

use self::times::{MINUTE, Range, candle_length, position};
use super::quote::Quote;
use crate::ledger::VenueClock;
use crate::spec::fields::{Fields, Params};
use crate::spec::share::Share;
use crate::values::{Call, Span, Subject, Time, UnixTime};

/// For how long a read can join an identical call that is in flight, even if the route keeps no replies.
const JOINABLE_FOR: Span = Span::secs(1);
/// How much earlier than its latest possible time a call may have reached the venue, whose clock is read in seconds.
const CLOCK_DOUBT: Span = Span::secs(2);
/// The request headers that are known not to affect a reply. Any other header may, as those for demo trading and for
/// the unit of time do.
const IGNORED_HEADERS: [&str; 7] =
    ["content-length", "referer", "traceparent", "tracestate", "user-agent", "x-request-id", "x-sim-bot"];

/// The conditions under which one read may be answered with the reply to another.
#[derive(Clone, Debug)]
pub struct Sharing {
    /// A hash that is equal for identical reads.
    pub identity: [u8; 32],
    /// For how long after its call was sent a reply may be reused. If this is zero, it serves only the reads that were
    /// already waiting for it.
    pub keep: Span,
    pub(crate) candles: Option<Candles>,
    /// Present if the closed candles of earlier replies may be used for this read.
    pub series: Option<Arc<Series>>,
}

/// The candles that a read asks for.
#[derive(Clone, Debug)]
pub(crate) struct Candles {
    pub(crate) length: Span,
    /// Where the reply has them.
    pub(crate) rows: String,
    /// Whether the route's reads name a range of time.
    pub(crate) has_range: bool,
}

/// A read of a range from one series of candles: one market's, of one length.
#[derive(Debug)]
pub struct Series {
    /// A hash that is equal for reads that differ only in their range.
    pub identity: [u8; 32],
    pub(crate) candles: Candles,
    pub(crate) range: Range,
    /// The venue returns the newest candles of a range, up to this many.
    pub(crate) newest: usize,
    start_field: String,
    call: Call,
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
        let (keep, params) = (share.keep?, self.params(call));
        let refuses_cache = headers
            .get_all("cache-control")
            .iter()
            .any(|value| value.to_str().is_ok_and(|value| value.to_ascii_lowercase().contains("no-")));
        let is_read = !self.mutating && (method == "POST" || (method == "GET" && call.body.is_empty()));
        if !is_read || refuses_cache || self.is_private(share, &params, headers) {
            return None;
        }
        let common = self.hash_of_head(method, call, headers);
        let identity = |replace: &dyn Fn(&str) -> Option<String>| {
            let fields = share.candles.iter().flat_map(|rule| rule.range.iter().flatten());
            let ignored = share.ignore.iter().map(|field| (field.as_str(), None));
            let replaced = fields.filter_map(|field| Some((field.as_str(), Some(replace(field)?))));
            let request =
                canonical::request(target, &call.body, &ignored.chain(replaced).collect::<Vec<_>>());
            common.clone().chain_update(request).finalize().into()
        };
        let Some(rule) = &share.candles else {
            return Some(Sharing { identity: identity(&|_| None), keep, candles: None, series: None });
        };
        let length = candle_length(&self.parameter(&rule.interval, call)?)?;
        let candles = Candles { length, rows: rule.rows.clone(), has_range: rule.range.is_some() };
        let series = rule.range.as_ref().zip(rule.newest).and_then(|([start, end], newest)| {
            Some(Arc::new(Series {
                range: Range::parse(&params.text(start)?, &params.text(end)?)?,
                identity: identity(&|_| Some(String::new())),
                candles: candles.clone(),
                newest,
                start_field: start.clone(),
                call: call.clone(),
            }))
        });
        let among_candles = |field: &str| {
            let (time, unit) = times::parse(&params.text(field)?)?;
            Some(format!("{:?} {}", position(time, unit, length), unit.0))
        };
        Some(Sharing { identity: identity(&among_candles), keep, candles: Some(candles), series })
    }

    /// Where calls are signed, a key alone proves nothing, so it cannot change a public reply. Some clients send their
    /// key with every call.
    fn is_mere_key(&self, header: &str) -> bool {
        !self.venue.signatures.is_empty() && self.venue.key_header().is_some_and(|key| key == header)
    }

    fn is_private(&self, share: &Share, params: &Params<'_>, headers: &HeaderMap) -> bool {
        let mut credentials =
            self.venue.request_headers().filter(|name| !self.is_mere_key(name)).chain(["authorization"]);
        // Some clients put the timestamp of a signature on their public calls too.
        let unignored =
            |name: &str| params.text(name).filter(|_| share.ignore.iter().all(|field| field != name));
        let is_signed = self.signature_expires.is_some()
            && self.venue.signatures.iter().any(|rule| rule.expiry(&unignored).is_some());
        self.caller.is_private
            || is_signed
            || self.venue.identity.stated_in(params).is_some()
            || credentials.any(|name| headers.contains_key(name))
            || share.unless.iter().any(|field| params.has(field))
    }

    /// Hashes the priority, the method and the headers that may affect the reply.
    fn hash_of_head(&self, method: &str, call: &Call, headers: &HeaderMap) -> Sha256 {
        let matters = |name: &str| match name {
            "content-type" => !call.body.is_empty(),
            _ => !self.is_mere_key(name) && !IGNORED_HEADERS.contains(&name),
        };
        let mut significant: Vec<_> = headers.iter().filter(|(name, _)| matters(name.as_str())).collect();
        significant.sort_by_key(|(name, _)| name.as_str());
        // The priority is part of the identity, so that an urgent read never waits behind a slow one that it has
        // joined.
        let mut hash = Sha256::new().chain_update([self.priority as u8]).chain_update(method);
        for (name, value) in significant {
            hash = hash.chain_update("\n").chain_update(name).chain_update(":").chain_update(value);
        }
        hash.chain_update("\n\n")
    }

    /// Whether this read may wait for another bot's call, or be made by another process. An exit must depend on neither.
    /// A list of markets may, since every bot reads it as it starts, and few take their prices from it.
    pub fn may_rely_on_others(&self) -> bool {
        !self.serves_exit || (self.is_market_list && self.is_read())
    }

    /// Says that another process has asked for this read, and will make it itself if it is refused here.
    pub fn mark_as_from_peer(&mut self) {
        self.is_from_peer = true;
        if self.may_rely_on_others() {
            self.serves_exit = false;
            self.choose_lane();
        }
    }

    /// This price, for a call that is made in place of `read` and so has its deadline and its origin.
    #[must_use]
    pub fn in_place_of(self, read: &Quote) -> Quote {
        Quote { max_wait: read.max_wait, is_from_peer: read.is_from_peer, ..self }
    }

    /// How long the call may wait for budget. The same limit applies if it has joined another call.
    pub fn max_wait(&self) -> Span {
        self.max_wait
    }

    /// The value of a parameter. A name in braces means that segment of the route's path.
    fn parameter(&self, field: &str, call: &Call) -> Option<String> {
        let params = Params::new(call, &self.route.defaults).on_route(&self.route.name);
        match field.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) => params.segment(name).map(String::from),
            None => params.text(field),
        }
    }
}

impl Series {
    /// The same call with a later start, and its body.
    pub(crate) fn call_from(&self, start: UnixTime) -> Option<(Call, Vec<u8>)> {
        let mut json = canonical::json(&self.call.body)?;
        *canonical::field(&mut json, &self.start_field)? = (start.0 / self.range.unit.0).into();
        let body = json.to_string().into_bytes();
        Some((Call { body: body.clone(), ..self.call.clone() }, body))
    }
}

impl Sharing {
    /// For how long a reply may be given to the reads that were made before its call was sent.
    pub const LONGEST_FOR_EARLIER_READS: Span = Span::secs(300);

    /// For how long a reply can be of use at most. None is shared past the close of a candle.
    pub fn longest_life(&self) -> Span {
        self.candles.as_ref().map_or(self.keep, |candles| self.keep.min(candles.length))
    }

    /// Whether a read that is refused for want of budget should ask the gateway again, and not make its own call.
    /// Every bot reads the market lists as it starts, and kept candles cost the gateway a fraction of their price.
    pub fn is_worth_asking_again(&self) -> bool {
        self.series.is_some() || (self.candles.is_none() && self.keep > Span::ZERO)
    }

    /// Whether the successful reply to a call that was sent `age` ago may answer a read that was made before that. The
    /// venue could have given the read that very reply. But a bot takes a candle for complete once it has closed, so no
    /// close may have come in between.
    pub fn may_answer_earlier_read(&self, send_time: &SendTime, age: Span) -> bool {
        let has_had_no_close = |candles: &Candles| {
            let candle = |time| position(time, Span::ZERO, candles.length).0;
            let left = send_time.clock.at_latest(send_time.at);
            candles.has_range
                && left.is_some_and(|left| candle(UnixTime(left.0 - CLOCK_DOUBT.0)) == candle(left + age))
        };
        self.keep > Span::ZERO
            && age < Sharing::LONGEST_FOR_EARLIER_READS
            && self.candles.as_ref().is_none_or(has_had_no_close)
    }

    /// Whether a read should wait for an identical call that was sent `age` ago and is still in flight. That call's
    /// reply may still turn out to be unusable.
    pub fn may_join(&self, send_time: &SendTime, age: Span) -> bool {
        let is_same_candle = |(candles, left): (&Candles, UnixTime)| {
            // Venues align long candles differently, but every candle starts on a whole minute.
            let step = candles.length.min(MINUTE).0;
            left.0.div_euclid(step) == (left + age).0.div_euclid(step)
        };
        age < self.keep.max(JOINABLE_FOR)
            && self.candles.as_ref().zip(send_time.clock.at_latest(send_time.at)).is_none_or(is_same_candle)
    }
}
