//! Defines [`MessageTable`], with which a venue lists the messages that its sockets take, and their limits.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{MessageContext, Rate};
use crate::Response;
use crate::json::unquoted;

/// The messages of a venue's sockets. A field that holds a place in a message is a JSON pointer, such as `/op`.
pub(crate) struct MessageTable {
    /// The first row whose pattern fits is used. A pattern is the whole of a message that is not JSON, or tests joined
    /// by `&`: `/op=sub` needs that value, `/channel=*.ping` that ending, and `/sub` any value.
    pub(crate) rows: &'static [(&'static str, Action)],
    /// The topics that a subscription or an unsubscription names.
    pub(crate) topics: fn(&Value) -> Vec<Value>,
    /// The answer to a subscription, an unsubscription or a login that has succeeded.
    pub(crate) acknowledge: fn(&Value) -> Value,
    pub(crate) error: fn(&Value, Fault) -> Value,
    pub(crate) rate: Option<Rate>,
    pub(crate) rate_for_ip: Option<Rate>,
    pub(crate) max_topics: usize,
    pub(crate) max_topics_per_message: usize,
    pub(crate) max_topics_for_ip: usize,
    /// A place in a topic, and how many different values it may have on all sockets together.
    pub(crate) max_distinct_for_ip: Option<(&'static str, usize)>,
}

/// What a message does. Where a function builds an answer, null means that none is sent.
pub(crate) enum Action {
    Answer(fn(&Value) -> Value),
    /// Counts as the answer to the venue's ping.
    Pong,
    Subscribe,
    Unsubscribe,
    /// The function is given the message and the time in milliseconds, and returns the API key if the login is valid.
    LogIn(fn(&Value, u64) -> Option<String>),
    /// Makes a REST call. It holds the route, in which `{name}` is that field of the body; the place of the body, which
    /// is sent as the query of a GET or a DELETE; and a function from the message, the reply and the reply's JSON
    /// to the answers.
    Call(&'static str, &'static str, fn(&Value, &Response, Value) -> Vec<Value>),
    /// For a message that none of the others describes.
    Custom(fn(&mut MessageContext<'_>, &Value)),
}

/// Why a message is answered with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    UnknownMessage,
    TooFast,
    TooManyTopics,
    BadLogin,
}

impl MessageTable {
    /// A table with no messages and no limits, from which a venue takes the fields that it does not set.
    pub(crate) const EMPTY: MessageTable = MessageTable {
        rows: &[],
        topics: |_| Vec::new(),
        acknowledge: |_| Value::Null,
        error: |_, _| Value::Null,
        rate: None,
        rate_for_ip: None,
        max_topics: usize::MAX,
        max_topics_per_message: usize::MAX,
        max_topics_for_ip: usize::MAX,
        max_distinct_for_ip: None,
    };

    pub(crate) fn on_message(&self, context: &mut MessageContext<'_>, raw: &str, message: &Value) {
        let answers =
            self.act(context, raw, message).unwrap_or_else(|fault| vec![(self.error)(message, fault)]);
        for answer in answers.into_iter().filter(|answer| !answer.is_null()) {
            context.send(answer);
        }
    }

    fn act(&self, context: &mut MessageContext<'_>, raw: &str, message: &Value) -> Result<Vec<Value>, Fault> {
        if self.rate.is_some_and(|rate| !context.take("messages", rate))
            || self.rate_for_ip.is_some_and(|rate| !context.take_for_ip("messages", rate))
        {
            return Err(Fault::TooFast);
        }
        let row = self.rows.iter().find(|(pattern, _)| fits(pattern, raw, message));
        match row.ok_or(Fault::UnknownMessage)?.1 {
            Action::Answer(answer) => return Ok(vec![answer(message)]),
            Action::Call(route, place, answers) => {
                let (reply, json) = call(context, route, message.pointer(place).unwrap_or(&Value::Null));
                return Ok(answers(message, &reply, json));
            }
            Action::Pong => {
                context.socket.unanswered_since_ms = None;
                return Ok(Vec::new());
            }
            Action::Custom(act) => {
                act(context, message);
                return Ok(Vec::new());
            }
            Action::Subscribe => self.subscribe(context, &(self.topics)(message))?,
            Action::Unsubscribe => context.unsubscribe(&(self.topics)(message)),
            Action::LogIn(key_of) => {
                context.socket.key = Some(key_of(message, context.now_ms).ok_or(Fault::BadLogin)?)
            }
        }
        Ok(vec![(self.acknowledge)(message)])
    }

