//! Reads one of the `rules` in a venue file's `[reply]`, and tests whether it applies to a reply.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::document::Node;
use super::expr::{Condition, Test};
use super::fields::{HAS_ACCOUNT, ReplyFields, header_of};
use super::pools::{PoolRule, name_among};
use super::replies::ReplySummary;
use super::route_table::RouteTable;
use crate::values::names::named;
use crate::values::{Error, Span, Verdict};

const KEYS: &[&str] = &[
    "status",
    "code",
    "message",
    "route",
    "when",
    "verdict",
    "pauses",
    "wait",
    "scope",
    "guess",
    "tolerated",
    "outage",
    "routine",
];

/// Which calls a ban stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BanScope {
    Ip,
    /// The IP's calls that need a key.
    Private,
    Account,
    Key,
}

named!(pub(crate) BanScope, "scope", { Ip => "ip", Private => "private", Account => "account", Key => "key" });

/// A rule applies to a reply that meets all its conditions. A condition whose list is empty is always met.
#[derive(Debug)]
pub(crate) struct ReplyRule {
    statuses: Vec<RangeInclusive<u16>>,
    codes: Vec<Code>,
    /// Phrases to look for in the message, in lower case.
    phrases: Vec<String>,
    routes: Vec<String>,
    conditions: Vec<Condition>,
    pub(super) verdict: Verdict,
    pub(crate) pauses: Vec<String>,
    pub(crate) wait: Option<Span>,
    pub(crate) scope: Option<BanScope>,
    pub(crate) guess: bool,
    /// How many such replies the venue allows an address within `wait`.
    pub(crate) tolerated: Option<u32>,
    /// Overrides whether the reply counts towards the circuit breakers.
    pub(super) outage: Option<bool>,
    /// Whether healthy bots get this error all day, so that the health summary must not count it.
    pub(crate) routine: bool,
}

impl ReplyRule {
    pub(super) fn read(
        node: &Node,
        pools: &[Arc<PoolRule>],
        routes: &RouteTable,
    ) -> Result<ReplyRule, Error> {
        node.only(KEYS)?;
        let rule = ReplyRule {
            statuses: node.read_items("status", statuses)?,
            codes: Code::all_of(node, "code")?,
            phrases: node.strings_of("message")?.iter().map(|phrase| phrase.to_lowercase()).collect(),
            routes: node.read_items("route", |name| routes.listed_name(name.text()?, name))?,
            conditions: node.read_items("when", Node::parsed)?,
            verdict: node.require("verdict", "\"rate_limited\"")?.parsed()?,
            pauses: node.read_items("pauses", |name| name_among(pools, name))?,
            wait: node.read("wait", Node::positive_duration)?,
            scope: node.read("scope", Node::parsed)?,
            guess: node.read("guess", Node::flag)?.unwrap_or(false),
            tolerated: node.read("tolerated", |count| count.count_up_to(100))?,
            outage: node.read("outage", Node::flag)?,
            routine: node.read("routine", Node::flag)?.unwrap_or(false),
        };
        if rule.statuses.is_empty()
            && rule.codes.is_empty()
            && rule.phrases.is_empty()
            && rule.conditions.is_empty()
        {
            return Err(node.error(
                "this rule would apply to every reply; give it a `status`, a `code`, a `message` or a `when`",
            ));
        }
        rule.check_effects(node).map(|()| rule)
    }

    /// Refuses a key that has no effect with the rule's verdict. Its author would otherwise rely on a pause that never
    /// happens.
    fn check_effects(&self, node: &Node) -> Result<(), Error> {
        let pauses = self.verdict == Verdict::RateLimited;
        let names_pools = pauses || self.bans_pools();
        let needs = [
            ("pauses", names_pools, "the verdict `rate_limited`, or `banned` with no `scope`"),
            ("scope", !pauses, "another verdict, such as `banned`"),
            ("guess", pauses || self.bans(), "the verdict `rate_limited` or `banned`, or a `scope`"),
            ("tolerated", self.scope.is_some() && self.wait.is_some(), "a `scope` and a `wait`"),
            ("wait", pauses || self.bans(), "the verdict `rate_limited` or `banned`, or a `scope`"),
        ];
        needs.iter().try_for_each(|(key, is_met, need)| match node.get(key) {
            Some(idle) if !is_met => Err(idle.error(format!("this has no effect without {need}"))),
            _ => Ok(()),
        })
    }

