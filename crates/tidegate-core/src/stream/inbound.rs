//! Reads what a venue sends on a socket. Answers are translated into REST replies, and market data is left unparsed.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::outbound::{Change, MessageKind, OutboundMessage};
use super::session::Session;
use crate::spec::fields::{Fields, unquoted};
use crate::spec::streams::messages::first_at;
use crate::values::{Call, Reply, Span, Time, Verdict};

/// How long the answer to a call is waited for. This must be shorter than a permit's lease.
const CALL_TIMEOUT: Span = Span::secs(15);
/// The wait for any other answer is short, because not every venue echoes every id, and the message's cost is held
/// meanwhile.
const OTHER_TIMEOUT: Span = Span::secs(2);
const MOST_AWAITED: usize = 10_000;
/// Errors, acknowledgements and heartbeats are shorter than this, so longer messages need not be parsed.
const LONGEST_CONTROL_MESSAGE: usize = 2_048;
/// How long dials are paused after the venue has closed a connection for sending too fast.
const REST_AFTER_CLOSE: Duration = Duration::from_secs(5);

/// A message that has been sent and not yet answered.
pub(crate) struct PendingMessage<T> {
    /// What the answer will repeat: the message's id, or its method if it has no id.
    echo: Echo,
    is_call: bool,
    change: Change,
    until: Time,
    token: T,
}

#[derive(PartialEq)]
enum Echo {
    Id(String),
    Method(String),
}

/// A message from the venue, in the form of a REST reply.
pub struct TranslatedReply {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl TranslatedReply {
    /// The reply with which to finish the message's permit.
    pub fn reply(&self) -> Reply<'_> {
        Reply::new(self.status, &self.headers, &self.body)
    }
}

/// Debug output omits the body, which may hold a listen key.
impl fmt::Debug for TranslatedReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TranslatedReply({})", self.status)
    }
}

/// A message from the venue that concerns the limiter.
#[derive(Debug)]
pub enum InboundMessage<T> {
    /// The answer to a message that was sent.
    Answer(T, TranslatedReply),
    /// A message that may be an error but answers no known message. It should be reported against this call.
    Unsolicited(Box<Call>, TranslatedReply),
}

impl<T> Session<T> {
    /// Records that a message is being sent. Returns the token at once if no answer could be matched to the message.
    pub fn sent(&mut self, message: OutboundMessage, token: T, now: Time) -> Option<T> {
        let is_call = message.kind == MessageKind::Call;
        // Only calls are matched by method, since a venue answers a call once but may acknowledge a subscription
        // several times.
        let by_method = message.method.filter(|_| is_call).map(Echo::Method);
        let echo = message.id.map(|id| Echo::Id(unquoted(&id))).or(by_method);
        let Some(echo) = echo.filter(|_| self.awaited.len() < MOST_AWAITED) else { return Some(token) };
        let until = now + if is_call { CALL_TIMEOUT } else { OTHER_TIMEOUT };
        self.awaited.push_back(PendingMessage { echo, is_call, change: message.change, until, token });
        None
    }

    /// Examines an incoming message. Market data costs only a search for a few words, and is not parsed.
    pub fn on_inbound(&mut self, text: &str) -> Option<InboundMessage<T>> {
        let may_be_error =
            text.len() <= LONGEST_CONTROL_MESSAGE && (text.contains("error") || text.contains("fail"));
        if !may_be_error && !self.may_answer(text) {
            return None;
        }
        let message = serde_json::from_str(text).ok().filter(Value::is_object)?;
        let rules = &self.venue.streams;
        if rules.inbound.interim.iter().any(|test| test.holds(&message)) {
            return None;
        }
        let id = first_at(&message, &rules.id).filter(|id| !id.is_null()).map(|id| Echo::Id(unquoted(&id)));
        let echo = id.or_else(|| rules.method.iter().find_map(|path| message.text(path)).map(Echo::Method));
        let answered = self.awaited.iter().position(|awaited| Some(&awaited.echo) == echo.as_ref());
        match answered.and_then(|at| self.awaited.remove(at)) {
            Some(PendingMessage { is_call, change, token, .. }) => {
                let reply = self.translate(&message, is_call);
                if reply.status >= 400 {
                    self.undo(&change);
                }
                Some(InboundMessage::Answer(token, reply))
            }
            None => may_be_error.then(|| {
                InboundMessage::Unsolicited(self.connection_call().into(), self.translate(&message, false))
            }),
        }
    }

