//! Reads a reply: its verdict, the call's final cost, the usage reported, and whom to stop.

use http::HeaderMap;
use serde_json::Value;

use super::body::{self, Body};
use super::fields::Fields;
use super::headers;
use super::pools::{UsageHeader, index_of};
use super::quote::{Charge, Quote};
use super::replies::{ReplyRule, Signs};
use crate::error::Error;
use crate::ledger::bans::Sentence;
use crate::ledger::terms::Shape;
use crate::ledger::venue_clock::Stamp;
use crate::reply::{Content, Figure, Outcome, Reply, Verdict};
use crate::time::{Span, UnixTime};
use crate::units::Units;

/// Errors are short, so a longer successful reply to a read need not be parsed.
const LONGEST_ERROR: usize = 2_048;
const LONGEST_PARSED: usize = 16 << 20;
/// A report of more than this many times the limit is taken for garbage.
const ABSURD: u64 = 10;

/// Everything that the ledger learns from a reply.
#[derive(Debug)]
pub struct Reading {
    pub(crate) charges: Vec<ChargeReading>,
    pub(crate) stamp: Option<Stamp>,
    pub(crate) stop: Option<Stop>,
}

#[derive(Debug)]
pub(crate) struct ChargeReading {
    /// The final cost by the venue's rules.
    pub(crate) cost: Units,
    /// The final cost, if the caller gave one.
    pub(crate) stated_cost: Option<Units>,
    /// What is used, and what is left beyond the limit.
    pub(crate) usage: Option<(Units, Units)>,
}

#[derive(Debug)]
pub(crate) enum Stop {
    Pause { charges: Vec<usize>, wait: Span },
    Ban(Sentence),
}

/// A reply's parts, with the body parsed.
#[derive(Default)]
struct Parts<'a> {
    headers: Option<&'a HeaderMap>,
    json: Option<Value>,
    signs: Signs,
    date: Option<UnixTime>,
}

impl Quote {
    /// Reads the reply to this call. `wall` stands in for the venue's clock if the reply has no `Date`.
    pub fn read(&self, reply: &Reply<'_>, wall: UnixTime) -> (Outcome, Reading) {
        let (parts, mut whole) = match reply.content {
            Content::Classed(verdict) => (Parts::default(), (verdict, None)),
            Content::Http { status, headers, body } => {
                let parts = self.take_apart(status, headers, body);
                let class = self.venue.replies.class(&parts.signs, self.mutating);
                (parts, class)
            }
        };
        let items = parts.json.as_ref().map(|json| self.class_items(json)).unwrap_or_default();
        // An item's own code says more about a refusal than the status of the whole.
        let classes = || items.iter().copied().chain([whole]);
        let stop = (classes().find(|(verdict, _)| *verdict == Verdict::Banned))
            .or_else(|| classes().find(|(verdict, _)| *verdict == Verdict::RateLimited))
            .map(|(verdict, rule)| self.stop(verdict, rule, reply, &parts, wall));
        let succeeded = classes().all(|(verdict, _)| verdict == Verdict::Ok);
        if items.iter().any(|(verdict, _)| *verdict == Verdict::Ambiguous) {
            whole.0 = Verdict::Ambiguous;
        }

        let fresh_headers = parts.headers.filter(|headers| !headers::is_cached(headers));
        let read_charge = |charge| ChargeReading {
            cost: if succeeded { self.cost_of_success(charge, &parts) } else { charge.cost },
            stated_cost: stated(reply, charge, Figure::Cost),
            usage: usage(charge, reply, fresh_headers.filter(|_| !self.route.ignore_usage)),
        };
        let charges = self.charges.iter().map(read_charge).collect();
        let stamp = fresh_headers.and_then(|_| self.stamp(&parts));
        let retry_after = stop.as_ref().map(|stop| match stop {
            Stop::Pause { wait, .. } => wait.duration(),
            Stop::Ban(sentence) => sentence.stated.unwrap_or(sentence.default).duration(),
        });
        let items = items.iter().map(|(verdict, _)| *verdict).collect();
        (Outcome { verdict: whole.0, retry_after, items }, Reading { charges, stamp, stop })
    }

    /// Checks the figures that a caller has put into a reply. [`Quote::read`] passes over wrong ones.
    ///
    /// # Errors
    /// If one is negative or not finite, or is for a pool that this call does not touch.
    pub fn check_figures(&self, reply: &Reply<'_>) -> Result<(), Error> {
        for (pool, _, figure) in &reply.figures {
            let name = &self.venue.pools[index_of(&self.venue.pools, pool).map_err(Error::invalid)?].name;
            if self.charges.iter().all(|charge| charge.pool.name != *name) {
                return Err(Error::invalid(format!("this call does not touch pool `{name}`")));
            }
            super::quote::caller_amount(name, *figure)?;
        }
        Ok(())
    }

