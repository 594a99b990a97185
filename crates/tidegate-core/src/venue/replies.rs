//! The `[reply]` and `[ban]` of a venue's file: how its answers are classed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::Value;

use super::caller::BanScope;
use super::fields::Fields;
use super::pools::{PoolRule, index_of};
use super::quote::Quote;
use crate::call::Priority;
use crate::document::Node;
use crate::error::Error;
use crate::reply::Verdict;
use crate::time::Span;

const KEYS: &[&str] = &["envelope", "code", "item_code", "message", "time", "until", "ok", "rules"];
const RULE_KEYS: &[&str] =
    &["status", "code", "message", "priority", "verdict", "pauses", "wait", "scope", "guess"];

#[derive(Debug)]
pub(crate) struct ReplyRules {
    /// A field that every real reply has.
    envelope: Option<String>,
    /// Where a body has its code, an item's code, its message and the venue's time.
    code: Vec<String>,
    item_code: Vec<String>,
    message: Option<String>,
    pub(crate) time: Option<String>,
    /// The text that comes just before a Unix time at which a wait ends.
    pub(crate) until: Vec<String>,
    ok: Vec<Code>,
    rules: Vec<ReplyRule>,
    pub(crate) first_ban: Span,
    pub(crate) longest_wait: Span,
}

/// Applies to a reply that meets all its conditions. An empty one is met.
#[derive(Debug)]
pub(crate) struct ReplyRule {
    statuses: Vec<RangeInclusive<u16>>,
    codes: Vec<Code>,
    /// Lower case.
    phrases: Vec<String>,
    priority: Option<Priority>,
    verdict: Verdict,
    pub(crate) pauses: Vec<String>,
    pub(crate) wait: Option<Span>,
    pub(crate) scope: Option<BanScope>,
    pub(crate) guess: bool,
}

/// What a reply, or one item of it, means.
#[derive(Clone, Copy)]
pub(super) struct Class<'a> {
    pub(super) verdict: Verdict,
    pub(super) rule: Option<&'a ReplyRule>,
    /// The venue is broken, as opposed to unwilling.
    pub(super) is_outage: bool,
}

impl Class<'_> {
    pub(super) const NOT_ATTEMPTED: Class<'static> =
        Class { verdict: Verdict::Transient, rule: None, is_outage: false };

    pub(super) fn given(verdict: Verdict) -> Class<'static> {
        Class { verdict, rule: None, is_outage: matches!(verdict, Verdict::Transient | Verdict::Ambiguous) }
    }

    /// A rule with a scope stops it whatever its verdict, as for a key that the venue does not know.
    pub(super) fn bans(&self) -> bool {
        self.verdict == Verdict::Banned || self.rule.is_some_and(|rule| rule.scope.is_some())
    }

    /// The verdict on a whole reply. Where it has none of its own, a batch worked if any item did.
    pub(super) fn with_items(&self, items: &[Class<'_>], status: Option<u16>) -> Verdict {
        let any = |verdict| items.iter().any(|item| item.verdict == verdict).then_some(verdict);
        let items_speak = self.rule.is_none() && status.is_some_and(|status| (200..300).contains(&status));
        let by_items = || any(Verdict::Ok).or(items.first().map(|item| item.verdict)).filter(|_| items_speak);
        any(Verdict::Ambiguous).or_else(by_items).unwrap_or(self.verdict)
    }
}

#[derive(Debug)]
enum Code {
    Exact(String),
    Prefix(String),
    Range(RangeInclusive<i64>),
}

/// What a reply, or one item of it, says about itself.
#[derive(Debug, Default)]
pub(super) struct Signs {
    /// `None` for an item.
    pub(super) status: Option<u16>,
    /// Its first code that does not mean success.
    pub(super) code: Option<String>,
    /// Lower case.
    pub(super) message: String,
    /// It does not have the shape in which the venue answers.
    pub(super) unreadable: bool,
}

impl ReplyRules {
    pub(super) fn read(venue: &Node, pools: &[Arc<PoolRule>]) -> Result<ReplyRules, Error> {
        let none = Node::table("", []);
        let (reply, ban) = (venue.get("reply").unwrap_or(&none), venue.get("ban").unwrap_or(&none));
        reply.only(KEYS)?;
        ban.only(&["default", "longest"])?;
        let first_ban = ban.read("default", Node::positive_duration)?.unwrap_or(Span::secs(120));
        Ok(ReplyRules {
            envelope: reply.read("envelope", Node::string)?,
            code: reply.strings_of("code")?,
            item_code: reply.strings_of(if reply.get("item_code").is_some() {
                "item_code"
            } else {
                "code"
            })?,
            message: reply.read("message", Node::string)?,
            time: reply.read("time", Node::string)?,
            until: reply.strings_of("until")?.iter().map(|text| text.to_lowercase()).collect(),
            ok: codes(reply, "ok")?,
            rules: reply
                .items_of("rules")
                .iter()
                .map(|rule| ReplyRule::read(rule, pools))
                .collect::<Result<_, _>>()?,
            first_ban,
            longest_wait: ban
                .read("longest", Node::positive_duration)?
                .unwrap_or(Span::secs(86_400))
                .max(first_ban),
        })
    }

    pub(super) fn expects_json(&self) -> bool {
        !self.code.is_empty()
    }

