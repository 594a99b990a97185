//! Reads the `[reply]` and `[ban]` of a venue file, and gives each reply a verdict by them.

use std::sync::Arc;

use serde_json::Value;

use super::document::Node;
use super::fields::{Fields, ReplyFields};
use super::pools::PoolRule;
use super::reply_rule::{Code, ReplyRule};
use super::route_table::RouteTable;
use crate::values::{Error, Span, Verdict};

const KEYS: &[&str] = &["envelope", "code", "item_code", "message", "time", "until", "ok", "rules"];

#[derive(Debug)]
pub(crate) struct ReplyRules {
    /// Every real reply has one of these fields.
    envelope: Vec<String>,
    /// Where a body has its code, an item's code, its message and the venue's time.
    code: Vec<String>,
    item_code: Vec<String>,
    message: Vec<String>,
    pub(crate) time: Option<String>,
    /// The text that comes just before a Unix time at which a wait ends.
    pub(crate) until: Vec<String>,
    ok: Vec<Code>,
    rules: Vec<ReplyRule>,
    /// The length of a ban whose end is not stated, and the longest stated wait that is believed.
    pub(crate) default_ban: Span,
    pub(crate) longest_wait: Span,
}

/// What a reply, or one item of it, means.
#[derive(Clone, Copy)]
pub(crate) struct Classification<'a> {
    pub(crate) verdict: Verdict,
    pub(crate) rule: Option<&'a ReplyRule>,
    /// Whether the reply shows that the venue is failing, and not just refusing the call.
    pub(crate) is_outage: bool,
    /// Whether the reply had a code, known or not, or matched a rule.
    is_stated: bool,
}

impl Classification<'_> {
    pub(crate) const NOT_ATTEMPTED: Classification<'static> =
        Classification { verdict: Verdict::Transient, rule: None, is_outage: false, is_stated: false };

    pub(crate) fn given(verdict: Verdict) -> Classification<'static> {
        let is_outage = matches!(verdict, Verdict::Transient | Verdict::Ambiguous);
        Classification { verdict, rule: None, is_outage, is_stated: true }
    }

    pub(crate) fn bans(&self) -> bool {
        self.verdict == Verdict::Banned || self.rule.is_some_and(ReplyRule::bans)
    }

    /// The verdict on a whole reply, given those on its items. Doubt about any item puts the whole reply in doubt.
    /// Otherwise a batch is a success if any item has a code that says so, because sending it again would repeat that
    /// item.
    pub(crate) fn with_items(&self, items: &[Classification<'_>], status: Option<u16>) -> Verdict {
        let any = |verdict| items.iter().any(|item| item.verdict == verdict);
        let items_decide = self.rule.is_none() && status.is_some_and(|status| (200..300).contains(&status));
        if any(Verdict::Ambiguous) || (self.verdict == Verdict::Ambiguous && !items_decide) {
            return Verdict::Ambiguous;
        }
        let mut stated = items.iter().filter(|item| item.is_stated).map(|item| item.verdict);
        match stated.next() {
            Some(first) if items_decide && !any(Verdict::Ok) => first,
            Some(first) if first == Verdict::Ok || stated.any(|next| next == Verdict::Ok) => Verdict::Ok,
            _ => self.verdict,
        }
    }
}

/// The status, codes and message of a reply, or of one item in it.
#[derive(Debug, Default)]
pub(crate) struct ReplySummary {
    /// The HTTP status. `None` for an item.
    pub(crate) status: Option<u16>,
    /// Whether there is any code, even one that means success.
    pub(crate) has_code: bool,
    /// The codes that do not mean success, from the first path that has any.
    pub(crate) errors: Vec<String>,
    /// The message, in lower case.
    pub(crate) message: String,
    /// Whether the body lacks the form in which the venue normally answers.
    pub(crate) unreadable: bool,
}

impl ReplySummary {
    /// The first error code, if it looks like one. Some venues put a whole message there, which can quote a key.
    pub(crate) fn error_code(&self) -> Option<String> {
        const LONGEST: usize = 40;
        let is_plain = |code: &&String| code.len() <= LONGEST && !code.contains(char::is_control);
        self.errors.first().filter(is_plain).cloned()
    }
}

impl ReplyRules {
    /// Whether some replies count towards a lockout.
    pub(crate) fn counts_violations(&self) -> bool {
        self.rules.iter().any(|rule| rule.tolerated.is_some())
    }

