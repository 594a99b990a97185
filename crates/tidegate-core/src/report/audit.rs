//! Builds the lines of the audit log, one JSON object for each call. A line is made from the priced call ([`Quote`])
//! rather than from the request, so it cannot contain a key, a signature or a query.

use std::collections::BTreeMap;

use serde::Serialize;

use super::json::amounts;
use crate::request::quote::Quote;
use crate::request::tag::Tag;
use crate::scheduler::{Completion, Ending, ObservedDecision};
use crate::values::names::printable;
use crate::values::{Content, ErrorKind, Reply, Span, Units, UnixTime, Verdict};

/// The headers in which Binance, Bybit and most other servers return their own id for a request.
const REQUEST_ID_HEADERS: [&str; 5] = ["x-mbx-uuid", "traceid", "x-trace-id", "x-request-id", "request-id"];

/// The audit log's line for a call that has ended.
#[derive(Debug, Default, Serialize)]
pub struct AuditEntry {
    time: String,
    venue: String,
    bot: String,
    route: String,
    priority: &'static str,
    ending: &'static str,
    reason: Option<&'static str>,
    #[serde(serialize_with = "amounts")]
    costs: BTreeMap<String, f64>,
    wait_ms: f64,
    duration_ms: Option<f64>,
    status: Option<u16>,
    verdict: Option<&'static str>,
    #[serde(flatten)]
    tag: Tag,
    venue_request_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_wait_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_refuse: Option<&'static str>,
}

impl AuditEntry {
    /// The entry for a call that got no permit. It was refused for `reason`, or with `None`, its caller stopped
    /// waiting.
    pub fn unsent(quote: &Quote, reason: Option<ErrorKind>, wait: Span, time: UnixTime) -> AuditEntry {
        AuditEntry {
            time: calendar(time),
            venue: quote.venue.name.clone(),
            bot: quote.bot().to_owned(),
            route: quote.route_name().to_owned(),
            priority: quote.priority.as_str(),
            ending: if reason.is_some() { "refused" } else { "abandoned" },
            reason: reason.map(ErrorKind::as_str),
            wait_ms: milliseconds(wait),
            tag: quote.tag.as_deref().cloned().unwrap_or_default(),
            ..AuditEntry::default()
        }
    }

    /// The entry for a call that was answered with another call's reply.
    pub fn shared(
        quote: &Quote,
        reply: &Reply<'_>,
        verdict: Option<Verdict>,
        wait: Span,
        time: UnixTime,
    ) -> AuditEntry {
        let unsent = AuditEntry::unsent(quote, None, wait, time);
        AuditEntry { ending: "shared", verdict: verdict.map(Verdict::as_str), ..unsent }.with(Some(reply))
    }

    /// The entry for a call that had a permit.
    pub fn settled(completion: &Completion, reply: Option<&Reply<'_>>, time: UnixTime) -> AuditEntry {
        let (wait, would) =
            completion.grant.as_ref().map_or((Span::ZERO, None), |grant| (grant.wait(), grant.would));
        let (ending, verdict) = match &completion.ending {
            Ending::Replied(parsed) => ("replied", Some(parsed.verdict.as_str())),
            Ending::NotSent(_) if completion.refusal.is_some() => ("refused", None),
            Ending::NotSent(_) => ("not_sent", None),
            Ending::MaybeSent(_) => ("maybe_sent", None),
            Ending::Shared(_) => ("shared", None),
        };
        let (would_wait_ms, would_refuse) = match would {
            Some(ObservedDecision::Wait(wait)) => (Some(milliseconds(wait)), None),
            Some(ObservedDecision::Refuse(kind)) => (None, Some(kind.as_str())),
            None => (None, None),
        };
        let mut costs = BTreeMap::<&str, Units>::new();
        for (pool, cost) in completion.costs() {
            *costs.entry(pool).or_default() += cost;
        }
        AuditEntry {
            ending,
            verdict,
            costs: costs.into_iter().map(|(pool, cost)| (pool.to_owned(), cost.to_f64())).collect(),
            duration_ms: Some(milliseconds(completion.at - completion.sent())),
            would_wait_ms,
            would_refuse,
            ..AuditEntry::unsent(&completion.quote, completion.refusal, wait, time)
        }
        .with(reply)
    }

    fn with(mut self, reply: Option<&Reply<'_>>) -> AuditEntry {
        if let Some(Content::Http { status, headers, .. }) = reply.map(|reply| reply.content) {
            let id = REQUEST_ID_HEADERS.iter().find_map(|name| headers.get(*name)?.to_str().ok());
            (self.status, self.venue_request_id) = (Some(status), id.map(printable));
        }
        self
    }

    /// The entry as JSON, with no line break of any kind in it.
    pub fn line(&self) -> String {
        // JSON allows these two characters in a string, but some readers split lines at them.
        let json = serde_json::to_string(self).unwrap_or_default();
        json.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
    }

    /// The line which records that `count` entries could not be written.
    pub fn line_for_dropped(count: u64, time: UnixTime) -> String {
        format!(r#"{{"time":"{}","dropped":{count}}}"#, calendar(time))
    }
}

fn calendar(time: UnixTime) -> String {
    format!("{:.3}", jiff::Timestamp::from_microsecond(time.0).unwrap_or_default())
}

fn milliseconds(span: Span) -> f64 {
    span.0.max(0) as f64 / 1_000.0
}
