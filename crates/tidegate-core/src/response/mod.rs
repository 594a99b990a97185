//! Reads a reply: its verdict, the call's final cost, the usage reported, and whom to stop.

pub(crate) mod body;
mod figures;
pub(crate) mod headers;
pub(crate) mod look_up;
pub(crate) mod order_report;
pub(crate) mod share;
pub(crate) mod stop;

use http::HeaderMap;
use serde_json::Value;

use self::body::Body;
use self::stop::Stop;
use crate::ledger::{Stamp, StatedSize, TimeLeft};
use crate::request::charge::{PerCharge, caller_amount};
use crate::request::quote::Quote;
use crate::spec::aliases::{Alias, Aliases};
use crate::spec::fields::{Fields, ReplyFields};
use crate::spec::pools::index_of;
use crate::spec::quirks::{Action, SeenOrder};
use crate::spec::replies::{Classification, ReplySummary};
use crate::values::{Content, Error, Health, Outcome, Reply, Span, Units, UnixTime, Verdict};

/// Error replies are short, so a longer 2xx reply to a read is taken as a success without being parsed.
const LONGEST_ERROR: usize = 2_048;
/// The longest body that is parsed. Parsed JSON can take thirty times the memory of its text.
const LONGEST_PARSED: usize = 4 << 20;

/// Everything that the ledger learns from a reply.
#[derive(Debug)]
pub struct ParsedReply {
    pub(crate) verdict: Verdict,
    pub(crate) health: Health,
    pub(crate) has_error_status: bool,
    pub(crate) charges: PerCharge<ParsedCharge>,
    /// The HTTP status and the venue's first error code, unless the call succeeded or the error is routine.
    pub(crate) error: Option<(Option<u16>, Option<String>)>,
    pub(crate) stamp: Option<Stamp>,
    /// Our wall clock when the reply was read.
    pub(crate) wall: UnixTime,
    pub(crate) stop: Option<Stop>,
    pub(crate) orders: Vec<SeenOrder>,
    pub(crate) aliases: Vec<Alias>,
}

impl ParsedReply {
    /// Whether the venue processed the call, even if it then rejected it.
    pub(crate) fn got_through(&self) -> bool {
        self.health == Health::Up
            && self.stop.is_none()
            && !matches!(self.verdict, Verdict::Auth | Verdict::Ambiguous)
    }

    /// Whether the reply defines any [`Aliases`].
    pub fn has_aliases(&self) -> bool {
        !self.aliases.is_empty()
    }
}

impl Aliases {
    /// Remembers the aliases that a reply defines.
    pub fn learn(&mut self, reply: &ParsedReply) {
        for alias in &reply.aliases {
            self.keep(alias);
        }
    }
}

#[derive(Debug)]
pub(crate) struct ParsedCharge {
    /// The final cost by the venue's rules.
    pub(crate) cost: Units,
    /// The final cost, if the caller gave one.
    pub(crate) stated_cost: Option<Units>,
    /// The reported usage, and the amount by which the reported remainder exceeds the limit.
    pub(crate) usage: Option<(Units, Units)>,
    /// How long an anchored window still has to run.
    pub(crate) time_left: Option<TimeLeft>,
    /// The pool's size, if the venue stated it.
    pub(crate) size: Option<StatedSize>,
    /// How many more calls the generic rate-limit headers allow, and until when.
    pub(crate) allowance: Option<(u64, Span)>,
}

/// A reply's parts, with the body parsed.
#[derive(Default)]
pub(crate) struct ReplyParts<'a> {
    pub(crate) headers: Option<&'a HeaderMap>,
    /// Whether this is an HTTP reply that no cache has served.
    is_fresh: bool,
    pub(crate) has_body: bool,
    json: Option<Value>,
    /// The start of an error's body, if that is not JSON.
    error_text: Option<Value>,
    pub(crate) summary: ReplySummary,
    pub(crate) date: Option<UnixTime>,
    stamp: Option<Stamp>,
    /// The venue's time by the reply, or else the local time.
    pub(crate) venue_now: UnixTime,
}

