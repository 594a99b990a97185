//! Reads a message that a bot sends on a socket: what kind it is, what it costs, and how to refuse it in the venue's
//! format.

use std::fmt;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::session::{Session, needing_no_room, summed};
use super::topics::Topics;
use crate::spec::access::Answer;
use crate::spec::aliases::Aliases;
use crate::spec::fields::{Fields, unquoted};
use crate::spec::identity::fingerprint;
use crate::spec::streams::fill_placeholders;
use crate::spec::streams::messages::{Effect, FieldMap, MessageRule, first_at};
use crate::values::{Call, Error, ErrorKind, Priority};

/// A batch's common fields are copied into each item. These two limits bound that work, and are far above any venue's.
const MOST_ITEMS: usize = 1_000;
const LONGEST_COMMON_FIELD: usize = 256;
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The kinds of message, which wait for budget in different ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    /// A message that keeps the connection alive. It goes ahead of the others, and is never refused.
    Heartbeat,
    /// A message that does what a REST call does, such as placing an order. It is already signed, and its sender is
    /// waiting.
    Call,
    /// A subscription, a login or anything else.
    Other,
}

/// A message that has been read, and is yet to be sent.
pub struct OutboundMessage {
    /// The kind of message.
    pub kind: MessageKind,
    /// The call to get a permit for: `None` if the message is free, and an error if it must not be sent.
    pub call: Result<Option<Call>, Error>,
    /// Whether this is a login, or a message that the venue's file does not list. Later messages may depend on either.
    pub may_log_in: bool,
    pub(crate) id: Option<Value>,
    pub(crate) method: Option<String>,
    pub(crate) change: Change,
}

/// What a message has done to the connection's topics, in case that must be undone.
#[derive(Debug)]
pub(crate) enum Change {
    None,
    Added(Topics),
    Removed(Topics),
}

impl<T> Session<T> {
    /// Reads a message. Its effect on the connection is applied at once, so that the next message is checked against
    /// it.
    pub fn on_outbound(&mut self, text: &[u8], aliases: &Aliases) -> OutboundMessage {
        let venue = std::sync::Arc::clone(&self.venue);
        let rules = &venue.streams;
        // A message that is not JSON, such as `ping`, is its own method.
        let message: Value = serde_json::from_slice(text).unwrap_or_default();
        let method = match message {
            Value::Null => std::str::from_utf8(text).ok().map(|text| text.trim().to_owned()),
            _ => rules.method.iter().find_map(|path| message.text(path)),
        };
        let lower = method.as_deref().unwrap_or_default().to_ascii_lowercase();
        let rule = rules.messages.iter().find(|rule| rule.applies(&lower, &message));
        let kind = match rule.map(|rule| &rule.effect) {
            Some(Effect::Heartbeat | Effect::Pong) => MessageKind::Heartbeat,
            Some(Effect::RestCall { .. }) => MessageKind::Call,
            _ => MessageKind::Other,
        };
        let (change, call) = match self.apply(rule, &message, text.len()) {
            Ok(change) => (change, Ok(self.call_for(rule, &message, aliases))),
            Err(error) => (Change::None, Err(error)),
        };
        let id = first_at(&message, &rules.id).filter(|id| !id.is_null());
        let may_log_in = rule.is_none_or(|rule| matches!(rule.effect, Effect::LogsIn(_)));
        OutboundMessage { kind, call, may_log_in, id, method: method.filter(|_| rule.is_some()), change }
    }

    /// Undoes a message that got no permit. Returns the answer that the venue would give if it had refused the message.
    pub fn unsent(&mut self, message: OutboundMessage, error: &Error) -> String {
        self.undo(&message.change);
        let answer = match error.kind() {
            ErrorKind::Invalid | ErrorKind::NeverFits | ErrorKind::Withdrawn => Answer::Invalid,
            _ => Answer::RateLimited,
        };
        let text = format!("Tidegate did not send this message: {error}");
        let echoes =
            [("{id}", Value::from(message.id)), ("{method}", message.method.unwrap_or_default().into())];
        self.venue.streams.answers.body_with(answer, &text, &echoes)
    }

    pub(crate) fn undo(&mut self, change: &Change) {
        match change {
            Change::None => {}
            Change::Added(topics) => drop(self.topics.remove(topics)),
            Change::Removed(topics) => self.topics.restore(topics),
        }
    }

