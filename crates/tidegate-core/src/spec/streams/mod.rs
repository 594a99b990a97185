//! Reads the `[streams]` of a venue file: its WebSockets, and what it costs to use them.
//!
//! Everything that is done on a socket becomes a [`Call`](crate::Call). An order becomes the same call as it would over
//! REST, so both spend the same counters and their replies are read by the same rules.

mod inbound;
pub(crate) mod messages;
mod pongs;
pub(crate) mod sockets;

use std::sync::Arc;

use self::inbound::InboundRules;
use self::messages::{FieldMap, MessageRule};
use self::pongs::PongRule;
use self::sockets::SocketRule;
use super::access::Answers;
use super::document::Node;
use super::pools::{PoolRule, index_of, name_among};
use super::route_table::RouteTable;
use crate::values::{Error, Span, Units};

const KEYS: &[&str] = &[
    "hosts",
    "pools",
    "sockets",
    "messages",
    "method",
    "id",
    "key",
    "params",
    "fields",
    "without",
    "url_topics",
    "topic_list_after",
    "pongs",
    "heartbeat",
    "heartbeat_every",
    "arrival_bound",
    "reply",
    "answers",
];

/// What is charged in each pool.
pub(crate) type Costs = Vec<(Arc<PoolRule>, Units)>;

#[derive(Debug)]
pub(crate) struct StreamRules {
    /// The pools that only sockets draw on.
    pub(crate) pools: Vec<Arc<PoolRule>>,
    /// This is never empty. A venue that describes no socket gets one that costs nothing.
    pub(crate) sockets: Vec<Arc<SocketRule>>,
    /// The most specific rules come first.
    pub(crate) messages: Vec<MessageRule>,
    /// Where a message has its method, its id, its API key, and a token that stands for a key.
    pub(crate) method: Vec<String>,
    pub(crate) id: Vec<String>,
    pub(crate) key: Vec<String>,
    pub(crate) token: Vec<String>,
    /// The pools that a call draws on over REST but not over a socket.
    pub(crate) without: Vec<String>,
    /// A part of a URL that contains this text is a subscription.
    pub(crate) url_topics: Option<String>,
    /// What follows this text in a topic is a list with commas, each item of which is a topic.
    pub(crate) topic_list_after: Option<String>,
    pub(crate) pongs: Vec<PongRule>,
    /// The message that keeps a connection alive. `None` if a ping frame is enough.
    pub(crate) heartbeat: Option<String>,
    pub(crate) heartbeat_every: Span,
    /// How long after its send a message can still arrive, if no answer confirms it.
    pub(crate) arrival_bound: Span,
    pub(crate) inbound: InboundRules,
    pub(crate) answers: Answers,
}

impl StreamRules {
    pub(super) fn read(
        venue: &Node,
        rest_pools: &[Arc<PoolRule>],
        routes: &RouteTable,
    ) -> Result<StreamRules, Error> {
        let node = venue.table_or_empty("streams");
        node.only_or_built_in(KEYS, &["token"])?;
        let own_pool = |pool: &Node| match index_of(rest_pools, &pool.name) {
            Ok(_) => Err(pool.error("`[pools]` has a pool of this name; choose another")),
            Err(_) => PoolRule::read(pool, venue).map(Arc::new),
        };
        let pools = node.read_entries("pools", own_pool)?;
        let all_pools = [rest_pools, &pools].concat();

        let described = node.entries_of("sockets")?;
        let free = [Node::table("any", [])];
        let sockets = if described.is_empty() { &free } else { described };
        let sockets = sockets.iter().map(|socket| SocketRule::read(socket, node, &all_pools).map(Arc::new));
        let field_map = FieldMap::default().with(node)?;
        let message = |message: &Node| MessageRule::read(message, &field_map, &all_pools, routes);
        let mut messages = node.read_entries("messages", message)?;
        messages.sort_by_key(MessageRule::generality);
        Ok(StreamRules {
            sockets: sockets.collect::<Result<_, _>>()?,
            messages,
            method: node.strings_of("method")?,
            id: node.strings_of("id")?,
            key: node.strings_of("key")?,
            token: node.strings_of("token")?,
            without: node.read_items("without", |name| name_among(rest_pools, name))?,
            url_topics: node.read("url_topics", Node::string)?,
            topic_list_after: node.read("topic_list_after", Node::string)?,
            pongs: node.read_items("pongs", PongRule::read)?,
            heartbeat: node.read("heartbeat", Node::string)?,
            heartbeat_every: node.read("heartbeat_every", Node::positive_duration)?.unwrap_or(Span::secs(20)),
            arrival_bound: node.read("arrival_bound", Node::positive_duration)?.unwrap_or(Span::millis(250)),
            inbound: InboundRules::read(node.table_or_empty("reply"))?,
            answers: node.read("answers", Answers::read_for_streams)?.unwrap_or_default(),
            pools,
        })
    }
}

/// Replaces each `{field}` for which `value_of` has a value. Other braces, such as those of JSON, stay as they are.
pub(crate) fn fill_placeholders(template: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let is_field =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let fill = |piece: &str| {
        let (field, rest) = piece.split_once('}').filter(|(field, _)| is_field(field))?;
        Some(value_of(field)? + rest)
    };
    let mut pieces = template.split('{');
    let start = pieces.next().map(str::to_owned);
    start.into_iter().chain(pieces.map(|piece| fill(piece).unwrap_or_else(|| format!("{{{piece}")))).collect()
}

fn read_costs(node: &Node, key: &str, pools: &[Arc<PoolRule>]) -> Result<Costs, Error> {
    let cost = |entry: &Node| {
        let at = index_of(pools, &entry.name).map_err(|problem| entry.error(problem))?;
        Ok((Arc::clone(&pools[at]), entry.amount()?))
    };
    node.read_entries(key, cost)
}