    fn subscribe(&self, context: &mut MessageContext<'_>, topics: &[Value]) -> Result<(), Fault> {
        let others = context.other_sockets;
        let fits = |own: &[Value]| {
            let all = || others.values().flat_map(|socket| &socket.topics).chain(own);
            let distinct =
                |place| all().filter_map(|topic| topic.pointer(place)).map(unquoted).collect::<BTreeSet<_>>();
            topics.len() <= self.max_topics_per_message
                && own.len() <= self.max_topics
                && all().count() <= self.max_topics_for_ip
                && self.max_distinct_for_ip.is_none_or(|(place, most)| distinct(place).len() <= most)
        };
        context.subscribe(topics, fits).then_some(()).ok_or(Fault::TooManyTopics)
    }
}

fn fits(pattern: &str, raw: &str, message: &Value) -> bool {
    let passes = |test: &str| {
        let (place, wanted) = test.split_once('=').unwrap_or((test, "*"));
        let Some(value) = message.pointer(place).map(unquoted) else { return false };
        wanted.strip_prefix('*').map_or(value == wanted, |ending| value.ends_with(ending))
    };
    if pattern.starts_with('/') { pattern.split('&').all(passes) } else { pattern == raw }
}

fn call(context: &mut MessageContext<'_>, route: &str, body: &Value) -> (Response, Value) {
    let (method, path) = route.split_once(' ').unwrap_or(("POST", route));
    let (mut target, mut query) = (path.to_owned(), Vec::new());
    for (name, value) in body.as_object().into_iter().flatten() {
        target = target.replace(&format!("{{{name}}}"), &unquoted(value));
        query.push(format!("{name}={}", unquoted(value)));
    }
    let (target, body) = match method {
        "GET" | "DELETE" => (format!("{target}?{}", query.join("&")), String::new()),
        _ => (target, body.to_string()),
    };
    let request = http::Request::builder().method(method).uri(target);
    let key = context.socket.key.clone();
    context.call(request.header(http::header::CONTENT_TYPE, "application/json"), key.as_deref(), body)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::json::items;
    use crate::streams::{OrderFeed, SocketRules};
    use crate::{Bybit, Frame, StreamProtocol, Streams};

    static MESSAGES: MessageTable = MessageTable {
        rows: &[
            ("Pong", Action::Pong),
            ("/op=sub", Action::Subscribe),
            ("/op=unsub", Action::Unsubscribe),
            (
                "/op=*.time&/id",
                Action::Call("GET /v5/market/{what}", "/body", |_, _, json| {
                    vec![json!("ack"), json["retCode"].clone()]
                }),
            ),
        ],
        topics: |message| items(&message["args"]).to_vec(),
        acknowledge: |_| json!("ok"),
        error: |_, fault| json!(format!("{fault:?}")),
        max_topics_for_ip: 3,
        max_distinct_for_ip: Some(("/user", 1)),
        ..MessageTable::EMPTY
    };
    static PROTOCOL: StreamProtocol = StreamProtocol {
        rules: |_| {
            let (server_ping_ms, ping_message) =
                (Some((1_000, 1_500)), Some((|_| json!("Ping")) as fn(u64) -> Value));
            Some(SocketRules { dials: (9, 1_000), server_ping_ms, ping_message, ..SocketRules::default() })
        },
        on_message: |context, raw, message| MESSAGES.on_message(context, raw, message),
        data: |_, _, _| json!({}),
        orders: OrderFeed::NONE,
    };

    fn texts(texts: &[&str]) -> Vec<Frame> {
        texts.iter().map(|text| Frame::Text((*text).to_owned())).collect()
    }

    #[test]
    fn a_table_caps_topics_over_all_sockets_makes_calls_and_takes_pongs() {
        let (mut exchange, at) = (Bybit::new(), Duration::from_secs);
        let mut streams = Streams { protocol: &PROTOCOL, ..Streams::of(&exchange).unwrap() };
        let [first, second] = [(); 2].map(|()| streams.dial(&mut exchange, at(0), "/").unwrap());
        for (socket, message, answers) in [
            (first, r#"{"op":"sub","args":[{"user":"a"},1]}"#, &["ok"][..]),
            (second, r#"{"op":"sub","args":[{"user":"b"}]}"#, &["TooManyTopics"]),
            (second, r#"{"op":"sub","args":[{"user":"a"},2]}"#, &["TooManyTopics"]),
            (first, r#"{"op":"unsub","args":[1]}"#, &["ok"]),
            (second, r#"{"op":"sub","args":[{"user":"a"},2]}"#, &["ok"]),
            (first, r#"{"op":"spot.time","id":1,"body":{"what":"time"}}"#, &["ack", "0"]),
            (first, r#"{"op":"spot.time"}"#, &["UnknownMessage"]),
        ] {
            assert_eq!(
                streams.on_message(&mut exchange, at(0), socket, message),
                texts(answers),
                "{message}"
            );
        }
        assert_eq!(
            [first, second].map(|id| streams.on_timer(at(1), id).unwrap()),
            texts(&["Ping", "Ping"])[..]
        );
        streams.on_message(&mut exchange, at(1), first, "Pong");
        assert_eq!(streams.on_timer(at(3), first), texts(&["Ping"]).pop());
        assert_eq!(streams.on_timer(at(3), second), Some(Frame::Close(1008, "Pong timeout")));
    }
}