    fn take_apart<'a>(&self, status: u16, headers: &'a HeaderMap, body: &[u8]) -> Parts<'a> {
        let needs_all = self.mutating || !self.route.on_success.is_empty() || !(200..300).contains(&status);
        let (json, signs) =
            match body::read(headers, body, if needs_all { LONGEST_PARSED } else { LONGEST_ERROR }) {
                Body::Json(json) => {
                    let signs = self.signs(&json);
                    (Some(json), signs)
                }
                Body::Long => (None, Signs::default()),
                Body::Other(text) => {
                    let unreadable = self.venue.replies.code.is_some() && status != 204;
                    (None, Signs { message: text.to_lowercase(), unreadable, ..Signs::default() })
                }
            };
        Parts {
            headers: Some(headers),
            json,
            signs: Signs { status: Some(status), ..signs },
            date: headers::date(headers),
        }
    }

    fn signs(&self, json: &Value) -> Signs {
        // A list is data or a batch; its items' codes do not speak for the whole.
        let field = |path: &Option<String>| json.text(path.as_ref().filter(|_| json.is_object())?);
        let rules = &self.venue.replies;
        Signs {
            code: field(&rules.code),
            message: field(&rules.message).unwrap_or_default().to_lowercase(),
            ..Signs::default()
        }
    }

    fn class_items(&self, json: &Value) -> Vec<(Verdict, Option<&ReplyRule>)> {
        let mut classes = Vec::new();
        let class = |item: &Value| match item {
            // The venue did not attempt this leg.
            Value::Null => (Verdict::Transient, None),
            _ => self.venue.replies.class(&self.signs(item), self.mutating),
        };
        for path in &self.route.items {
            json.visit(path, &mut |found| match found {
                Value::Array(items) => classes.extend(items.iter().map(class)),
                item if !std::ptr::eq(item, json) => classes.push(class(item)),
                _ => {}
            });
        }
        classes
    }

    fn cost_of_success(&self, charge: &Charge, parts: &Parts<'_>) -> Units {
        let Some(rule) = charge.on_success.and_then(|at| self.route.on_success.get(at)) else {
            return charge.cost;
        };
        rule.1.constant().or_else(|| rule.1.cost(parts.json.as_ref()?)).unwrap_or(charge.cost)
    }

    fn stamp(&self, parts: &Parts<'_>) -> Option<Stamp> {
        let path = self.route.time.as_ref().or(self.venue.replies.time.as_ref());
        let in_body = || UnixTime::parse(&parts.json.as_ref()?.text(path?)?);
        in_body().or(parts.date.map(|date| (date, Span::secs(1))))
    }

    fn stop(
        &self,
        verdict: Verdict,
        rule: Option<&ReplyRule>,
        reply: &Reply<'_>,
        parts: &Parts<'_>,
        wall: UnixTime,
    ) -> Stop {
        let rules = &self.venue.replies;
        let venue_now = parts.date.unwrap_or(wall);
        let in_body = rules.until.iter().find_map(|lead| {
            let after = parts.signs.message.split_once(lead)?.1.trim_start();
            Some(UnixTime::parse(after.split(|c: char| !c.is_ascii_digit()).next()?)?.0 - venue_now)
        });
        let in_header = parts.headers.and_then(|headers| headers::retry_after(headers, venue_now));
        let waits = [reply.retry_after.map(Span::from), in_header, in_body].into_iter().flatten();
        let stated = waits.filter(|wait| Span::ZERO < *wait && *wait <= rules.longest_wait).max();
        let default = rule.and_then(|rule| rule.wait);
        if verdict == Verdict::Banned {
            return Stop::Ban(Sentence {
                stated,
                default: default.unwrap_or(rules.first_ban),
                longest: rules.longest_wait,
                guess: rule.is_some_and(|rule| rule.guess),
                whole_ip: rule.is_none_or(|rule| rule.whole_ip),
            });
        }
        let named = |at: &usize| rule.is_some_and(|rule| rule.pauses.contains(&self.charges[*at].pool.name));
        let mut charges: Vec<usize> = (0..self.charges.len()).filter(named).collect();
        if charges.is_empty() {
            charges.extend(0..self.charges.len());
        }
        // Which pool was at fault is not known, and a wrong guess of a daily one would cost a day.
        let shortest = charges.iter().map(|at| cooldown(&self.charges[*at], parts.date)).min();
        Stop::Pause { charges, wait: stated.or(default).or(shortest).unwrap_or(Span::secs(1)) }
    }
}

/// How long a pool rests after a refusal that states no wait.
fn cooldown(charge: &Charge, date: Option<UnixTime>) -> Span {
    let terms = &charge.pool.terms;
    charge.pool.cooldown.unwrap_or(match (terms.shape, date) {
        (Shape::Fixed, Some(date)) => terms.period - Span(date.0.rem_euclid(terms.period.0)),
        _ => terms.horizon(),
    })
}

fn stated(reply: &Reply<'_>, charge: &Charge, wanted: Figure) -> Option<Units> {
    let mut figures = reply.figures.iter().rev();
    let (.., amount) =
        figures.find(|(pool, figure, _)| *figure == wanted && crate::names::same(pool, &charge.pool.name))?;
    Units::from_f64(*amount)
}

fn usage(charge: &Charge, reply: &Reply<'_>, headers: Option<&HeaderMap>) -> Option<(Units, Units)> {
    let terms = &charge.pool.terms;
    let used = |used: Units| (used, Units::ZERO);
    let remaining = |left: Units| (terms.limit - left, left - terms.limit);
    let by_caller =
        stated(reply, charge, Figure::Used)
            .map(used)
            .or(stated(reply, charge, Figure::Remaining).map(remaining));
    let usage = by_caller.or_else(|| match charge.pool.report.as_ref()? {
        UsageHeader::Used(name) => headers::amount(headers?, name).map(used),
        UsageHeader::Remaining(name) => headers::amount(headers?, name).map(remaining),
    });
    usage.filter(|(used, _)| *used <= terms.limit.scale_down(ABSURD, 1))
}