    fn apply(&mut self, rule: Option<&MessageRule>, message: &Value, bytes: usize) -> Result<Change, Error> {
        if bytes > self.socket.max_message_bytes {
            let problem =
                format!("a message may have only {} bytes; split it", self.socket.max_message_bytes);
            return Err(Error::new(ErrorKind::NeverFits, problem));
        }
        let list_after = self.venue.streams.topic_list_after.as_deref();
        let named = |paths| Topics::named(message, paths, list_after, &self.socket);
        Ok(match rule.map(|rule| &rule.effect) {
            Some(Effect::Subscribes(paths)) => Change::Added(self.topics.add(named(paths), &self.socket)?),
            Some(Effect::Unsubscribes(paths)) => Change::Removed(self.topics.remove(&named(paths))),
            Some(Effect::LogsIn(path)) => {
                self.key = message.text(path).and_then(|key| fingerprint(&key)).or(self.key.take());
                Change::None
            }
            _ => Change::None,
        })
    }

    fn call_for(&self, rule: Option<&MessageRule>, message: &Value, aliases: &Aliases) -> Option<Call> {
        let own = rule.map_or(&self.socket.unlisted, |rule| &rule.costs);
        let costs = summed(self.socket.message.iter().chain(own).cloned());
        let name = rule.map_or("message", |rule| &rule.method);
        match rule.map(|rule| &rule.effect) {
            Some(Effect::Heartbeat) => self.urgent_call(name, &costs, self.heartbeat_priority()),
            Some(Effect::Pong) => {
                let call = self.urgent_call(name, &costs, Priority::Cancel)?;
                Some(needing_no_room(call).max_wait(Duration::ZERO))
            }
            Some(Effect::RestCall { method, path, field_map }) => {
                let path = fill_placeholders(path, |field| {
                    let value =
                        first_at(message, &field_map.params).as_ref().unwrap_or(message).text(field)?;
                    Some(utf8_percent_encode(&value, ESCAPED_IN_PATH).to_string())
                });
                let rest_call = self.with_mapped_fields(Call::new(method, path), field_map, message, aliases);
                Some(self.on_socket(rest_call.signed(), true, costs, self.key_of(message, aliases)))
            }
            Some(Effect::LogsIn(_)) => {
                (!costs.is_empty()).then(|| self.stream_call(name, costs).serving_exit())
            }
            _ => (!costs.is_empty()).then(|| self.stream_call(name, costs)),
        }
    }

    /// Gives a REST call the body and headers that the message stands for.
    fn with_mapped_fields(
        &self,
        mut call: Call,
        field_map: &FieldMap,
        message: &Value,
        aliases: &Aliases,
    ) -> Call {
        let mut body = first_at(message, &field_map.params).unwrap_or_else(|| message.clone());
        for (name, paths) in &field_map.fields {
            if let Some(header) = name.strip_prefix("header:") {
                let value = paths.iter().find_map(|path| message.text(path));
                call.headers.extend(value.map(|value| (header.to_owned(), value)));
            } else if let Some(value) = first_at(message, paths) {
                let items = match &mut body {
                    Value::Array(_) if value.to_string().len() > LONGEST_COMMON_FIELD => continue,
                    Value::Array(items) => &mut items[..],
                    one => std::slice::from_mut(one),
                };
                for fields in items.iter_mut().take(MOST_ITEMS).filter_map(Value::as_object_mut) {
                    fields.insert(name.clone(), value.clone());
                }
            }
        }
        self.venue.quirks.translate_request(&mut body, aliases);
        call.body(body.to_string())
    }

    fn key_of(&self, message: &Value, aliases: &Aliases) -> Option<String> {
        let at = |paths: &[String]| paths.iter().find_map(|path| message.text(path));
        let rules = &self.venue.streams;
        let by_token = || aliases.meaning_of(&at(&rules.token)?).map(str::to_owned);
        at(&rules.key).and_then(|key| fingerprint(&key)).or_else(by_token).or_else(|| self.key.clone())
    }
}

impl OutboundMessage {
    /// The id that the message's answer will repeat.
    pub fn id(&self) -> Option<String> {
        self.id.as_ref().map(unquoted)
    }
}

/// Debug output omits the message, which may hold a key.
impl fmt::Debug for OutboundMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OutboundMessage({:?})", self.kind)
    }
}