    /// Whether a message is a control message, such as an acknowledgement or a heartbeat, and not data.
    pub fn is_control(&self, text: &str) -> bool {
        let rules = &self.venue.streams.inbound;
        if text.len() > LONGEST_CONTROL_MESSAGE || rules.control.is_empty() {
            return false;
        }
        match serde_json::from_str::<Value>(text) {
            Ok(message) => message.is_object() && rules.control.iter().any(|test| test.holds(&message)),
            Err(_) => rules.control_texts.iter().any(|known| known == text.trim()),
        }
    }

    /// The answer that the venue wants, if this message is its ping.
    pub fn pong_for(&self, text: &str) -> Option<String> {
        let rules = &self.venue.streams.pongs;
        if text.len() > LONGEST_CONTROL_MESSAGE || rules.is_empty() {
            return None;
        }
        let json = serde_json::from_str(text).unwrap_or_default();
        rules.iter().find_map(|rule| rule.answer(text, &json))
    }

    /// Whether any message is still waiting for its answer.
    pub fn awaits_answers(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// The refusal to report, if this is the code with which the venue closes a connection that sends too fast.
    pub fn closed(&self, code: u16) -> Option<(Call, Reply<'static>)> {
        let refusal = || (self.dial(), Reply::of(Verdict::RateLimited).retry_after(REST_AFTER_CLOSE));
        (self.venue.streams.inbound.too_fast_close == Some(code)).then(refusal)
    }

    /// Stops waiting for the answers that are overdue at `now`, and returns their tokens.
    pub fn give_up(&mut self, now: Time) -> Vec<T> {
        let (overdue, waiting): (VecDeque<_>, _) =
            self.awaited.drain(..).partition(|awaited| awaited.until <= now);
        self.awaited = waiting;
        overdue.into_iter().map(|awaited| awaited.token).collect()
    }

    /// Whether any call is still waiting for its answer.
    pub fn awaits_calls(&self) -> bool {
        self.awaited.iter().any(|awaited| awaited.is_call)
    }

    fn may_answer(&self, text: &str) -> bool {
        let has_id = |path: &String| text.contains(path.rsplit('.').next().unwrap_or(path));
        let has_method =
            |awaited: &PendingMessage<T>| matches!(&awaited.echo, Echo::Method(name) if text.contains(name));
        !self.awaited.is_empty()
            && (self.venue.streams.id.iter().any(has_id) || self.awaited.iter().any(has_method))
    }

    fn translate(&self, message: &Value, is_call: bool) -> TranslatedReply {
        let rules = &self.venue.streams.inbound;
        // The answer to a call keeps the status 200, so that the venue's reply rules judge it by its codes.
        let has_failed = !is_call && rules.failure.iter().any(|test| test.holds(message));
        let stated = rules.status.as_ref().and_then(|path| leading_status(&message.text(path)?));
        let mut headers = HeaderMap::new();
        let listed = first_at(message, &rules.headers).unwrap_or_default();
        for (name, value) in listed.as_object().into_iter().flatten() {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(unquoted(value)))
            {
                let _ = headers.try_insert(name, value);
            }
        }
        let mut has_usage = false;
        for (name, paths) in &rules.renamed_headers {
            if let Some(Ok(value)) =
                paths.iter().find_map(|path| message.text(path)).map(HeaderValue::try_from)
            {
                has_usage |= value != "0";
                let _ = headers.try_insert(name, value);
            }
        }
        // An answer with no usage at all does not mean that nothing is left.
        if let Some(name) = rules.omits_zero.as_ref().filter(|name| has_usage && !headers.contains_key(*name))
        {
            let _ = headers.try_insert(name, HeaderValue::from(0));
        }
        let body = first_at(message, &rules.body).unwrap_or_else(|| message.clone());
        let body = self.venue.quirks.translate_reply(message, &mut headers).unwrap_or(body);
        TranslatedReply {
            status: stated.unwrap_or(if has_failed { 400 } else { 200 }),
            headers,
            body: unquoted(&body).into_bytes(),
        }
    }
}

/// The HTTP status in a text such as `429` or `429 Too Many Requests`.
fn leading_status(text: &str) -> Option<u16> {
    text.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
        .filter(|status| (100..1_000).contains(status))
}
