//! The `[reply]` and `[ban]` of a venue's file: how its answers are classed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::pools::{PoolRule, Scope, index_of};
use crate::document::Node;
use crate::error::Error;
use crate::reply::Verdict;
use crate::time::Span;

const RULE_KEYS: &[&str] = &["status", "code", "message", "verdict", "pauses", "wait", "scope", "guess"];

#[derive(Debug, Default)]
pub(crate) struct ReplyRules {
    /// Where the body has its code, its message and the venue's time.
    pub(crate) code: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) time: Option<String>,
    /// The text that comes just before a Unix time at which a wait ends.
    pub(crate) until: Vec<String>,
    ok: Vec<Code>,
    rules: Vec<ReplyRule>,
    pub(crate) first_ban: Span,
    pub(crate) longest_wait: Span,
}

/// Applies to a reply that meets all three conditions. An empty one is met.
#[derive(Debug)]
pub(crate) struct ReplyRule {
    statuses: Vec<RangeInclusive<u16>>,
    codes: Vec<Code>,
    /// Lower case.
    phrases: Vec<String>,
    verdict: Verdict,
    pub(crate) pauses: Vec<String>,
    pub(crate) wait: Option<Span>,
    pub(crate) whole_ip: bool,
    pub(crate) guess: bool,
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
    pub(super) code: Option<String>,
    /// Lower case.
    pub(super) message: String,
    /// The venue answers in JSON, and this is not.
    pub(super) unreadable: bool,
}

impl ReplyRules {
    pub(super) fn read(venue: &Node, pools: &[Arc<PoolRule>]) -> Result<ReplyRules, Error> {
        let none = Node::table("", []);
        let (reply, ban) = (venue.get("reply").unwrap_or(&none), venue.get("ban").unwrap_or(&none));
        reply.only(&["code", "message", "time", "until", "ok", "rules"])?;
        ban.only(&["default", "longest"])?;
        let first_ban = ban.read("default", Node::positive_duration)?.unwrap_or(Span::secs(120));
        Ok(ReplyRules {
            code: reply.read("code", Node::string)?,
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

    /// The verdict, and the rule that gave it if one did.
    pub(super) fn class(&self, signs: &Signs, mutating: bool) -> (Verdict, Option<&ReplyRule>) {
        let doubt = if mutating { Verdict::Ambiguous } else { Verdict::Transient };
        let has_error_code =
            signs.code.as_ref().is_some_and(|code| !self.ok.iter().any(|ok| ok.matches(code)));
        let rule = self.rules.iter().find(|rule| rule.applies(signs));
        let verdict = match (rule.map(|rule| rule.verdict), signs.status.unwrap_or(200)) {
            (Some(Verdict::Ambiguous), _) => doubt,
            (Some(verdict), _) => verdict,
            (None, 200..300) if signs.unreadable => doubt,
            (None, 200..300) if !has_error_code => Verdict::Ok,
            (None, 200..400) if mutating => Verdict::Ambiguous,
            (None, 304) => Verdict::Ok,
            (None, 429) => Verdict::RateLimited,
            (None, 401 | 403) => Verdict::Auth,
            (None, 408) => doubt,
            (None, 200..500) => Verdict::Permanent,
            (None, _) => doubt,
        };
        (verdict, rule)
    }
}

impl ReplyRule {
    fn read(node: &Node, pools: &[Arc<PoolRule>]) -> Result<ReplyRule, Error> {
        node.only(RULE_KEYS)?;
        let pool = |name: &Node| match index_of(pools, name.text()?) {
            Ok(at) => Ok(pools[at].name.clone()),
            Err(problem) => Err(name.error(problem)),
        };
        let scope = |scope: &Node| {
            scope.convert("\"ip\" or \"account\"", |text| text.parse().ok().filter(|s| *s != Scope::Endpoint))
        };
        let rule = ReplyRule {
            statuses: node.items_of("status").iter().map(statuses).collect::<Result<_, _>>()?,
            codes: codes(node, "code")?,
            phrases: node.strings_of("message")?.iter().map(|phrase| phrase.to_lowercase()).collect(),
            verdict: node.require("verdict", "\"rate_limited\"")?.parsed()?,
            pauses: node.items_of("pauses").iter().map(pool).collect::<Result<_, _>>()?,
            wait: node.read("wait", Node::positive_duration)?,
            whole_ip: node.read("scope", scope)? != Some(Scope::Account),
            guess: node.read("guess", Node::flag)?.unwrap_or(false),
        };
        if rule.statuses.is_empty() && rule.codes.is_empty() && rule.phrases.is_empty() {
            return Err(node
                .error("this rule would apply to every reply; give it a `status`, a `code` or a `message`"));
        }
        Ok(rule)
    }

    fn applies(&self, signs: &Signs) -> bool {
        fn met<T>(choices: &[T], by: impl FnMut(&T) -> bool) -> bool {
            choices.is_empty() || choices.iter().any(by)
        }
        met(&self.statuses, |range| signs.status.is_some_and(|status| range.contains(&status)))
            && met(&self.codes, |known| signs.code.as_ref().is_some_and(|code| known.matches(code)))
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