    /// Whether the rule bans anything. A rule with a `scope` does so whatever its verdict, as for a key that the venue
    /// does not know.
    pub(super) fn bans(&self) -> bool {
        self.verdict == Verdict::Banned || self.scope.is_some()
    }

    /// Whether the rule bans only the routes that draw on the pools in `pauses`, and not the whole address.
    pub(crate) fn bans_pools(&self) -> bool {
        self.verdict == Verdict::Banned && self.scope.is_none() && !self.pauses.is_empty()
    }

    /// Whether the rule matches something in the body, and not only a status or a header.
    pub(crate) fn reads_the_body(&self) -> bool {
        let is_of_body = |test: &Test| match test {
            Test::Set(field) | Test::OneOf { field, .. } => {
                field != HAS_ACCOUNT && header_of(field).is_none()
            }
            _ => true,
        };
        let mut tests = self.conditions.iter().flat_map(|condition| &condition.0);
        !self.codes.is_empty() || !self.phrases.is_empty() || tests.any(is_of_body)
    }

    pub(super) fn applies(
        &self,
        summary: &ReplySummary,
        fields: Option<ReplyFields<'_>>,
        code: Option<&str>,
        route: &str,
    ) -> bool {
        fn met<T>(choices: &[T], by: impl FnMut(&T) -> bool) -> bool {
            choices.is_empty() || choices.iter().any(by)
        }
        met(&self.statuses, |range| summary.status.is_some_and(|status| range.contains(&status)))
            && met(&self.codes, |known| code.is_some_and(|code| known.matches(code)))
            && met(&self.routes, |name| name == route)
            && met(&self.phrases, |phrase| summary.message.contains(phrase))
            && met(&self.conditions, |condition| fields.is_some_and(|fields| condition.holds(&fields)))
    }
}

fn statuses(node: &Node) -> Result<RangeInclusive<u16>, Error> {
    node.convert("an HTTP status, such as 429 or \"5xx\"", |text| {
        let digits = text.trim_end_matches(['x', 'X']);
        let with =
            |filler: &str| format!("{digits}{}", filler.repeat(text.len() - digits.len())).parse().ok();
        let range = with("0")?..=with("9")?;
        (100..600).contains(range.start()).then_some(range)
    })
}

#[derive(Debug)]
pub(super) enum Code {
    Exact(String),
    Prefix(String),
    Range(RangeInclusive<i64>),
}

impl Code {
    pub(super) fn all_of(node: &Node, key: &str) -> Result<Vec<Code>, Error> {
        let code = |text: &str| match (text.split_once(".."), text.strip_suffix('*')) {
            (Some((from, to)), _) => {
                let (from, to): (i64, i64) = (from.trim().parse().ok()?, to.trim().parse().ok()?);
                Some(Code::Range(from.min(to)..=from.max(to)))
            }
            (None, Some(prefix)) => Some(Code::Prefix(prefix.to_owned())),
            (None, None) => Some(Code::Exact(text.to_owned())),
        };
        let expected = "a code, a range such as \"-1199..-1100\", or a start such as \"EOrder:*\"";
        node.read_items(key, |item| item.convert(expected, code))
    }

    pub(super) fn matches(&self, code: &str) -> bool {
        match self {
            Code::Exact(exact) => code == exact,
            Code::Prefix(prefix) => code.starts_with(prefix),
            Code::Range(range) => code.parse().is_ok_and(|code| range.contains(&code)),
        }
    }
}