    pub(super) fn signs_of_whole(&self, json: &Value) -> Signs {
        let unreadable = self.envelope.as_ref().is_some_and(|field| !json.is_object() || !json.has(field));
        Signs { unreadable, ..self.signs(json, &self.code) }
    }

    pub(super) fn signs_of_item(&self, item: &Value) -> Signs {
        self.signs(item, &self.item_code)
    }

    fn signs(&self, json: &Value, code_fields: &[String]) -> Signs {
        // A list is data or a batch; its items' codes do not speak for the whole.
        let texts = |field: &String| if json.is_object() { json.texts(field) } else { Vec::new() };
        let mut codes = code_fields.iter().flat_map(texts);
        Signs {
            code: codes.find(|code| !self.ok.iter().any(|ok| ok.matches(code))),
            message: self.message.iter().flat_map(texts).collect::<Vec<_>>().join(" ").to_lowercase(),
            ..Signs::default()
        }
    }

    pub(super) fn class(&self, signs: &Signs, call: &Quote) -> Class<'_> {
        let doubt = if call.mutating { Verdict::Ambiguous } else { Verdict::Transient };
        let rule = self.rules.iter().find(|rule| rule.applies(signs, call.priority));
        let status = signs.status.unwrap_or(200);
        let (verdict, is_outage) = match (rule.map(|rule| rule.verdict), status) {
            (Some(Verdict::Ambiguous), _) => (doubt, true),
            (Some(verdict), _) => (verdict, verdict == Verdict::Transient && status >= 500),
            (None, 200..300) if signs.unreadable => (doubt, true),
            (None, 200..300) if signs.code.is_none() => (Verdict::Ok, false),
            (None, 200..400) if call.mutating => (Verdict::Ambiguous, false),
            (None, 304) => (Verdict::Ok, false),
            (None, 429) => (Verdict::RateLimited, false),
            (None, 401 | 403) => (Verdict::Auth, false),
            (None, 408) => (doubt, true),
            (None, 200..500) => (Verdict::Permanent, false),
            (None, _) => (doubt, true),
        };
        Class { verdict, rule, is_outage }
    }
}

impl ReplyRule {
    fn read(node: &Node, pools: &[Arc<PoolRule>]) -> Result<ReplyRule, Error> {
        node.only(RULE_KEYS)?;
        let pool = |name: &Node| match index_of(pools, name.text()?) {
            Ok(at) => Ok(pools[at].name.clone()),
            Err(problem) => Err(name.error(problem)),
        };
        let rule = ReplyRule {
            statuses: node.items_of("status").iter().map(statuses).collect::<Result<_, _>>()?,
            codes: codes(node, "code")?,
            phrases: node.strings_of("message")?.iter().map(|phrase| phrase.to_lowercase()).collect(),
            verdict: node.require("verdict", "\"rate_limited\"")?.parsed()?,
            pauses: node.items_of("pauses").iter().map(pool).collect::<Result<_, _>>()?,
            wait: node.read("wait", Node::positive_duration)?,
            scope: node.read("scope", Node::parsed)?,
            priority: node.read("priority", Node::parsed)?,
            guess: node.read("guess", Node::flag)?.unwrap_or(false),
        };
        if rule.statuses.is_empty() && rule.codes.is_empty() && rule.phrases.is_empty() {
            return Err(node
                .error("this rule would apply to every reply; give it a `status`, a `code` or a `message`"));
        }
        Ok(rule)
    }

    fn applies(&self, signs: &Signs, priority: Priority) -> bool {
        fn met<T>(choices: &[T], by: impl FnMut(&T) -> bool) -> bool {
            choices.is_empty() || choices.iter().any(by)
        }
        met(&self.statuses, |range| signs.status.is_some_and(|status| range.contains(&status)))
            && met(&self.codes, |known| signs.code.as_ref().is_some_and(|code| known.matches(code)))
            && self.priority.is_none_or(|only| only == priority)
            && met(&self.phrases, |phrase| signs.message.contains(phrase))
    }
}

fn statuses(node: &Node) -> Result<RangeInclusive<u16>, Error> {
    node.convert("an HTTP status, such as 429 or \"5xx\"", |text| {
        let text = text.to_ascii_lowercase();
        let range = text.replace('x', "0").parse().ok()?..=text.replace('x', "9").parse().ok()?;
        (100..600).contains(range.start()).then_some(range)
    })
}

fn codes(node: &Node, key: &str) -> Result<Vec<Code>, Error> {
    let code = |text: &str| match (text.split_once(".."), text.strip_suffix('*')) {
        (Some((from, to)), _) => {
            let (from, to): (i64, i64) = (from.trim().parse().ok()?, to.trim().parse().ok()?);
            Some(Code::Range(from.min(to)..=from.max(to)))
        }
        (None, Some(prefix)) => Some(Code::Prefix(prefix.to_owned())),
        (None, None) => Some(Code::Exact(text.to_owned())),
    };
    let expected = "a code, a range such as \"-1199..-1100\", or a start such as \"EOrder:*\"";
    node.items_of(key).iter().map(|item| item.convert(expected, code)).collect()
}

impl Code {
    fn matches(&self, code: &str) -> bool {
        match self {
            Code::Exact(exact) => code == exact,
            Code::Prefix(prefix) => code.starts_with(prefix),
            Code::Range(range) => code.parse().is_ok_and(|code| range.contains(&code)),
        }
    }
}