impl Quote {
    /// Reads the reply to this call. `wall` is used as the venue's time if the reply does not state one.
    pub fn read(&self, reply: &Reply<'_>, wall: UnixTime) -> (Outcome, ParsedReply) {
        let parts = self.parse_parts(reply.content, wall);
        let whole = match reply.content {
            Content::Classed(verdict) => Classification::given(verdict),
            Content::Http { .. } => {
                // A success that was not parsed, or is not the venue's, would seem to lack every field.
                let is_doubtful =
                    parts.summary.unreadable && parts.summary.status.is_some_and(|status| status < 300);
                let body = parts.json.as_ref().or(parts.error_text.as_ref()).filter(|_| !is_doubtful);
                let fields = body.and_then(|body| self.reply_fields(body, &parts));
                self.venue.replies.classify(&parts.summary, fields, &self.route.name, self.mutating)
            }
        };
        let items = parts.json.as_ref().map(|json| self.classify_items(json, &parts)).unwrap_or_default();
        let verdict = whole.with_items(&items, parts.summary.status);
        // Items come first, because an item's own code is more specific than the status of the whole reply.
        let classes = || items.iter().copied().chain([whole]);
        let stop = (classes()
            .find(Classification::bans)
            .or_else(|| classes().find(|class| class.verdict == Verdict::RateLimited)))
        .map(|class| self.stop(class, reply.retry_after.map(Span::from), &parts));
        let succeeded = verdict == Verdict::Ok && items.iter().all(|item| item.verdict == Verdict::Ok);
        let read_charge = |charge| self.figures(charge, reply, &parts, succeeded);
        let (quirks, json) = (self.venue.quirks, parts.json.as_ref());
        let effect = self.order_effect.as_ref().zip(json).filter(|_| verdict == Verdict::Ok);
        let outcome = Outcome {
            verdict,
            retry_after: stop.as_ref().and_then(Stop::least_wait).map(Span::duration),
            states_a_limit: stop.as_ref().is_some_and(Stop::binds_every_bot),
            items: items.iter().map(|item| item.verdict).collect(),
        };
        let is_routine = classes()
            .find(|class| class.verdict == verdict)
            .and_then(|class| class.rule)
            .is_some_and(|rule| rule.routine);
        let parsed = ParsedReply {
            verdict,
            health: if classes().any(|class| class.is_outage) { Health::Down } else { Health::Up },
            has_error_status: parts.summary.status.is_some_and(|status| status >= 400),
            charges: self.charges.iter().map(read_charge).collect(),
            error: (verdict != Verdict::Ok && !is_routine)
                .then(|| (parts.summary.status, parts.summary.error_code())),
            stamp: parts.stamp.filter(|_| parts.is_fresh),
            wall,
            stop,
            orders: effect.map(|(effect, json)| quirks.orders_in(effect, json)).unwrap_or_default(),
            aliases: json
                .map(|json| quirks.aliases_in(&self.route.name, self.caller.fingerprint(), json))
                .unwrap_or_default(),
        };
        (outcome, parsed)
    }

    /// Checks the usage and cost figures that a caller has put into a reply. [`Quote::read`] ignores wrong ones.
    ///
    /// # Errors
    /// If one is negative or not finite, or is for a pool that this call does not touch.
    pub fn check_figures(&self, reply: &Reply<'_>) -> Result<(), Error> {
        for (pool, _, figure) in &reply.figures {
            let name = &self.venue.pools[index_of(&self.venue.pools, pool).map_err(Error::invalid)?].name;
            if self.charges.iter().all(|charge| charge.pool.name != *name) {
                return Err(Error::invalid(format!("this call does not touch pool `{name}`")));
            }
            caller_amount(name, *figure)?;
        }
        Ok(())
    }

    fn parse_parts<'a>(&self, content: Content<'a>, wall: UnixTime) -> ReplyParts<'a> {
        let Content::Http { status, headers, body } = content else {
            return ReplyParts { venue_now: wall, ..ReplyParts::default() };
        };
        let rules = &self.venue.replies;
        let needs_all = self.mutating
            || !self.route.on_success.is_empty()
            || !(200..300).contains(&status)
            || self.order_effect.as_ref().is_some_and(|effect| effect.action == Action::List)
            || self.venue.quirks.lists_aliases(&self.route.name);
        let longest = if needs_all { LONGEST_PARSED } else { LONGEST_ERROR };
        let mut error_text = None;
        let (summary, json) = match body::read(headers, body, longest) {
            Body::Json(json) => (rules.summarize_reply(&json), Some(json)),
            Body::Long => (ReplySummary::default(), None),
            Body::Other(text) => {
                let (message, unreadable) = (text.to_lowercase(), rules.expects_json());
                error_text = (status >= 300).then(|| text.into());
                (ReplySummary { message, unreadable, ..ReplySummary::default() }, None)
            }
        };
        let unreadable = summary.unreadable && status != 204 && !self.route.plain_reply;
        let date = headers::date(headers);
        let in_body =
            || UnixTime::parse(&json.as_ref()?.text(self.route.time.as_ref().or(rules.time.as_ref())?)?);
        let stamp = in_body().or(date.map(|date| (date, Span::secs(1))));
        ReplyParts {
            headers: Some(headers),
            is_fresh: !headers::is_cached(headers),
            has_body: !body.is_empty(),
            json,
            error_text,
            summary: ReplySummary { status: Some(status), unreadable, ..summary },
            date,
            stamp,
            venue_now: stamp.map_or(wall, |(time, _)| time),
        }
    }

    fn reply_fields<'a>(&self, body: &'a Value, parts: &ReplyParts<'a>) -> Option<ReplyFields<'a>> {
        Some(ReplyFields { body, headers: parts.headers?, has_account: self.caller.has_identity })
    }

    fn classify_items(&self, json: &Value, parts: &ReplyParts<'_>) -> Vec<Classification<'_>> {
        let rules = &self.venue.replies;
        self.map_items(json, |item| match item {
            Value::Null => Classification::NOT_ATTEMPTED,
            _ => rules.classify(
                &rules.summarize_item(item),
                self.reply_fields(item, parts),
                &self.route.name,
                self.mutating,
            ),
        })
    }

    /// The JSON of each item's result in a reply to this call, in the sequence of [`Outcome::items`].
    pub fn reply_items(&self, body: &str) -> Vec<String> {
        serde_json::from_str(body).map(|json| self.map_items(&json, Value::to_string)).unwrap_or_default()
    }

    fn map_items<T>(&self, json: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
        let mut results = Vec::new();
        for path in &self.route.items {
            json.visit(path, &mut |found| match found {
                Value::Array(items) => results.extend(items.iter().map(&read)),
                // On a route with several legs, null means that a leg was not attempted. With one leg it means no
                // result.
                Value::Null if self.route.items.len() == 1 => {}
                item if !std::ptr::eq(item, json) => results.push(read(item)),
                _ => {}
            });
        }
        results
    }
}