    pub(super) fn read(
        venue: &Node,
        pools: &[Arc<PoolRule>],
        routes: &RouteTable,
    ) -> Result<ReplyRules, Error> {
        let (reply, ban) = (venue.table_or_empty("reply"), venue.table_or_empty("ban"));
        reply.only(KEYS)?;
        ban.only(&["default", "longest"])?;
        let default_ban = ban.read("default", Node::positive_duration)?.unwrap_or(Span::secs(120));
        let longest_wait = ban.read("longest", Node::positive_duration)?.unwrap_or(Span::secs(86_400));
        Ok(ReplyRules {
            envelope: reply.strings_of("envelope")?,
            code: reply.strings_of("code")?,
            item_code: reply.strings_of(reply.get("item_code").map_or("code", |_| "item_code"))?,
            message: reply.strings_of("message")?,
            time: reply.read("time", Node::string)?,
            until: reply.strings_of("until")?.iter().map(|text| text.to_lowercase()).collect(),
            ok: Code::all_of(reply, "ok")?,
            rules: reply.read_items("rules", |rule| ReplyRule::read(rule, pools, routes))?,
            default_ban,
            longest_wait: longest_wait.max(default_ban),
        })
    }

    pub(crate) fn expects_json(&self) -> bool {
        !self.code.is_empty()
    }

    pub(crate) fn is_plausible(&self, wait: Span) -> bool {
        Span::ZERO < wait && wait <= self.longest_wait
    }

    pub(crate) fn summarize_reply(&self, json: &Value) -> ReplySummary {
        let has_envelope = json.is_object() && self.envelope.iter().any(|field| json.has(field));
        let unreadable = !self.envelope.is_empty() && !has_envelope;
        ReplySummary { unreadable, ..self.summarize(json, &self.code) }
    }

    pub(crate) fn summarize_item(&self, item: &Value) -> ReplySummary {
        self.summarize(item, &self.item_code)
    }

    fn summarize(&self, json: &Value, code_paths: &[String]) -> ReplySummary {
        let mut summary = ReplySummary::default();
        // A list is either data or a batch, and its items' codes do not apply to the whole reply.
        if !json.is_object() {
            return summary;
        }
        for path in code_paths {
            summary.errors = json.texts(path);
            summary.has_code |= !summary.errors.is_empty();
            summary.errors.retain(|code| !self.ok.iter().any(|ok| ok.matches(code)));
            if !summary.errors.is_empty() {
                break;
            }
        }
        let texts: Vec<_> = self.message.iter().flat_map(|path| json.texts(path)).collect();
        ReplySummary { message: texts.join(" ").to_lowercase(), ..summary }
    }

    /// Classifies a reply or an item. If it has several errors the first decides, unless another leaves the outcome in
    /// doubt. Without `fields`, no rule with a `when` applies.
    pub(crate) fn classify(
        &self,
        summary: &ReplySummary,
        fields: Option<ReplyFields<'_>>,
        route: &str,
        mutating: bool,
    ) -> Classification<'_> {
        let mut classes = summary
            .errors
            .iter()
            .map(|error| self.classify_error(Some(error), summary, fields, route, mutating));
        let first =
            classes.next().unwrap_or_else(|| self.classify_error(None, summary, fields, route, mutating));
        classes.find(|class| class.verdict == Verdict::Ambiguous).unwrap_or(first)
    }

    fn classify_error(
        &self,
        error: Option<&str>,
        summary: &ReplySummary,
        fields: Option<ReplyFields<'_>>,
        route: &str,
        mutating: bool,
    ) -> Classification<'_> {
        let doubt = if mutating { Verdict::Ambiguous } else { Verdict::Transient };
        let rule = self.rules.iter().find(|rule| rule.applies(summary, fields, error, route));
        let status = summary.status.unwrap_or(200);
        let may_be_from_proxy = self.expects_json() && !summary.has_code;
        let (verdict, is_outage) = match (rule.map(|rule| rule.verdict), status) {
            (Some(Verdict::Ambiguous), _) => (doubt, true),
            (Some(verdict), _) => (verdict, verdict == Verdict::Transient && status >= 500),
            (None, 200..300) if summary.unreadable => (doubt, true),
            (None, 200..300) if error.is_none() => (Verdict::Ok, false),
            // An unknown error code or a redirect does not prove that nothing was done.
            (None, 200..400) if mutating => (Verdict::Ambiguous, false),
            (None, 304) => (Verdict::Ok, false),
            // Whether the venue or a proxy sent a 429, 418, 401 or 403, the call was refused before it was processed.
            (None, 429) => (Verdict::RateLimited, false),
            (None, 418) => (Verdict::Banned, false),
            (None, 401 | 403) => (Verdict::Auth, false),
            (None, 408) => (doubt, true),
            // A proxy that gives up on a call can use any other status. For example, nginx turns its 504 into a 404 or
            // a 405 if it cannot serve its error page.
            (None, 400..500) if mutating && may_be_from_proxy => (Verdict::Ambiguous, false),
            (None, 200..500) => (Verdict::Permanent, false),
            (None, _) => (doubt, true),
        };
        let is_outage = rule.and_then(|rule| rule.outage).unwrap_or(is_outage);
        Classification { verdict, rule, is_outage, is_stated: summary.has_code || rule.is_some() }
    }
}
